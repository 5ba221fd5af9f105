import numpy as np
import pandas as pd
from logs import hourly_log

from covaudit.metrics.conditional import CONSISTENT, LOW, OVER, UNDER


def test_healthy_tracks_rarely_get_any_hour_called_off_target(sqlite_audit):
    random, names = np.random.default_rng(0), [f"s{number}" for number in range(40)]
    logs = (
        hourly_log(120, series=name, misses=np.flatnonzero(random.random(2880) < 0.1))
        for name in names
    )
    sqlite_audit.ingest(pd.concat(logs))
    judged = [sqlite_audit.judged_cells("hour", where={"series": name}) for name in names]
    unadjusted = sum(((c["picp_high"] < 0.9) | (c["picp_low"] > 0.9)).any() for c in judged)
    assert unadjusted >= 10
    assert sum(cells["verdict"].isin([UNDER, OVER]).any() for cells in judged) <= 2


def test_a_failing_hour_is_called_and_the_figures_are_those_of_coverage(audit):
    random = np.random.default_rng(1)
    chance = np.where(np.arange(2880) % 24 == 18, 0.5, 0.1)
    audit.ingest(hourly_log(120, misses=np.flatnonzero(random.random(2880) < chance)))
    cells = audit.judged_cells("hour", since="2024-03-01")
    assert list(cells["value"][cells["verdict"] == UNDER]) == ["18"]
    printed = audit.coverage(["hour"], since="2024-03-01").drop(columns="hour")
    pd.testing.assert_frame_equal(cells[printed.columns], printed)


def test_a_rare_group_far_under_target_is_marked_without_being_called(sqlite_audit):
    weather = ["hot"] * 24 + ["mild"] * 192 + [None] * 24
    log = hourly_log(misses=[*range(12), *range(24, 240, 10)], weather=weather)
    sqlite_audit.ingest(log, group="weather")
    cells = sqlite_audit.judged_cells("weather")
    verdicts = dict(zip(cells["value"], cells["verdict"], strict=True))
    assert verdicts == {"hot": LOW, "mild": CONSISTENT, "": CONSISTENT}
