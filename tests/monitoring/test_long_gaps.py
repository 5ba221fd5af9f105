"""A healthy feed of long periods is never overdue, however young. A dead one still is."""

import pandas as pd
import pytest

DAY = pd.Timedelta(days=1)
STARTS = {
    "dekads": [f"2023-{month}-{day}" for month in (1, 2) for day in (1, 11, 21)],
    "half months": pd.date_range("2023-02", periods=6, freq="SMS"),
    "four weeks": pd.date_range("2023-01-02", periods=6, freq="28D"),
    "fiscal months": ["2023-1-29", "2023-2-26", "2023-4-2", "2023-4-30", "2023-5-28", "2023-7-2"],
    "working months": pd.date_range("2023-03", periods=6, freq="BMS"),
}
BAND = {"level": 0.9, "lower": 0, "upper": 2}


def stale_at(audit, clock, moment):
    clock.set(moment.isoformat())
    return audit.check()["stale"].astype(bool).tolist()


@pytest.mark.parametrize("name", STARTS)
def test_a_young_feed_whose_totals_come_when_they_are_complete(sqlite_audit, clock, name):
    starts = pd.DatetimeIndex(STARTS[name])
    for n, today in enumerate(starts[:-2]):
        clock.set(today.isoformat())
        ahead = pd.DataFrame({"target_time": starts[n + 1 : n + 3], "issued_at": today, **BAND})
        sqlite_audit.ingest(ahead)
        if n > 1:
            sqlite_audit.ingest(pd.DataFrame({"target_time": [starts[n - 1]], "actual": 1}))
        assert not any(stale_at(sqlite_audit, clock, starts[n + 1] - DAY / 24))
    assert all(stale_at(sqlite_audit, clock, starts[-1] + 2 * (starts[-1] - starts[-2])))


def test_weekly_issues_for_single_days_are_owed_at_once(sqlite_audit, clock):
    mondays = pd.date_range("2023-01-02", periods=10, freq="7D")
    leads = [pd.DataFrame({"target_time": mondays + n * DAY, "horizon": n}) for n in (1, 7)]
    sqlite_audit.ingest(pd.concat(leads).assign(**BAND, actual=1))
    # The next Tuesday's forecast is overdue 36 hours after that day.
    assert stale_at(sqlite_audit, clock, mondays[-1] + 10 * DAY) == [False, False]
    assert sum(stale_at(sqlite_audit, clock, mondays[-1] + 11 * DAY)) == 1
