import numpy as np
import pytest
from error_models import MODELS, errors, half_width
from replays import DAY, hourly

from covaudit.conformal.verdict import judge


def verdict(log, method="adaptive"):
    result = log.replay(method)
    kept = result.corrected
    missed = tuple(~log.hits(band)[kept] for band in (log, result))
    cost = tuple(log.scores(band)[kept] for band in (log, result))
    return judge(log.target[kept] // DAY, missed, cost, alpha=0.1)


def tracks(model, count, *, days, fallen_days=0):
    noise = errors(model, days=days, tracks=count, seed=days) * 1.6449 / half_width(model, 0.9)
    noise[days - fallen_days :] *= half_width(model, 0.9) / half_width(model, 0.7)
    return [hourly(noise[:, :, track].ravel()) for track in range(count)]


@pytest.mark.parametrize("count", [8, pytest.param(60, marks=pytest.mark.slow)])
def test_healthy_tracks_are_left_alone_and_fallen_ones_corrected(count):
    def share(**options):
        return np.mean(
            [verdict(log).recommended for m in MODELS for log in tracks(m, count, **options)]
        )

    assert share(days=150) <= 0.1
    assert share(days=151, fallen_days=45) >= 0.9


def test_a_band_that_is_far_too_wide_is_sharpened():
    found = verdict(hourly(np.random.default_rng(0).normal(size=2400) / 2))
    assert found.outcome == "sharper"
    assert found.gained.cost_ratio < 0.7


def test_a_loss_that_the_method_cannot_mend_needs_fixing():
    noise = np.random.default_rng(0).normal(size=2400)
    noise[-120:] += 30
    found = verdict(hourly(noise), "bootstrap")
    assert (found.outcome, found.lost.periods) == ("needs fixing", 7)


def test_a_few_days_are_too_thin_to_judge():
    assert verdict(hourly(np.random.default_rng(0).normal(size=120) * 5), "aci").outcome == "thin"
