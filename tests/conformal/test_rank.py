import math
from fractions import Fraction

import numpy as np
import pytest

from covaudit.conformal.rank import conformal_quantile, conformal_rank
from covaudit.errors import InputError


def test_ten_scores_at_ninety_percent_take_the_largest():
    assert conformal_quantile([88, 42, 210, 55, 63, 71, 96, 110, 125, 140], alpha=0.1) == 210


@pytest.mark.parametrize(
    ("n", "alpha", "expected"),
    [
        (0, 0.1, math.inf),
        (5, 0.1, math.inf),
        (9, 0.1, 9),
        (19, 0.1, 18),
        (20, 0.1, 19),
        (99, 0.1, 90),
        (149, 0.18, 123),
        (99, 0.45, 55),
    ],
)
def test_reference_ranks(n, alpha, expected):
    assert conformal_quantile(np.arange(n, 0, -1), alpha) == expected


def test_rank_equals_exact_arithmetic():
    for percent in range(1, 100):
        for n in (*range(200), 9_999, 999_999, 10_000_000):
            exact = math.ceil((n + 1) * Fraction(100 - percent, 100))
            assert conformal_rank(n, percent / 100) == exact
            assert conformal_rank(n, 1 - (100 - percent) / 100) == exact


@pytest.mark.parametrize(
    ("scores", "alpha", "cause"),
    [([1, 2], 10, "fraction"), ([1, math.nan], 0.1, "missing"), ([[1], [2]], 0.1, "flat")],
)
def test_bad_input_is_refused(scores, alpha, cause):
    with pytest.raises(InputError, match=cause):
        conformal_quantile(scores, alpha)
