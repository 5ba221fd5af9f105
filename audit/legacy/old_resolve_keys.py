"""Giving staged rows their series, instants, tracks and groups."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .. import times
from ..arrays import Array, Ints, are_equal, combine, compact, constant, number, pick
from ..columns import Columns
from ..errors import InputError
from ..ingest.parsed import Options, Reading, Stamp
from ..periods import Period
from ..store.catalog import Catalog, Series, Track, as_text
from ..times import DAY, NO_TIME, WEEK
from .old_encoding import Band, Names, Vocabulary
from .old_frequency import is_evident, settle_periods
from .old_horizon import derive_horizons
from .old_period_ending import kept_as_written
from .old_period_starts import Labelling, period_starts, plain_instants, wall_clock
from .old_rejections import Ledger
from .old_staging import STAMPS, Batch
from .old_timezone import settle_zones

_SKIPPED_HOUR = (
    "The clock skips this time in the series' zone. If the stamps are UTC, add --utc; if they end "
    "their periods, add --stamps end; if they ignore summer time, give --timezone as an offset."
)
_NO_FORECASTS = {"lower": float, "upper": float, "track": np.int64}
_NO_ACTUALS = {"actual": float}


@dataclass(frozen=True)
class Placer:
    catalog: Catalog
    source: str
    names: Names
    reading: Reading
    options: Options
    ledger: Ledger
    in_place: str | None = None  # the name of the source, if its rows stay there

    def place(self, batch: Batch) -> Batch:
        """Forecasts gain `track` and actuals `series`; `target_time` becomes a UTC instant."""
        forecasts, actuals = Columns(batch.forecasts), Columns(batch.actuals)
        same_rows = forecasts.size == actuals.size > 0 and are_equal(
            forecasts["line"], actuals["line"]
        )
        tables = [forecasts] if same_rows else [r for r in (forecasts, actuals) if r.size]
        for rows in tables:
            rows["series"] = self.series_ids(rows)
        stamps = Columns.concat(rows.only(*STAMPS) for rows in tables)
        if (later := batch.later_stamps).size:
            stamps = Columns.concat([stamps, Columns(later, series=self.series_ids(later))])
        settle_zones(
            self.catalog,
            stamps,
            stated=self.options.timezone,
            layout=self.reading.timezone,
            source=self.source,
        )
        for rows in tables:
            rows["wall"] = wall_clock(self.catalog, rows, "target_time")
        if same_rows:
            actuals |= forecasts.only("series", "wall")
        before = {series.id: series for series in self.catalog.of_series(stamps["series"]).items}
        forecast_spacing = self._settle_periods(forecasts, "forecasts")
        same_stamps = same_rows and not self.reading.issued_is_cutoff
        actual_spacing = (
            forecast_spacing if same_stamps else self._settle_periods(actuals, "actuals")
        )
        # One column cannot label its row's forecast one way and its actual another.
        declared = self.options.forecast_stamps if self.names.bands else self.options.actual_stamps
        kept: frozenset[int] = frozenset()
        if declared is None:
            ending = self.reading.stamps == "end"
            kept = kept_as_written(self.catalog, before, tables, ending=ending, source=self.source)
        if forecasts.size:
            labelling = self._labelling(forecasts, declared, forecast_spacing, kept)
            forecasts = self._place_forecasts(forecasts, labelling)
        if actuals.size:
            labelling = self._labelling(actuals, declared, actual_spacing, kept)
            actuals = self._place_actuals(actuals, labelling, forecasts)
        return Batch(forecasts or _empty(_NO_FORECASTS), actuals or _empty(_NO_ACTUALS))

    def series_ids(self, rows: Columns) -> Ints:
        names = list(self.names.series)
        codes, firsts = number(rows["series"])
        ids = []
        for code in rows["series"][firsts].tolist():
            series = self._claim(self.catalog.series_named(names[code]))
            labels = {**self.reading.series_groups.get(series.name, {}), **series.labels}
            unit = self.options.unit
            if unit and series.unit and unit != series.unit:
                raise InputError(
                    f"{self.source} is declared in {unit}, but {series.name!r} is kept in "
                    f"{series.unit}. Convert the values, or undo the load that named that unit."
                )
            layout_unit = self.reading.series_units.get(series.name, self.reading.unit)
            self.catalog.update(
                series,
                groups=as_text(labels),
                unit=series.unit or unit or layout_unit,
                has_cases=series.has_cases or "case" in rows,
            )
            ids.append(series.id)
        return pick(np.array(ids, np.int64), codes)

    def _claim(self, series: Series) -> Series:
        """A series has its rows in the store or in one source, and never in two places."""
        if series.source not in (None, self.in_place):
            raise InputError(
                f"{self.source} has the series {series.name!r}, which is audited in place from "
                f"the source {series.source!r}. Add the rows to that source, or name the series "
                "otherwise. Undoing that source's first load removes it from the store.".lstrip()
            )
        if series.source != self.in_place and series.period_sample != "[]":
            raise InputError(
                f"has the series {series.name!r}, whose rows are already loaded in this store. "
                "To audit it in place, undo those loads or use another store."
            )
        return self.catalog.update(series, source=self.in_place)

    def _settle_periods(self, rows: Columns, basis: str) -> Mapping[int, Period | None]:
        if not rows.size:
            return {}
        series, wall = rows["series"], rows["wall"]
        if self.reading.issued_is_cutoff and "issued_at" in rows:  # a cutoff labels a period too
            given = rows["issued_at"] != NO_TIME
            series = np.append(series, series[given])
            wall = np.append(wall, wall_clock(self.catalog, rows, "issued_at")[given])
        return settle_periods(
            self.catalog,
            series,
            wall,
            basis=basis,
            stated=self.options.period,
            hint=self.reading.period,
        )

    def _labelling(
        self,
        rows: Columns,
        declared: Stamp | None,
        shown: Mapping[int, Period | None],
        kept: frozenset[int],
    ) -> Labelling:
        ending = (declared or self.reading.stamps) == "end"

        def spacing(series: Series) -> Period:
            period = series.calendar.period
            own = shown[series.id] if ending and series.period_basis != "stated" else None
            return min(own or period, period)

        if ending:
            spread = self.catalog.of_series(rows["series"])
            wall = rows["wall"][number(spread.codes)[1]].tolist()
            for series, stamp in zip(spread.items, wall, strict=True):
                if series.id not in kept:
                    self._prepare_ending(series, spacing(series), stamp)
        return Labelling(ending, declared is not None, self.reading.dates_only, spacing, kept)

    def _prepare_ending(self, series: Series, period: Period, stamp: int) -> None:
        evident = is_evident(self.catalog, series.id) or self.reading.period
        at_midnight = period.sub_daily or period.months or stamp % DAY == 0
        if not (evident and at_midnight) and series.period_basis != "stated":
            raise InputError(
                f"The stamps of {self.source} end their periods, but do not show how long those "
                f"of {series.name!r} are. Add --period, such as --period 1h."
            )
        if period.seconds == WEEK:
            self.catalog.update(series, week_end=int(times.weekday(np.array(stamp // DAY))))

    def _place_forecasts(self, rows: Columns, labelling: Labelling) -> Columns:
        target, skipped = period_starts(self.catalog, rows, labelling)
        if "issued_at" in rows:
            rows["issued_at"] = self._issue_times(rows, target, labelling)
        rows["target_time"] = target
        self.ledger.reject(rows.take(skipped), _SKIPPED_HOUR)
        rows = rows.take(~skipped)
        if not rows.size:
            return Columns()
        self.set_groups(rows, "prediction_set", "set_size", lambda text: len(json.loads(text)))
        return self.assign_tracks(rows)

    def _place_actuals(self, rows: Columns, labelling: Labelling, forecasts: Columns) -> Columns:
        target, skipped = period_starts(self.catalog, rows, labelling, forecasts or None)
        if "known_at" in rows:
            rows["known_at"] = plain_instants(self.catalog, rows, "known_at", second_pass=True)
        rows["target_time"] = target
        self.ledger.reject(rows.take(skipped), _SKIPPED_HOUR)
        rows = rows.take(~skipped)
        self.set_groups(rows, "label", "class", str)
        return rows

    def _issue_times(self, rows: Columns, target: Ints, labelling: Labelling) -> Ints:
        blank = rows["issued_at"] == NO_TIME
        issued = plain_instants(self.catalog, rows, "issued_at", second_pass=False)
        later = plain_instants(self.catalog, rows, "issued_at", second_pass=True)
        if (later != issued).any():  # in the repeated hour, take the pass with the usual lead
            leads = pd.Series(np.where(blank, np.nan, target - issued))
            alike = leads.groupby(combine([rows["series"], rows["band"]]))
            usual = alike.transform("median").to_numpy()
            nearer = abs(target - later - usual) <= abs(target - issued - usual)
            issued = np.where(nearer, later, issued)
        if self.reading.issued_is_cutoff:
            # A cutoff labels the last observed period, as the targets label theirs.
            cutoffs = Columns(rows, wall=wall_clock(self.catalog, rows, "issued_at"))
            cutoffs |= {"target_time": rows["issued_at"]}
            cutoffs |= {"target_time_offset": rows["issued_at_offset"]}
            series = self.catalog.of_series(rows["series"])
            by_clock = series(lambda item: item.calendar.period.sub_daily, bool)
            observed = series.period_end(period_starts(self.catalog, cutoffs, labelling)[0])
            issued = np.where(
                by_clock, issued if labelling.ending else series.period_end(issued), observed
            )
        return np.where(blank, NO_TIME, issued)

    def set_groups(
        self, rows: Columns, column: str, key: str, value_of: Callable[[str], object]
    ) -> None:
        """Number the rows' groups, adding the one that a set or a label implies."""
        if "group" not in rows and column not in rows:
            return
        texts = list(self.names.groups)
        own = rows.optional("group")
        implied: Array = rows.optional(column, object)
        implied_codes = Vocabulary().codes(implied.tolist()) if column in rows else own
        codes, firsts = number(combine([own, implied_codes]))
        ids = []
        for row in firsts.tolist():
            labels = json.loads(texts[own[row]])
            if implied[row] is not None:
                labels[key] = str(value_of(implied[row]))
            ids.append(self.catalog.group_id(labels))
        rows["group"] = np.array(ids, np.int64)[codes]

    def assign_tracks(self, rows: Columns) -> Columns:
        bands: list[Band] = list(self.names.bands)
        derived, labels = constant(0, rows.size, np.int64), [""]
        unnamed = pick(np.array([not band.horizon for band in bands]), rows["band"])
        unnamed = unnamed & (rows.optional("issued_at") != NO_TIME)
        if unnamed.any():
            derived, models = np.zeros(rows.size, np.int64), Vocabulary()
            model = models.codes([band.model for band in bands])[rows["band"][unnamed]]
            some = rows.only("series", "issued_at", "target_time").take(unnamed)
            codes, found = derive_horizons(self.catalog, some, model, list(models))
            derived[unnamed], labels = codes + 1, ["", *found]

        codes, firsts = number(combine([rows["series"], rows["band"], derived]))
        nowcasts = self.options.nowcasts or self.reading.nowcasts
        served = "served_lower" in rows or "served_upper" in rows
        ids, fitting = [], []
        spelled = (column[firsts].tolist() for column in (rows["series"], rows["band"], derived))
        for series, code, horizon in zip(*spelled, strict=True):
            band = bands[code]
            shape = (band.kind, band.lower_quantile, band.upper_quantile)
            wanted = Track(
                0, series, band.model, band.horizon or labels[horizon], band.level, *shape
            )
            track = self.catalog.track_like(wanted)
            fitting.append((track.kind, track.lower_quantile, track.upper_quantile) == shape)
            if fitting[-1]:
                self.catalog.update(
                    track,
                    nowcasts=track.nowcasts or nowcasts,
                    has_served=track.has_served or served,
                )
            ids.append(track.id)
        rows["track"] = pick(np.array(ids, np.int64), codes)
        fits = pick(compact(np.array(fitting, bool)), codes)
        self.ledger.reject(
            rows.take(~fits),
            "This series, model, horizon and level already has bounds at other quantiles. "
            "Give these their own name with --set model=NAME.",
        )
        return rows.take(fits)


def _empty(own: Mapping[str, type]) -> Columns:
    dtypes = dict.fromkeys(("line", "series", "target_time", "wall"), np.int64) | dict(own)
    return Columns({name: np.zeros(0, dtype) for name, dtype in dtypes.items()})
