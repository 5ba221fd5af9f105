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
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import frames
from ..array_types import Bools, Ints
from ..store.catalog import Catalog
from ..times import NO_OFFSET, NO_TIME
from .declarations import convention
from .timezone import to_wall_clock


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


def has(flags: Ints, flag: Written) -> Bools:
    return np.asarray(flags & int(flag) > 0)


def per_source(
    catalog: Catalog, bands: Sequence[BandSpec], rows: pd.DataFrame, name: str, value: object
) -> Bools:
    """Which rows' sources are declared to have this value of "stamps" or "utc"."""
    declaring = [s for s in catalog.series_in(rows["series"]) if f'_{name}"' in s.declared]
    if not declaring:
        return np.zeros(len(rows), bool)
    pair, examples = frames.group_numbers([rows["series"], rows["band"]])
    pairs = zip(*(rows[key].take(examples).tolist() for key in ("series", "band")), strict=True)
    declared = [convention(catalog.series[s], name, bands[b].model) == value for s, b in pairs]
    return np.array(declared, bool)[pair]


def with_rules(catalog: Catalog, bands: Sequence[BandSpec], rows: pd.DataFrame) -> pd.DataFrame:
    """Add `rule`, which is `flags` with the series' stamps, and the offsets to read by.

    Those are `offset` and `moment_east`, which are 0 for the bare stamps of a source in UTC.
    """
    flags = rows["flags"].to_numpy()
    declared = int(Written.ENDS | Written.STARTS)
    since = np.where(
        np.array([bool(spec.model) for spec in bands])[rows["band"].to_numpy()],
        *(_newest_overruled(catalog, rows, kind) for kind in ("forecast", "actual")),
    )
    inherits = (flags & declared == 0) | (frames.values(rows, "load") <= since) & (since > 0)
    inherits &= ~has(flags, Written.UPGRADED)
    inherited = sum(
        per_source(catalog, bands, rows, "stamps", value) * int(flag)
        for value, flag in (("end", Written.ENDS), ("start", Written.STARTS))
    )
    columns = {"rule": np.where(inherits, flags & ~declared | inherited, flags)}
    in_utc = per_source(catalog, bands, rows, "utc", True) & ~has(flags, Written.LOCAL)
    for name, written in (("offset", "stamp_offset"), ("moment_east", "moment_offset")):
        if written in rows:
            east = rows[written].to_numpy()
            columns[name] = np.where(in_utc & (east == NO_OFFSET), 0, east)
    return frames.assign(rows, columns)


def _newest_overruled(catalog: Catalog, rows: pd.DataFrame, kind: str) -> Ints:
    key = f"{kind}_stamps since load"
    return catalog.per_series(rows["series"], lambda series: series.declarations.get(key, 0))


def with_walls(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    """Add `wall` and `moment_wall` to rows that have their rules: the series' own clock."""
    calendars, columns = catalog.calendars(rows["series"]), {}
    for name, stamp, east in (
        ("wall", "stamp", "offset"),
        ("moment_wall", "moment", "moment_east"),
    ):
        if stamp in rows:
            written = rows[stamp].to_numpy()
            wall = to_wall_clock(calendars, written, rows[east].to_numpy())
            columns[name] = wall if name == "wall" else np.where(written == NO_TIME, NO_TIME, wall)
    return frames.assign(rows, columns)


def ends_period(rule: Ints) -> Bools:
    """As declared or by the layout, that is; a date may also be recognised as a last day."""
    return has(rule, Written.ENDS) | has(rule, Written.LAYOUT_ENDS) & ~has(rule, Written.STARTS)
