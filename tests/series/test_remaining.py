import numpy as np
import pandas as pd
import pytest
from logs import hourly_log

from covaudit.series import remaining
from covaudit.store import row_source
from covaudit.store.catalog import Catalog

ZONE = "Europe/Brussels"


def irregular_targets(rng):
    """A grid with some of: habits, a change of habit or step, gaps, pauses and odd rows."""
    freq, days = [("h", 130), ("3h", 130), ("D", 200), ("7D", 500)][rng.integers(4)]
    start = pd.Timestamp("2024-01-01") + pd.Timedelta(days=int(rng.integers(300)))
    at = pd.date_range(start, start + pd.Timedelta(days=days), freq=freq, tz=ZONE)
    place = np.linspace(0, 1, len(at))
    quirks = [
        at.day_of_week < 5,
        (at.day_of_week < 5) | (place > rng.random()),
        (at.hour < 20) | (place > rng.random()),
        (at.hour < 20) | (rng.random(len(at)) < 0.01),
        (np.arange(len(at)) % 2 == 0) | (place < rng.random()),
        (np.arange(len(at)) % 2 == 0) | (place > rng.random()),
        rng.random(len(at)) > 0.05,
        abs(place - rng.random()) > 0.04,
        (place == 0) | (place > 0.3),
        (place == 1) | (place < 0.7),
        ~at.strftime("%m-%d").isin(["01-01", "05-01", "12-25"]),
    ]
    return at[np.all([place >= 0, *(q for q in quirks if rng.random() < 0.15)], axis=0)]


def two_loads(rng, series):
    parts = []
    for number in range(series):
        at = irregular_targets(rng)
        place, first = np.linspace(0, 1, len(at)), rng.uniform(0.3, 1)
        length = rng.choice([0.01, 0.1, 1])
        undone = (place >= first) & (place <= first + length) & (rng.random(len(at)) < 0.9)
        undone |= (place >= first) & (length == 1)
        parts.append(pd.DataFrame({"series": f"s{number}", "target_time": at, "undone": undone}))
    log = pd.concat(parts).assign(level=0.8, lower=0.0, upper=2.0, actual=1.0)
    undone = log.pop("undone")
    return log[~undone], log[undone]


def tracks(audit):
    with audit.store.read() as connection:
        return Catalog.read(connection).audited_tracks()


@pytest.mark.parametrize(("seed", "calendar"), [(0, None), (1, "BE")])
def test_an_undo_leaves_the_schedules_that_the_other_load_gave(
    sqlite_audit, monkeypatch, seed, calendar
):
    standing, undone = two_loads(np.random.default_rng(seed), 80)
    sqlite_audit.ingest(standing, timezone=ZONE, calendar=calendar)
    expected = tracks(sqlite_audit), sqlite_audit.coverage().to_csv()
    sqlite_audit.ingest(undone)
    observe_ends, short_cuts = remaining._observe_ends, set()

    def counted(*arguments):
        short_cuts.update(observe_ends(*arguments))
        return short_cuts

    monkeypatch.setattr(remaining, "_observe_ends", counted)
    sqlite_audit.undo(2)
    assert (tracks(sqlite_audit), sqlite_audit.coverage().to_csv()) == expected
    assert 5 < len(short_cuts) < 70


def test_the_undo_of_a_day_reads_no_more_targets_of_a_longer_log(audit, monkeypatch):
    log = hourly_log(200)
    audit.ingest(log[:-24])
    audit.ingest(log[-24:])
    read, sizes = row_source.targets, []

    def counted(*arguments):
        sizes.append(len(targets := read(*arguments)))
        return targets

    monkeypatch.setattr(row_source, "targets", counted)
    audit.undo(2)
    assert 0 < sum(sizes) < 24 * 35
