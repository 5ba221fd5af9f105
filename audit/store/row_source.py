"""Reading a series' rows wherever they are: in the store, or in a source audited in place."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..errors import InputError
from . import in_place
from .catalog import SET, Catalog, Series, Track
from .rows import FORECAST_KEY, StoredRows, targets
from .spans import Spans

_TARGETS_AT_ONCE = 500_000


class RowSource(Protocol):
    """Gives rows in any order. It may leave out blank `columns`. `connection` is the store's."""

    def forecasts(
        self, connection: sa.Connection, catalog: Catalog, spans: Spans, columns: Sequence[str]
    ) -> pd.DataFrame:
        """The forecasts in spans of tracks."""

    def actuals(
        self, connection: sa.Connection, catalog: Catalog, spans: Spans, columns: Sequence[str]
    ) -> pd.DataFrame:
        """Every version of the actuals in spans of series."""


class InPlaceSource(RowSource, Protocol):
    features: list[str]

    def rescore(self, connection: sa.Connection, days: tuple[int, int], seq: int) -> None:
        """Have the source's engine compute these days' roll-ups again, and save them."""


def in_place_source(connection: sa.Connection, name: str) -> InPlaceSource:
    source: InPlaceSource = connection.get_execution_options()["in_place_sources"](name)
    return source


def read_forecasts(
    connection: sa.Connection,
    catalog: Catalog,
    spans: Spans,
    *,
    seq: int | None = None,
    also: Iterable[str] = (),
) -> pd.DataFrame:
    """The forecasts in spans of tracks, in key order; with `seq`, those that stood then.

    Columns: track, target_time, issued_at, group, lower, upper and those in `also`; and case,
    served_lower, served_upper and prediction_set where a track has them.
    """
    tracks = catalog.tracks_in(spans.owner)
    columns = ["track", "target_time", "issued_at", "group", "lower", "upper"]
    if any(catalog.owner(track).has_cases for track in tracks):
        columns += ["case"]
    if any(track.has_served for track in tracks):
        columns += ["served_lower", "served_upper"]
    if any(track.kind == SET for track in tracks):
        columns += ["prediction_set", *also]
    else:
        columns += [name for name in also if name != "probabilities"]
    columns = list(dict.fromkeys(columns))
    rows = frames.concat(
        source.forecasts(connection, catalog, part, columns)
        for source, part in _opened(connection, catalog, spans.by_source(catalog), tracks, seq)
    )
    return frames.sort_by(frames.select(rows, *columns), FORECAST_KEY)


def read_actuals(
    connection: sa.Connection,
    catalog: Catalog,
    spans: Spans,
    *,
    seq: int | None = None,
    also: Iterable[str] = (),
) -> pd.DataFrame:
    """Every version of the actuals in spans of series, in no particular order.

    Columns: series, target_time, version, known_at, group, load, actual and those in `also`; and
    case and label where a series has them.
    """
    owners = catalog.series_in(spans.owner)
    columns = ["series", "target_time", "version", "known_at", "group", "load", "actual", *also]
    if any(series.has_cases for series in owners):
        columns += ["case"]
    by_source = spans.by_source(catalog, of_series=True)
    rows = frames.concat(
        source.actuals(connection, catalog, part, [*columns, "label"])
        for source, part in _opened(connection, catalog, by_source, owners, seq)
    )
    return frames.select(rows, *columns, *(["label"] if "label" in rows else []))


def read_targets(connection: sa.Connection, catalog: Catalog, spans: Spans) -> pd.DataFrame:
    """The `track` and `target_time` of the forecasts in spans, in order. No source is asked."""
    key, parts = ["track", "target_time"], []
    for name, part in spans.by_source(catalog).items():
        if not name:
            parts.append(targets(connection, catalog, part))
            continue
        for _, hours in in_place.scan_targets(connection, name, part.extent(), _TARGETS_AT_ONCE):
            wanted = frames.keep(hours, part.holds(hours["track"], hours["day"]))
            parts.append(in_place.each_target(wanted, "track"))
    return frames.sort_by(frames.select(frames.concat(parts), *key), key)


def _opened(
    connection: sa.Connection,
    catalog: Catalog,
    by_source: Mapping[str | None, Spans],
    owners: Iterable[Series | Track],
    seq: int | None,
) -> Iterator[tuple[RowSource, Spans]]:
    if seq is not None:
        refuse_in_place(catalog, owners, "a look at an earlier state")
    for name, spans in by_source.items():
        yield in_place_source(connection, name) if name else StoredRows(seq), spans


def refuse_in_place(catalog: Catalog, items: Iterable[Series | Track], what: str) -> None:
    """For what rests on the rows' history, which only the store keeps."""
    for series in map(catalog.owner, items):
        if series.source is not None:
            raise InputError(
                f"{series.name!r} is audited in place, and its source {series.source!r} shows "
                f"only its present rows, so {what} is not possible. Choose other series with "
                "--where, or load these rows into a store of their own with `covaudit ingest`."
            )
