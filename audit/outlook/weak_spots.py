"""The table of `weak-spots`, for tracks or for pools of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Bools, Floats, Ints
from ..labels import TRACK_KEYS
from ..metrics import features, scoring
from ..metrics.selection import Selection
from ..stats import outcomes
from ..stats.design_effect import trailing_dependence, wilson
from ..stats.weak_spots import Term, find_spots, meets
from ..store.catalog import Catalog, Track
from ..store.spans import Spans
from ..text.outlook import condition_text, spot_words
from .days import by_track
from .logs import as_arrays, cycles_among, given

MOST_POOLED_ROWS = 2_000_000

Condition = Sequence[Term]


class WeakSpot(NamedTuple):
    condition: str
    n: int
    picp: float
    picp_low: float
    picp_high: float
    picp_elsewhere: float
    known_at_issue: bool  # or else it rests on a feature that came with the actuals
    feature: str  # of its first term
    summary: str


class _Sample(NamedTuple):
    """The active rows of a track or pool, in order of time."""

    day: Ints
    missed: Bools
    built_in: dict[str, Floats]
    logged: dict[str, Floats]
    observed: dict[str, Floats]

    @property
    def declared(self) -> dict[str, Floats]:
        """As `features.known_afterwards`."""
        return self.observed | {
            name: np.where(np.isnan(values), self.observed.get(name, np.nan), values)
            for name, values in self.logged.items()
        }

    def conditions(self, level: float) -> Iterator[Condition]:
        """One that only widens an earlier one is left out."""
        declared, shapes = self.declared, []
        known = self.built_in | declared
        for terms in find_spots(known, cycles_among(declared), self.day, self.missed, 1 - level):
            shape = {term[:2] for term in terms if term.relation != "in"}
            if not shape or shape not in shapes:
                yield terms
            shapes.append(shape)

    def spots(self, level: float) -> Iterator[tuple[WeakSpot, Bools]]:
        """Each with its rows."""
        for terms in self.conditions(level):
            inside = meets(terms, self.built_in | self.declared)
            yield self.described(terms, inside), inside

    def described(self, terms: Sequence[Term], inside: Bools) -> WeakSpot:
        day = np.unique(self.day[inside], return_inverse=True)[1]
        rows, misses = np.bincount(day), np.bincount(day, self.missed[inside])
        n, hits = rows.sum(keepdims=True), (rows - misses).sum(keepdims=True)
        runs = trailing_dependence(np.array([len(rows)]), rows, misses)
        low, high = wilson(hits, n, runs.effect, runs.freedom)
        picp, elsewhere = float(hits[0] / n[0]), float(1 - self.missed[~inside].mean())
        return WeakSpot(
            condition_text(terms),
            *(int(n[0]), picp, float(low[0]), float(high[0]), elsewhere),
            all(t.feature in self.logged or t.feature not in self.observed for t in terms),
            terms[0].feature,
            spot_words(terms, int(n[0]), picp, elsewhere),
        )


class _Rows:
    """Scored rows in key order with their features, from which samples are taken."""

    def __init__(self, catalog: Catalog, rows: pd.DataFrame, selection: Selection) -> None:
        kinds = features.built_in(catalog, rows), features.logged(rows), features.observed(rows)
        self._features = [*map(as_arrays, kinds)]
        self._day, self._missed = rows["day"].to_numpy(), outcomes.is_miss(rows["outcome"])
        chosen = selection.filter(catalog, rows.assign(row=rows.index))
        self.active = frames.keep(chosen, outcomes.is_active(chosen["outcome"]))

    def sample(self, rows: Ints) -> _Sample:
        kinds = (given(columns, rows) for columns in self._features)
        return _Sample(self._day[rows], self._missed[rows], *kinds)

    def by_track(self) -> Iterator[tuple[int, _Sample]]:
        row = self.active["row"].to_numpy()
        for track, places in self.active.groupby("track").indices.items():
            yield hash(track), self.sample(row[places])


def weak_spots(connection: sa.Connection, catalog: Catalog, selection: Selection) -> pd.DataFrame:
    """Each track's, with the one that has the most misses beyond the promise first."""
    spans = selection.spans(catalog)
    batches = scoring.scan(connection, catalog, spans, whole_series=True, features=True)
    found = (_of_tracks(catalog, _Rows(catalog, rows, selection)) for rows in batches)
    return _table(catalog, [spot for spots in found for spot in spots])


