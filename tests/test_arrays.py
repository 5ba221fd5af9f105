import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from covaudit.arrays import in_strict_order, number, order_by

# Short and long runs, and keys both close together and far apart.
RUNS = st.lists(st.tuples(st.sampled_from([0, 1, 2, 7, 10**12]), st.integers(1, 60)), max_size=12)
PAIRS = st.lists(st.tuples(st.integers(0, 3), st.integers(-2, 2)), max_size=6)


@given(RUNS)
def test_number_equals_unique(runs):
    key = np.array([value for value, length in runs for _ in range(length)], np.int64)
    _, firsts, codes = np.unique(key, return_index=True, return_inverse=True)
    assert [part.tolist() for part in number(key)] == [codes.tolist(), firsts.tolist()]


@given(PAIRS | PAIRS.map(sorted))
def test_order_is_that_of_tuples(pairs):
    columns = list(pd.DataFrame(pairs, columns=["a", "b"], dtype="int64").to_numpy().T)
    assert in_strict_order(columns) == (pairs == sorted(set(pairs)))
    order = np.arange(len(pairs))[order_by(columns)]
    assert order.tolist() == sorted(range(len(pairs)), key=pairs.__getitem__)
