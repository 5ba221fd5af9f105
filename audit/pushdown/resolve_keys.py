"""The series, tracks and groups that a source's key values stand for, as a load would name them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from .. import frames
from ..errors import InputError
from ..ingest.loading.catalog_ids import CatalogIds
from ..ingest.loading.encoding import Encoder
from ..ingest.loading.resolve_keys import NO_TRACK, track_ids
from ..ingest.parsing.parser import Parser
from ..ingest.readers.batches import RawTable
from ..series.stamps import Written
from ..store.catalog import Catalog
from .queries import RowQueries
from .table import Key, by_column


class ParsedKeys:
    """Puts one made-up row for each key through a load's parser, and gives it ids as a load does.

    A key holds a row's values in the table's `key_columns`, then its level code and its band.
    The methods take keys by their position, and add what is new to the catalog.
    """

    def __init__(self, queries: RowQueries, keys: Sequence[Key], catalog: Catalog) -> None:
        table = self._table = queries.table
        self._keys = keys
        reading = replace(table.reading, notes=[], series_groups={}, series_units={})
        sample = table.sample(_sample_values(queries, keys), len(keys))
        raw = RawTable(table.mapping.header, lambda: iter([sample]))
        options = replace(table.options, missing=())  # the made-up bounds must not be blank
        (chunk,) = Parser(raw, options, reading).chunks(raw.batches())
        encoder = Encoder()
        codes = encoder.encode(chunk.forecasts) if len(chunk.forecasts) else frames.empty("line")
        codes = codes.set_index("line")
        self._codes = frames.only(codes, "series", "band", "group", "case", "served_lower")
        self._ids = CatalogIds(catalog, "", encoder, reading, queries.source)
        self._catalog, self.reading = catalog, reading
        self._bands = [
            band._replace(model=catalog.current_name("model", band.model)) for band in encoder.bands
        ]
        lacks_horizon = any(not band.horizon for band in encoder.bands)
        self.derives_horizons = lacks_horizon and table.mapping.has("issued_at")

    def is_usable(self, keys: pd.Series) -> pd.Series:
        """Whether the parser accepted each. The other methods take only those."""
        return keys.isin(self._codes.index)

    def series_ids(self, keys: pd.Series) -> pd.Series:
        if keys.empty:
            return keys
        ids = self._ids.series_ids(self._codes.loc[keys.unique()])
        self._refuse_two_spellings(ids, len(self._table.series_columns), "series")
        return keys.map(ids)

    def models_without_horizon(self, keys: pd.Series) -> pd.Series:
        """Blank for a key that names its horizon."""
        models = pd.Series(
            [None if band.horizon else band.model for band in self._bands], dtype="str"
        )
        return keys.map(self._codes["band"]).map(models)

    def with_tracks(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Adds `track` and `group` to rows that have a `key`, `target_time` and `issued_at`.

        Their series must already have their zone and period.
        """
        if rows.empty:
            return frames.with_columns(rows, "track", "group")
        codes = self._codes.loc[rows["key"]].set_axis(rows.index)
        codes = codes.assign(**rows[["target_time", "issued_at"]])
        codes["series"] = self.series_ids(rows["key"])
        codes["flags"] = int(Written.NOWCAST) * (
            self._table.options.nowcasts or self.reading.nowcasts
        )
        if "served_lower" in codes:
            codes["served_lower"] = 0.0  # the made-up row has none, but the table does
        tracks = track_ids(self._catalog, self._bands, codes)
        rows = rows.assign(group=self._ids.group_ids(codes), track=tracks)
        if (rows["track"] == NO_TRACK).any():
            raise InputError(
                "gives one series, model, horizon and level bounds at different quantiles. "
                "Give each kind its own model name in a query. If the earlier quantiles were a "
                "mistake, undo the source's first load."
            )
        ids = rows[["key", "track"]].drop_duplicates().set_index("key")["track"]
        self._refuse_two_spellings(ids, len(self._table.track_columns), "track")
        return rows

    def spelling(self, key: int) -> list[Any]:
        """The key's values in the table's `searchable` columns, and its band."""
        values = self._keys[key]
        return [*(values[place] for place in self._table.searchable), values[-1]]

    def track_text(self, key: int) -> str:
        return " / ".join(map(str, self._keys[key][: len(self._table.track_columns)]))

    def _refuse_two_spellings(self, id_by_key: pd.Series, width: int, what: str) -> None:
        """The engine takes them for two, so it would miss their duplicates and shared actuals."""
        first_spelling: dict[int, Key] = {}
        for key, id_ in zip(id_by_key.index, id_by_key, strict=True):
            spelling = self._keys[key][:width]
            if first_spelling.setdefault(id_, spelling) != spelling:
                raise InputError(
                    f"spells one {what} in two ways: {list(first_spelling[id_])} and "
                    f"{list(spelling)}. Make them alike in a query, with TRIM for example."
                )


def _sample_values(queries: RowQueries, keys: Sequence[Key]) -> dict[str, list[Any]]:
    """For each key: a time, bounds in its own band alone, its level, and its names."""
    table, spellings = queries.table, list(queries.levels.values())
    values: dict[str, list[Any]] = {table.target_column: ["2000-01-01"] * len(keys)}
    for place, band in enumerate(table.mapping.bands):
        bounds = [1.0 if key[-1] == place else None for key in keys]
        values |= dict.fromkeys(band.columns, bounds)
    no_level = [None] * len(table.level_columns)
    levels = [spellings[key[-2]][0] if key[-2] >= 0 else no_level for key in keys]
    return values | by_column(table.level_columns, levels) | by_column(table.key_columns, keys)
