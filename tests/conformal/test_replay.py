import json
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from messy_logs import RECIPE_CASES, messy_logs
from replays import DAY, daily, french, hourly, victoria

from covaudit.conformal.aci import Steering, aci_update, steer
from covaudit.conformal.calibration_window import SlidingWindow
from covaudit.conformal.feedback import Feedback
from covaudit.conformal.methods import INTERVAL_METHODS
from covaudit.conformal.methods.weighted import weighted_quantile
from covaudit.conformal.replay import replay
from covaudit.conformal.rule import BandRule
from covaudit.errors import InputError


def test_split_reference():
    errors = np.array([42, -55, 63, 71, -88, 96, 110, -125, 140, 210, np.nan])
    log = daily(8400 + errors, 8000, 9000, point=np.full(11, 8400.0))
    result = log.replay("split")
    assert (result.lower[-1], result.upper[-1]) == (8190, 8610)
    assert result.corrected.tolist() == [False] * 9 + [True] * 2
    assert (result.lower[:9] == 8000).all()


def test_cqr_reference_scores():
    log = daily([8400, 9500, 7300], [7900, 8100, 7600], [8900, 9100, 8600])
    assert log.replay("cqr").score.tolist() == [-500, 400, 300]


def test_the_aci_update_lowers_alpha_after_a_miss():
    gamma = np.array([0.05])
    assert aci_update(gamma, 0.1, err=1) == pytest.approx(-0.045)
    assert aci_update(gamma, 0.1, err=0) == pytest.approx(0.005)


def test_ten_hits_on_the_bound_raise_alpha():
    result = daily([1.0] * 10 + [np.nan]).replay("aci", gamma=0.005)
    assert result.alpha[-1] == pytest.approx(0.105)


@pytest.mark.parametrize("gamma", [0.01, 0.05])
def test_aci_update_reproduces_the_published_alpha(real_data, gamma):
    whole = french(real_data, f"ACP_{gamma}")
    published = pd.read_csv(real_data / f"french_prices/ACP_{gamma}_RF_2019.csv").alpha_t
    for hour in range(24):
        log = daily(whole.actual[hour::24], whole.lower[hour::24], whole.upper[hour::24])
        # A window that never has enough scores leaves the published bands as the ones issued.
        zeros = np.zeros(365)
        feedback = Feedback(zeros, zeros, ~log.hits(log))
        window = partial(SlidingWindow, size=1000, fewest=1000)
        found = steer(log.timeline(), feedback, window, Steering(0.1, gamma))
        np.testing.assert_allclose(found.alpha[:-1], published[hour::24], atol=1e-12)


def textbook_aci(log, gamma, window):
    """Per issue, from nothing but the definitions."""
    lower, upper = log.lower.copy(), log.upper.copy()
    scores = np.maximum(log.lower - log.actual, log.actual - log.upper)
    for issue in np.unique(log.issued):
        known = log.target + log.step <= issue
        missed = (log.actual < lower) | (log.actual > upper)
        sizes = pd.Series(log.issued).map(pd.Series(log.issued).value_counts()).to_numpy()
        alpha = 0.1 + gamma * ((0.1 - missed) / sizes)[known].sum()
        recent = np.sort(scores[known][-window:])
        if len(recent) >= 9:
            k = int(np.ceil(round((len(recent) + 1) * (1 - alpha), 9)))
            q, rows = recent[np.clip(k, 1, len(recent)) - 1], log.issued == issue
            lower[rows], upper[rows] = log.lower[rows] - q, log.upper[rows] + q
    return lower, upper


@pytest.mark.parametrize("hour_ahead", [False, True])
def test_aci_equals_a_second_implementation(hour_ahead):
    log = hourly(np.random.default_rng(3).normal(size=600) * np.repeat([1, 2, 1.2], 200))
    if hour_ahead:
        log.issued = log.target
    result = log.replay("aci", gamma=0.05, window=100)
    np.testing.assert_allclose(
        [result.lower, result.upper], textbook_aci(log, 0.05, 100), atol=1e-8
    )
    assert result.capped.any() or not hour_ahead


def test_uncapped_aci_goes_infinite_where_the_default_is_capped():
    log = daily(np.arange(40.0))
    capped, free = log.replay("aci"), log.replay("aci", uncapped=True)
    assert np.isfinite(capped.upper).all()
    assert np.isinf(free.upper[capped.capped][0])
    assert json.loads(json.dumps(free.rule.to_json(), allow_nan=False))["kind"] == "band"


