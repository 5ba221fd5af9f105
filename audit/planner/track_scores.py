"""One track's newest active rows as conformity scores, for the planner."""

from functools import cached_property
from math import inf
from typing import cast

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Array, Bools, Floats, Ints
from ..conformal.methods import SET_METHODS
from ..conformal.planning import first_informed
from ..conformal.recipe import Recipe
from ..conformal.sets import BY_CLASS
from ..corrections.track_log import TrackLog, TrackRows
from ..errors import OptionError
from ..metrics import rollups
from ..metrics.keys import KeyEncoder, check_keys, code_column
from ..metrics.scoring import audited_bounds, class_labels, scored_rows
from ..metrics.selection import Selection
from ..stats import outcomes
from ..stats.scores import distance_outside
from ..store.catalog import SET, Catalog, Track
from ..store.spans import LAST_DAY

MOST_SCORES = 200_000


class TrackScores:
    """`rows` are scored as served, of non-zero width and in time order. They are whole days, as
    far back as it takes to hold MOST_SCORES."""

    def __init__(
        self, connection: sa.Connection, catalog: Catalog, track: Track, selection: Selection
    ) -> None:
        cells = rollups.read_cells(connection, selection.spans(catalog, [track]))
        daily = cells[outcomes.is_active(cells["outcome"])].groupby("day")["count"].sum()
        rows = frames.empty()
        if len(daily):
            on_later_days = daily.sum() - daily.cumsum()
            first = int(daily.index[on_later_days < MOST_SCORES][0])
            spans = selection.spans(catalog, [track]).within(first, LAST_DAY)
            rows = scored_rows(connection, catalog, spans, details=track.kind == SET)
            rows = selection.filter(catalog, rows)
            rows = frames.keep(rows, outcomes.is_active(rows["outcome"]))
        if not len(rows):
            raise OptionError(
                "This track has no scored forecast in the selection.",
                "Load its actuals, or widen {since}, {until} and {where}.",
            )
        self.catalog, self.track, self.rows = catalog, track, rows

    @cached_property
    def scores(self) -> Floats:
        """The distance outside the band. For sets the default method's score of the true class,
        which is NaN without probabilities."""
        if self.track.kind != SET:
            actual = self.rows["actual"].to_numpy()
            return cast(Floats, distance_outside(*audited_bounds(self.rows), actual))
        labels = class_labels(self.rows)
        named = {self.track.series_id: labels.tolist()}
        log = TrackLog(self.catalog, [self.track], TrackRows(self.rows), labels=named)
        return log.sets().true_scores(labels, Recipe(method=SET_METHODS[0]))

    @property
    def normalized_score(self) -> Floats:
        """How near each row came to missing. Every miss ranks above every hit."""
        if self.track.kind == SET:
            return 2 * self.missed + pd.Series(self.scores).fillna(0).replace(inf, 1).to_numpy()
        lower, upper = audited_bounds(self.rows)
        width = pd.Series(abs(upper - lower))
        return self.scores / width.where(width < inf, 1).to_numpy()

    @property
    def missed(self) -> Bools:
        return outcomes.is_miss(self.rows["outcome"])

    @cached_property
    def period(self) -> Ints:
        """Each row's day or longer period, counting only those that have rows."""
        return pd.factorize(self.rows["day"], sort=True)[0]

    def first_informed(self) -> Ints:
        """For each row, the first from which on all were issued after its period had ended."""
        log = TrackLog(self.catalog, [self.track], TrackRows(self.rows))
        return first_informed(log.issued_at, log.series.calendar.shift(log["target_time"], 1))

    def groups(self, name: str) -> tuple[Ints, Array]:
        """Each row's group, and the groups' labels in order."""
        if name == BY_CLASS and self.track.kind == SET:
            return pd.factorize(class_labels(self.rows), sort=True)
        check_keys(self.catalog, [name], "--by")
        encoder = KeyEncoder(self.catalog, [name])
        codes = encoder.encode(self.rows)[code_column(name)]
        # Decoding sorts by label. No key holds a comma, so a copy of the codes can ride along.
        ordered = encoder.decode(pd.DataFrame(dict.fromkeys((codes.name, ","), codes.unique())))
        return pd.Index(ordered[","]).get_indexer(codes), ordered[name].to_numpy()
