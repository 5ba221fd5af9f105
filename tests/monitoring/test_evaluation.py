import numpy as np
import pandas as pd
import pytest
from error_models import errors, half_width
from logs import hourly_log, only
from timelines import (
    BROKEN,
    HEALTHY,
    check_on,
    configure,
    coverage_alerts,
    date,
    day_of,
    fleet_of,
    live,
    log_of,
)

from covaudit.actions.audit import Audit
from covaudit.stats import alarms, checkpoints
from covaudit.stats.detector import Detector
from covaudit.store import events

FACTS = ["name", "slice", "fired_on", "resolved_on", "firings", "summary"]
IDS = ["alert_id", "incident"]


def eventful_fleet(days):
    size = errors("AR(0.8)", days=days, tracks=3, seed=11) / half_width("AR(0.8)", 0.9)
    size[15:25, :, 0] *= 2.5
    size[10:, :, 1] *= 0.7
    size[10:, 17:20, 1] += 1.2
    size[45:, :, 2] *= 2
    logs = [
        hourly_log(days, series=f"site {n}").assign(actual=100 + 10 * size[:, :, n].ravel())
        for n in range(3)
    ]
    log = pd.concat(logs)
    return log.assign(group=np.where(day_of(log) % 3, "mild", "hot"))


@pytest.mark.parametrize("step", [12, pytest.param(1, marks=pytest.mark.slow)])
def test_a_daily_run_gives_the_alerts_of_one_run(audit, clock, tmp_path, step):
    log = eventful_fleet(60)
    for day in range(0, 60, step):
        daily = live(audit, log, day, day + step)
    with Audit(tmp_path / "once.db", clock=clock) as once:
        whole = live(once, log, 0, 60)
        expected = coverage_alerts(once)
    assert expected["slice"].notna().any()
    assert expected["resolved_on"].notna().any()
    assert expected["pool"].notna().any()
    pd.testing.assert_frame_equal(coverage_alerts(audit)[FACTS], expected[FACTS])
    pd.testing.assert_frame_equal(daily.drop(columns=IDS), whole.drop(columns=IDS))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_checks_between_loads_in_any_order_end_as_one_check_does(seed, clock, tmp_path):
    rng, log = np.random.default_rng(seed), eventful_fleet(60)
    log.loc[(log["series"] == "site 0") & (day_of(log) > 50), ["lower", "upper"]] = 0.0
    arrival = (day_of(log) + rng.integers(0, 25, len(log)) * (rng.random(len(log)) < 0.3)) // 8
    with (
        Audit(tmp_path / "a.db", clock=clock) as often,
        Audit(tmp_path / "b.db", clock=clock) as once,
    ):
        for step in np.unique(arrival):
            part, first = log[arrival == step], int(rng.integers(0, 60))
            revised = log[(day_of(log) == first) & (arrival <= step)]
            for audit in (often, once):
                audit.ingest(part)
                if len(revised):
                    audit.ingest(revised.assign(actual=130.0 + step, known_at=date(100 + step)))
                if step % 3 == 2:
                    audit.undo(len(audit.loads()))
                if step == 4:
                    audit.exclude(since=date(first), until=date(first + 3), reason="outage")
            check_on(often, 8 * int(step) + 8)
        states = [check_on(audit, 200).drop(columns=IDS) for audit in (often, once)]
        alerts = [coverage_alerts(audit) for audit in (often, once)]
    standing = alerts[0][~alerts[0]["resolution"].str.startswith("withdrawn")]
    pd.testing.assert_frame_equal(standing[FACTS].reset_index(drop=True), alerts[1][FACTS])
    pd.testing.assert_frame_equal(*states)


def test_a_repeated_check_changes_nothing(audit):
    first = live(audit, log_of((30, HEALTHY), (7, BROKEN)), 0, 37)
    version = audit.version()
    pd.testing.assert_frame_equal(audit.check(), first)
    assert audit.version() == version
    assert len(audit.checks()) == 2


@pytest.mark.parametrize("late", [range(30, 32), range(10, 32)])
def test_late_actuals_move_an_alert_and_open_no_second_one(sqlite_audit, late):
    log = log_of((30, HEALTHY), (14, BROKEN))
    live(sqlite_audit, log.assign(actual=log["actual"].mask(np.isin(day_of(log), late))), 0, 44)
    before = only(sqlite_audit.alerts(all=True))
    sqlite_audit.acknowledge(before.id)
    live(sqlite_audit, log, 0, 44)
    after = only(sqlite_audit.alerts(all=True))
    assert (after.id, after.status, after.began) == (before.id, "acknowledged", date(30))
    assert after.fired_on < before.fired_on


