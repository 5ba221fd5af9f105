"""Noticing a code for no value, such as -9999, that nobody has declared."""

import numpy as np

from ...array_types import Bools, Floats, Ints
from ...errors import Option, OptionError
from ...series.learning import looks_like_a_code
from ...settings.load_options import NO_CODES, LoadOptions

FAR_OUT = 5  # times the other values, for a usual code


def code_question(found: str, code: float) -> OptionError:
    return OptionError(
        f"{found}, far beyond its other values, so nothing was loaded.",
        "If that stands for no value, add {}. If it is real, add {}.",
        Option("missing", value=f"{code:.10g}"),
        Option("missing", value=NO_CODES),
    )


def is_negative_code(values: Floats) -> Bools:
    """One of these is enough to ask about, where a 999 or 9999 may well be a count."""
    found = values <= -999
    found[found] = looks_like_a_code(values[found])
    return found


def ask_about_members(members: Floats, sizes: Ints, options: LoadOptions) -> None:
    """Members are not stored, so a code among them could not be cleared afterwards."""
    if NO_CODES in options.missing or not (coded := is_negative_code(members)).any():
        return
    ensemble, largest = np.repeat(np.arange(len(sizes)), sizes), np.zeros(len(sizes))
    np.maximum.at(largest, ensemble[~coded], abs(members[~coded]))
    if len(codes := members[coded & (-members > FAR_OUT * largest[ensemble])]):
        raise code_question(f"A member of an ensemble is {codes[0]:.10g}", codes[0])
