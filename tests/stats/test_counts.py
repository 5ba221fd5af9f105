import numpy as np
import pytest

from covaudit.stats.counts import is_count_series


@pytest.mark.parametrize(
    ("actuals", "expected"),
    [
        ([0, 3, 1, np.nan], True),
        ([*range(1, 40), 2.5], True),
        ([*range(1, 40), -9999], True),
        ([0] * 99 + [0.4], False),
        ([-2, -1, 0, 1, 2], False),
        ([0, np.nan], False),
    ],
)
def test_a_count_series_is_known_by_its_actuals_other_than_zero(actuals, expected):
    assert is_count_series(np.array(actuals, float)) is expected
