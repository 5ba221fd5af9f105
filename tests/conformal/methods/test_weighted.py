import numpy as np
import pytest

from covaudit.conformal.methods.weighted import weighted_quantile


@pytest.mark.parametrize("alpha", [0.01, 0.1, 0.7])
@pytest.mark.parametrize("favours", [-3, 0, 3], ids=["low scores", "none", "high scores"])
def test_the_quantile_is_the_first_score_with_enough_weight_at_or_under_it(alpha, favours):
    rng = np.random.default_rng(0)
    scores = rng.standard_normal(500).round(1)
    weights, new_weights = rng.random(500) * np.exp(favours * scores), np.array([0.5, 30, 1e9])
    expected = [
        min(
            (
                s
                for s in scores
                if weights[scores <= s].sum() >= (1 - alpha) * (weights.sum() + new)
            ),
            default=np.inf,
        )
        for new in new_weights
    ]
    assert weighted_quantile(scores, weights, alpha, new_weights).tolist() == expected
