import numpy as np
import pytest
from error_models import MODELS
from replays import hourly, simulated

from covaudit.conformal.verdict import Judge, JudgedRows


@pytest.mark.slow
def test_healthy_tracks_are_left_alone_and_fallen_ones_corrected():
    def share(**options):
        return np.mean(
            [log.verdict().recommended for m in MODELS for log in simulated(m, 60, **options)]
        )

    assert share(days=150) <= 0.1
    assert share(days=151, fallen_days=45) >= 0.9


def test_a_band_that_is_far_too_wide_is_sharpened():
    found = hourly(np.random.default_rng(0).normal(size=2400) / 2).verdict()
    assert found.outcome == "sharper"
    assert found.gained.cost_ratio < 0.7


def test_a_loss_that_the_method_cannot_mend_needs_fixing():
    noise = np.random.default_rng(0).normal(size=2400)
    noise[-120:] += 30
    found = hourly(noise).verdict("bootstrap")
    assert (found.outcome, found.lost.periods) == ("needs fixing", 7)


def test_a_few_days_are_too_thin_to_judge():
    assert hourly(np.random.default_rng(0).normal(size=120) * 5).verdict("aci").outcome == "thin"


def test_a_method_that_barely_moves_a_fresh_loss_is_not_recommended():
    noise = np.random.default_rng(0).normal(size=4800)
    noise[-120:] += 5
    assert not hourly(noise).verdict("cqr").recommended
    assert hourly(noise).verdict().recommended


def test_a_track_picked_from_a_large_fleet_needs_more_evidence():
    def outcomes(factor):
        noise = np.random.default_rng(3).normal(size=24 * 90)
        noise[-24 * 28 :] *= factor
        return [verdict.lost is not None for verdict in hourly(noise).verdicts(1, 10_000)]

    assert outcomes(1.15) == [True, False]
    assert outcomes(1.6) == [True, True]


@pytest.mark.parametrize(
    ("covered", "cost", "outcome"),
    [
        ((0.81, 0.756), 0.9, "no change"),  # cheaper, but by breaking the promise
        ((0.81, 0.795), 0.9, "sharper"),
        ((0.70, 0.825), 1.1, "no change"),  # it does mend it, at a price
        ((0.70, 0.71), 1.0, "needs fixing"),
        ((0.70, 0.80), 0.9, "restores"),
    ],
)
def test_coverage_and_score_are_weighed_alike_for_every_method(covered, cost, outcome):
    draw = np.random.default_rng(0).random(24_000)
    missed, costs = draw > np.c_[list(covered)], np.outer([1, cost], 1 + draw)
    record = JudgedRows(np.arange(24_000) // 240, missed, costs, draw >= 0)
    assert Judge(alpha=0.2).verdict(record).outcome == outcome
