"""One track's newest active rows as conformity scores, for the planner."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sqlalchemy as sa

from ..arrays import Array, Floats, Ints
from ..columns import Columns
from ..conformal.methods import SET_METHODS
from ..conformal.recipe import Recipe
from ..conformal.sets import BY_CLASS, class_scores
from ..corrections.track_log import TrackLog, class_places, sets_of
from ..errors import InputError
from ..legacy import rollups, scoring
from ..legacy.keys import Selection, check_keys
from ..legacy.scoring import class_labels
from ..legacy.splitter import Key
from ..stats import outcomes
from ..store.catalog import SET, Catalog, Track
from ..store.spans import Spans

MOST_SCORES = 200_000


@dataclass(frozen=True)
class TrackScores:
    catalog: Catalog
    track: Track
    rows: Columns  # scored, of non-zero width, in time order

    @staticmethod
    def read(
        connection: sa.Connection, catalog: Catalog, track: Track, selection: Selection
    ) -> "TrackScores":
        """Whole days, as far back as it takes to hold MOST_SCORES."""
        spans = Spans.of(catalog, [track], selection.first, selection.last)
        cells = rollups.read_cells(connection, spans)
        cells = cells.take(outcomes.is_active(cells["outcome"]))
        rows = Columns()
        if cells.size:
            from_here_on = np.cumsum(cells["count"][::-1])[::-1]
            first = cells["day"][max(int((from_here_on >= MOST_SCORES).sum()) - 1, 0)]
            spans = Spans.of(catalog, [track], int(first), selection.last)
            rows = scoring.scored_rows(connection, catalog, spans, details=track.kind == SET)
            rows = selection.filter(catalog, rows)
            rows = rows.take(outcomes.is_active(rows["outcome"]))
        if not rows.size:
            raise InputError(
                "This track has no scored forecast in the selection. Load its actuals, or widen "
                "--since, --until and --where."
            )
        return TrackScores(catalog, track, rows)

    @cached_property
    def scores(self) -> Floats:
        """cqr's, max(l − y, y − u); for sets lac's, which is NaN without probabilities."""
        if self.track.kind != SET:
            lower, upper = scoring.audited_bounds(self.rows)
            return np.asarray(np.maximum(lower - self.rows["actual"], self.rows["actual"] - upper))
        labels = class_labels(self.rows)
        sets = sets_of(self.rows, self.track.level, labels)
        truth = class_places(sets, labels)
        scores = class_scores(sets.probabilities, Recipe(method=SET_METHODS[0]))[0][
            np.arange(len(truth)), truth
        ]
        return np.where(sets.correctable, scores, np.nan)

    @property
    def strain(self) -> Floats:
        """How near each row came to missing. Every miss ranks above every hit."""
        if self.track.kind == SET:
            return np.asarray(2 * self.missed + np.nan_to_num(self.scores, posinf=1))
        width = np.abs(np.subtract(*scoring.audited_bounds(self.rows)))
        return np.asarray(self.scores / np.where(np.isfinite(width), width, 1))

    @property
    def missed(self) -> Array:
        return outcomes.is_miss(self.rows["outcome"])

    @cached_property
    def period(self) -> Ints:
        """Each row's day or longer period, counting only those that have rows."""
        return np.unique(self.rows["day"], return_inverse=True)[1]

    def first_informed(self) -> Ints:
        """For each row, the first from which on all were issued after its period had ended."""
        log = TrackLog(self.catalog, self.track, self.rows, Columns())
        issued = np.minimum.accumulate(log.issued_at[::-1])[::-1]
        ended = log.series.calendar.shift(self.rows["target_time"], 1)
        return np.maximum(np.searchsorted(issued, ended), np.arange(self.rows.size) + 1)

    def groups(self, name: str) -> tuple[Ints, Array]:
        """Each row's group, and the groups' labels in order."""
        if name == BY_CLASS and self.track.kind == SET:
            return np.unique(class_labels(self.rows), return_inverse=True)[::-1]
        check_keys(self.catalog, [name], "--by")
        key = Key(self.catalog, name)
        codes = key.codes(self.rows)
        _, firsts, group = np.unique(key.ranks(codes), return_index=True, return_inverse=True)
        return group, key.labels(codes[firsts])
