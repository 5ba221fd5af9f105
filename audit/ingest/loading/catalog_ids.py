"""The catalog's ids for a source's series, groups and tracks. New ones are added to the catalog."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ... import frames
from ...errors import InputError
from ...series.frequency import is_new
from ...series.horizon import derive_leads, horizon_name
from ...settings.load_options import LoadOptions
from ...store.catalog import Catalog, Series, Track, as_text, map_ids
from ...times import NO_TIME
from ..mapping.series_names import match_series
from ..parsed import Reading
from .encoding import BandSpec, Encoder

NO_TRACK = 0
_NO_LEAD = -(2**62)  # the source names the horizon, or gives no issue time to derive one from


@dataclass(frozen=True)
class CatalogIds:
    """Each method takes rows that `encoder` has encoded, and returns an id for each."""

    catalog: Catalog
    source: str  # its name in messages
    encoder: Encoder
    reading: Reading
    options: LoadOptions
    in_place: str | None = None  # its name in the settings, if its rows stay there
    _series_by_code: dict[int, int] = field(default_factory=dict, init=False)

    def series_ids(self, rows: pd.DataFrame) -> pd.Series:
        names, known = self.encoder.series, self._series_by_code
        has_cases = "case" in rows

        def series_id(code: int) -> int:
            if code not in known:
                known[code] = self._series(names[code], has_cases=has_cases).id
            return known[code]

        return pd.Series(map_ids(rows["series"], series_id), rows.index, copy=False)

    def group_ids(self, rows: pd.DataFrame) -> pd.Series:
        """The source's own groups, with the size of a prediction set or the class of a label."""
        groups = self.encoder.groups

        def group_id(
            group: int = 0, prediction_set: str | None = None, label: str | None = None
        ) -> int:
            labels = json.loads(groups[group])
            if prediction_set is not None:
                labels["set_size"] = str(len(json.loads(prediction_set)))
            if label is not None:
                labels["class"] = label
            return self.catalog.group_id(labels)

        keys = {name: rows[name] for name in ("group", "prediction_set", "label") if name in rows}
        return _map_distinct(keys or {"group": pd.Series(0, rows.index)}, group_id)

    def track_ids(self, rows: pd.DataFrame) -> pd.Series:
        """`series` must be ids by now, and `target_time` and any `issued_at` instants.

        A row whose track already has bounds at other quantiles gets NO_TRACK.
        """
        bands, has_served = self.encoder.bands, "served_lower" in rows or "served_upper" in rows

        def track_id(series: int, band: int, lead: int = _NO_LEAD) -> int:
            spec = bands[band]
            if lead != _NO_LEAD:
                horizon = horizon_name(self.catalog.series[series], spec.model, lead)
                spec = spec._replace(horizon=horizon)
            return self._track_id(series, spec, has_served)

        keys = {"series": rows["series"], "band": rows["band"]}
        if "issued_at" in rows:
            keys["lead"] = self._leads(rows)
        return _map_distinct(keys, track_id)

    @cached_property
    def _stored_names(self) -> dict[str, str]:
        """Of the series that the source names otherwise. Those without forecasts take its name."""
        if self.in_place:
            return {}
        has_forecasts, names = bool(self.encoder.bands), self.encoder.series
        try:
            matches = match_series(self.catalog, names, self.reading, has_forecasts=has_forecasts)
        except InputError as error:
            raise error.about(self.source) from None
        forecast = {track.series_id for track in self.catalog.tracks.values() if track.live}
        for name, series in matches.items():
            if has_forecasts and series.id not in forecast:
                labels = as_text({**series.labels, **self.reading.series_groups.get(name, {})})
                matches[name] = self.catalog.update(series, name=name, groups=labels)
        return {name: series.name for name, series in matches.items()}

    def _series(self, name: str, *, has_cases: bool) -> Series:
        series, unit = (
            self.catalog.series_named(self._stored_names.get(name, name)),
            self.options.unit,
        )
        self._refuse_two_homes(series)
        if unit and series.unit and unit != series.unit:
            raise InputError(
                f"{self.source} is declared in {unit}, but {name!r} is kept in "
                f"{series.unit}. Convert the values, or undo the load that named that unit."
            )
        return self.catalog.update(
            series,
            source=self.in_place,
            groups=as_text({**self.reading.series_groups.get(name, {}), **series.labels}),
            unit=series.unit or unit or self.reading.series_units.get(name, self.reading.unit),
            has_cases=series.has_cases or has_cases,
        )

    def _refuse_two_homes(self, series: Series) -> None:
        """A series has its rows in the store or in one source, and never in two places."""
        if series.source not in (None, self.in_place):
            raise InputError(
                f"{self.source} has the series {series.name!r}, which is audited in place from "
                f"the source {series.source!r}. Add the rows to that source, or name the series "
                "otherwise. Undoing that source's first load removes it from the store.".lstrip()
            )
        if series.source != self.in_place and not is_new(series):
            raise InputError(
                f"has the series {series.name!r}, whose rows are already loaded in this store. "
                "To audit it in place, undo those loads or use another store."
            )

    def _leads(self, rows: pd.DataFrame) -> pd.Series:
        """A horizon is derived only where the source names none and gives an issue time."""
        bands = self.encoder.bands
        band, leads = rows["band"].to_numpy(), np.full(len(rows), _NO_LEAD)
        is_unnamed = np.array([not spec.horizon for spec in bands], bool)[band]
        if (is_derived := is_unnamed & (rows["issued_at"].to_numpy() != NO_TIME)).any():
            forecasts = frames.only(rows, "series", "issued_at", "target_time")
            forecasts["model"] = pd.Categorical([spec.model for spec in bands]).take(band)
            leads[is_derived] = derive_leads(self.catalog, frames.keep(forecasts, is_derived))
        return pd.Series(leads, rows.index, copy=False)

    def _track_id(self, series_id: int, band: BandSpec, has_served: bool) -> int:
        shape = (band.kind, band.lower_quantile, band.upper_quantile)
        wanted = Track(0, series_id, band.model, band.horizon, band.level, *shape)
        track = self.catalog.track_like(wanted)
        if (track.kind, track.lower_quantile, track.upper_quantile) != shape:
            return NO_TRACK
        nowcasts = self.options.nowcasts or self.reading.nowcasts
        if (nowcasts and not track.nowcasts) or (has_served and not track.has_served):
            self.catalog.update(
                track,
                nowcasts=track.nowcasts or nowcasts,
                has_served=track.has_served or has_served,
            )
        return track.id


def _map_distinct(keys: dict[str, pd.Series], id_of: Callable[..., int]) -> pd.Series:
    """Call `id_of` once for each distinct row, in order, with its columns as keywords."""
    columns = list(keys.values())
    numbers, examples = frames.group_numbers(columns)
    distinct = zip(*(column.take(examples).tolist() for column in columns), strict=True)
    ids = np.array([id_of(**dict(zip(keys, row, strict=True))) for row in distinct], np.int64)
    return pd.Series(ids[numbers], columns[0].index, copy=False)
