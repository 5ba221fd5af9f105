"""Weak spots. The conditions are among the terms, and their figures follow from rows.csv.

So a verifier does not repeat the search, which reads the past and which a release may improve.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import sqlalchemy as sa

from ... import frames
from ...metrics import aggregate, rollups
from ...metrics.selection import Selection
from ...outlook import weak_spots
from ...store.catalog import Catalog, Track
from ...store.features import encode
from ...store.spans import FIRST_DAY
from .results import SpotFigures
from .terms import SpotTerm, Terms

_DAYS_BEFORE = 365
_SHARES = ("picp", "picp_low", "picp_high", "picp_elsewhere")


def with_weak_spots(
    connection: sa.Connection, catalog: Catalog, terms: Terms, tracks: Sequence[Track]
) -> Terms:
    """`tracks` are the store's, in the order of the terms."""
    searched = _worst(connection, catalog, terms.selection, tracks, terms.track_pages)
    selection = replace(terms.selection, first=max(terms.first - _DAYS_BEFORE, FIRST_DAY))
    spots, features = weak_spots.conditions(connection, catalog, selection, searched)
    sealed = [
        replace(track_terms, weak_spots=[[*map(SpotTerm.of, spot)] for spot in spots[track.id]])
        if spots.get(track.id)
        else track_terms
        for track, track_terms in zip(tracks, terms.tracks, strict=True)
    ]
    return terms.with_fields(tracks=sealed, features=sorted(features))


def _worst(
    connection: sa.Connection,
    catalog: Catalog,
    selection: Selection,
    tracks: Sequence[Track],
    most: int,
) -> Sequence[Track]:
    """Those that missed most, for their level."""
    if len(tracks) <= most:
        return tracks
    spans, hourly = selection.spans(catalog, tracks), "hour" in selection.where.values
    rates: dict[int, float] = {}
    for cells in rollups.scan_cells(connection, catalog, spans, hourly=hourly):
        sums = aggregate.daily_misses(selection.filter(catalog, cells), ["track"])
        sums = frames.sum_by(sums, ["track"], ["rows", "misses"])
        rates.update(zip(sums["track"], sums["misses"] / sums["rows"], strict=True))
    return sorted(tracks, key=lambda track: -rates.get(track.id, 0) / (1 - track.level))[:most]


def spot_figures(
    terms: Terms, catalog: Catalog, rows: pd.DataFrame
) -> dict[int, list[SpotFigures]]:
    """From whole tracks' rows. A spot is left out if it did no harm in this period."""
    sealed = {n: terms.tracks[n].weak_spots for n in rows["track"].unique().tolist()}
    conditions = {n: [[t.term for t in s] for s in spots] for n, spots in sealed.items() if spots}
    if not conditions:
        return {}
    rows = frames.keep(rows, rows["track"].isin(conditions))
    rows = rows.assign(lower=rows["logged_lower"], upper=rows["logged_upper"])
    rows = rows.astype({"track": "int64", "day": "int64"})
    if columns := terms.feature_columns:
        rows["features"] = encode({name: rows[c].to_numpy() for name, c in columns.items()})
    figures: dict[int, list[SpotFigures]] = {}
    for number, condition, spot in weak_spots.measured(catalog, rows, conditions):
        if spot.picp < min(terms.tracks[number].level, spot.picp_elsewhere):
            shares: dict[str, Any] = {name: getattr(spot, name) for name in _SHARES}
            shares = {name: None if pd.isna(share) else share for name, share in shares.items()}
            harmful = SpotFigures(terms=[*map(SpotTerm.of, condition)], n=spot.n, **shares)
            figures.setdefault(number, []).append(harmful)
    return figures
