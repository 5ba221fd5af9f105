import numpy as np

from covaudit.stats import weak_spots


def test_a_log_with_too_few_misses_to_search_has_no_spot_to_find(monkeypatch):
    """Short logs whose misses are nearly all on the hottest days, so that many are borderline."""
    random, day, logs = np.random.default_rng(0), np.arange(42), []
    for misses in [*range(3, 11)] * 8:
        heat = random.normal(size=len(day))
        ranks = np.argsort(np.argsort(-heat + random.normal(0, 0.1, len(day))))
        logs.append(({"heat": heat}, {}, day, ranks < misses, random.choice([0.01, 0.1, 0.2])))
    found = [weak_spots.find_spots(*log) for log in logs]
    assert 0 < sum(map(bool, found)) < len(logs)
    monkeypatch.setattr(weak_spots, "_least_chance", lambda misses, alpha: 0)
    assert [weak_spots.find_spots(*log) for log in logs] == found
