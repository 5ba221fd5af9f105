import numpy as np
import pandas as pd
import pytest
from logs import hourly_log, only
from timelines import BROKEN, HEALTHY, check_on, configure, date, fleet_of, live, log_of

from covaudit.errors import InputError, NoStoreError


def test_each_state_with_its_reason_worst_first(audit):
    logs = {
        "ok": log_of((90, HEALTHY)),
        "thin": log_of((90, HEALTHY))[-29:],
        "wide": log_of((90, 1)),
        "narrow": log_of((90, 3)),
        "slip": log_of((83, HEALTHY), (4, 3), (3, 4)),
        "alert": log_of((83, HEALTHY), (7, BROKEN)),
    }
    found = live(audit, pd.concat([log.assign(series=s) for s, log in logs.items()]), 0, 90)
    assert list(found["state"]) == list(found["series"]) == list(logs)[::-1]
    assert not found["stale"].any()
    rows = found.set_index("series")
    assert rows.loc["slip", ["picp_recent", "n_recent"]].tolist() == [144 / 168, 168]
    assert rows.loc["slip", "change"] == pytest.approx(-2 / 168)
    assert rows.loc["slip", "reason"] == (
        "85.7% of 168 covered over the last 7 days, under the floor of 86.7%. "
        "24 of 24 misses were above the band. No earlier stretch was this low."
    )
    assert "87.5% of 2,160 covered over the last 90 days" in rows.loc["narrow", "reason"]
    assert "over the 90% target: 95.8% of 2,160" in rows.loc["wide", "reason"]
    assert "27 of 29 covered" in rows.loc["thin", "reason"]
    overdue = check_on(audit, 100)
    assert overdue["stale"].all()
    assert list(overdue["state"]) == list(found["state"])


def test_there_is_nothing_to_check_without_a_store(sqlite_audit, tmp_path):
    with pytest.raises(NoStoreError):
        sqlite_audit.check()
    assert not list(tmp_path.iterdir())


def test_a_track_without_actuals_is_never_ok(sqlite_audit):
    found = only(live(sqlite_audit, hourly_log(5).drop(columns="actual"), 0, 5))
    assert (found.state, found.stale, found.overdue) == ("thin", True, "actuals")
    assert np.isnan(found.picp_recent)


def test_a_daily_track_looks_back_far_enough_for_thirty_rows(sqlite_audit):
    log = hourly_log(50, misses=[24 * day for day in (5, 25, 30, 35, 40, 45)])[::24]
    found = only(live(sqlite_audit, log, 0, 50))
    assert (found.state, found.picp_recent, found.n_recent) == ("slip", 25 / 30, 30)


def test_zero_width_hits_do_not_flatter_the_state(sqlite_audit):
    log = hourly_log(30, misses=[24 * day + 8 + (day + k) % 8 for day in range(30) for k in (0, 4)])
    night = ~log["target_time"].dt.hour.between(6, 17)
    log.loc[night, ["lower", "upper", "actual"]] = 0
    assert only(live(sqlite_audit, log, 0, 30)).picp_recent == 10 / 12


def test_overrides_by_series_and_group_take_effect_at_the_next_check(sqlite_audit):
    log = fleet_of(3, (40, HEALTHY))
    log["group"] = np.where(log["series"] == "site 2", "coast", "inland")
    assert set(live(sqlite_audit, log, 0, 40)["state"]) == {"ok"}
    configure(
        sqlite_audit,
        "[[policy.overrides]]\nmatch = { group = 'inland' }\nwindow = 14\n"
        "[[policy.overrides]]\nmatch = { series = 'site 0' }\nfloor = 0.8\n",
    )
    found = check_on(sqlite_audit, 40).sort_values("series")
    assert list(found["n_recent"]) == [336, 336, 168]
    assert list(found["floor"]) == pytest.approx([0.8, 13 / 15, 13 / 15])


