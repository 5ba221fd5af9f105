"""Give staged rows the keys under which they are stored: series, instants, groups and tracks."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from ... import frames
from ...array_types import Bools
from ...series.frequency import Basis, evident_periods, update_periods
from ...series.issue_times import issue_times, issue_times_from_cutoffs
from ...series.period_ending import check_end_stamps, kept_as_written
from ...series.period_starts import StampConvention, period_starts
from ...series.timezone import to_instants, to_wall_clock, update_zones
from ...settings.load_options import LoadOptions
from ...store.catalog import Catalog
from ...times import NO_TIME
from .catalog_ids import NO_TRACK, CatalogIds
from .rejections import LineTracker
from .staging import STAMP_COLUMNS, StagedBatch, StagedSource

_SKIPPED_HOUR = (
    "The clock skips this time in the series' zone. If the stamps are UTC, add --utc; if they end "
    "their periods, add --stamps end; if they ignore summer time, give --timezone as an offset."
)
_OTHER_QUANTILES = (
    "This series, model, horizon and level already has bounds at other quantiles. "
    "Give these their own name with --set model=NAME."
)
NO_FORECASTS = frames.empty("line", "series", "track", "target_time", "lower", "upper")
NO_ACTUALS = frames.empty("line", "series", "target_time", "actual")


@dataclass(frozen=True)
class LogRows:
    """Forecasts and actuals with catalog ids and UTC instants, in the columns of `frames.py`."""

    forecasts: pd.DataFrame
    actuals: pd.DataFrame


NO_ROWS = LogRows(NO_FORECASTS, NO_ACTUALS)


class KeyResolver:
    """Resolves one source's batches. What they show of their series goes into the catalog."""

    def __init__(
        self, catalog: Catalog, source: StagedSource, options: LoadOptions, lines: LineTracker
    ) -> None:
        self._catalog, self._options, self._lines = catalog, options, lines
        self._source, self._reading = source.name, source.reading
        self._ids = CatalogIds(catalog, source.name, source.encoder, source.reading, options)
        # One column cannot label its row's forecast one way and its actual another.
        self._declared = options.forecast_stamps if source.encoder.bands else options.actual_stamps
        self._ends_period = (self._declared or source.reading.stamps) == "end"

    def resolve(self, batch: StagedBatch) -> LogRows:
        """Each step needs the facts that the steps before it have decided."""
        staged: dict[Basis, pd.DataFrame] = {"forecasts": batch.forecasts, "actuals": batch.actuals}
        tables = {name: self._with_series(rows) for name, rows in staged.items() if len(rows)}
        self._update_zones([*tables.values(), self._with_series(batch.later_stamps)])
        for rows in tables.values():
            rows["wall"] = to_wall_clock(self._catalog, rows, "target_time")
        conventions = self._update_periods(tables)
        forecasts, actuals = NO_FORECASTS, NO_ACTUALS
        if "forecasts" in tables:
            forecasts = self._resolve_forecasts(tables["forecasts"], conventions["forecasts"])
        if "actuals" in tables:
            actuals = self._resolve_actuals(tables["actuals"], conventions["actuals"], forecasts)
        return LogRows(forecasts, actuals)

    def _with_series(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(series=self._ids.series_ids(rows)) if len(rows) else rows

    def _update_zones(self, tables: list[pd.DataFrame]) -> None:
        update_zones(
            self._catalog,
            frames.concat(frames.only(rows, *STAMP_COLUMNS) for rows in tables if len(rows)),
            stated=self._options.timezone,
            layout=self._reading.timezone,
            source=self._source,
        )

    def _update_periods(self, tables: Mapping[Basis, pd.DataFrame]) -> dict[Basis, StampConvention]:
        """Give the series their periods, and say how each table's stamps label them."""
        catalog, stated, hint = self._catalog, self._options.period, self._reading.period
        stamps = {name: self._period_stamps(rows) for name, rows in tables.items()}
        before = {s.id: s for rows in tables.values() for s in catalog.series_in(rows["series"])}
        for name in tables:
            update_periods(catalog, stamps[name], basis=name, stated=stated, hint=hint)
        as_written: frozenset[int] = frozenset()
        if not self._declared:
            as_written = kept_as_written(
                catalog, before, tables.values(), ends_period=self._ends_period, source=self._source
            )
        return {name: self._convention(stamps[name], as_written) for name in tables}

    def _period_stamps(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The stamps that label a period: the targets, and a backtest's cutoffs."""
        if not (self._reading.issued_is_cutoff and "issued_at" in rows):
            return rows
        stamps = frames.only(rows, "series", "wall")
        cutoffs = stamps.assign(wall=to_wall_clock(self._catalog, rows, "issued_at"))
        return frames.concat([stamps, cutoffs[rows["issued_at"] != NO_TIME]])

    def _convention(self, stamps: pd.DataFrame, as_written: frozenset[int]) -> StampConvention:
        catalog = self._catalog
        periods = {s.id: s.calendar.period for s in catalog.series_in(stamps["series"])}
        if self._ends_period:
            # The actuals of an hourly series may each end a quarter of an hour.
            for series_id, period in evident_periods(stamps).items():
                if catalog.series[series_id].period_basis != "stated":
                    periods[series_id] = min(period, periods[series_id])
            moved = frames.keep(stamps, ~stamps["series"].isin(as_written))
            hinted = bool(self._reading.period)
            check_end_stamps(catalog, moved, periods, hinted=hinted, source=self._source)
        reading, declared = self._reading, bool(self._declared)
        return StampConvention(
            self._ends_period, declared, reading.dates_only, periods, as_written, reading.withdraws
        )

    def _resolve_forecasts(self, rows: pd.DataFrame, convention: StampConvention) -> pd.DataFrame:
        catalog = self._catalog
        targets, skipped = period_starts(catalog, rows, convention)
        if "issued_at" in rows and self._reading.issued_is_cutoff:
            rows["issued_at"] = issue_times_from_cutoffs(catalog, rows, targets, convention)
        elif "issued_at" in rows:
            rows["issued_at"] = issue_times(catalog, rows, targets)
        rows = self._reject(rows.assign(target_time=targets), skipped, _SKIPPED_HOUR)
        if rows.empty:
            return NO_FORECASTS
        rows = self._with_groups(rows).assign(track=self._ids.track_ids(rows))
        return self._reject(rows, rows["track"].to_numpy() == NO_TRACK, _OTHER_QUANTILES)

    def _resolve_actuals(
        self, rows: pd.DataFrame, convention: StampConvention, forecasts: pd.DataFrame
    ) -> pd.DataFrame:
        """An actual that shares a line with a forecast has that forecast's target."""
        if "known_at" in rows:
            rows["known_at"] = to_instants(self._catalog, rows, "known_at", second_pass=True)
        if rows["line"].equals(forecasts["line"]):
            return self._with_groups(rows.assign(target_time=forecasts["target_time"]))
        targets, skipped = period_starts(self._catalog, rows, convention)
        forecast = frames.match(rows, forecasts, ["line"])
        targets[forecast >= 0] = forecasts["target_time"].to_numpy()[forecast[forecast >= 0]]
        rows = self._reject(rows.assign(target_time=targets), skipped, _SKIPPED_HOUR)
        return self._with_groups(rows)

    def _with_groups(self, rows: pd.DataFrame) -> pd.DataFrame:
        grouped = "group" in rows or "prediction_set" in rows or "label" in rows
        return rows.assign(group=self._ids.group_ids(rows)) if grouped else rows

    def _reject(self, rows: pd.DataFrame, rejected: Bools, reason: str) -> pd.DataFrame:
        """Returns the other rows."""
        if rejected.any():
            self._lines.reject(rows[rejected], reason)
        return frames.keep(rows, ~rejected)