@pytest.mark.parametrize("model", ["cqr", "split"])
def test_aci_restores_the_heatwave_with_hourly_feedback(real_data, model):
    log = victoria(real_data, model, "hour_ahead")
    assert log.heatwave(log) < 0.55
    assert log.heatwave(log.replay("aci")) >= 0.88


@pytest.mark.parametrize("method", ["split", "normalized", "cqr", "weighted"])
@pytest.mark.parametrize("n", [9, *(pytest.param(n, marks=pytest.mark.slow) for n in (14, 25))])
def test_exchangeable_coverage_is_inside_the_band(method, n):
    # With a window of n, each row is a fresh trial of the rule on n scores.
    rng = np.random.default_rng(n)
    scale = rng.uniform(0.5, 2, 40_000)
    log = daily(rng.standard_t(4, 40_000) * scale, -scale, 0.7 * scale, scale=scale)
    result = log.replay(method, window=n)
    exact = np.ceil(round((n + 1) * 0.9, 9)) / (n + 1)
    assert 0.9 <= exact < 0.9 + 1 / (n + 1)
    assert log.hits(result)[result.corrected].mean() == pytest.approx(exact, abs=0.004)


def test_mondrian_holds_in_each_group_where_the_pooled_margin_does_not():
    rng = np.random.default_rng(1)
    group = rng.choice(["calm", "storm"], 60_000, p=[0.8, 0.2])
    log = daily(rng.normal(size=60_000) * np.where(group == "storm", 4, 1), group=group)
    pooled, own = (log.hits(log.replay("cqr", window=19, by=by)) for by in (None, "group"))
    assert pooled[group == "storm"].mean() < 0.7
    for name in ("calm", "storm"):
        assert own[group == name].mean() == pytest.approx(0.9, abs=0.006)


def test_a_small_group_takes_the_pooled_margin_and_is_marked():
    log = daily(np.arange(30.0), group=np.array(["old"] * 27 + ["new"] * 3))
    result = log.replay("cqr", by="group")
    assert result.pooled.tolist() == [False] * 27 + [True] * 3
    assert result.upper[27:].tolist() == log.replay("cqr").upper[27:].tolist()
    assert list(result.rule.margins) == ["old"]


def test_weighted_quantile_keeps_the_new_weight_at_infinity():
    scores, weights = np.array([3.0, 1, 2]), np.array([1.0, 6, 2])
    assert [weighted_quantile(scores, weights, 0.2, own) for own in (1, 2, 3)] == [2, 3, np.inf]


def test_a_weight_column_restores_coverage_under_covariate_shift():
    rng = np.random.default_rng(2)
    stormy = np.append(rng.random(1000) < 0.1, rng.random(4000) < 0.8)
    truth = rng.normal(size=5000) * np.where(stormy, 3, 1)
    ratio = np.where(stormy, 0.8 / 0.1, 0.2 / 0.9).round(3)
    log = daily(np.where(np.arange(5000) < 1000, truth, np.nan), group=ratio)
    plain, shifted = log.replay("cqr"), log.replay("weighted", weight="group")
    log.actual = truth
    assert log.hits(plain)[1000:].mean() < 0.7
    assert log.hits(shifted)[1000:].mean() == pytest.approx(0.9, abs=0.04)


def test_bootstrap_reports_the_margins_uncertainty():
    result = daily(np.random.default_rng(0).normal(size=1000), -0.001, 0.001).replay("bootstrap")
    # The 90% quantile of |N(0, 1)| is 1.645, with a standard error of 0.3/(0.206·√n) = 0.046.
    assert result.rule.margin[1] == pytest.approx(1.645, abs=0.12)
    assert result.margin_error == pytest.approx(0.046, rel=0.4)


@pytest.mark.parametrize("method", INTERVAL_METHODS)
@pytest.mark.parametrize("tails", [(0, 0.05), (0.05, 0), (0.02, 0.15)])
def test_each_tail_gets_its_own_share(method, tails):
    log = hourly(np.random.default_rng(5).normal(size=6000) * 1.5)
    log = replace(log, tails=tails, point=(log.lower + log.upper) / 2)
    log.lower[:] = log.lower if tails[0] else -np.inf
    log.upper[:] = log.upper if tails[1] else np.inf
    result = log.replay(method)
    missed = (log.actual < result.lower)[500:].mean(), (log.actual > result.upper)[500:].mean()
    assert missed == pytest.approx(tails, abs=0.012)
    assert np.isinf(result.lower).all() == (tails[0] == 0)


def test_adaptive_corrects_a_bare_one_sided_bound():
    log = replace(hourly(np.random.default_rng(5).normal(size=6000) * 2), tails=(0, 0.05))
    log.lower[:] = -np.inf
    assert log.hits(log.replay())[1000:].mean() == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize("method", INTERVAL_METHODS)
