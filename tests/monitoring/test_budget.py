"""A fleet's budget of false alerts, and what ends an alert."""

import numpy as np
import pandas as pd
import pytest
from alert_trials import alerts, caution_of, pool_alerts
from error_models import autoregressive, errors, half_width
from logs import hourly_log, only
from timelines import BROKEN, HEALTHY, configure, coverage_alerts, day_of, fleet_of, live, log_of

from covaudit.actions.audit import Audit
from covaudit.stats.fleet_budget import FleetBudget

SHOCKS, FACTS = "day shocks", ["name", "fired_on", "resolved_on", "firings", "summary"]


def test_a_dozen_tracks_keep_their_budgets_and_more_share_the_fleets():
    assert caution_of(12) == 1
    assert 1000 / 12 <= caution_of(1000) <= 1.1 * 1000 / 12
    growing = FleetBudget.share(2, budgets=[1, 1, 2], first=[0, 0, 10], last=[99, 99, 19])
    assert growing.caution_on(np.array([-5, 9, 10, 19, 20])) == pytest.approx([1, 1, 2, 2, 1], 0.1)
    assert growing.first_difference(FleetBudget([])) == 10
    assert growing.first_difference(growing) is None


@pytest.mark.slow
def test_a_perfect_fleet_is_quiet_and_its_faults_are_found():
    size = np.abs(errors(SHOCKS, days=365, tracks=1000, seed=78))
    assert sum(map(len, alerts(size > half_width(SHOCKS, 0.9), fleet=1000))) <= 24
    for coverage, days in ((0.3, 7), (0.7, 25)):
        band = np.where(np.arange(230) < 200, *(half_width(SHOCKS, c) for c in (0.9, coverage)))
        missed = size[:230, :, :400] > band[:, None, None]
        found = alerts(missed, fleet=1000)
        assert np.median([track[-1].start - 199 if track else 99 for track in found]) <= days
        (pool,) = pool_alerts(missed[:, :, :100].sum(axis=(1, 2))[:, None], 100, fleet=1000)
        assert [0 < episode.start - 199 <= 7 for episode in pool] == [True]


def test_checks_of_a_growing_fleet_give_the_alerts_of_one_check(sqlite_audit, clock, tmp_path):
    policy = "[policy]\nfleet_false_alerts_per_year = 1\n[corrections]\npropose_on = []"
    first = log_of((10, HEALTHY), (6, BROKEN), (24, 1), (30, 7))
    later = fleet_of(8, (70, HEALTHY))
    log = pd.concat([first, later[day_of(later) >= 30]])
    configure(sqlite_audit, policy)
    live(sqlite_audit, first, 0, 70)
    alone = coverage_alerts(sqlite_audit)["fired_on"]
    live(sqlite_audit, log, 0, 70)  # their past comes late
    with Audit(tmp_path / "steps.db", clock=clock) as stepwise:
        configure(stepwise, policy)
        for day in range(0, 70, 14):
            live(stepwise, log, day, day + 14)
        found = coverage_alerts(stepwise)
    pd.testing.assert_frame_equal(coverage_alerts(sqlite_audit)[FACTS], found[FACTS])
    early, late = found["fired_on"][found["series"] == "north"]
    assert (early, late > alone[1]) == (alone[0], True)


def test_the_planner_and_a_rehearsal_know_of_the_fleet(sqlite_audit):
    size = errors(SHOCKS, days=120, tracks=1, seed=3).ravel() / half_width(SHOCKS, 0.9)
    size[-24 * 12 :] *= 2
    sqlite_audit.ingest(hourly_log(120).assign(actual=100 + 10 * size))
    found = [
        sqlite_audit.rehearse(fleet_false_alerts_per_year=n)["share_in_alert"][0]
        for n in (12, 0.01)
    ]
    assert found[0] > found[1]
    alone = only(sqlite_audit.plan_track().drops([0.7]))["periods_median"]
    configure(sqlite_audit, "[policy]\nfleet_false_alerts_per_year = 0.02")
    assert only(sqlite_audit.plan_track().drops([0.7]))["periods_median"] > 1.5 * alone


def test_a_fault_that_lasts_for_years_is_one_alert_however_it_is_checked(clock, tmp_path):
    actual = autoregressive(np.random.default_rng(4), 1200, 1, 0.5).ravel()
    days = pd.date_range("2024-01-01", periods=1200, tz="UTC")
    log = pd.DataFrame({"target_time": days, "lower": -0.755, "upper": 0.755, "actual": actual})
    found = []
    for step in (1200, 300):
        with Audit(tmp_path / f"{step}.db", clock=clock) as audit:
            configure(audit, "[corrections]\npropose_on = []")
            for day in range(0, 1200, step):
                live(audit, log.assign(level=0.8), day, day + step)
            found.append(coverage_alerts(audit)[FACTS])
    assert pd.isna(only(found[0])["resolved_on"])
    pd.testing.assert_frame_equal(*found)


def test_thirty_quiet_weeks_are_no_evidence_of_health_at_95_percent(sqlite_audit):
    weeks = pd.date_range("2024-01-01", periods=96, freq="7D", tz="UTC")
    log = hourly_log(4, level=0.95, misses=range(10, 14)).assign(target_time=weeks)
    assert only(live(sqlite_audit, log, 0, 7 * 46)).state == "alert"
    live(sqlite_audit, log, 7 * 46, 7 * 96)
    assert only(coverage_alerts(sqlite_audit)).resolution == "recovered"


def test_an_alert_on_weather_that_no_longer_occurs_lapses(sqlite_audit):
    log = log_of((90, 1))
    hot = (day_of(log) < 40) & (log.index % 24 == 5 * day_of(log) % 24)
    live(sqlite_audit, log.assign(group=np.where(hot, "hot", "mild")), 0, 90)
    alert = only(coverage_alerts(sqlite_audit))
    assert (alert.slice, alert.resolved_on) == ("group=hot", "2024-03-10")
    assert alert.resolution.startswith("lapsed")


def test_a_public_ensemble_has_few_alerts_and_its_worst_is_among_them(sqlite_audit, real_data):
    configure(sqlite_audit, "[corrections]\npropose_on = []")
    sqlite_audit.ingest(real_data / "cdc_covid" / "ensemble.csv")
    alerting = sqlite_audit.check().query("state == 'alert'")
    assert len(alerting) <= 30
    assert len(alerting.query("series == 'PR' and level == 0.95"))
