import numpy as np
import pytest
from error_models import errors
from outlooks import learn, planned_delay, share_called_unusual, true_delay
from scipy.stats import binom


@pytest.mark.parametrize("model", ["independent", "day shocks"])
def test_about_one_healthy_week_in_twenty_is_called_unusual(model):
    assert 0.03 < share_called_unusual(model, 7, tracks=10) < 0.075


@pytest.mark.slow
@pytest.mark.parametrize("model", ["independent", "AR(0.8)", "day shocks"])
def test_the_planned_delay_is_the_one_that_the_monitors_then_have(model):
    planned = np.median(planned_delay(model, 0.8, tracks=9))
    assert planned == pytest.approx(true_delay(model, 0.8), rel=0.25)


def test_a_lasting_fault_does_not_pass_for_normal():
    history = errors("independent", days=300, tracks=1, seed=3)[:, :, 0]
    history[200:] *= 1.6
    windows = learn(history).windows(7, np.random.default_rng(0))
    expected = np.array(binom.interval(0.9, 168, 0.9)) / 168
    assert np.quantile(windows, [0.05, 0.95]) == pytest.approx(expected, abs=0.013)
