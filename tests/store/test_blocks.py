import struct

import numpy as np
import pytest

from covaudit.store.blocks import FIELDS, Blocks, layout_for, pack, sums_in


def cells(**given):
    size = len(next(iter(given.values())))
    blank = dict.fromkeys(FIELDS, np.zeros(size, int))
    return blank | {name: np.array(values) for name, values in given.items()}


def stored(*layouts_and_contents):
    layouts, contents = (np.array(part, object) for part in zip(*layouts_and_contents, strict=True))
    return Blocks(np.arange(len(layouts)), layouts, contents)


@pytest.mark.parametrize(
    ("values", "bytes_each"),
    [
        ([0.0, 255.0], 1),
        ([-1.0, 255.0], 2),
        ([0.0, 32_768.0], 4),
        ([1.0, 2.0**31], 8),
        ([1.0, 1.5], 8),
        ([1.0, np.nan], 8),
        ([0.0, np.inf], 8),
    ],
)
def test_a_sum_takes_the_least_room_that_keeps_it_exact(values, bytes_each):
    columns = cells(width=values)
    content = pack(columns, layout := layout_for(columns)).tobytes()
    assert len(content) == 2 * (1 + bytes_each)  # a count always has a byte
    np.testing.assert_array_equal(
        stored((layout, content)).columns({"width": "f8"})["width"], values
    )


def test_a_block_of_an_earlier_release_is_read_and_packed_beside_a_new_one():
    earlier = "width,mae=0", struct.pack("<diiiiBB", 2.5, 40_000, 0, 0, 300, 23, 1)
    columns = cells(width=[3.0], mae=[0.0], bias=[0.0], day=[-7], count=[1])
    both = stored(earlier, (layout := layout_for(columns), pack(columns, layout).tobytes()))
    layout = layout_for(columns, both.layouts)
    assert sums_in(layout) == ["width", "mae", "bias"]
    for blocks in (both, stored((layout, both.packed_as(layout).tobytes()))):
        read = blocks.columns(dict.fromkeys(("width", "mae", "bias", "day", "count", "hour"), "f8"))
        expected = {"width": [2.5, 3], "bias": [np.nan, 0], "day": [40_000, -7]}
        np.testing.assert_equal(read, expected | {"count": [300, 1], "hour": [23, 0]})
