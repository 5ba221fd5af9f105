"""Which of the entries with one key count. The rules take stored and `new` entries alike.

A forecast never changes: the first with its key stands, and a later one is a duplicate or
contradicts it, unless it completes its ensemble. An actual that differs from the one before it is a
revision, also back to an earlier value. Within one load the first line stands, for both.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ... import frames, key_codes
from ...array_types import Array, Bools, Ints
from ...series.stamps import Written, has
from ...store.rows import ACTUAL_KEY, FORECAST_KEY
from ...times import NO_TIME
from .resolve_keys import Fate

_BOUNDS = ("lower", "upper", "prediction_set")
_SERVED = ("served_lower", "served_upper")
# What two rows with one key must agree on.
FORECAST_VALUES = (*_BOUNDS, *_SERVED)
ACTUAL_VALUES = ("actual", "label")
_DETAILS = ("group", "point", "scale", "correction", "probabilities", "features")
_AS_WRITTEN = ("band", "flags", "stamp", "stamp_offset", "moment", "moment_offset", *_DETAILS)
NO_ROW = -1


def forecast_fates(rows: pd.DataFrame) -> pd.DataFrame:
    """Resolved entries in key order, with their final `fate`, and two places among them.

    `rival` is that of the entry which stands in a row's way. `twin` is that of an earlier entry
    which says just the same, so that a new one need not be kept.
    """
    rows, shared, key = _by_key(rows, FORECAST_KEY, ())
    fate, rival, twin = _undisputed(rows)
    if len(shared):
        rows = _completing_only_others(rows, shared, key)
        twin[shared] = _first_alike(rows, shared, key, (*_AS_WRITTEN, *FORECAST_VALUES))
        usable = fate[shared] == Fate.USED
        places, key = shared[usable], key[usable]
        first = _most_complete(rows, places, key, twin)
        differs = _differs(rows, places, first, _BOUNDS) | _differs(
            rows, places, first, _SERVED, stated=True
        )
        if "features" in rows:  # a repeat that brings more of them takes the first one's place
            brought = rows["features"].take(places).str.count('":').fillna(0).to_numpy()
            order = np.lexsort([-brought, differs, key])
            first = _first_of(places[order], key[order])
        fate[places] = np.where(
            places == first, Fate.USED, _losers_fate(rows, places, first, differs)
        )
        rival[places] = first
    return frames.assign(rows, {"fate": fate, "rival": rival, "twin": twin})


def _completing_only_others(rows: pd.DataFrame, places: Ints, key: Ints) -> pd.DataFrame:
    """A band that comes again from the same samples completes nothing, and need not be kept."""
    flags = np.array(rows["flags"])
    if not has(flags[places], Written.COMPLETES).any():
        return rows
    is_same = ~_differs(rows, places, _first_of(places, key), (*_BOUNDS, "point", "scale"))
    flags[places[is_same & rows["new"].to_numpy()[places]]] &= ~int(Written.COMPLETES)
    return frames.assign(rows, {"flags": flags})


def _most_complete(rows: pd.DataFrame, places: Ints, key: Ints, twin: Ints) -> Ints:
    """For each, the last place with its key that completes an ensemble, else the first."""
    completes = has(rows["flags"].to_numpy()[places], Written.COMPLETES) & (twin[places] == NO_ROW)
    candidates = pd.Series(np.where(completes, places, _first_of(places, key)))
    return candidates.groupby(key).transform("max").to_numpy()


def actual_fates(rows: pd.DataFrame, *, seen_before: bool = False) -> pd.DataFrame:
    """As `forecast_fates`. An actual's `rival` is the one before it.

    If the source was `seen_before`, its values are old ones, and revise nothing.
    """
    rows, shared, key = _by_key(rows, ACTUAL_KEY, ["known_at"])
    fate, rival, twin = _undisputed(rows)
    if not len(shared):
        return frames.assign(rows, {"fate": fate, "rival": rival, "twin": twin})
    load, known_at, is_new = (frames.values(rows, name) for name in ("load", "known_at", "new"))
    if seen_before:
        same = _first_alike(rows, shared, key, (*ACTUAL_VALUES, "known_at"))
        is_old = is_new[shared] & (same != NO_ROW) & ~is_new[same]
        fate[shared[is_old]], twin[shared[is_old]] = Fate.DUPLICATE, same[is_old]

    usable = fate[shared] == Fate.USED
    places, of_key = shared[usable], key[usable]
    first = _first_of(places, of_key, load[places], known_at[places])
    fate[places] = np.where(
        places == first,
        Fate.USED,
        _losers_fate(rows, places, first, _differs(rows, places, first, ACTUAL_VALUES)),
    )
    rival[places] = first

    # One that came with refused bounds may fill a gap, and revises nothing.
    usable = fate[shared] == Fate.USED
    places, of_key = shared[usable], key[usable]
    is_suspect = has(rows["flags"].to_numpy()[places], Written.SUSPECT) & (
        places != _first_of(places, of_key)
    )
    fate[places[is_suspect]] = Fate.DUPLICATE
    places, of_key = places[~is_suspect], of_key[~is_suspect]

    dated = known_at[places] != NO_TIME
    before = np.where(dated, _previous(places, of_key, known_at[places]), _previous(places, of_key))
    repeats = (before != NO_ROW) & ~_differs(rows, places, before, ACTUAL_VALUES)
    repeats &= ~_differs(rows, places, before, ("group", "features"), stated=True)
    fate[places[repeats]], rival[places] = Fate.DUPLICATE, before

    # A twin must lie within one stretch of equal values, or a value that came back would be lost.
    versions = (fate[shared] == Fate.USED).cumsum()
    alike = _first_alike(
        rows,
        shared,
        key,
        (*_AS_WRITTEN, *ACTUAL_VALUES),
        np.where(known_at[shared] == NO_TIME, versions, 0),
    )
    is_settled = (fate[shared] == Fate.USED) | (twin[shared] != NO_ROW)
    twin[shared] = np.where(is_settled, twin[shared], alike)
    return frames.assign(rows, {"fate": fate, "rival": rival, "twin": twin})


def _by_key(
    rows: pd.DataFrame, key: Sequence[str], then: Sequence[str]
) -> tuple[pd.DataFrame, Ints, Ints]:
    """The rows in order, the places of those that share their key, and a number for each key."""
    rows = frames.sort_by(rows, key)
    is_later = frames.repeats_previous(rows, key)
    shared = np.flatnonzero(is_later | np.roll(is_later, -1))
    numbers = (~is_later[shared]).cumsum()
    if len(shared):
        ties = frames.arrays(rows, "load", "new", *then, "line").values()
        in_order = shared[key_codes.stable_order([numbers, *(tie[shared] for tie in ties)])]
        if (in_order != shared).any():
            order = np.arange(len(rows))
            order[shared] = in_order
            rows = frames.take(rows, order)
    return rows, shared, numbers


def _undisputed(rows: pd.DataFrame) -> tuple[Array, Array, Array]:
    rival, twin = np.full((2, len(rows)), NO_ROW, np.int32)
    return rows["fate"].to_numpy(copy=True), rival, twin


def _losers_fate(rows: pd.DataFrame, places: Ints, first: Ints, differs: Bools) -> Ints:
    load = rows["load"].to_numpy()
    contradiction = np.where(load[places] == load[first], Fate.CLASH, Fate.CONFLICT)
    return np.where(differs, contradiction, Fate.DUPLICATE)


def _first_of(places: Ints, *keys: Ints) -> Ints:
    """For each, the first place with the same keys. Equal keys are next to each other."""
    starts = key_codes.starts_run(*keys)
    return np.asarray(places[starts][starts.cumsum() - 1])


def _previous(places: Ints, *keys: Ints) -> Ints:
    return pd.Series(places).groupby(list(keys)).shift(fill_value=NO_ROW).to_numpy()


def _first_alike(
    rows: pd.DataFrame, places: Ints, key: Ints, names: Sequence[str], also: Ints | int = 0
) -> Ints:
    """The first earlier place with the same key and the same in these columns, or NO_ROW."""
    columns = frames.only(rows, *names).take(places).assign(key=key, also=also)
    if "moment" in columns:  # a blank has no offset to speak of
        columns["moment_offset"] *= columns["moment"] != NO_TIME
    codes = pd.util.hash_pandas_object(columns, index=False).factorize()[0]
    first = places[np.unique(codes, return_index=True)[1]][codes]
    return np.where(first == places, NO_ROW, first)


def _differs(
    rows: pd.DataFrame, places: Ints, others: Ints, names: Sequence[str], *, stated: bool = False
) -> Bools:
    """Two blanks are equal. With `stated`, a row's blank says nothing."""
    differs = np.zeros(len(places), bool)
    for name, column in frames.only(rows, *names).items():
        value, other = (column.take(at).reset_index(drop=True) for at in (places, others))
        given = value > 0 if name == "group" else value.notna()
        differs |= (value.ne(other) & (given if stated else given | other.notna())).to_numpy()
    return differs