def test_solar_stays_positive_and_nights_are_left_alone(method):
    log = hourly(np.zeros(1500))
    sun = np.maximum(np.sin(log.target % DAY / DAY * 2 * np.pi), 0).round(3) * 100
    noise = np.random.default_rng(0).normal(0, 30, 1500)
    log = replace(
        log, lower=0.8 * sun, upper=1.2 * sun, actual=np.maximum(sun + noise, 0) * (sun > 0)
    )
    result = log.replay(method, maximum=130)
    assert result.lower.min() == 0
    assert result.upper.max() == 130
    assert not result.upper[sun == 0].any()


def test_a_first_frost_is_not_clipped_at_zero():
    mid = np.append(np.full(30, 10.0), -3)
    result = daily(mid + np.tile([2, -2], 16)[:31], mid - 1, mid + 1).replay("cqr")
    assert (result.lower[-1], result.upper[-1]) == (-5, -1)


def test_tightening_past_the_middle_collapses_to_the_midpoint():
    result = daily([0] * 12 + [np.nan], [-10] * 12 + [4], [10] * 12 + [6]).replay("cqr")
    assert (result.lower[-1], result.upper[-1]) == (5, 5)


def test_a_tie_survives_float_error():
    log = daily([0.7] * 40, 0.1, 0.3)
    for method in ("cqr", "split", "normalized", "aci"):
        assert log.hits(log.replay(method))[9:].all()


def test_a_revision_replaces_its_score_from_when_it_is_known():
    log = daily([2.0] * 9 + [np.nan] * 3)
    rows, known = np.append(np.arange(9), 4), np.append(log.target[:9], 10 * DAY + 1)
    log.versions = rows, known, np.append(log.actual[:9], 50)
    assert log.replay("cqr").upper[9:].tolist() == [2, 2, 50]


def test_a_nowcast_does_not_see_its_own_actual():
    log = daily([2.0] * 9 + [99])
    log.issued = log.target + 2 * DAY - 1
    assert log.replay("cqr").upper[-1] == 2


@pytest.mark.parametrize("recipe", RECIPE_CASES)
@settings(max_examples=8, deadline=None)
@given(log=messy_logs(), share=st.floats(0.5, 1))
def test_no_look_ahead_and_the_rule_gives_the_replays_bounds(recipe, log, share):
    moment = log.issued[int(share * (len(log.issued) - 1))]
    whole = replay(log.timeline(), log.bands(), recipe, step=log.step)
    assert (whole.lower <= whole.upper)[whole.corrected].all()

    row, known_at, actual = log.versions
    changed = replace(
        log, versions=(row, known_at, np.where(known_at > moment, -9 * actual, actual))
    )
    other = replay(changed.timeline(), log.bands(), recipe, step=log.step)
    earlier = log.issued <= moment
    np.testing.assert_array_equal(other.lower[earlier], whole.lower[earlier])
    np.testing.assert_array_equal(other.upper[earlier], whole.upper[earlier])

    rule = replay(log.timeline().as_of(moment), log.bands(), recipe, step=log.step).rule
    now = log.issued == moment
    if rule is None:
        assert not whole.corrected[now].any()
        return
    stored = BandRule.from_json(json.loads(json.dumps(rule.to_json(), allow_nan=False)))
    lower, upper = stored.apply(log.bands(), log.target)
    np.testing.assert_array_equal(lower[now], whole.lower[now])
    np.testing.assert_array_equal(upper[now], whole.upper[now])


@pytest.mark.parametrize("method", INTERVAL_METHODS)
@pytest.mark.parametrize("actual", [[], [np.nan] * 3, [0.5], [0.0] * 60])
def test_empty_and_constant_logs_replay_cleanly(method, actual):
    result = daily(actual).replay(method)
    assert np.isfinite([result.lower, result.upper]).all()
    assert (result.rule is None) == (len(actual) < 60)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "magic"}, "not a method"),
        ({"gamma": -1}, "step from 0 to 1"),
        ({"gamma": float("nan")}, "step from 0 to 1"),
        ({"method": "cqr", "window": 3}, "at least 9"),
        ({"method": "cqr", "weight": "w"}, "weighted"),
        ({"method": "weighted", "weight": "group"}, "must be a number"),
        ({"method": "lac"}, "prediction sets"),
        ({"minimum": 5, "maximum": 1}, "under the maximum"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        daily([1, 2], group=np.array(["a", "b"])).replay(**options)
