"""Codes for no value, such as -9999, in a source: those declared, and the question about others."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...array_types import Bools, Floats, Ints, Vector
from ...errors import Option, OptionError
from ...series.learning import looks_like_a_code
from ...settings.load_options import NO_CODES
from ..parsed import Reading

_FAR_ABOVE, _FAR_BELOW = 5, 3  # times the farthest other value, for a usual code
LARGE_CODE = 999
SeriesCodes = Sequence[tuple[Sequence[str], Bools]]  # each list of codes, and the rows it holds for


def series_codes(reading: Reading, series: pd.Categorical) -> SeriesCodes:
    """What the rows' series have declared before."""
    if not (codes_of := reading.codes_of):
        return ()
    of_each = [codes_of(name, reading.series_groups.get(name, {})) for name in series.categories]
    return [
        (codes, np.array([own == codes for own in of_each], bool)[series.codes])
        for codes in sorted({*of_each} - {()})
    ]


def code_question(found: str, code: float) -> OptionError:
    return OptionError(
        f"{found}, far beyond its other values, so nothing was loaded.",
        "If that stands for no value, add {}. If it is real, add {}.",
        Option("missing", value=f"{code:.10g}"),
        Option("missing", value=NO_CODES),
    )


def is_large_code(values: Floats) -> Bools:
    """One of these in a forecast is enough to ask about, where a 99 may well be a count."""
    return looks_like_a_code(values) & (abs(values) >= LARGE_CODE)


def is_far_out(code: Vector | float, lowest: Vector | float, highest: Vector | float) -> Bools:
    """Beyond the other values on its own side of zero, so −999 stands out from any load in MW.

    A positive one needs other values to stand out from.
    """
    code, largest = np.asarray(code), np.maximum(np.abs(lowest), np.abs(highest))
    is_below = code < _FAR_BELOW * np.minimum(lowest, 0)
    return np.asarray(is_below | ((code > _FAR_ABOVE * largest) & (largest > 0)))


def ask_about_members(
    members: Floats, sizes: Ints, given: Sequence[str], of_series: SeriesCodes
) -> None:
    """Members are not stored, so a code among them could not be cleared afterwards."""
    if NO_CODES in given:
        return
    coded = looks_like_a_code(members)
    if not (coded := coded & ((members < 0) | (members >= LARGE_CODE))).any():
        return
    ensemble = np.repeat(np.arange(len(sizes)), sizes)
    others = pd.Series(np.where(coded, 0, members)).groupby(ensemble)
    is_code = is_far_out(members, others.transform("min"), others.transform("max"))
    for codes, ensembles in of_series:
        coded &= ~(ensembles[ensemble] & (NO_CODES in codes))
    if len(found := members[coded & is_code]):
        raise code_question(f"has {found[0]:.10g} as a member of an ensemble", found[0])
