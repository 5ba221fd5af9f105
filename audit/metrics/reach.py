"""How many rows an exclusion takes out of the figures."""

from typing import NamedTuple

import sqlalchemy as sa

from ..stats import outcomes
from ..store import exclusions
from ..store.catalog import Catalog
from ..store.exclusions import Exclusion
from . import scoring, written_dates
from .coverage import without_exclusions


class Reach(NamedTuple):
    scored: int
    misses: int
    tracks: int


def exclusion_reach(connection: sa.Connection, catalog: Catalog, exclusion: Exclusion) -> Reach:
    """The forecasts that would be scored but for this exclusion, whether or not it stands."""
    others = [other for other in exclusions.standing(connection) if other.id != exclusion.id]
    spans = written_dates.excluded_spans(catalog, exclusion).logged(catalog)
    scored, misses, touched = 0, 0, set[int]()
    for rows in scoring.scan(connection, catalog, spans):
        without = scoring.with_day_and_exclusions(catalog, without_exclusions(rows), others)
        with_it = scoring.with_day_and_exclusions(catalog, without, [exclusion])
        taken = outcomes.is_scored(without["outcome"]) & ~outcomes.is_scored(with_it["outcome"])
        scored += int(taken.sum())
        misses += int(((rows["outcome"][taken] & outcomes.SIDE) != outcomes.HIT).sum())
        touched.update(rows["track"][taken].unique().tolist())
    return Reach(scored, misses, len(touched))
