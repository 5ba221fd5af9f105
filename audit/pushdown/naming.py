"""The series, tracks and groups that a source's key values stand for, as a load would name them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array, combine, constant, number
from ..columns import Columns
from ..errors import InputError
from ..ingest.loading.encoding import Names
from ..ingest.loading.rejections import Ledger
from ..ingest.loading.resolve_keys import Placer
from ..ingest.parsing.parser import Reader
from ..ingest.readers.batches import Grid
from ..store.catalog import Catalog
from .dialects import INTEGER, TEXT
from .levels import Shares
from .rollups import Key
from .table import Table


class Naming:
    """Each key is made into a row with good bounds, and put through the ordinary reader."""

    def __init__(
        self, table: Table, shares: Shares, keys: Sequence[Key], catalog: Catalog, source: str
    ) -> None:
        self._table, self._keys, self._catalog = table, keys, catalog
        reading = replace(table.reading, notes=[], series_groups={}, series_units={})
        batch = table.batch(self._made_up(shares), len(keys))
        grid = Grid(table.plan.header, lambda: iter([batch]))
        (chunk,) = Reader(grid, table.options, reading).chunks(grid.batches())
        names = Names()
        self._named = names.encode(chunk.forecasts).only("line", "series", "band", "group")
        self._flags = {name: None for name in ("case", "served_lower") if name in chunk.forecasts}
        self._row = np.full(len(keys), -1)
        self._row[chunk.forecasts["line"]] = np.arange(len(chunk.forecasts))
        unnamed = any(not band.horizon for band in names.bands)
        self.derives_horizons = unnamed and table.plan.has("issued_at")
        self._placer = Placer(catalog, "", names, reading, table.options, Ledger(catalog), source)

    def _made_up(self, shares: Shares) -> dict[str, list[Any]]:
        table, keys = self._table, self._keys
        values: dict[str, list[Any]] = {table.target: ["2000-01-01"] * len(keys)}
        for place, band in enumerate(table.plan.bands):
            for name in band.columns:
                values[name] = [1.0 if key[-1] == place else None for key in keys]
        for place, name in enumerate(table.shares):
            values[name] = [shares.examples[k[-2]][place] if k[-2] >= 0 else None for k in keys]
        return values | {name: [key[i] for key in keys] for i, name in enumerate(table.keys)}

    def is_usable(self, key: Array) -> Array:
        return np.asarray(self._row[key] >= 0)

    def series(self, key: Array) -> Array:
        """The series of usable keys, which are added to the catalog if they are new."""
        codes, firsts = number(key)
        rows = self._rows(key[firsts])
        if not rows.size:
            return np.zeros(0, np.int64)
        ids = self._placer.series_ids(rows)
        self._refuse_two_spellings(key[firsts], ids, len(self._table.series), "series")
        return ids[codes]

    def tracks(self, key: Array, target: Array, issued: Array) -> Columns:
        """The `track` and `group` of each forecast. Its series must have its zone and period."""
        if not len(key):
            return Columns(track=key, group=key)
        rows = self._rows(key)
        rows |= {"series": self.series(key), "target_time": target, "wall": target}
        rows["issued_at"] = issued
        self._placer.set_groups(rows, "prediction_set", "set_size", len)
        rows = self._placer.assign_tracks(rows)
        if rows.size < len(key):
            raise InputError(
                "gives one series, model, horizon and level bounds at different quantiles. "
                "Give each kind its own model name in a query. If the earlier quantiles were a "
                "mistake, undo the source's first load."
            )
        pairs = number(combine([key, rows["track"]]))[1]
        self._refuse_two_spellings(
            key[pairs], rows["track"][pairs], len(self._table.tracks), "track"
        )
        return Columns(track=rows["track"], group=rows.optional("group"))

    def spelling(self, key: int) -> list[Any]:
        """What can be asked for exactly: text, whole numbers and the band."""
        *values, _, band = self._keys[key]
        return [*(values[place] for place in searchable(self._table)), band]

    def text(self, key: int) -> str:
        return " / ".join(str(value) for value in self._keys[key][: len(self._table.tracks)])

    def _rows(self, key: Array) -> Columns:
        rows = self._named.take(self._row[key])
        return Columns(rows, **dict.fromkeys(self._flags, constant(np.nan, rows.size)))

    def _refuse_two_spellings(self, keys: Array, ids: Array, width: int, what: str) -> None:
        """The engine takes them for two, so it would miss their repeats and shared actuals."""
        spelled: dict[int, Key] = {}
        for key, item in zip(keys.tolist(), ids.tolist(), strict=True):
            own = self._keys[key][:width]
            if spelled.setdefault(item, own) != own:
                raise InputError(
                    f"spells one {what} in two ways: {list(spelled[item])} and {list(own)}. "
                    "Make them alike in a query, with TRIM for example."
                )


def searchable(table: Table) -> list[int]:
    """The key columns by which a track's rows can be asked for."""
    return [i for i, name in enumerate(table.tracks) if table.kind(name) in (TEXT, INTEGER)]
