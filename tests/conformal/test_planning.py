"""The exact figures against simulation, closed forms and brute force."""

from fractions import Fraction
from math import ceil

import numpy as np
import pytest
from scipy.stats import binom, kstest, lognorm

from covaudit.conformal.planning import CoverageLaw, measured_range, size_needed
from covaudit.errors import InputError

TRIALS = 20_000


def rank(size, level):
    return ceil((size + 1) * Fraction(str(level)))


def simulated(size, level, trials=TRIALS):
    """The true coverage of many thresholds, each learnt from skewed scores."""
    scores = np.random.default_rng(size).lognormal(size=(trials, size))
    return lognorm(1).cdf(np.sort(scores, axis=1)[:, rank(size, level) - 1])


@pytest.mark.parametrize(("size", "level"), [(9, 0.9), (20, 0.9), (149, 0.82), (300, 0.99)])
def test_the_law_agrees_with_simulation(size, level):
    law, found = CoverageLaw.of(size, level), simulated(size, level)
    assert kstest(found, law.below).pvalue > 0.001
    assert found.mean() == pytest.approx(law.mean, abs=4 * found.std() / TRIALS**0.5)
    assert level - 1e-12 <= law.mean < level + 1 / (size + 1)
    for share in (0.05, 0.95):
        assert np.mean(found < law.quantile(share)) == pytest.approx(share, abs=0.006)


def test_simulation_would_notice_a_rank_that_is_off_by_one():
    wrong = CoverageLaw(np.array(149), np.array(rank(149, 0.82) + 1))
    assert kstest(simulated(149, 0.82), wrong.below).pvalue < 1e-9


def test_the_size_needed_keeps_its_promise_in_simulation_and_half_of_it_does_not():
    size = size_needed(0.9, 0.87, 0.93, 0.9)
    assert np.mean(abs(simulated(size, 0.9) - 0.9) <= 0.03) == pytest.approx(0.9, abs=0.01)
    assert np.mean(abs(simulated(size // 2, 0.9) - 0.9) <= 0.03) < 0.8


@pytest.mark.parametrize("level", [0.1, 0.5, 0.8, 0.9, 0.937, 0.99])
@pytest.mark.parametrize("confidence", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("two_sided", [True, False])
def test_the_size_needed_is_one_past_the_last_that_fails(level, confidence, two_sided):
    sizes = np.arange(1, 6000)
    ranks = -(-(sizes + 1) * round(level * 1000) // 1000)
    for tolerance in np.array([0.35, 0.6, 1.5]) * min(level, 1 - level):
        low, high = max(level - tolerance, 0), min(level + tolerance, 1) if two_sided else 1
        # The k-th of n uniforms is under x when k or more of them are.
        chance = binom.sf(ranks - 1, sizes, high) - binom.sf(ranks - 1, sizes, low)
        if abs(chance - confidence).min() > 1e-12:
            expected = sizes[chance < confidence].max(initial=0) + 1
            assert expected > 5000 or size_needed(level, low, high, confidence) == expected


def test_too_few_scores_cover_everything_and_keep_no_promise():
    law = CoverageLaw.of([8, 9], 0.9)
    assert law.mean.tolist() == [1, 0.9]
    assert law.quantile(0.05) == pytest.approx([1, 0.05 ** (1 / 9)])
    assert law.between(0.8, 1) == pytest.approx([0, 1 - 0.8**9])


def test_the_measured_range_agrees_with_simulation():
    hits = np.random.default_rng(1).binomial(200, simulated(100, 0.9))
    expected = np.quantile(hits / 200, [0.05, 0.95], method="inverted_cdf")
    assert measured_range(100, 200, 0.9, 0.9) == pytest.approx(expected, abs=1.01 / 200)


def test_a_promise_beyond_any_log_is_refused():
    with pytest.raises(InputError, match="wider tolerance"):
        size_needed(0.9, 0.899999, 0.900001, 0.9)
