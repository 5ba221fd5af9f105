import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from covaudit.stats.rolling import onset, window_starts, window_sums


@settings(max_examples=50, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 24)] * 2), min_size=1, max_size=30), st.integers(1, 9))
def test_a_window_grows_until_it_holds_thirty_rows(periods, window):
    rows = np.array(periods).T
    found = window_sums(rows, window_starts(rows, np.array([window, window])))
    for unit, end in np.ndindex(rows.shape):
        start = max(0, end + 1 - window)
        while start and rows[unit, start : end + 1].sum() < 30:
            start -= 1
        assert found[unit, end] == rows[unit, start : end + 1].sum()


def test_the_onset_is_where_the_miss_rate_steps_up():
    assert onset(np.full(9, 24), np.array([2, 3, 5, 0, 2, 9, 7, 12, 8]), 0.1) == 5
