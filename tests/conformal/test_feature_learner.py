"""Corrections that go by features: what they gain, what they cost, and what they may know."""

import json
import runpy
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from replays import DAY, conditions, daily, hourly, irrelevant_features, planted, victoria

from covaudit.conformal.recipe import Recipe
from covaudit.conformal.replay import replay
from covaudit.conformal.rule import BandRule
from covaudit.errors import InputError

EXAMPLE = Path(__file__).parents[2] / "examples" / "apply_rule.py"
ADAPTIVE, WEIGHTED = Recipe(), Recipe(method="weighted", estimate_weights=True)


@pytest.mark.parametrize("model", ["cqr", "split"])
def test_temperature_moves_the_band_before_the_heatwave(real_data, model):
    plain, known = victoria(real_data, model), conditions(real_data)
    log = replace(plain, features={"temperature": known.temperature.to_numpy()})
    result = log.replay()
    assert log.hits(result)[known.weather == "hot"].mean() >= 0.87
    assert log.heatwave(result) >= 0.82
    assert log.scores(result).mean() <= log.scores(plain.replay()).mean()


@pytest.mark.parametrize("seed", [1, 2])
def test_irrelevant_features_cost_at_most_one_percent(seed):
    plain = hourly(np.random.default_rng(seed).normal(size=4800))
    log = replace(plain, features=irrelevant_features(4800, seed))
    assert log.scores(log.replay()).mean() <= 1.01 * log.scores(plain.replay()).mean()


def test_the_one_feature_of_five_that_tells_is_used():
    log = planted("wider", seed=1)
    result, later = log.replay(), np.arange(8760) > 2000
    weak = later & (log.features["x1"] > 1.28)
    assert log.hits(log)[weak].mean() < 0.65
    assert log.hits(result)[weak].mean() > 0.8
    assert "x1" in result.rule.features


def test_a_placeholder_widens_the_band_by_little_more_than_the_largest_miss():
    log = planted("wider", seed=1, days=200)
    log.features["x1"][-1] = 9999
    result = log.replay()
    half_width = (log.upper - log.lower) / 2
    largest_miss = (np.maximum(log.actual - log.upper, log.lower - log.actual) / half_width).max()
    assert 0 < (result.upper - log.upper)[-1] / half_width[-1] < 2 * largest_miss


def test_a_feature_is_dropped_after_a_week_of_blanks_and_taken_up_when_it_is_back():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    actual = 2 * x + rng.normal(size=400)

    def needs(blank):
        features = {"x": np.where(np.isin(np.arange(400), blank), np.nan, x)}
        return daily(actual, features=features).replay().rule.features

    assert needs(range(394, 400)) == needs(range(380, 399)) == ["x"]
    assert needs(range(393, 400)) == []


def untidy(seed):
    """Errors that rise and spread with `heat`, which has blanks and a placeholder. Actuals come
    up to two days late, and some are revised."""
    rng, rows = np.random.default_rng(seed), 24 * 80
    heat = irrelevant_features(rows, seed)["x0"]
    log = hourly(0.9 * heat + rng.normal(size=rows) * np.where(heat > 1, 3, 1))
    heat[rng.random(rows) < 0.02], heat[700] = np.nan, 9999
    row = np.append(np.arange(rows), rng.choice(rows, 100, replace=False))
    known_at = log.target[row] + rng.integers(0, 2 * DAY, len(row))
    known_at[rows:] += 5 * DAY
    actual = log.actual[row] + 30 * (np.arange(len(row)) >= rows)
    return replace(log, features={"heat": heat}, versions=(row, known_at, actual))


@pytest.mark.parametrize("recipe", [ADAPTIVE, WEIGHTED])
@pytest.mark.parametrize("day", [45, 70])
def test_changing_the_future_changes_no_earlier_band(recipe, day):
    log = untidy(day)
    moment, (row, known_at, actual) = log.issued[24 * day], log.versions
    earlier = log.issued <= moment
    changed = replace(
        log,
        versions=(row, known_at, np.where(known_at > moment, 1.5 * actual, actual)),
        features={
            "heat": np.where(earlier, log.features["heat"], 5 - log.features["heat"]),
            "added later": np.where(earlier, np.nan, log.actual),
        },
    )
    whole, other, blind = (
        replay(each.timeline(), each.bands(), recipe, step=log.step)
        for each in (log, changed, replace(log, features={"heat": np.zeros(len(earlier))}))
    )
    np.testing.assert_array_equal(other.lower[earlier], whole.lower[earlier])
    np.testing.assert_array_equal(other.upper[earlier], whole.upper[earlier])
    assert (blind.upper != whole.upper)[earlier].any()


@pytest.mark.parametrize("recipe", [ADAPTIVE, WEIGHTED])
def test_the_stored_rule_and_the_example_give_the_replays_bounds(recipe):
    log = untidy(3)
    moment = log.issued[-24 * 8]
    log.issued = np.minimum(log.issued, moment)  # so the furthest rows outlive an adaptive rule
    result = replay(log.timeline().as_of(moment), log.bands(), recipe, step=log.step)
    assert result.rule.features == ["heat"]
    fields = json.loads(json.dumps(result.rule.to_json(), allow_nan=False))
    now = np.flatnonzero(log.issued == moment)
    expected = np.array([result.lower, result.upper])[:, now]
    stored = np.array(BandRule.from_json(fields).apply(log.bands(), log.target))
    np.testing.assert_array_equal(stored[:, now], expected)

    corrected = runpy.run_path(str(EXAMPLE))["corrected"]

    def by_example(row, **given):
        band = datetime.fromtimestamp(log.target[row], UTC), log.lower[row], log.upper[row]
        return corrected({"rule": fields, "timezone": "+00:00"}, *band, groups=given)

    bounds = [by_example(row, heat=log.features["heat"][row]) for row in now]
    np.testing.assert_allclose(np.transpose(bounds), expected, rtol=0, atol=2e-9)
    with pytest.raises(ValueError, match="needs each forecast's heat"):
        by_example(now[0])


def test_estimated_weights_restore_coverage_after_a_covariate_shift():
    covered = []
    for rng in map(np.random.default_rng, range(8)):
        x = rng.normal(size=700) + (np.arange(700) >= 600)
        log = daily(rng.normal(size=700) * np.exp(0.6 * x), features={"x": x})
        bands = log.replay("cqr"), log.replay("weighted", estimate_weights=True)
        covered.append([log.hits(band)[620:].mean() for band in bands])
    unweighted, weighted = np.mean(covered, axis=0)
    assert unweighted < 0.8
    assert weighted == pytest.approx(0.9, abs=0.04)


def test_weights_cannot_be_estimated_without_features():
    with pytest.raises(InputError, match="a track has none"):
        daily(np.arange(50.0)).replay("weighted", estimate_weights=True)
