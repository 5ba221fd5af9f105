"""The tracks themselves, and the rows behind any figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import times
from ..arrays import Array, order_by
from ..columns import Columns
from ..errors import InputError
from ..stats import outcomes
from ..store.catalog import SET, Catalog, Track
from ..store.spans import Spans
from . import scoring
from .keys import Selection, natural
from .scoring import Viewpoint
from .selection import TRACK_KEYS, group_codes, row_group_keys

_MOST_ROWS = 2_000_000
_OPTIONAL = (
    "case",
    "point",
    "served_lower",
    "served_upper",
    "correction",
    "prediction_set",
    "label",
)


def track_keys(catalog: Catalog, track: Track) -> dict[str, str | float | None]:
    """How a track is named in every table."""
    series = catalog.owner(track).name
    return dict(
        zip(TRACK_KEYS, (series, track.model, track.horizon or None, track.level), strict=True)
    )


def in_order(catalog: Catalog, tracks: Sequence[Track]) -> list[Track]:
    """By the natural order of their keys."""

    def ranks(labels: list[Any]) -> list[int]:
        rank = {label: place for place, label in enumerate(sorted({*labels}, key=natural))}
        return [rank[label] for label in labels]

    named = [track_keys(catalog, track) for track in tracks]
    keys = [ranks([own[key] for own in named]) for key in TRACK_KEYS]
    return [tracks[place] for place in np.lexsort(keys[::-1]).tolist()]


def list_tracks(catalog: Catalog, selection: Selection) -> pd.DataFrame:
    tracks = in_order(catalog, selection.tracks(catalog))
    spans = Spans.of(catalog, tracks)
    place = np.searchsorted(spans.owner, [track.id for track in tracks])
    owners = [catalog.owner(track) for track in tracks]
    table = pd.DataFrame([track_keys(catalog, track) for track in tracks], columns=list(TRACK_KEYS))
    return table.assign(
        **{
            n: [getattr(t, n) for t in tracks] for n in ("kind", "lower_quantile", "upper_quantile")
        },
        **{n: [getattr(series, n) for series in owners] for n in ("unit", "zone", "period")},
        forecasts=[track.rows for track in tracks],
        first_day=times.day_text(spans.first[place]),
        last_day=times.day_text(spans.last[place]),
        track_id=[track.id for track in tracks],
    )


def list_rows(
    connection: sa.Connection, catalog: Catalog, selection: Selection, viewpoint: Viewpoint
) -> pd.DataFrame:
    """Every forecast due in the selection, with what became of it."""
    spans = Spans.of(catalog, selection.tracks(catalog), selection.first, selection.last)
    if (size := int(spans.sizes(catalog).sum())) > _MOST_ROWS:
        raise InputError(
            f"That is about {size:,} rows, and at most {_MOST_ROWS:,} are listed at once. Narrow "
            "it with --where, --since or --until, or read the store's view forecast_log with SQL."
        )
    rows = scoring.scored_rows(connection, catalog, spans, viewpoint, details=True)
    return rows_table(catalog, selection.filter(catalog, rows))


def rows_table(catalog: Catalog, rows: Columns) -> pd.DataFrame:
    """Scored rows as people read them. `local_time` is the clock of the series' zone."""
    rows = rows.take(order_by(rows.key("track", "target_time", "issued_at")))
    tracks = catalog.of_tracks(rows["track"])
    names = pd.DataFrame([track_keys(catalog, t) for t in tracks.items], columns=list(TRACK_KEYS))
    table = names.iloc[tracks.codes].reset_index(drop=True)
    table["target_time"] = _stamps(rows["target_time"]).tz_localize("UTC")
    table["local_time"] = _stamps(tracks.wall(rows["target_time"]))
    table["issued_at"] = _stamps(rows.optional("issued_at")).tz_localize("UTC")
    for name in ("lower", "upper", "actual"):
        table[name] = rows[name]
    table["outcome"] = outcome_words(rows["outcome"], tracks(lambda t: t.kind == SET, bool))
    for name, column in rows.only(*_OPTIONAL).items():
        if (pd.notna(column) & (column != "")).any():
            table[name] = column
    for key in sorted(row_group_keys(catalog)):
        codes, labels = group_codes(catalog, rows, key)
        if codes.any() and key not in table:
            table[key] = np.array(labels, object)[codes]
    return table


def outcome_words(outcome: Array, of_sets: Array) -> Array:
    """hit, below, above (for a set: miss), pending, late, missing or excluded."""
    words = np.array(["hit", "below", "above", "pending"], object)[outcome & outcomes.SIDE]
    words[of_sets & outcomes.is_miss(outcome)] = "miss"
    for name in ("late", "missing", "excluded"):
        words[outcomes.MEASURES[name][outcome]] = name
    return np.asarray(words)


def _stamps(seconds: Array) -> pd.DatetimeIndex:
    stamps = seconds.astype("datetime64[s]")
    return pd.DatetimeIndex(np.where(seconds == times.NO_TIME, np.datetime64("NaT", "s"), stamps))
