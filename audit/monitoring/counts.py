"""Roll-up cells turned into what monitors consume: counts per unit and day, and per slice."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import sqlalchemy as sa

from ..arrays import Array, Ints, combine, number, ranges
from ..columns import Columns
from ..legacy import rollups
from ..legacy.selection import group_codes
from ..stats import outcomes
from ..store.catalog import Catalog
from ..store.spans import Spans
from ..text.states import EMPTY_SETS, HOURS, ZERO_WIDTH
from .monitors import Unit, monitored_groups

_M = outcomes.MEASURES
_MISSED = _M["n"] & ~_M["covered"]
# What each count of a day adds up. Rows and misses are the active ones.
_COUNTS = {
    "rows": _M["n_active"],
    "misses": _M["n_active"] & _MISSED,
    "above": _M["n_active"] & _M["above"],
    "scored": _M["n"],
    "due": _M["n"] | _M["pending"] | _M["missing"],
}
_WEIGHTS = np.array(list(_COUNTS.values()))
# A unit's history is these, one period per column.
DAY, ROWS, MISSES, ABOVE, SCORED, DUE = range(6)
FIELDS = 6
_CELLS_PER_PASS = 250_000
_NUMBERS_PER_BATCH = 4_000_000


@dataclass(frozen=True)
class Counts:
    """A unit's periods with scored rows, oldest first, and its slices' cells in them."""

    periods: Ints
    # Columns of (slice, day, rows, misses), with `slice` a position in `names`
    cells: Ints = field(default_factory=lambda: np.zeros((4, 0), np.int64))
    names: Sequence[str] = ()


NOTHING = Counts(np.zeros((FIELDS, 0), np.int64))


def track_counts(
    connection: sa.Connection,
    catalog: Catalog,
    firsts: Mapping[int, int],
    *,
    last: int | None = None,
    slices: bool = True,
) -> Iterator[dict[int, Counts]]:
    """By track, its counts from its own first day on, in batches of bounded size."""
    if not firsts:
        return
    left, keys = dict.fromkeys(firsts, NOTHING), monitored_groups(catalog)
    spans = _spans(catalog, firsts, last)
    for cells in rollups.scan_cells(connection, catalog, spans, hourly=slices):
        if not cells.size:
            continue
        owners, periods = _per_owner(*_add_up(cells["track"], cells["day"], _figures(cells)))
        parts, names = _slice_cells(catalog, cells, keys, owners) if slices else ({}, [])
        for track in owners:
            del left[track]
        yield {
            track: Counts(own, parts.get(track, NOTHING.cells), names)
            for track, own in zip(owners, periods, strict=True)
        }
    if left:
        yield left


def unit_counts(
    connection: sa.Connection,
    catalog: Catalog,
    units: Sequence[Unit],
    firsts: Sequence[int],
    *,
    last: int | None = None,
    slices: bool = True,
) -> Iterator[list[tuple[Unit, Counts]]]:
    """The same for units that are all tracks, or all pools."""
    if units and units[0].pool:
        yield _pool_counts(connection, catalog, units, firsts, last)
        return
    of_track = {unit.tracks[0].id: unit for unit in units}
    starts = dict(zip(of_track, firsts, strict=True))
    # The monitors take a day of a whole batch at once, so few long tracks would be slow.
    together: list[tuple[Unit, Counts]] = []
    for batch in track_counts(connection, catalog, starts, last=last, slices=slices):
        together += [(of_track[track], counts) for track, counts in batch.items()]
        if sum(own.cells.size + own.periods.size for _, own in together) >= _NUMBERS_PER_BATCH:
            yield together
            together = []
    if together:
        yield together


def _pool_counts(
    connection: sa.Connection,
    catalog: Catalog,
    units: Sequence[Unit],
    firsts: Sequence[int],
    last: int | None,
) -> list[tuple[Unit, Counts]]:
    """Each pool's tracks added up by day, from the pool's own first day on."""
    starts: dict[int, int] = {}
    members: dict[str | None, list[tuple[int, str, int]]] = defaultdict(list)
    for place, (unit, first) in enumerate(zip(units, firsts, strict=True)):
        key, _, value = (unit.group or "").partition("=")
        for track in unit.tracks:
            starts[track.id] = min(first, starts.get(track.id, first))
            members[key or None].append((track.id, value, place))

    pool, day, sums = np.zeros(0, np.int64), np.zeros(0, np.int64), NOTHING.periods[ROWS:]
    links = {key: _Links(own) for key, own in members.items()}
    for batch in rollups.scan_cells(connection, catalog, _spans(catalog, starts, last)):
        for start in range(0, batch.size, _CELLS_PER_PASS):
            cells = batch.take(slice(start, start + _CELLS_PER_PASS))
            parts = [own.share_out(catalog, cells, key) for key, own in links.items()]
            pool, day, sums = _add_up(*map(np.hstack, zip((pool, day, sums), *parts, strict=True)))
    kept = day >= np.array(firsts, np.int64)[pool]
    found = dict(zip(*_per_owner(pool[kept], day[kept], sums[:, kept]), strict=True))
    return [(unit, Counts(found.get(place, NOTHING.periods))) for place, unit in enumerate(units)]


class _Links:
    """Which pool takes each track's cells, or those with one value of a group."""

    def __init__(self, links: Sequence[tuple[int, str, int]]) -> None:
        tracks, values, pools = zip(*links, strict=True)
        self.track, self.pool = np.array(tracks), np.array(pools)
        self.value, self.values = pd.factorize(np.array(values, object))

    def share_out(
        self, catalog: Catalog, cells: Columns, key: str | None
    ) -> tuple[Ints, Ints, Ints]:
        codes, labels = group_codes(catalog, cells, key) if key else (0, [""])
        source, day, sums = _add_up(
            cells["track"] * len(labels) + codes, cells["day"], _figures(cells)
        )
        code = pd.Index(labels, dtype=object).get_indexer(pd.Index(self.values))[self.value]
        wanted = np.where(code >= 0, self.track * len(labels) + code, -1)
        start, stop = (np.searchsorted(source, wanted, side) for side in ("left", "right"))
        link, row = ranges(start, stop - start)
        return self.pool[link], day[row], sums[:, row]


