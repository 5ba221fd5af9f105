from pathlib import Path

import numpy as np
import pytest
from bundles import issue
from logs import hourly_log

from covaudit.actions.audit import Audit
from covaudit.errors import InputError
from covaudit.settings.reports import ReportPolicy
from covaudit.stats.design_effect import wilson
from covaudit.stats.detectable import detectable

pytestmark = pytest.mark.usefixtures("undrawn")


def spread_misses(days, every):
    """Misses at a steady rate that fall on each hour in turn."""
    return hourly_log(days, misses=np.arange(0, 24 * days, every).astype(int))


@pytest.mark.parametrize(
    ("days", "every", "verdict"),
    [
        (100, 10.1, "met"),
        (3, 10.1, "inconclusive"),
        (100, 7.3, "inconclusive"),
        (100, 5, "not met"),
    ],
)
def test_both_verdicts_need_evidence(sqlite_audit, days, every, verdict):
    sqlite_audit.ingest(spread_misses(days, every))
    assert issue(sqlite_audit).track["verdict"] == verdict


def test_a_track_that_skipped_much_of_the_period_has_not_shown_that_it_met(sqlite_audit):
    sqlite_audit.ingest(spread_misses(60, 20.1))
    made = issue(sqlite_audit, until="2024-03-31")
    assert made.track["picp_low"] > made.track["floor"]
    assert made.track["verdict"] == "inconclusive"
    assert "But only 65.9% of the forecasts due were scored" in made.text


@pytest.mark.parametrize(("night_actual", "verdict"), [(0, "met"), (50, "not met")])
def test_zero_width_rows_can_fail_a_track(sqlite_audit, night_actual, verdict):
    log = spread_misses(100, 20.1)
    log.loc[log["target_time"].dt.hour < 8, ["lower", "upper", "actual"]] = 0, 0, night_actual
    sqlite_audit.ingest(log)
    assert issue(sqlite_audit).track["verdict"] == verdict


def test_zero_width_hits_cannot_save_a_track(sqlite_audit):
    log = spread_misses(100, 5)
    log.loc[log["target_time"].dt.hour < 18, ["lower", "upper", "actual"]] = 0
    sqlite_audit.ingest(log)
    track = issue(sqlite_audit).track
    assert (track["picp"], track["verdict"]) == (0.95, "not met")


def test_a_met_track_says_where_it_fails(sqlite_audit):
    sqlite_audit.ingest(hourly_log(100, misses=range(18, 2400, 24)))
    text = issue(sqlite_audit).text
    assert "Delivered overall, but not everywhere" in text
    assert "But it was clearly under the target at 18:00-19:00." in text


def test_the_smallest_shortfall_is_where_the_verdict_turns():
    rows, one = np.array([2000]), np.ones(1)
    (seen,), (likely,) = detectable(np.array([0.87]), rows, 20 * one)
    turning = np.floor(seen * rows)
    assert (
        wilson(turning, rows, one, 20 * one)[1] < 0.87 < wilson(turning + 1, rows, one, 20 * one)[1]
    )
    caught = np.random.default_rng(0).binomial(2000, likely, 20_000) <= turning
    assert caught.mean() == pytest.approx(0.8, abs=0.02)
    assert np.isnan(detectable(np.array([0.87]), one, one)).all()


def test_the_default_tolerance_suits_the_level():
    tolerances = [ReportPolicy().tolerance_for({}, level) for level in (0.5, 0.9, 0.99)]
    assert tolerances == [0.05, 0.033333, 0.003333]


def test_the_policy_sets_the_floor_and_its_changes_are_shown(clock):
    def report(settings):
        Path("covaudit.toml").write_text(settings)
        with Audit("store.db", clock=clock) as audit:
            audit.ingest(spread_misses(100, 5))
            return issue(audit)

    assert report('[reports]\ntolerance = "2%"').track["floor"] == 0.88
    lenient = report('[[reports.overrides]]\nmatch = {series = "north"}\ntolerance = 0.15')
    assert (lenient.track["floor"], lenient.track["verdict"]) == (0.75, "met")
    assert "tolerance = default (was 0.02)" in lenient.text
    assert "Verdict not met met" in lenient.text
    assert "tolerance changed" in lenient.text
    with pytest.raises(InputError, match=r'reports.tolerance.*"3%"'):
        report("[reports]\ntolerance = 3")
