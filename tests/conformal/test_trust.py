import numpy as np
import pytest
from replays import DAY, HOUR, daily, hourly, walk

from covaudit.conformal import version_blocks


def mean_figures(logs):
    return np.mean([log.measure(log.replay(), 0) for log in logs], axis=0)


@pytest.mark.parametrize(
    ("step", "lead", "rows", "seeds"),
    [
        (HOUR, 1, 1000, 2),
        (HOUR, 336, 6000, 4),
        (DAY, 1, 40, 20),
        (DAY, 14, 120, 20),
        (DAY, 14, 700, 8),
    ],
)
def test_a_right_band_is_not_harmed_at_any_lead_or_length(step, lead, rows, seeds):
    assert mean_figures(walk(step, lead, rows, 100 + seed) for seed in range(seeds))[0] < 1.02


def test_a_narrow_band_is_still_mended_at_a_long_lead():
    ratio, coverage = mean_figures(walk(DAY, 14, 1000, 100 + seed, width=0.5) for seed in range(5))
    assert ratio < 0.8
    assert coverage > 0.83


def test_trust_comes_within_days_of_a_break():
    noise = np.random.default_rng(0).normal(size=24 * 134)
    noise[24 * 120 :] *= 2
    log = hourly(noise)
    result = log.replay()
    assert result.rule.trust == 1
    assert log.hits(log)[-168:].mean() < 0.7 < 0.83 < log.hits(result)[-168:].mean()


def test_a_short_run_without_misses_narrows_a_band_only_part_of_the_way():
    # A right 90% band goes 18 rows without a miss one time in seven.
    log = daily(np.random.default_rng(0).uniform(-0.9, 0.9, 18))
    assert 1 - log.replay().upper[-1] < (1 - log.replay("cqr").upper[-1]) / 2


@pytest.mark.parametrize("pooled", [False, True])
def test_a_record_kept_in_blocks_gives_the_same_bounds(monkeypatch, pooled):
    log = walk(HOUR, 24, 1500, 0, width=0.93)
    rows = np.r_[0:1500, 0:1500:7]  # revisions come some blocks after what they revise
    revised = np.arange(len(rows)) >= 1500
    log.versions = rows, log.target[rows] + 9 * DAY * revised, log.actual[rows] + 0.5 * revised
    whole = log.replay(pooled=pooled)
    monkeypatch.setattr(version_blocks, "BLOCK_VERSIONS", 97)
    in_blocks = log.replay(pooled=pooled)
    assert (whole.upper != log.upper).any()
    np.testing.assert_allclose(in_blocks.lower, whole.lower, atol=1e-8)
    np.testing.assert_allclose(in_blocks.upper, whole.upper, atol=1e-8)
    assert in_blocks.rule.trust == pytest.approx(whole.rule.trust)
