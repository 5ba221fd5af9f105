"""The tracks themselves, and the rows behind any figure."""

from collections.abc import Sequence
from functools import cache

import pandas as pd
import sqlalchemy as sa

from .. import frames, times
from ..errors import OptionError
from ..labels import TRACK_KEYS, natural
from ..store.catalog import Catalog, Track
from ..store.retirements import retired_on
from ..store.spans import Spans
from . import features, scoring
from .groups import calendar_keys, group_values, row_group_keys
from .scoring import Viewpoint
from .selection import Selection
from .written_dates import written_days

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


def in_order(catalog: Catalog, tracks: Sequence[Track]) -> list[Track]:
    """By the natural order of their keys."""
    rank = cache(natural)
    return sorted(tracks, key=lambda track: [*map(rank, catalog.track_keys(track).values())])


def list_tracks(catalog: Catalog, tracks: Sequence[Track]) -> pd.DataFrame:
    tracks = in_order(catalog, tracks)
    ids, owners = [track.id for track in tracks], [catalog.owner(track) for track in tracks]
    days = Spans.of(catalog, tracks).to_frame().set_index("owner").loc[ids]
    return pd.DataFrame(map(catalog.track_keys, tracks), columns=list(TRACK_KEYS)).assign(
        **{
            n: [getattr(t, n) for t in tracks] for n in ("kind", "lower_quantile", "upper_quantile")
        },
        **{n: [getattr(series, n) for series in owners] for n in ("unit", "zone", "period")},
        forecasts=[track.rows for track in tracks],
        first_day=times.day_text(written_days(catalog, days.index.to_numpy(), days["first"])),
        last_day=times.day_text(written_days(catalog, days.index.to_numpy(), days["last"])),
        track_id=ids,
        retired_on=pd.array(
            [None if day is None else str(times.date_of(day)) for day in map(retired_on, tracks)],
            "str",
        ),
    )


def list_rows(
    connection: sa.Connection, catalog: Catalog, selection: Selection, viewpoint: Viewpoint
) -> pd.DataFrame:
    """Every forecast due in the selection, with what became of it."""
    spans = selection.spans(catalog)
    if (size := int(spans.sizes(catalog).sum())) > _MOST_ROWS:
        raise OptionError(
            f"That is about {size:,} rows, and at most {_MOST_ROWS:,} are listed at once.",
            "Narrow it with {where}, {since} or {until}, or read the store's view forecast_log "
            "with SQL.",
        )
    rows = scoring.scored_rows(connection, catalog, spans, viewpoint, details=True)
    rows = frames.sort_by(selection.filter(catalog, rows), ["track", "target_time", "issued_at"])
    table, known = rows_table(catalog, rows), features.known_afterwards(rows)
    return table.join(known.drop(columns=table.columns, errors="ignore"))


def with_track_keys(catalog: Catalog, table: pd.DataFrame) -> pd.DataFrame:
    """The table with the keys of each row's `track` in front, and a plain index."""
    keys = {t.id: catalog.track_keys(t) for t in catalog.tracks_in(table["track"])}
    named = pd.DataFrame(keys.values(), list(keys), list(TRACK_KEYS)).loc[table["track"]]
    return named.reset_index(drop=True).join(table.reset_index(drop=True))


def rows_table(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    """Scored rows as people read them. `local_time` is the clock of the series' zone."""
    rows = frames.sort_by(
        frames.with_columns(rows, "issued_at"), ["track", "target_time", "issued_at"]
    )
    track, target = rows["track"], rows["target_time"]
    table = with_track_keys(catalog, rows[["track"]]).drop(columns="track")
    table = table.assign(
        target_time=times.as_datetimes(target),
        local_time=times.as_datetimes(catalog.track_calendars(track).wall(target), None),
        issued_at=times.as_datetimes(rows["issued_at"]),
        **{name: rows[name] for name in ("lower", "upper", "actual")},
        outcome=scoring.outcome_words(rows["outcome"], catalog.are_sets(track)),
    )
    for name, column in frames.only(rows, *_OPTIONAL).items():
        if (column.notna() & (column != "")).any():
            table[name] = column
    for key in sorted({*row_group_keys(catalog), *calendar_keys(catalog)} - set(table.columns)):
        if (values := group_values(catalog, rows, key)).notna().any():
            table[key] = values.astype("str")
    return table
