"""From a source's staged rows to entries (see series/stamps.py), and what it declares of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pandas as pd

from ... import frames
from ...errors import InputError, Option, OptionError
from ...series import declarations
from ...series.declarations import ACTUALS_ALONE, Declaration
from ...series.repeated_hour import PASSES, passes_in_source
from ...series.stamps import FLAGS, NEGATED, BandSpec, Written
from ...settings.load_options import LoadOptions
from ...store.catalog import Catalog, Series
from ...times import HOUR, NO_OFFSET
from ...units import are_convertible
from .catalog_ids import CatalogIds
from .encoding import BandSpecs
from .staging import StagedBatch, StagedSource

InSettings = Callable[[Series], Declaration]  # what `[[series]]` declares of it
_AS_ENTRIES = {
    "target_time": "stamp",
    "target_time_offset": "stamp_offset",
    **{
        f"{name}{part}": f"moment{part}"
        for name in ("issued_at", "known_at")
        for part in ("", "_offset")
    },
}


class LogRows(NamedTuple):
    """Entries, or the same once they have their keys. Either table may be empty."""

    forecasts: pd.DataFrame
    actuals: pd.DataFrame


class SourceEntries:
    """Adds the source's series and groups to the catalog."""

    def __init__(
        self, catalog: Catalog, source: StagedSource, options: LoadOptions, bands: BandSpecs
    ) -> None:
        self._catalog, self._source, self._options = catalog, source, options
        self._ids = CatalogIds(catalog, source.name, source.encoder, source.reading)
        self._models = sorted(
            {catalog.current_name("model", b.model) for b in source.encoder.bands}
        )
        renamed = (
            band._replace(model=catalog.current_name("model", band.model))
            for band in source.encoder.bands
        )
        self._band_codes = pd.Index([*map(bands.code, renamed)], dtype="int32")
        self._actuals_band = bands.code(BandSpec([*self._models, ACTUALS_ALONE][0]))
        self._declared = declarations.of_options(options)
        reading = source.reading
        # One column cannot label its row's forecast one way and its actual another.
        stamps = options.forecast_stamps if self._models else options.actual_stamps
        said = {
            Written.ENDS: stamps == "end",
            Written.STARTS: stamps == "start",
            Written.LAYOUT_ENDS: reading.stamps == "end",
            Written.DATES_ONLY: reading.dates_only,
            Written.CUTOFF: reading.issued_is_cutoff,
            Written.LOCAL: options.local,
            Written.NOWCAST: options.nowcasts or reading.nowcasts,
        }
        self._flags = sum(int(flag) for flag, is_said in said.items() if is_said)

    def of(self, batch: StagedBatch, load_id: int = 0) -> LogRows:
        forecasts, actuals = (
            self._entries(rows, load_id) for rows in (batch.forecasts, batch.actuals)
        )
        if self._models:
            actuals = with_passes_of_lines(actuals, forecasts, "flags")
        if context := self._source.reading.context:  # a pair stays if either line has changed
            lines = frames.only(forecasts, "line", "other_line")
            forecasts = frames.keep(forecasts, ~lines.isin([*context, -1]).all(axis=1))
            actuals = frames.keep(actuals, ~frames.select(actuals, "line")["line"].isin(context))
        return LogRows(forecasts, actuals)

    def _entries(self, staged: pd.DataFrame, load_id: int) -> pd.DataFrame:
        if staged.empty:
            return frames.empty()
        are_forecasts = "band" in staged
        columns: dict[str, Any] = {_AS_ENTRIES.get(str(n), str(n)): c for n, c in staged.items()}
        columns["series"] = self._ids.series_ids(staged)
        if {"group", "prediction_set", "label"} & columns.keys():
            columns["group"] = self._ids.group_ids(staged)
        if are_forecasts:
            columns["band"] = self._band_codes.take(staged["band"].to_numpy())
        else:
            columns["band"] = pd.Series(self._actuals_band, staged.index, "int32")
        columns |= {"load": load_id, "new": True}
        reading = self._source.reading
        negated = {"lower", "upper", "point"} if are_forecasts else {"actual"}
        negated &= reading.negated | ({"lower", "upper"} if "value" in reading.negated else set())
        said = self._flags + sum(int(NEGATED[name]) for name in negated)
        flags: pd.Series[Any] = pd.Series(said, staged.index, FLAGS)
        entries = pd.DataFrame(columns, staged.index, copy=False)
        if are_forecasts and len(reading.completing):
            flags[staged["line"].isin(reading.completing)] |= int(Written.COMPLETES)
        if are_forecasts or not self._models:
            is_sync = reading.withdraws
            flags |= passes_in_source(entries, oldest_first=is_sync)
            if is_sync:  # which brings all the rows of a stamp, so a lone one is the first
                is_bare = columns["stamp_offset"] == NO_OFFSET
                is_lone = (flags & PASSES == 0) & ~staged["line"].isin(reading.replacing)
                flags[is_lone & is_bare & ~self._may_overwrite(entries)] |= int(Written.FIRST_PASS)
        return frames.assign(entries, {"flags": flags})

    def _may_overwrite(self, entries: pd.DataFrame) -> pd.Series:
        """A table that is keyed by bare stamps writes autumn's second 02:00 over the first.

        Issue times tell forecasts apart. Once a later hour has its actual, another is a revision.
        """
        if self._models:
            return pd.Series("moment" not in entries, entries.index)
        newest = self._catalog.per_series(entries["series"], lambda s: s.last_actual or 0)
        return entries["stamp"] + HOUR > self._catalog.calendars(entries["series"]).wall(newest)

    def declarations(
        self, all_series: list[Series], in_settings: InSettings
    ) -> Iterator[tuple[str, list[int]]]:
        """What the source declares, as JSON, each with the series that it does so of."""
        reading, alike = self._source.reading, defaultdict(list)
        layout = {"layout timezone": reading.timezone, "layout period": reading.period}
        for series in all_series:
            unit = reading.series_units.get(self._ids.name_in_source(series), reading.unit)
            settled = in_settings(series)
            alike[
                series.declared, series.unit, unit, declarations.as_json(settled) if settled else ""
            ].append(series)
        for (_, _, unit, _), group in alike.items():
            series, settled = group[0], in_settings(group[0])
            declared = self._declared | declarations.of_stamps(series, self._options, self._models)
            declared |= self._unit_alias(series, declared)
            self._refuse_contradictions(series, declared, settled)
            given = {key: value for key, value in (layout | {"layout unit": unit}).items() if value}
            yield declarations.as_json({**given, **settled, **declared}), [s.id for s in group]

    def _unit_alias(self, series: Series, declared: Declaration) -> Declaration:
        """A header may name another unit than its series' only if a load says that it is that."""
        named = self._source.reading.unit
        known = (series.unit, series.declarations.get("layout unit"))
        if not (named and series.unit and are_convertible(named, series.unit)):
            return {}  # a header's brackets may as well hold "final"
        if named.casefold() in {unit.casefold() for unit in known if unit}:
            return {}
        alias = f"layout unit {named.casefold()}"
        if alias in series.declarations or "unit" in declared:
            return {alias: True}
        raise OptionError(
            f"{self._source.name} is in {named}, but {series.name!r} is kept in {series.unit}, so "
            "nothing was loaded.",
            "Convert the values and the header. If the two mean the same here, add {}.",
            Option("unit", value=series.unit),
        )

    def _refuse_contradictions(
        self, series: Series, declared: Declaration, settled: Declaration
    ) -> None:
        name = self._source.name
        if series.unit and declared.get("unit", series.unit) != series.unit:
            raise InputError(
                f"{name} is declared in {declared['unit']}, but {series.name!r} is kept in "
                f"{series.unit}. Convert the values, or undo the load that named that unit."
            )
        for key in self._declared.keys() & settled.keys() - {"missing"}:
            if declared[key] != settled[key]:
                raise OptionError(
                    f"{name} is declared with another {key} than [[series]] in the settings gives "
                    f"{series.name!r}.",
                    "Leave out {}, or change the settings.",
                    Option(key),
                )


def with_passes_of_lines(
    actuals: pd.DataFrame, forecasts: pd.DataFrame, column: str
) -> pd.DataFrame:
    """An actual lies in the same pass of a repeated hour as the forecast on its line."""
    if actuals.empty or forecasts.empty or not (passes := forecasts[column] & PASSES).any():
        return actuals
    flags = actuals["flags"]
    for _, lines in frames.only(forecasts, "line", "other_line").items():
        given = frames.matched("flags", passes, frames.match(actuals, {"line": lines}, ["line"]))
        flags = flags.mask(given > 0, flags & ~PASSES | given)
    return frames.assign(actuals, {"flags": flags})
