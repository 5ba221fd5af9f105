"""Some tracks' rows from their source, with the columns that the store's rows have."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import sqlalchemy as sa

from .. import frames, times
from ..errors import InputError
from ..ingest.parsing.cells import RowFaults, read_names
from ..ingest.readers.batches import from_values
from ..metrics.rollups import read_cells
from ..stats import outcomes
from ..store.catalog import Catalog
from ..store.in_place import Days, read_spellings
from ..store.spans import Spans
from .deduplicate import sql_columns
from .queries import RowQueries
from .rejections import BandFate
from .resolve_keys import ParsedKeys
from .sql import any_of, is_in
from .table import by_column

_CHANGED = (
    "has changed since the last sync, so its rows do not match the figures. Run `covaudit sync`."
)
# So that the text of a query stays within what an engine accepts.
_SPANS_PER_QUERY, _RANGES_PER_QUERY = 1000, 50


@dataclass(frozen=True)
class RowFetcher:
    queries: RowQueries
    connection: sa.Connection  # the store's
    catalog: Catalog
    load: int  # the newest sync's, which stands for that of every row

    def forecasts(self, spans: Spans, columns: Sequence[str]) -> pd.DataFrame:
        """Those that the last sync counted, as far as their targets show."""
        rows = frames.concat(self._forecasts(part, columns) for part in _per_query(spans))
        first = self.catalog.per_track(rows["track"], lambda track: track.first_target)
        last = self.catalog.per_track(rows["track"], lambda track: track.last_target)
        rows = frames.keep(rows, rows["target_time"].between(first, last))
        cells = read_cells(self.connection, spans)
        synced = cells[cells["outcome"] < outcomes.MISSING].groupby("track")["count"].sum()
        fetched = rows["track"].value_counts().reindex(synced.index, fill_value=0)
        if (fetched < synced).any() or (rows["group"] >= len(self.catalog.groups)).any():
            raise InputError(_CHANGED)
        return rows.assign(load=self.load)

    def actuals(self, spans: Spans) -> pd.DataFrame:
        rows = frames.sort_by(frames.concat(map(self._actuals, _per_query(spans))), ["known_at"])
        return rows.assign(version=rows.index, load=self.load)

    def _forecasts(self, spans: Spans, columns: Sequence[str]) -> pd.DataFrame:
        table = self.queries.table
        keys = [*table.keys, "level_code", "band"]
        dtypes = _dtypes([name for name in columns if name not in ("track", "group", "load")])
        searchable = [*(table.keys[place] for place in table.searchable), "band"]
        by_days = self._spellings_by_days(spans)
        spellings = [spelling for of_days in by_days.values() for spelling in of_days]
        forecasts = self.queries.forecasts(self._whole_series(by_days), with_actuals=False)
        key_values, rows = table.fetch(
            f"SELECT {', '.join(keys + sql_columns(table, dtypes))} FROM ({forecasts}) r "
            f"WHERE fate = {BandFate.COUNTED} AND {' AND '.join(_matching(searchable, spellings))}",
            len(keys),
            dtypes,
        )
        # What the source has gained since the last sync must not enter the shared catalog.
        parsed = ParsedKeys(self.queries, key_values, self.catalog.copy())
        rows = parsed.with_tracks(frames.keep(rows, parsed.is_usable(rows["key"])))
        return _with_texts(self._within(spans, rows, "track"))

    def _actuals(self, spans: Spans) -> pd.DataFrame:
        table = self.queries.table
        dtypes = _dtypes(["target_time", "known_at", "case"])
        key = ", ".join(sql_columns(table, ["series", *dtypes]))
        of_tracks = spans.by_track([track for track in self.catalog.tracks.values() if track.live])
        actuals = self.queries.actuals(self._whole_series(self._spellings_by_days(of_tracks)))
        key_values, rows = table.fetch(
            f"SELECT {key}, min(usable_actual) FROM ({actuals}) r WHERE actual IS NOT NULL "
            f"GROUP BY {key} HAVING min(usable_actual) = max(usable_actual)",
            len(table.series_keys),
            dtypes | {"actual": float},
        )
        reader = table.cell_reader(by_column(table.series_columns, key_values), len(key_values))
        ids = {series.name: series.id for series in self.catalog.series_in(spans.owner)}
        names = reader.series(RowFaults(len(key_values)), {})
        id_by_key = [ids.get(self.catalog.current_name("series", name), 0) for name in names]
        rows["series"] = rows["key"].map(pd.Series(id_by_key, dtype="int64"))
        return _with_texts(self._within(spans, rows, "series"))

    def _spellings_by_days(self, spans: Spans) -> dict[Days, list[list[Any]]]:
        spellings = read_spellings(self.connection, spans.owner.tolist())
        by_days: dict[Days, list[list[Any]]] = defaultdict(list)
        for track, first, last in spans.to_frame().itertuples(index=False):
            by_days[first, last] += spellings.get(track, [])
        return by_days

    def _whole_series(self, by_days: dict[Days, list[list[Any]]]) -> str:
        """The condition for the tracks' series, since any of their rows may give the actual."""
        table = self.queries.table
        places = [place for place in table.searchable if place < len(table.series_columns)]
        columns = [table.label(table.series_columns[place]) for place in places]
        return any_of(
            " AND ".join([table.on_days(days), *_matching(columns, spellings)])
            for days, spellings in by_days.items()
        )

    def _within(self, spans: Spans, rows: pd.DataFrame, owner: str) -> pd.DataFrame:
        days = times.to_wall(rows["target_time"], self.queries.table.zone) // times.DAY
        return frames.keep(rows, spans.holds(rows[owner], days))


def _matching(columns: Sequence[str], spellings: Sequence[Sequence[Any]]) -> list[str]:
    return [is_in(*column) for column in by_column(columns, spellings).items()]


def _dtypes(columns: Sequence[str]) -> dict[str, Any]:
    """Names keep the type that they have in the source until `_with_texts` spells them."""
    dtypes = {name: frames.COLUMNS[name].dtype for name in columns}
    return {name: object if dtype == "str" else dtype for name, dtype in dtypes.items()}


def _with_texts(rows: pd.DataFrame) -> pd.DataFrame:
    for name in frames.only(rows, "case", "correction").columns:
        texts = pd.Series(read_names(from_values(rows[name].tolist())), dtype="str")
        rows[name] = texts.replace("", frames.COLUMNS[name].blank)
    if "features" in rows:
        rows["features"] = rows["features"].astype("str")
    return rows


def _per_query(spans: Spans) -> Iterator[Spans]:
    frame = spans.to_frame()
    ranges = frame.groupby(["first", "last"]).ngroup()
    for _, part in frame.groupby([ranges // _RANGES_PER_QUERY, frame.index // _SPANS_PER_QUERY]):
        yield spans.take(part.index.to_numpy())
