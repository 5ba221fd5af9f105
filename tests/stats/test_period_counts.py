import struct

import pandas as pd
import pytest

from covaudit.stats.period_counts import COUNTS, PeriodCounts, by_monitor, stack


def periods(*rows, monitors=1):
    daily = pd.DataFrame(rows, columns=["monitor", "day", *COUNTS[:5]])
    return by_monitor(daily.assign(**dict.fromkeys(COUNTS[5:], 0.5)), monitors)


def test_the_stored_bytes_hold_one_field_after_the_other():
    stored = struct.pack("<22f", 100, 101, 24, 20, 3, 2, 1, 0, 24, 22, 24, 25, *[0.5] * 10)
    (counts,) = periods((0, 100, 24, 3, 1, 24, 24), (0, 101, 20, 2, 0, 22, 25))
    assert counts.to_bytes() == stored
    read = PeriodCounts.from_bytes(stored)
    assert (read.day.tolist(), read.misses.tolist()) == ([100, 101], [3, 2])


def test_a_monitor_keeps_its_position_without_scored_periods():
    split = periods(
        (0, 5, 0, 0, 0, 0, 24), (2, 5, 9, 1, 1, 9, 9), (2, 7, 8, 0, 0, 8, 8), monitors=4
    )
    assert [counts.day.tolist() for counts in split] == [[], [], [5, 7], []]
    assert stack(split[1:3]).rows.tolist() == [[0, 0, 0, 0], [0, 0, 9, 8]]


@pytest.mark.parametrize(
    ("scored", "since"), [((7, 10, 7, 7), 2), ((7, 7), 0), ((7, 8), None), ((), None)]
)
def test_data_is_sparse_from_the_first_of_the_newest_periods_under_four_fifths(scored, since):
    (counts,) = periods(*((0, day, n, 0, 0, n, 10) for day, n in enumerate(scored)))
    assert counts.sparse_from() == since
