"""A series that is too long for one batch is read in several, with the same figures."""

import numpy as np
import pandas as pd
import pytest
from logs import hourly_log

from covaudit.store.spans import Spans


@pytest.mark.parametrize("by", ["series", "series,hour", "model"])
def test_figures_do_not_depend_on_the_batches(sqlite_audit, monkeypatch, by):
    days = {"long": 30, "short": 2, "other": 9}
    log = pd.concat(hourly_log(count, series=name) for name, count in days.items())
    sqlite_audit.ingest(log.assign(actual=np.random.default_rng(0).normal(100, 8, len(log))))

    def tables():
        return sqlite_audit.reserve(0.9, by), sqlite_audit.quantiles(by)

    at_once = tables()
    monkeypatch.setitem(Spans.in_batches.__kwdefaults__, "rows", 150)
    for in_batches, expected in zip(tables(), at_once, strict=True):
        assert expected["n"].min() > 0
        pd.testing.assert_frame_equal(in_batches, expected)


@pytest.mark.parametrize("where", [{}, {"hour": 3, "width_bin": 5}, {"width_bin": 5, "hour": 3}])
def test_width_bins_are_of_the_whole_track_in_any_batch(sqlite_audit, monkeypatch, where):
    log, rng = hourly_log(60), np.random.default_rng(0)
    width = (np.linspace(10, 40, len(log)) + rng.integers(0, 9, len(log))).round()
    log = log.assign(lower=90.0, upper=90 + width, actual=rng.normal(100, 8, len(log)))
    sqlite_audit.ingest(log)
    monkeypatch.setitem(Spans.in_batches.__kwdefaults__, "rows", 150)

    rows = log.assign(width=width, hour=pd.to_datetime(log["target_time"]).dt.hour)
    for key in [*where, "width_bin"]:
        if key == "width_bin" and key not in rows:
            rows[key] = 1 + 5 * (rows["width"].rank(method="min") - 1) // len(rows)
        rows = rows[rows[key] == where[key]] if key in where else rows
    expected = rows.groupby("width_bin")["width"]
    for table in (sqlite_audit.coverage, sqlite_audit.judged_cells):
        table = table("width_bin", where=where)
        assert table["n"].tolist() == expected.size().tolist()
        assert table["mpiw"].tolist() == pytest.approx(expected.mean().tolist())
    reserve = sqlite_audit.reserve(0.9, "width_bin", where=where)
    assert reserve["n"].tolist() == expected.size().tolist()


def test_a_ramp_reaches_across_batches(sqlite_audit, monkeypatch):
    log = hourly_log(30)
    sqlite_audit.ingest(log.assign(upper=np.random.default_rng(0).normal(120, 3, len(log))))
    at_once = sqlite_audit.coverage("series,ramp", since="2024-01-05")
    monkeypatch.setitem(Spans.in_batches.__kwdefaults__, "rows", 100)
    in_batches = sqlite_audit.coverage("series,ramp", since="2024-01-05")
    pd.testing.assert_frame_equal(in_batches, at_once)


@pytest.mark.parametrize("nowcasts", [False, True])
def test_the_replay_of_the_outlook_reaches_across_batches(sqlite_audit, monkeypatch, nowcasts):
    log = hourly_log(120)
    target = pd.to_datetime(log["target_time"])
    spread = np.where(target.dt.day_of_week == 2, 20, 5)
    log["actual"] = np.random.default_rng(0).normal(100, spread)
    if nowcasts:
        log = log.assign(issued_at=target + pd.Timedelta(days=3))
    sqlite_audit.ingest(log, nowcasts=nowcasts)
    at_once = sqlite_audit.outlook(replay=True)
    assert at_once["at_risk"].any()
    monkeypatch.setitem(Spans.in_batches.__kwdefaults__, "rows", 500)
    pd.testing.assert_frame_equal(sqlite_audit.outlook(replay=True), at_once)


def test_runs_of_misses_reach_across_batches(sqlite_audit, monkeypatch):
    log = hourly_log(30).sample(frac=0.95, random_state=0)
    sqlite_audit.ingest(log.assign(actual=np.random.default_rng(0).normal(100, 25, len(log))))
    at_once = sqlite_audit.exceptions()
    assert (at_once["first"].str[:10] < at_once["last"].str[:10]).any()
    monkeypatch.setitem(Spans.in_batches.__kwdefaults__, "rows", 20)
    pd.testing.assert_frame_equal(sqlite_audit.exceptions(), at_once)


def test_weak_spots_of_a_very_long_track_are_of_its_newest_days(sqlite_audit, monkeypatch):
    log = hourly_log(200)
    hour = pd.to_datetime(log["target_time"]).dt.hour
    spread = np.where(hour.between(12, 15), 20, 5)
    sqlite_audit.ingest(log.assign(actual=np.random.default_rng(0).normal(100, spread)))
    at_once = sqlite_audit.weak_spots()
    monkeypatch.setitem(Spans.in_batches.__kwdefaults__, "rows", 1000)
    pd.testing.assert_frame_equal(sqlite_audit.weak_spots(), at_once)

    monkeypatch.setattr("covaudit.outlook.weak_spots.MOST_SEARCHED_ROWS", 99 * 24)
    since = str(pd.to_datetime(log["target_time"]).iloc[100 * 24].date())
    cut, newest = sqlite_audit.weak_spots(), sqlite_audit.weak_spots(since=since)
    assert 0 < cut["n"][0] == newest["n"][0] < at_once["n"][0]
    assert cut["summary"][0].endswith(f"Only the days since {since} were searched.")
