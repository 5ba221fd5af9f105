import numpy as np
import pytest

from covaudit.conformal.methods import bootstrap


@pytest.mark.parametrize(("n", "periods"), [(9, 9), (50, 1), (1000, 42), (1024, 300)])
def test_each_resamples_margin_is_that_of_its_scores_written_out(n, periods):
    period = np.random.default_rng(0).permutation(n) % periods
    copies = bootstrap._copies(periods)
    for k in (1, n * 9 // 10, n):
        resamples = (np.arange(n).repeat(line[period].astype(int)) for line in copies)
        expected = [places[-(-len(places) * k // n) - 1] for places in resamples]
        assert bootstrap._places(period, copies, k).tolist() == expected
