"""Telling apart the two passes of the hour that the clock shows twice, in stamps with no offset."""

from collections.abc import Sequence

import pandas as pd

from .. import frames
from ..array_types import Array, Bools
from ..times import DAY, HOUR, NO_OFFSET
from .stamps import FLAGS, Written, has

PASSES = int(Written.FIRST_PASS | Written.SECOND_PASS)
_SEQUENCE = ("series", "band", "case")
_VALUES = ("lower", "upper", "prediction_set", "actual", "label")


def passes_in_source(rows: pd.DataFrame, *, oldest_first: bool) -> Array:
    """Flags for a source's bare stamps that come twice, by their order in it.

    They are noted whatever the zone, since that may be declared only later. Clocks change at night.
    The rows are sorted by series, band and stamp.
    """
    flags = pd.Series(0, rows.index, FLAGS)
    if not frames.repeats_previous(rows, ["series", "band", "stamp"]).any():
        return flags.to_numpy()
    key = [name for name in (*_SEQUENCE, "moment", "stamp") if name in rows]
    at_night = (rows["stamp"] + 2 * HOUR) % DAY <= 7 * HOUR  # from 22:00 to 05:00
    bare = rows.loc[at_night & (rows["stamp_offset"] == NO_OFFSET), [*key, "line"]]
    if len(twice := bare[bare.duplicated(key, keep=False)]):
        backwards = twice["series"].isin([] if oldest_first else _listed_newest_first(rows))
        order = twice["line"].mask(backwards, -twice["line"]).groupby([twice[n] for n in key])
        is_second = order.rank(method="first") % 2 == 0
        flags[is_second.index[~is_second]] = int(Written.FIRST_PASS)
        flags[is_second.index[is_second]] = int(Written.SECOND_PASS)
    return flags.to_numpy()


def _listed_newest_first(rows: pd.DataFrame) -> pd.Index:
    """The series in which more rows step back in time than forward."""
    order = [*(name for name in _SEQUENCE if name in rows), "line"]
    rows = frames.sort_by(rows[[*order, "stamp"]], order)
    steps = rows["stamp"].diff().clip(-1, 1).where(rows["series"].diff() == 0)
    balance = steps.groupby(rows["series"]).sum()
    return balance.index[balance < 0]


def is_second_of_two(rows: pd.DataFrame) -> pd.Series:
    """Which entries are the second pass of a stamp that comes twice.

    Those that were flagged in their source keep that. Any other is the second pass if its values
    are a flagged second pass's or, where none is flagged, differ from the first entry's. A sync
    flags a table's only row as the first pass, but it is the second once that has overwritten it.
    """
    rows = frames.sort_by(rows.assign(place=range(len(rows))), ["load", "line"])
    key = _keys(rows, ["moment", "stamp"])
    values = pd.util.hash_pandas_object(frames.only(rows, *_VALUES), index=False)
    flagged = pd.Series(has(rows["flags"].to_numpy(), Written.SECOND_PASS), rows.index)
    differs = values != values.groupby(key).transform("first")
    is_second = flagged.groupby([*key, values]).transform("any") & differs
    is_lone = ~flagged.groupby(key).transform("any")
    is_second = (is_second | differs & is_lone).where(rows["flags"] & PASSES == 0, flagged)
    is_overwritten = is_lone & is_second.groupby(key).cummax()
    is_second |= is_overwritten & has(rows["flags"].to_numpy(), Written.FIRST_PASS)
    return is_second.set_axis(rows["place"]).sort_index()


def in_second_pass(rows: pd.DataFrame, *, are_actuals: bool) -> Bools:
    """For entries whose target stamps may lie in the repeated hour."""
    rows = rows.reset_index(drop=True)
    is_second = is_second_of_two(rows)
    if are_actuals or "moment" not in rows:
        return is_second.to_numpy(bool)
    # A vintage that has one pass has the first if it precedes those that have both, whose leads
    # just reach it. Where none has both, as with one lead, they take turns.
    target, issued = _keys(rows, ["stamp"]), rows["moment"]
    has_both = is_second.groupby([*target, issued]).transform("any")
    first_with_both = issued.where(has_both).groupby(target).transform("min")
    takes_turn = issued.groupby(target).rank(method="dense") == 2
    takes_turn &= issued - issued.groupby(target).transform("min") <= HOUR
    is_alone_second = (issued > first_with_both).where(first_with_both.notna(), takes_turn)
    return is_second.where(has_both, is_alone_second).to_numpy(bool)


def _keys(rows: pd.DataFrame, more: Sequence[str]) -> list[pd.Series]:
    return [rows[name] for name in (*_SEQUENCE, *more) if name in rows]