def conditions(
    connection: sa.Connection, catalog: Catalog, selection: Selection, tracks: Sequence[Track]
) -> tuple[dict[int, list[Condition]], set[str]]:
    """Those of each track's weak spots, and the logged features that they name."""
    found, logged = {}, set[str]()
    for rows in scoring.scan(
        connection, catalog, selection.spans(catalog, tracks), whole_series=True, features=True
    ):
        for track, sample in _Rows(catalog, rows, selection).by_track():
            found[track] = [*sample.conditions(catalog.tracks[track].level)]
            logged |= sample.declared.keys() & {t.feature for terms in found[track] for t in terms}
    return found, logged


def measured(
    catalog: Catalog, scored: pd.DataFrame, of_track: Mapping[int, Sequence[Condition]]
) -> Iterator[tuple[int, Condition, WeakSpot]]:
    """The figures of given conditions, for each that some of its track's rows meet and some not."""
    for track, sample in _Rows(catalog, scored, Selection.parse()).by_track():
        known = sample.built_in | sample.declared
        for terms in of_track[track]:
            if all(term.feature in known for term in terms):
                inside = meets(terms, known)
                if inside.any() and not inside.all():
                    yield track, terms, sample.described(terms, inside)


def _of_tracks(catalog: Catalog, rows: _Rows) -> list[tuple[object, ...]]:
    return [
        (track, *spot)
        for track, sample in rows.by_track()
        for spot, _ in sample.spots(catalog.tracks[track].level)
    ]


def _table(catalog: Catalog, spots: Sequence[tuple[object, ...]]) -> pd.DataFrame:
    types = {"track_id": int, **WeakSpot.__annotations__}
    table = pd.DataFrame(spots, columns=list(types)).astype(types)
    return _worst_first(by_track(catalog, table))


def _worst_first(table: pd.DataFrame) -> pd.DataFrame:
    order = np.argsort(table["n"] * (table["picp"] - table["level"]), kind="stable")
    return table.take(order).reset_index(drop=True)


def pooled_weak_spots(
    connection: sa.Connection, catalog: Catalog, selection: Selection
) -> pd.DataFrame:
    """Of each model, horizon and level over all its series. A large pool gives its newest days."""
    pools, found = defaultdict(list), []
    for track in selection.tracks(catalog):
        pools[track.model, track.horizon, track.level].append(track)
    for (model, horizon, level), tracks in sorted(pools.items()):
        if not len(spans := selection.spans(catalog, tracks)):
            continue
        first, last = int(spans.first.min()), int(spans.last.max())
        days = int((last - first + 1) * MOST_POOLED_ROWS / max(spans.sizes(catalog).sum(), 1))
        spans = spans.within(max(first, last - days), last)
        scored = scoring.scored_rows(connection, catalog, spans, features=True)
        rows = _Rows(catalog, scored, selection)
        sample = rows.sample(frames.sort_by(rows.active, ["day", "hour"])["row"].to_numpy())
        # The size of one series' band says nothing of another's.
        shared = {name: v for name, v in sample.built_in.items() if name in features.CYCLES}
        spots = sample._replace(built_in=shared).spots(level)
        found += [(None, model, horizon or None, level, *spot) for spot, _ in spots]
    types = {"level": float, **WeakSpot.__annotations__}
    return _worst_first(pd.DataFrame(found, columns=[*TRACK_KEYS, *WeakSpot._fields]).astype(types))


def behind_fault(
    connection: sa.Connection, catalog: Catalog, track: int, began: int, fired_on: int
) -> str:
    """The summary of the weak spot that holds most of a fault's misses, or "" if none does."""
    spans = Spans.of(catalog, [catalog.tracks[track]], began - 730, fired_on)
    scored = scoring.scored_rows(connection, catalog, spans, features=True)
    for _, sample in _Rows(catalog, scored, Selection.parse()).by_track():
        misses = sample.missed & (sample.day >= began)
        for spot, inside in sample.spots(catalog.tracks[track].level):
            # One that was hardly met before is the fault itself under another name.
            is_old = inside[sample.day < began].sum() >= inside.sum() / 2
            if is_old and 2 * (inside & misses).sum() > misses.sum():
                return spot.summary
    return ""
