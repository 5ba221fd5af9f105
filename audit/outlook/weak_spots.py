"""The table of `weak-spots`, for tracks or for pools of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd
import sqlalchemy as sa

from .. import frames, times
from ..array_types import Bools, Floats, Ints
from ..labels import TRACK_KEYS
from ..metrics import features, scoring
from ..metrics.selection import Selection
from ..stats import outcomes
from ..stats.weak_spots import Term, coverage_of, find_spots, meets
from ..store.catalog import Catalog, Track
from ..store.spans import Spans
from ..text.outlook import condition_text, spot_words
from .days import by_track
from .logs import as_arrays, cycles_among, given

MOST_SEARCHED_ROWS = 2_000_000  # of a track or pool, since the search holds them all in memory
_READ = (
    *("track", "target_time", "issued_at", "day", "hour", "group", "actual_group", "outcome"),
    *("lower", "upper", "width", "features", "actual_features"),
)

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
        columns = self.observed | self.logged
        for name in self.observed.keys() & self.logged.keys():
            logged: pd.Series = pd.Series(self.logged[name])
            columns[name] = logged.fillna(pd.Series(self.observed[name])).to_numpy()
        return columns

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
        n, picp, low, high = coverage_of(self.day[inside], self.missed[inside])
        elsewhere = float(1 - self.missed[~inside].mean())
        return WeakSpot(
            condition_text(terms),
            *(n, picp, low, high, elsewhere),
            all(t.feature in self.logged or t.feature not in self.observed for t in terms),
            terms[0].feature,
            spot_words(terms, n, picp, elsewhere),
        )


class _Rows:
    """Scored rows in key order with their features, from which samples are taken."""

    def __init__(self, catalog: Catalog, rows: pd.DataFrame, selection: Selection) -> None:
        kinds = features.built_in(catalog, rows), features.logged(rows), features.observed(rows)
        self._features = [*map(as_arrays, kinds)]
        self._day, self._missed = rows["day"].to_numpy(), outcomes.is_miss(rows["outcome"])
        chosen = selection.filter(catalog, rows.assign(row=rows.index))
        is_active = outcomes.is_active(chosen["outcome"])
        self.active = frames.keep(frames.only(chosen, "row", "track", "day", "hour"), is_active)

    @staticmethod
    def read(
        connection: sa.Connection, catalog: Catalog, spans: Spans, selection: Selection
    ) -> "_Rows":
        """Each batch gives up the columns that are not needed before the next is read."""
        batches = (
            frames.keep(frames.only(rows, *_READ), rows["outcome"] < outcomes.MISSING)
            for rows in scoring.scan(connection, catalog, spans, features=True)
        )
        rows = frames.concat([*batches, frames.empty(*_READ)])
        return _Rows(catalog, frames.sort_by(rows, ["track", "target_time"]), selection)

    def sample(self, rows: Ints) -> _Sample:
        kinds = (given(columns, rows) for columns in self._features)
        return _Sample(self._day[rows], self._missed[rows], *kinds)

    def by_track(self) -> Iterator[tuple[int, _Sample]]:
        row = self.active["row"].to_numpy()
        for track, places in self.active.groupby("track").indices.items():
            yield hash(track), self.sample(row[places])


def weak_spots(connection: sa.Connection, catalog: Catalog, selection: Selection) -> pd.DataFrame:
    """Each track's, with the one that has the most misses beyond the promise first.

    A very long track gives its newest days, and its spots' summaries say so.
    """
    spans = selection.spans(catalog)
    days = (spans.last - spans.first + 1) * MOST_SEARCHED_ROWS // spans.sizes(catalog).clip(min=1)
    searched = Spans(spans.owner, spans.first.clip(min=spans.last - days.astype(int)), spans.last)
    cut = searched.take(searched.first > spans.first)
    notes = {
        track: f" Only the days since {day} were searched."
        for track, day in zip(cut.owner.tolist(), times.day_text(cut.first), strict=True)
    }
    spots = [
        (track, *spot._replace(summary=spot.summary + notes.get(track, "")))
        for track, sample in _samples(connection, catalog, searched, selection)
        for spot, _ in sample.spots(catalog.tracks[track].level)
    ]
    types = {"track_id": int, **WeakSpot.__annotations__}
    return _worst_first(by_track(catalog, pd.DataFrame(spots, columns=list(types)).astype(types)))


def conditions(
    connection: sa.Connection, catalog: Catalog, selection: Selection, tracks: Sequence[Track]
) -> tuple[dict[int, list[Condition]], set[str]]:
    """Those of each track's weak spots, and the logged features that they name."""
    of_track, logged = {}, set[str]()
    for track, sample in _samples(connection, catalog, selection.spans(catalog, tracks), selection):
        of_track[track] = [*sample.conditions(catalog.tracks[track].level)]
        logged |= sample.declared.keys() & {t.feature for terms in of_track[track] for t in terms}
    return of_track, logged


def _samples(
    connection: sa.Connection, catalog: Catalog, spans: Spans, selection: Selection
) -> Iterator[tuple[int, _Sample]]:
    for tracks in spans.in_whole_tracks(catalog):
        yield from list(_Rows.read(connection, catalog, tracks, selection).by_track())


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


def _worst_first(table: pd.DataFrame) -> pd.DataFrame:
    excess = table["n"] * (table["picp"] - table["level"])
    return table.loc[excess.sort_values(kind="stable").index].reset_index(drop=True)


def pooled_weak_spots(
    connection: sa.Connection, catalog: Catalog, selection: Selection
) -> pd.DataFrame:
    """Of each model, horizon and level over all its series. A large pool gives its newest days."""
    pools, spots = defaultdict(list), []
    for track in selection.tracks(catalog):
        pools[track.model, track.horizon, track.level].append(track)
    for (model, horizon, level), tracks in sorted(pools.items()):
        if len(spans := selection.spans(catalog, tracks)):
            of_pool = _pooled_sample(connection, catalog, spans, selection).spots(level)
            spots += [(None, model, horizon or None, level, *spot) for spot, _ in of_pool]
    types = {"level": float, **WeakSpot.__annotations__}
    return _worst_first(pd.DataFrame(spots, columns=[*TRACK_KEYS, *WeakSpot._fields]).astype(types))


def _pooled_sample(
    connection: sa.Connection, catalog: Catalog, spans: Spans, selection: Selection
) -> _Sample:
    first, last = spans.extent()
    days = int((last - first + 1) * MOST_SEARCHED_ROWS / max(spans.sizes(catalog).sum(), 1))
    rows = _Rows.read(connection, catalog, spans.within(max(first, last - days), last), selection)
    sample = rows.sample(frames.sort_by(rows.active, ["day", "hour"])["row"].to_numpy())
    # The size of one series' band says nothing of another's.
    shared = {name: v for name, v in sample.built_in.items() if name in features.CYCLES}
    return sample._replace(built_in=shared)


def behind_fault(
    connection: sa.Connection, catalog: Catalog, track: int, began: int, fired_on: int
) -> str:
    """The summary of the weak spot that holds most of a fault's misses, or "" if none does."""
    spans = Spans.of(catalog, [catalog.tracks[track]], began - 730, fired_on)
    for _, sample in _samples(connection, catalog, spans, Selection.parse()):
        misses = sample.missed & (sample.day >= began)
        for spot, inside in sample.spots(catalog.tracks[track].level):
            # One that was hardly met before is the fault itself under another name.
            is_old = inside[sample.day < began].sum() >= inside.sum() / 2
            if is_old and 2 * (inside & misses).sum() > misses.sum():
                return spot.summary
    return ""