def test_a_revision_withdraws_an_alert_and_another_brings_it_back(sqlite_audit):
    log = log_of((30, HEALTHY), (14, BROKEN))
    live(sqlite_audit, log.assign(known_at=date(44)), 0, 44)
    revised = live(sqlite_audit, log_of((44, HEALTHY), known_at=date(45)), 0, 44)
    assert only(revised).state == "ok"
    assert only(sqlite_audit.alerts(all=True)).resolution.startswith("withdrawn")
    live(sqlite_audit, log.assign(known_at=date(46)), 0, 44)
    assert only(sqlite_audit.alerts(all=True)).status == "firing"


def test_an_exclusion_or_an_undone_load_withdraws_the_alert(audit):
    for series in ("north", "south"):
        live(audit, log_of((30, HEALTHY), (7, BROKEN), series=series), 0, 37)
    audit.exclude(since=date(30), until=date(35), reason="outage", where={"series": "north"})
    audit.undo(2)
    assert only(audit.check()).state != "alert"
    assert list(audit.alerts(all=True)["status"]) == ["resolved"] * 2


@pytest.mark.parametrize("forecasts_come_first", [True, False])
@pytest.mark.parametrize("today", [61, 300])
def test_a_day_still_arriving_is_no_evidence(sqlite_audit, forecasts_come_first, today):
    log = log_of((60, HEALTHY), (1, 0))
    log.loc[24 * 60 : 24 * 60 + 17, "actual"] = 120
    part = log[: 24 * 60 + 18]
    sqlite_audit.ingest(log.assign(actual=part["actual"]) if forecasts_come_first else part)
    check_on(sqlite_audit, today)
    assert coverage_alerts(sqlite_audit).empty
    live(sqlite_audit, log, 0, 61)
    assert only(coverage_alerts(sqlite_audit)).fired_on == date(60)


def test_a_day_that_lacks_one_actual_counts_once_it_is_overdue(sqlite_audit):
    log = log_of((32, HEALTHY), (1, 22))
    log.loc[len(log) - 1, "actual"] = np.nan
    assert only(live(sqlite_audit, log, 0, 33)).state == "slip"
    assert only(check_on(sqlite_audit, 35)).state == "alert"


def test_a_column_of_ids_gets_a_bounded_number_of_monitors(sqlite_audit):
    log = log_of((30, HEALTHY), (7, BROKEN))
    assert only(live(sqlite_audit, log.assign(group=log.index), 0, 37)).state == "alert"


def test_rare_group_values_alert_as_if_every_monitor_were_worked_on(clock, tmp_path, monkeypatch):
    rng, log = np.random.default_rng(0), fleet_of(3, (60, 1))
    log["group"] = np.where(rng.random(len(log)) < 0.03, 7, rng.integers(400, size=len(log)))
    log.loc[(log["group"] == 7) & (log["series"] != "site 1"), "actual"] = 120

    def alerts(store):
        with Audit(tmp_path / store, clock=clock) as audit:
            configure(audit, "[corrections]\npropose_on = []")
            live(audit, log, 0, 60)
            return coverage_alerts(audit)[FACTS]

    def observe_all(memory, rows, misses, alpha, **options):
        return Detector.over(memory).observe(rows, misses, alpha, **options) * (rows > 0)

    with monkeypatch.context() as patch:
        patch.setattr(alarms, "observe_columns", observe_all)
        expected = alerts("dense.db")
    monkeypatch.setattr(checkpoints, "_SLICE_PERIODS_PER_PASS", 1000)
    pd.testing.assert_frame_equal(alerts("sparse.db"), expected)
    assert list(expected["name"][expected["slice"] == "group=7"]) == [
        f"site {n}, default, 90%" for n in (0, 2)
    ]


def test_victorias_heatwave_is_caught_among_few_alerts(sqlite_audit, real_data):
    log = pd.read_csv(real_data / "victoria_load" / "day_ahead.csv")
    early = log["target_time"] < "2014-01-20"
    sqlite_audit.ingest(log[early], group=["weather"])
    found = sqlite_audit.check()
    assert list(found["state"]) == ["alert", "alert"]
    assert sorted(found["picp_recent"]) == [78 / 168, 91 / 168]
    sqlite_audit.ingest(log[~early], group=["weather"])
    sqlite_audit.check()
    alerts = coverage_alerts(sqlite_audit)
    for model in ("cqr", "split"):
        own = alerts[(alerts["model"] == model) & alerts["slice"].isna()]
        assert len(own) <= 5
        assert ((own["fired_on"] <= "2014-01-19") & (own["resolved_on"] > "2014-01-14")).any()
    with sqlite_audit.store.read() as connection:
        assert events.first_break(connection) is None
