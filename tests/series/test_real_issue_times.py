"""Victoria's day-ahead log, with its horizons left to follow from its issue times."""

import pandas as pd
import pytest
from logs import only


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
