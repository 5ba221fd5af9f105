from dataclasses import replace

import numpy as np
import pytest
from replays import ecmwf, elia, french, hourly, victoria

from covaudit.conformal.recipe import Recipe
from covaudit.conformal.replay import replay
from covaudit.conformal.smoothing import fading_sums


def test_day_ahead_gain_on_real_logs(real_data):
    logs = [
        victoria(real_data, "cqr"),
        victoria(real_data, "split"),
        elia(real_data),
        french(real_data),
    ]
    ratios = []
    for log in logs:
        result = log.replay()
        ratio, coverage = log.measure(result)
        ratios.append(ratio)
        assert coverage == pytest.approx(1 - sum(log.tails), abs=0.015)
        assert np.isfinite([result.lower, result.upper]).all()
        assert (result.lower <= result.upper)[result.corrected].all()
    assert max(ratios) <= 0.98
    assert np.mean(ratios) <= 0.905


def test_a_raw_ensemble_is_corrected_better_than_by_a_seasonal_regression(real_data):
    log = ecmwf(real_data)
    assert np.nanmean(log.scores(log)) == pytest.approx(7.5168, abs=1e-4)
    assert np.nanmean(log.scores(log.replay())) < 5.45


@pytest.mark.parametrize("model", ["cqr", "split"])
def test_hour_ahead_feedback_holds_the_heatwave(real_data, model):
    log = victoria(real_data, model, "hour_ahead")
    result = log.replay()
    assert log.heatwave(result) >= 0.88
    assert log.measure(result)[0] <= 0.85


def test_a_right_band_is_barely_harmed():
    log = hourly(np.random.default_rng(0).normal(size=8760))
    ratio, coverage = log.measure(log.replay())
    assert ratio < 1.015
    assert coverage == pytest.approx(0.9, abs=0.01)


def test_an_evening_bias_is_moved_not_padded():
    evening = np.arange(4800) % 24 == 18
    log = hourly(np.random.default_rng(0).normal(size=4800) + 3 * evening)
    result, settled = log.replay(), evening & (np.arange(4800) > 1500)
    assert log.hits(log)[settled].mean() < 0.15
    assert log.hits(result)[settled].mean() > 0.8
    assert (result.upper - result.lower)[settled].mean() < 1.3 * (log.upper - log.lower)[
        settled
    ].mean()


def test_the_result_does_not_depend_on_the_unit():
    log = hourly(np.random.default_rng(0).normal(size=1200) * 2)
    watts = log.replay().upper
    log.lower, log.upper, log.actual = log.lower * 1e-9, log.upper * 1e-9, log.actual * 1e-9
    np.testing.assert_allclose(log.replay().upper * 1e9, watts, rtol=1e-6)


def test_fading_sums_equal_the_recurrence():
    rng = np.random.default_rng(0)
    carry, values = rng.uniform(0.9, 1, 50), rng.normal(size=50)
    expected = [values[0]]
    for kept, value in zip(carry[1:], values[1:], strict=True):
        expected.append(kept * expected[-1] + value)
    np.testing.assert_allclose(fading_sums(carry, values), expected)


def test_an_overflow_in_one_line_of_fading_sums_leaves_the_next_alone():
    values = np.array([[[1, np.inf], [2, 3]], [[4, 5], [6, 7]]])
    expected = [[[1, np.inf], [2, 4]], [[4, 7], [6, 10]]]
    assert fading_sums(np.full((2, 2), 0.5), values).tolist() == expected


def test_a_rule_that_is_not_refreshed_does_not_stay_sure_of_an_old_error(real_data):
    log = victoria(real_data, "cqr", "hour_ahead")
    cut, month = 5000, slice(5000, 5720)
    known = log.timeline().as_of(log.issued[cut])
    rule = replay(known, log.bands(), Recipe(), step=3600).rule
    assert rule.until == log.target[cut + 2]
    lower, upper = rule.apply(log.bands(), log.target)
    assert ((lower <= log.actual) & (log.actual <= upper))[month].mean() > 0.8
    lower, upper = replace(rule, then=None).apply(log.bands(), log.target)
    assert ((lower <= log.actual) & (log.actual <= upper))[month].mean() < 0.7


def test_a_young_log_gets_one_margin_for_all_hours():
    log = hourly(np.random.default_rng(0).normal(size=24 * 20) * 2)
    result = log.replay()
    assert result.rule.shape_by is None
    assert np.ptp((result.upper - log.upper)[-24:]) < 1e-6
    assert log.hits(result)[-240:].mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("columns", [["upper"], ["lower", "upper"], ["actual"]])
@pytest.mark.parametrize("placeholder", [999_999, 1e300])
def test_one_placeholder_value_does_not_distort_later_bands(columns, placeholder):
    log = hourly(np.random.default_rng(0).normal(size=1300))
    clean = log.replay()
    for offset, column in enumerate(columns):
        getattr(log, column)[900] = placeholder * (1 + offset * 1e-6)
    result = log.replay()
    assert np.isfinite(result.upper).all()
    np.testing.assert_allclose(result.upper[950:], clean.upper[950:], atol=8)


def test_later_actuals_do_not_move_an_earlier_score_by_one_bit():
    log = hourly(np.random.default_rng(0).normal(size=1500))
    whole = log.replay()
    log.actual[1401:] = np.nan
    np.testing.assert_array_equal(log.replay().score[:1400], whole.score[:1400])


def test_a_row_without_spread_takes_plain_aci_in_the_rule_as_in_the_replay():
    log = hourly(np.zeros(900))
    log.lower[:], log.actual[:], log.upper[:] = 1, 2, 3
    result = log.replay()
    assert result.rule.apply(log.bands(), log.target)[0][-1] == result.lower[-1] == 2
