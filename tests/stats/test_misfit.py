import numpy as np
import pytest

from covaudit.stats import misfit


def test_a_one_sided_band_is_compared_by_its_bound():
    lower, upper = np.array([1, -np.inf, 2]), np.array([3, 2, np.inf])
    assert misfit.scale_ratio(lower, upper, np.array([2000.0, 1000, 3000])) == 1000


def test_a_shift_is_judged_on_the_bands_that_it_finds_an_actual_for():
    lower, upper = np.zeros(3), np.full(3, 2.0)
    fit = misfit.shifted_fit(lower, upper, np.array([5, 1, 99.0]), np.array([1.5, 1.5, np.nan]))
    assert fit == pytest.approx((0.25, 1, 0.5))


def test_peaks_are_by_size_and_by_series():
    starts = np.array([True, False, False, False, True, False])
    peaks = misfit.peaks(starts, np.array([1, -9, 2, 9, 4, 4.0]))
    np.testing.assert_equal(list(peaks), [[1, 4], [2, 2], [2, 0], [9, 4], [2, np.nan]])
