"""Codes for no value, such as -9999, in a source: those declared, and the question about others."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...array_types import Bools, Floats, Ints
from ...errors import Option, OptionError
from ...series.learning import looks_like_a_code
from ...settings.load_options import NO_CODES
from ..parsed import Reading
from ..readers.batches import Column, is_text
from .numbers import read_numbers

_FAR_ABOVE, _FAR_BELOW = 5, 3  # times the farthest other value, for a usual code
LARGE_CODE = 999
SeriesCodes = Sequence[tuple[Sequence[str], Bools]]  # each list of codes, and the rows it holds for


def numeric_codes(codes: Sequence[str]) -> list[float]:
    """Those of the codes for no value that are numbers, with either decimal mark."""
    values = read_numbers(pa.array([code.replace(",", ".") for code in codes], pa.string()))[0]
    return [value for value in values.tolist() if not math.isnan(value)]


def without_codes(cells: Column, codes: Sequence[str]) -> Column:
    """The column, with a blank for each text that is one of the codes for no value."""
    if codes and pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if not codes or not is_text(cells):
        return cells
    is_code = pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(map(str.strip, codes), cells.type))
    return pc.if_else(is_code, None, cells)


def series_codes(reading: Reading, series: pd.Categorical) -> SeriesCodes:
    """What the rows' series have declared before."""
    if not (codes_of := reading.codes_of):
        return ()
    of_each = [codes_of(name, reading.series_groups.get(name, {})) for name in series.categories]
    return [
        (codes, series.isin(series.categories[[own == codes for own in of_each]]))
        for codes in sorted({*of_each} - {()})
    ]


def code_question(found: str, code: float) -> OptionError:
    return OptionError(
        f"{found}, far beyond its other values, so nothing was loaded.",
        "If that stands for no value, add {}. If it is real, add {}.",
        Option("missing", value=f"{code:.10g}"),
        Option("missing", value=NO_CODES),
    )


def is_far_out(code: Any, lowest: Any, highest: Any) -> Any:
    """Beyond the other values on its own side of zero, so −999 stands out from any load in MW.

    A positive one needs other values to stand out from. For numbers, or columns of them.
    """
    is_below = (code < 0) & (code < _FAR_BELOW * lowest)
    is_above = (code > _FAR_ABOVE * abs(lowest)) & (code > _FAR_ABOVE * abs(highest))
    return is_below | (is_above & ((lowest != 0) | (highest != 0)))


def ask_about_members(
    members: Floats, sizes: Ints, given: Sequence[str], of_series: SeriesCodes
) -> None:
    """Members are not stored, so a code among them could not be cleared afterwards."""
    if NO_CODES in given:
        return
    coded = looks_like_a_code(members)
    if not (coded := coded & ((members < 0) | (members >= LARGE_CODE))).any():
        return
    ensemble = pd.RangeIndex(len(sizes)).repeat(sizes)
    others = pd.Series(members).mask(coded, 0).groupby(ensemble)
    is_code = is_far_out(members, others.transform("min"), others.transform("max"))
    for codes, ensembles in of_series:
        coded &= ~(ensembles[ensemble] & (NO_CODES in codes))
    if len(found := members[coded & is_code]):
        raise code_question(f"has {found[0]:.10g} as a member of an ensemble", found[0])
