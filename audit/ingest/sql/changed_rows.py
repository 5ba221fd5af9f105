"""The changed rows of a live table, as a source for the loader."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace

import pandas as pd

from ... import frames
from ...levels import DIGITS
from ...settings.load_options import LoadOptions
from ...store.synced import SyncedSource
from ..parsed import Chunk
from ..readers.batches import RawBatch, RawTable
from ..sources import result_source
from .connection import Database
from .scan import Scan
from .table import SourceTable


class ChangedRows:
    """`rows` is a `Comparison`'s. Context rows are parsed and placed, but not loaded or counted."""

    def __init__(
        self,
        title: str,
        database: Database,
        table: SourceTable,
        options: LoadOptions,
        scan: Scan,
        rows: pd.DataFrame,
        last: SyncedSource,
    ) -> None:
        self._database, self._scan, self._is_read = database, scan, False
        self._rows = rows[rows["sent"] | rows["context"]].sort_values("position")
        self._has_quantiles = table.mapping.has("quantile")
        self.paired, self._completing = set(last.paired), list[int]()
        raw = nullcontext(RawTable(table.header, self._batches))
        source = result_source(title, raw, options, may_be_empty=True)
        source.reading.changes_only = last.lines > 0
        source.reading.context = rows["line"][rows["context"]].tolist()
        source.reading.replacing = rows["line"][rows["replacing"] & rows["sent"]].tolist()
        source.reading.withdraws, source.reading.completing = True, self._completing
        self.source = replace(source, chunks=self._chunks(source.chunks))

    def _batches(self) -> Iterator[RawBatch]:
        """A second look, as for the order of day and month, is at the whole table."""
        if self._is_read:
            with self._database.read() as table:
                yield from table.batches()
            return
        self._is_read, start, positions = True, 0, self._rows["position"]
        for size, recall in self._scan.batches:
            first, stop = positions.searchsorted([start, start + size])
            if first < stop:
                chosen = self._rows[first:stop].sort_values("line")
                places = chosen["position"].to_numpy() - start
                yield RawBatch([cells.take(places) for cells in recall()], pd.Index(chosen["line"]))
            start += size

    def _chunks(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        uncounted = int(self._rows["sent"].sum())
        withdrawing = self._rows["line"][self._rows["withdraws"]]
        for chunk in chunks:
            rows = min(chunk.rows, uncounted)
            skipped = min(chunk.skipped, uncounted - rows)
            uncounted -= rows + skipped
            self._completing += self._completed(chunk)
            actuals = chunk.actuals
            has_value = actuals["label"] != "" if "label" in actuals else actuals["actual"].notna()
            actuals = frames.keep(actuals, has_value | actuals["line"].isin(withdrawing))
            forecasts = frames.keep(chunk.forecasts, ~self._lacks_partner(chunk.forecasts))
            yield replace(chunk, rows=rows, skipped=skipped, forecasts=forecasts, actuals=actuals)

    def _completed(self, chunk: Chunk) -> list[int]:
        """The first lines of ensembles that earlier syncs met in part, and that have only grown."""
        if chunk.followers is None or chunk.followers.empty:
            return []
        bands = chunk.forecasts["line"][chunk.forecasts["other_line"] < 0].drop_duplicates()
        members = pd.concat([chunk.followers, pd.DataFrame({"line": bands, "leader": bands})])
        members = members.merge(self._rows[["line", "was_there", "spoiled"]])
        ensembles = members.groupby("leader")[["was_there", "spoiled"]].any()
        has_grown = ensembles["was_there"] & ~ensembles["spoiled"]
        return ensembles.index[has_grown].intersection(pd.Index(bands)).tolist()

    def _lacks_partner(self, forecasts: pd.DataFrame) -> pd.Series:
        """In long form: lone quantiles that their model otherwise gives in pairs.

        The partner is purged, or not yet committed. When it comes, this row is its context.
        """
        if not self._has_quantiles or forecasts.empty:
            return pd.Series(False, forecasts.index)
        high, low = forecasts["upper_quantile"], forecasts["lower_quantile"]
        quantile = high.where(high < 1, low)
        tail = quantile.clip(upper=1 - quantile).round(DIGITS)
        codes, kinds = pd.MultiIndex.from_arrays([forecasts["model"], tail]).factorize()
        names = pd.Index([f"{tail} {model}" for model, tail in kinds]).take(codes)
        is_pair = forecasts["other_line"] >= 0
        self.paired.update(names[is_pair].unique())
        return ~is_pair & names.isin(self.paired)
