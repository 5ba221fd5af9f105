from fractions import Fraction
from math import ceil

import numpy as np
import pytest

from covaudit.conformal.calibration_window import SlidingWindow
from covaudit.conformal.feedback import Timeline


@pytest.mark.parametrize("decimals", [0, 9])
@pytest.mark.parametrize("size", [12, 200, 1000])
def test_a_window_equals_sorting_its_scores_anew(decimals, size):
    # The scores jump and fall back, and some are revised or withdrawn.
    rng, turns = np.random.default_rng(0), np.arange(3000)
    scores = rng.normal(turns // 500 % 2 * 9).round(decimals)
    scores[rng.random(3000) < 0.05] = np.nan
    revises = rng.random(3000) < 0.2
    revises[0] = False
    newest = np.cumsum(~revises) - 1
    rows = np.where(revises, (newest - rng.integers(2 * size, size=3000)).clip(min=0), newest)
    window = SlidingWindow(Timeline(turns, turns, rows, turns, scores), scores, size=size, fewest=9)
    by_row = []
    for turn, (row, score) in enumerate(zip(rows, scores, strict=True)):
        by_row[row : row + 1] = [score]
        if turn // 300 % 3 == 2:
            continue
        known = sorted(score for score in by_row[-size:] if not np.isnan(score))
        percent = int(rng.integers(-5, 110) if rng.random() < 0.1 else rng.integers(1, 16))
        k = max(ceil((len(known) + 1) * (1 - Fraction(percent, 100))), 1)
        if len(known) >= 9:
            assert window.largest(turn + 1) == known[-1]
        expected = known[k - 1] if len(known) >= max(k, 9) else np.inf
        assert window.margin(turn + 1, percent / 100) == expected