def _spans(catalog: Catalog, firsts: Mapping[int, int], last: int | None) -> Spans:
    spans = Spans.of(catalog, [catalog.tracks[track] for track in firsts], last=last)
    first = np.maximum(spans.first, np.array([firsts[t] for t in spans.owner.tolist()], np.int64))
    return Spans(spans.owner, first, spans.last).take(first <= spans.last)


def _figures(cells: Columns) -> Array:
    return np.asarray(_WEIGHTS.take(cells["outcome"], axis=1) * cells["count"])


def _add_up(owner: Array, day: Array, figures: Array) -> tuple[Ints, Ints, Ints]:
    cell, firsts = number(combine([owner, day]))
    sums = np.array([np.bincount(cell, figure, len(firsts)) for figure in figures], np.int64)
    return owner[firsts], day[firsts], sums


def _per_owner(owner: Ints, day: Ints, sums: Ints) -> tuple[list[int], list[Ints]]:
    periods = np.vstack([day, sums])
    scored = periods[SCORED] > 0
    owners, starts = np.unique(owner[scored], return_index=True)
    return owners.tolist(), np.split(periods[:, scored], starts, axis=1)[1:]


def _slice_cells(
    catalog: Catalog, cells: Columns, keys: Sequence[str], owners: Sequence[int]
) -> tuple[dict[int, Ints], list[str]]:
    """A cell counts in its hour and in each of its groups, or else among the zero-width rows."""
    active, missed = _M["n_active"][cells["outcome"]], _MISSED[cells["outcome"]]
    hourly = catalog.of_tracks(cells["track"])(
        lambda track: catalog.owner(track).calendar.period.sub_daily, bool
    )
    names = [*HOURS, ZERO_WIDTH]
    families = [
        (active & hourly, cells["hour"]),
        (_M["zero_width"][cells["outcome"]], np.broadcast_to(len(HOURS), cells.size)),
    ]
    for key in keys:
        codes, values = group_codes(catalog, cells, key)
        slices = [f"{key}={value}" for value in values[1:]]
        watched = np.array([False, *(name != EMPTY_SETS for name in slices)])
        families.append((active & watched[codes], codes + len(names) - 1))
        names += slices

    parts: dict[int, list[Ints]] = {track: [] for track in owners}
    shared = (cells["day"], cells["count"], cells["count"] * missed)
    for kept, code in families:
        if not kept.any():
            continue
        rows = slice(None) if kept.all() else np.flatnonzero(kept)
        table = np.array([column[rows] for column in (code, *shared)], np.int64)
        starts = np.searchsorted(cells["track"][rows], owners)
        for track, own in zip(owners, np.split(table, starts, axis=1)[1:], strict=True):
            parts[track].append(own)
    return {track: np.hstack(own) for track, own in parts.items() if own}, names
