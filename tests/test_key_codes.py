import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from covaudit import key_codes

# Narrow and wide ranges, so that the product of several outgrows 64 bits.
WHOLE = st.sampled_from([-(2**63), -(2**40), -1, 0, 3, 2**40, 2**61, 2**63 - 1])
ROWS = st.lists(
    st.tuples(WHOLE, st.booleans(), st.sampled_from([-0.5, 2.0, np.inf]), WHOLE),
    min_size=1,
    max_size=12,
)


@given(ROWS, st.integers(1, 4))
def test_codes_number_and_sort_rows_as_their_keys_do(rows, width):
    rows = [row[:width] for row in rows]
    keys, distinct = [np.array(key) for key in zip(*rows, strict=True)], sorted(set(rows))
    numbers, count = key_codes.consecutive(*key_codes.combined(keys))
    assert (numbers.tolist(), count) == ([distinct.index(row) for row in rows], len(distinct))
    assert key_codes.stable_order(keys).tolist() == sorted(range(len(rows)), key=rows.__getitem__)


def test_blanks_go_last():
    assert key_codes.stable_order([np.array([np.nan, 2.0, np.nan, 1.0])]).tolist() == [3, 1, 0, 2]


def test_labels_sort_as_their_categories_do():
    labels = pd.Categorical(["a", "b", None, "b"], ["b", "a"])
    assert key_codes.stable_order([labels[[0, 1, 3]]]).tolist() == [1, 2, 0]
    assert key_codes.stable_order([labels]).tolist() == [1, 3, 0, 2]


@given(ROWS)
def test_a_run_starts_where_a_row_differs_from_the_one_before(rows):
    keys = [np.array(key) for key in zip(*rows, strict=True)]
    expected = [row != before for row, before in zip(rows, [None, *rows], strict=False)]
    assert key_codes.starts_run(*keys).tolist() == expected
