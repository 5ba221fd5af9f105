from fractions import Fraction
from math import ceil

import numpy as np
import pytest

from covaudit.conformal.memory import Window


@pytest.mark.parametrize("decimals", [0, 9])
def test_a_window_equals_sorting_its_scores_anew(monkeypatch, decimals):
    monkeypatch.setattr("covaudit.conformal.memory.SPARE_RANKS", 2)
    rng, window, scores = np.random.default_rng(0), Window(200, 9), []
    for turn in range(3000):
        # The scores jump and fall back, and some are revised or withdrawn.
        score = np.nan if rng.random() < 0.05 else round(rng.normal(turn // 500 % 2 * 9), decimals)
        place = int(rng.integers(len(scores))) if scores and rng.random() < 0.2 else len(scores)
        scores[place : place + 1] = [score]
        window.learn(place, score)
        if turn // 300 % 3 == 2:
            continue
        known = sorted(score for score in scores[-200:] if not np.isnan(score))
        percent = int(rng.integers(-5, 110) if rng.random() < 0.1 else rng.integers(1, 6))
        k = max(ceil((len(known) + 1) * (1 - Fraction(percent, 100))), 1)
        if len(known) >= 9:
            assert window.largest() == known[-1]
        expected = known[k - 1] if len(known) >= max(k, 9) else np.inf
        assert window.margin(percent / 100) == expected
