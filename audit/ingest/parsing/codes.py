"""Codes for no value, such as -9999, in a source: those declared, and the question about others."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...array_types import Bools, Floats, Ints
from ...errors import Option, OptionError
from ...series.learning import looks_like_a_code
from ...settings.load_options import NO_CODES
from ..parsed import Reading

FAR_OUT = 5  # times the other values, for a usual code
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
    return looks_like_a_code(values) & (abs(values) >= 999)


def is_far_out(code: Floats, largest_other: Floats) -> Bools:
    """A positive one needs other values to stand out from."""
    return (abs(code) > FAR_OUT * largest_other) & ((code < 0) | (largest_other > 0))


def ask_about_members(
    members: Floats, sizes: Ints, given: Sequence[str], of_series: SeriesCodes
) -> None:
    """Members are not stored, so a code among them could not be cleared afterwards."""
    if NO_CODES in given or not (coded := is_large_code(members)).any():
        return
    ensemble, largest = np.repeat(np.arange(len(sizes)), sizes), np.zeros(len(sizes))
    np.maximum.at(largest, ensemble[~coded], abs(members[~coded]))
    for codes, ensembles in of_series:
        coded &= ~(ensembles[ensemble] & (NO_CODES in codes))
    if len(found := members[coded & is_far_out(members, largest[ensemble])]):
        raise code_question(f"A member of an ensemble is {found[0]:.10g}", found[0])
