"""Victoria's day-ahead log, with its horizons left to follow from its issue times."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from logs import only
from timelines import check_on


@pytest.fixture
def log(real_data):
    rows = pd.read_csv(real_data / "victoria_load/day_ahead.csv").query("model == 'split'")
    return rows.drop(columns="horizon").assign(issued_at=pd.to_datetime(rows["issued_at"]))


def hits(rows):
    return rows["actual"].between(rows["lower"], rows["upper"]).sum()


def test_a_rerun_starts_no_track_and_no_alert(sqlite_audit, log):
    rerun = log[2400:2424].assign(issued_at=lambda t: t["issued_at"] + pd.Timedelta(minutes=10))
    rows = pd.concat([log, rerun])
    sqlite_audit.ingest(pd.concat([rows, log.assign(series="plain")]))
    track = only(sqlite_audit.coverage(where={"series": "victoria"}))
    assert (track.horizon, track.n, track.covered) == ("D+1", len(rows), hits(rows))
    sqlite_audit.check()
    fired = sqlite_audit.alerts(all=True).query("kind == 'coverage'").groupby("series")["fired_on"]
    assert fired.get_group("victoria").tolist() == fired.get_group("plain").tolist()


def test_two_daily_issues_loaded_one_by_one_make_two_tracks(sqlite_audit, log):
    runs = [
        log[: 24 * 5].assign(
            issued_at=lambda t, hour=hour: t["issued_at"] + pd.Timedelta(hours=hour)
        )
        for hour in (11, 18)
    ]
    for _, issue in pd.concat(runs).groupby("issued_at"):
        sqlite_audit.ingest(issue)
    covered = sqlite_audit.coverage().set_index("horizon")["covered"].to_dict()
    assert covered == {"D+1 11:00": hits(runs[0]), "D+1 18:00": hits(runs[1])}


def days(counts):
    return pd.to_timedelta(counts, unit="D")


def jitter(keys, earliest, latest):
    """Seconds that are the same for each key, and not below 0 for the first five."""
    numbers = keys.factorize()[0]
    seconds = np.random.default_rng(0).integers(earliest, latest, numbers.max() + 1)
    seconds[:5] = 0
    return pd.to_timedelta(seconds[numbers], unit="s")


ELEVEN = pd.Timedelta(hours=11)
SCHEDULES = {
    "Friday issues up to Monday": (
        lambda at, day: day - days(day.dt.day_of_week.map({6: 2, 0: 3}).fillna(1)) + ELEVEN,
        ["D+1", "D+2", "D+3"],
    ),
    "Sunday issues the week": (
        lambda at, day: day - days(day.dt.day_of_week + 1) + ELEVEN,
        [f"D+{lead}" for lead in range(1, 8)],
    ),
    "each month is issued at once": (
        lambda at, day: day - days(day.dt.day) + ELEVEN,
        sorted(f"D+{lead}" for lead in range(1, 32)),
    ),
    "a job ends around midnight": (lambda at, day: day - days(1) + jitter(day, -600, 180), ["D+1"]),
    "a job ends around the hour": (
        lambda at, day: at - pd.Timedelta(hours=1) + jitter(at, -60, 180),
        ["1"],
    ),
}


@pytest.mark.parametrize("pieces", [1, 7])
@pytest.mark.parametrize(("issued", "horizons"), SCHEDULES.values(), ids=SCHEDULES)
def test_nothing_is_missing_where_every_hour_is_forecast(
    sqlite_audit, log, issued, horizons, pieces
):
    log = log[log["target_time"].between("2013-04", "2013-10")]
    at = pd.to_datetime(log["target_time"])
    log = log.assign(issued_at=issued(at, at.dt.floor("D")))
    for rows in np.array_split(range(len(log)), pieces):
        sqlite_audit.ingest(log.iloc[rows])
    table = sqlite_audit.coverage()
    assert sorted(table["horizon"]) == horizons
    assert table[["n", "covered", "missing"]].sum().tolist() == [len(log), hits(log), 0]
    check_on(sqlite_audit, (pd.Timestamp("2013-10-01") - pd.Timestamp("2024-01-01")).days, "00:00")
    assert sqlite_audit.alerts().query("kind == 'data'")["summary"].tolist() == []


def test_a_weekly_track_owes_its_own_weekday(sqlite_audit, log):
    at = pd.to_datetime(log["target_time"])
    mondays = log[at.dt.day_of_week == 0][-24 * 20 :]
    sqlite_audit.ingest(mondays.drop(mondays.index[24 * 8 : 24 * 9]))
    assert sqlite_audit.coverage()["missing"].tolist() == [24]


@pytest.mark.parametrize("calendar_first", [True, False])
@pytest.mark.parametrize(("hours", "horizon"), [([0], "1"), ([18], "2"), (range(24), "D+1")])
def test_a_desk_counts_in_trading_days(sqlite_audit, log, calendar_first, hours, horizon):
    closed = ["2013-05-27", "2013-07-04", "2013-09-02"]  # the NYSE's, from April to September
    trading = pd.bdate_range("2013-04-02", "2013-09-30", freq="C", holidays=closed)
    targets = [
        (day + pd.Timedelta(hours=hour), eve + ELEVEN)
        for eve, day in pairwise(trading)
        for hour in hours
    ]
    log = log[: len(targets)].reset_index(drop=True)
    log[["target_time", "issued_at"]] = pd.DataFrame(targets)
    for rows in np.array_split(range(len(log)), [2, 5, 40]):
        sqlite_audit.ingest(log.iloc[rows], calendar="NYSE" if calendar_first else None)
    sqlite_audit.set_series("victoria", calendar="NYSE")
    track = only(sqlite_audit.coverage())
    assert (track.horizon, track.n, track.covered) == (horizon, len(log), hits(log))
    assert track.missing == 0


@pytest.mark.parametrize(("period", "later"), [("1D", "23h"), ("1h", "55min")])
def test_bare_issue_dates_and_a_later_live_job_keep_their_leads(sqlite_audit, log, period, later):
    starts = pd.date_range("2024-01-01", periods=100, freq=period)
    rows = [
        (start + lead * pd.Timedelta(period), start + int(number >= 40) * pd.Timedelta(later))
        for number, start in enumerate(starts)
        for lead in (1, 2, 3)
    ]
    log = log[: len(rows)].reset_index(drop=True)
    log[["target_time", "issued_at"]] = pd.DataFrame(rows)
    log["actual"] = log.groupby("target_time")["actual"].transform("first")
    sqlite_audit.ingest(log)
    covered = sqlite_audit.coverage().set_index("horizon")["covered"].to_dict()
    assert covered == {str(lead): hits(log[lead - 1 :: 3]) for lead in (1, 2, 3)}
