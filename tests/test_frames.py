import math

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from covaudit import frames

PAIRS = st.lists(st.tuples(st.integers(0, 3), st.integers(-2, 2)), max_size=8)


def table(pairs):
    return pd.DataFrame(pairs, columns=["track", "day"], dtype="int64")


@given(PAIRS | PAIRS.map(sorted))
def test_rows_sort_as_tuples_do_and_ties_keep_their_order(pairs):
    rows = table(pairs).assign(line=range(len(pairs)))
    ordered = frames.sort_by(rows, ["track", "case", "day"])
    assert ordered["line"].tolist() == sorted(range(len(pairs)), key=pairs.__getitem__)


@given(PAIRS)
def test_sums_come_in_the_order_of_their_keys(pairs):
    sums = frames.sum_by(table(pairs), ["track"], ["day"])
    tracks = sorted({track for track, _ in pairs})
    expected = [[track, sum(day for t, day in pairs if t == track)] for track in tracks]
    assert sums.to_numpy().tolist() == expected


def test_a_sum_with_an_unknown_part_is_unknown():
    rows = pd.DataFrame({"track": [1, 1, 2], "width": [1.0, np.nan, 3.0]})
    first, second = frames.sum_by(rows, ["track"], ["width"])["width"]
    assert (math.isnan(first), second) == (True, 3)


def test_a_column_that_one_part_lacks_takes_its_declared_blank():
    bare = pd.DataFrame({"track": [1]})
    full = pd.DataFrame({"track": [2], "issued_at": [60], "case": ["a"], "group": [7]})
    assert frames.concat([bare, full]).to_dict("list") == {
        "track": [1, 2],
        "issued_at": [-1, 60],
        "case": ["", "a"],
        "group": [0, 7],
    }


def test_a_join_takes_an_absent_case_as_blank_and_keeps_integers():
    rows = pd.DataFrame({"series": [2, 1]})
    actuals = pd.DataFrame({"series": [1, 2], "case": ["", "a"], "known": [5, 6]})
    joined = frames.left_join(rows, actuals, ["series", "case"])
    assert (joined["known"].tolist(), joined["known"].dtype) == ([-1, 5], "int64")


@given(PAIRS)
def test_ranges_explode_into_their_integers(pairs):
    rows = table(pairs)
    _, integers = frames.expand_ranges(rows["day"], rows["track"])
    assert integers.tolist() == [n for last, first in pairs for n in range(first, last + 1)]


ACTUALS = st.lists(
    st.tuples(
        st.integers(1, 2),
        st.sampled_from([-60, 60]),
        st.sampled_from([None, 0.0, 1.5]),
        st.sampled_from([None, "a", "b"]),
    ),
    max_size=6,
)


@given(ACTUALS, ACTUALS, st.integers(1, 4))
def test_a_row_matches_the_first_other_with_its_key_and_blanks_are_equal(rows, others, width):
    types = {"series": "int64", "target_time": "int64", "actual": "float64", "label": "str"}
    tables = (pd.DataFrame(part, columns=list(types)).astype(types) for part in (rows, others))
    keys = [other[:width] for other in others]
    expected = [keys.index(row[:width]) if row[:width] in keys else -1 for row in rows]
    assert frames.match(*tables, list(types)[:width]).tolist() == expected


@given(PAIRS)
def test_groups_are_numbered_in_the_order_of_their_keys(pairs):
    rows, distinct = table(pairs), sorted(set(pairs))
    numbers, examples = frames.group_numbers([rows["track"], rows["day"]])
    assert numbers.tolist() == [distinct.index(pair) for pair in pairs]
    assert [pairs[row] for row in examples] == distinct


def test_truths_add_up_to_integers_also_where_each_key_has_one_row():
    rows = pd.DataFrame({"track": [1, 2], "hit": [True, False]})
    for some in (rows, pd.concat([rows, rows])):
        assert frames.sum_by(some, ["track"], ["hit"])["hit"].dtype == "int64"


@given(PAIRS.map(sorted))
def test_repeats_among_sorted_rows_are_the_duplicates(pairs):
    rows = table(pairs)
    assert frames.repeats_previous(rows, ["track", "day"]).tolist() == rows.duplicated().tolist()