def test_a_past_day_shows_what_a_check_found_then(audit):
    log = fleet_of(3, (30, HEALTHY), (6, BROKEN), (25, 1))
    columns = ["name", "state", "previous_state", "stale", "picp_recent", "change", "as_of"]
    seen = {}
    for first, last in ((0, 30), (30, 31), (31, 36), (36, 61)):
        seen[last - 1] = live(audit, log, first, last), audit.status(pooled=True)
    assert [tracks["state"][0] for tracks, _ in seen.values()] == ["ok", "slip", "alert", "ok"]
    for day, tables in seen.items():
        for pooled, then in enumerate(tables):
            now = audit.status(day=date(day), pooled=bool(pooled))
            pd.testing.assert_frame_equal(now[columns], then[columns])
    assert audit.status(day=date(-5)).empty
    assert audit.status(day=date(70))["stale"].all()


def test_pools_carry_the_state_of_thin_weekly_tracks(sqlite_audit):
    log = fleet_of(12, (70, 0), model="hub")[:: 24 * 7].copy()
    log.loc[log["target_time"] >= date(42), "actual"] = 200 + np.arange(48)
    tracks = live(sqlite_audit, log, 0, 70)
    pool = only(sqlite_audit.status(pooled=True))
    assert set(tracks["state"]) == {"thin"}
    assert (pool["name"], pool.state, pool.tracks) == ("All series, hub, 90%", "alert", 12)
    assert "None of its 12 tracks is in alert by itself" in pool.reason
    assert "the model's state is alert" in tracks["reason"][0]
    assert pd.isna(only(sqlite_audit.alerts())["series"])


def test_a_pooled_group_counts_only_its_own_rows(sqlite_audit):
    log = fleet_of(3, (20, HEALTHY))
    log["group"] = np.where(log["target_time"].dt.hour < 6, "night", "day")
    live(sqlite_audit, log, 0, 20)
    week = log[(log["target_time"] >= date(13)) & (log["group"] == "night")]
    night = only(sqlite_audit.status(where={"group": "night"}, pooled=True))
    assert (night.n_recent, night.picp_recent) == (126, (week["actual"] == 100).mean())
    with pytest.raises(InputError, match="No series is called 'site9'"):
        sqlite_audit.status(where={"series": "site9"})


def test_a_thin_track_that_no_pool_speaks_for_can_alert(sqlite_audit):
    log = log_of((70, 24))[:: 24 * 7]
    assert only(live(sqlite_audit, log, 0, 70)).state == "alert"


@pytest.mark.slow
def test_every_track_of_the_flu_hub_is_thin_and_its_models_are_pooled(sqlite_audit, real_data):
    hub = real_data / "flu_metrocast"
    sqlite_audit.ingest(
        [hub / "model-output" / "epiENGAGE-GBQR", hub / "target-data" / "oracle-output.csv"]
    )
    assert set(sqlite_audit.check()["state"]) == {"thin"}
    pools = sqlite_audit.status(pooled=True)
    assert "alert" in set(pools["state"])
    assert not pools["name"].str.contains("reference_date").any()


def test_a_quarterly_log_from_before_1970_does_not_alert_on_one_miss(sqlite_audit):
    log = hourly_log(2, misses=[20, 40]).assign(
        target_time=pd.date_range("1950", periods=48, freq="QS")
    )
    sqlite_audit.ingest(log)
    assert only(sqlite_audit.check()).as_of == "1961-10-01"
    assert only(sqlite_audit.alerts(all=True)).kind == "data"
    assert only(sqlite_audit.rehearse()).days == pytest.approx(12 * 365, abs=10)


def test_alerts_rank_by_their_shortfall_and_not_by_their_evidence(sqlite_audit):
    in_runs = log_of(*[(1, 20), (9, 0)] * 8, (10, 0), (7, 18), series="in runs")
    steady = log_of((90, HEALTHY), (7, BROKEN), series="steady")
    found = live(sqlite_audit, pd.concat([in_runs, steady]), 0, 97)
    assert list(found["state"]) == ["alert", "alert"]
    assert list(found["picp_recent"]) == [0.25, 0.5]
