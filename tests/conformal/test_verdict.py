import numpy as np
import pytest
from error_models import MODELS
from replays import hourly, simulated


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
