import numpy as np
import pytest
from alert_trials import alerts
from error_models import MODELS, errors, half_width
from scipy.stats import betabinom, binom

from covaudit.stats import detector

SEED = 77


def test_the_likelihood_ratio_is_that_of_two_beta_binomials():
    rows, misses, alpha = np.array([24.0, 1, 0]), np.array([7.0, 1, 0]), np.array([0.1, 0.2, 0.1])
    found = detector.beta_binomial_ratio(rows, misses, alpha, np.full(3, 0.2))[1]
    # Odds of 1/9 times four are 4/13. A correlation of 0.2 is a concentration of 4.
    faulty = betabinom.logpmf(7, 24, 4 / 13 * 4 * 1.4, 9 / 13 * 4 * 1.4)
    assert found[0] == pytest.approx(faulty - betabinom.logpmf(7, 24, 0.4, 3.6))
    assert found[1] == pytest.approx(binom.logpmf(1, 1, 0.5) - binom.logpmf(1, 1, 0.2))
    assert found[2] == 0
    assert detector.binomial_ratio(rows, misses, alpha)[1, 1:] == pytest.approx(found[1:])


@pytest.mark.parametrize("every", [10, 11, 13, 23])
def test_a_steady_miss_rate_on_target_never_fires(every):
    hour = np.arange(400 * 24)
    missed = (hour + hour // 240) % every == 0
    assert alerts(missed.reshape(400, 24, 1)) == [[]]


def test_it_learns_how_misses_cluster():
    rng = np.random.default_rng(SEED)
    memory = np.zeros((sum(detector.Detector.SIZES), 200))
    watcher, everyone = detector.Detector.over(memory), np.ones(200, bool)
    for _ in range(300):
        misses = rng.binomial(24, rng.beta(0.4, 3.6, 200))  # ρ = 1/(0.4 + 3.6 + 1)
        watcher.observe(np.full(200, 24.0), misses, np.full(200, 0.1), learn=everyone)
    correlation, persistence = watcher.dependence.mean(axis=1)
    assert correlation == pytest.approx(0.2, abs=0.01)
    assert persistence == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("model", MODELS)
def test_healthy_tracks_stay_within_one_alert_a_year(model):
    missed = np.abs(errors(model, days=365, tracks=150, seed=SEED)) > half_width(model, 0.9)
    starts = np.array([one.start for track in alerts(missed) for one in track])
    assert len(starts) / 150 <= 1
    assert (starts < 90).sum() / 150 * 365 / 90 <= 1


def test_a_lasting_fall_is_found_within_ten_days_and_is_one_alert():
    size = np.abs(errors("day shocks", days=270, tracks=200, seed=SEED))
    band = np.where(np.arange(270) < 150, *(half_width("day shocks", c) for c in (0.9, 0.7)))
    found = alerts(size > band[:, None, None])
    during = [[one for one in track if (one.end or 270) > 150] for track in found]
    delays = [min((a.start - 149 for a in track if a.start >= 150), default=999) for track in found]
    assert np.median(delays) <= 10
    assert {sum(one.whole for one in track) for track in during} <= {1, 2}
