"""How an entry's stamps are to be read: as its source said, else as its series declares.

An *entry* is a forecast or an actual as its source wrote it. Besides its values and `case` it has:

series, band: its series' id, and its place in a list of `BandSpec`. An actual's band has only the
    model that it came with
stamp, stamp_offset: its target as written (see `timezone.py`)
moment, moment_offset: likewise when it was issued or became known, if any source gave that
flags: `Written`
load, line: where it came from. Only the order of the lines matters
"""

from collections.abc import Sequence
from enum import IntFlag, auto
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import frames
from ..array_types import Array, Bools, Ints
from ..store.catalog import Catalog
from ..times import NO_OFFSET, NO_TIME
from .declarations import convention
from .timezone import to_wall_clock

_OFFSETS = {"stamp_offset": "offset", "moment_offset": "moment_east"}  # as written, and as read
FLAGS = np.int32  # holds `Written`


class BandSpec(NamedTuple):
    """A track as a source describes it, less its series."""

    model: str
    horizon: str = ""  # if the source names one
    kind: str = ""
    level: float = 0.0
    lower_quantile: float | None = None
    upper_quantile: float | None = None


class Written(IntFlag):
    """What an entry's source said of it. Part of the store's format: only ever add to the end."""

    ENDS = auto()  # declared to end its period
    STARTS = auto()  # declared to start it
    LAYOUT_ENDS = auto()
    DATES_ONLY = auto()
    CUTOFF = auto()  # its issue time is the last period that the model saw
    LOCAL = auto()  # not UTC, whatever the series declares
    NOWCAST = auto()
    FIRST_PASS = auto()  # the first of two equal stamps, should the clock repeat that hour
    SECOND_PASS = auto()
    SUSPECT = auto()  # an actual whose line's forecasts were refused
    UPGRADED = auto()  # stored before 0.3, which kept only the start of its period
    MINUS_LOWER = auto()  # its source has this value with the other sign
    MINUS_UPPER = auto()
    MINUS_VALUE = auto()  # of a forecast its point, else the actual
    COMPLETES = auto()  # a band from all the samples that an earlier one had, and any later ones


NEGATED = {
    "lower": Written.MINUS_LOWER,
    "upper": Written.MINUS_UPPER,
    "served_lower": Written.MINUS_LOWER,
    "served_upper": Written.MINUS_UPPER,
    "point": Written.MINUS_VALUE,
    "actual": Written.MINUS_VALUE,
}


def has(flags: Array, flag: Written) -> Bools:
    return np.asarray(flags & int(flag) > 0)


def as_written(rows: pd.DataFrame, name: str) -> Array:
    """A column of entries with the sign that their source gave it."""
    values = frames.values(rows, name)
    is_negated = has(frames.values(rows, "flags"), NEGATED.get(name, Written(0)))
    return np.where(is_negated, -values, values)


def reading_rules(
    catalog: Catalog, bands: Sequence[BandSpec], rows: pd.DataFrame
) -> dict[str, Array]:
    """The entries' `rule`, which is `flags` with the series' stamps, and the offsets to read by.

    Those are `offset` and `moment_east`, which are 0 for the bare stamps of a source in UTC.
    """
    flags, written = rows["flags"].to_numpy(), frames.arrays(rows, *_OFFSETS)
    rule, offsets = flags, {_OFFSETS[name]: east for name, east in written.items()}
    declared = {*map(attrgetter("declared"), catalog.series_in(rows["series"]))}
    if any("_stamps" in text for text in declared):
        rule = _with_declared_stamps(catalog, bands, rows, flags)
    if any('_utc"' in text for text in declared):
        in_utc = _per_source(catalog, bands, rows, "utc", True) & ~has(flags, Written.LOCAL)
        offsets = {
            n: np.where(in_utc & (east == NO_OFFSET), 0, east) for n, east in offsets.items()
        }
    return {"rule": rule, **offsets}


def _with_declared_stamps(
    catalog: Catalog, bands: Sequence[BandSpec], rows: pd.DataFrame, flags: Ints
) -> Ints:
    declared = int(Written.ENDS | Written.STARTS)
    since = np.where(
        np.array([bool(spec.model) for spec in bands])[rows["band"].to_numpy()],
        *(_newest_overruled(catalog, rows, kind) for kind in ("forecast", "actual")),
    )
    inherits = (flags & declared == 0) | (frames.values(rows, "load") <= since) & (since > 0)
    inherits &= ~has(flags, Written.UPGRADED)
    inherited = sum(
        _per_source(catalog, bands, rows, "stamps", value) * int(flag)
        for value, flag in (("end", Written.ENDS), ("start", Written.STARTS))
    )
    return np.where(inherits, flags & ~declared | inherited, flags)


def _per_source(
    catalog: Catalog, bands: Sequence[BandSpec], rows: pd.DataFrame, name: str, value: object
) -> Bools:
    """Which rows' sources are declared to have this value of "stamps" or "utc"."""
    keys = [rows["series"].to_numpy(), rows["band"].to_numpy()]
    pair, examples = frames.group_numbers(keys)
    pairs = zip(*(key[examples].tolist() for key in keys), strict=True)
    declared = [convention(catalog.series[s], name, bands[b].model) == value for s, b in pairs]
    return np.array(declared, bool)[pair]


def _newest_overruled(catalog: Catalog, rows: pd.DataFrame, kind: str) -> Ints:
    key = f"{kind}_stamps since load"
    return catalog.per_series(rows["series"], lambda series: series.declarations.get(key, 0))


def rules_and_walls(
    catalog: Catalog, bands: Sequence[BandSpec], rows: pd.DataFrame
) -> dict[str, Array]:
    """`reading_rules`, with `wall` and `moment_wall`: the stamps on the series' own clock."""
    calendars, columns = catalog.calendars(rows["series"]), reading_rules(catalog, bands, rows)
    columns["wall"] = to_wall_clock(calendars, rows["stamp"].to_numpy(), columns["offset"])
    if "moment" in rows:
        written = rows["moment"].to_numpy()
        wall = to_wall_clock(calendars, written, columns["moment_east"])
        columns["moment_wall"] = np.where(written == NO_TIME, NO_TIME, wall)
    return columns


def ends_period(rule: Ints) -> Bools:
    """As declared or by the layout, that is; a date may also be recognised as a last day."""
    if not (ends := has(rule, Written.ENDS | Written.LAYOUT_ENDS)).any():
        return ends
    return has(rule, Written.ENDS) | ends & ~has(rule, Written.STARTS)
