"""The catalog's ids for a source's series and groups. New ones are added to the catalog."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from ...errors import InputError
from ...store.catalog import Catalog, Series, as_text
from ...store.id_columns import map_ids
from ..mapping.series_names import match_series
from ..parsed import Reading
from .encoding import Encoder, map_distinct


@dataclass(frozen=True)
class CatalogIds:
    """Each method takes rows that `encoder` has encoded, and returns an id for each."""

    catalog: Catalog
    source: str  # its name in messages
    encoder: Encoder
    reading: Reading
    in_place: str | None = None  # its name in the settings, if its rows stay there
    _series_by_code: dict[int, int] = field(default_factory=dict, init=False)
    _names: dict[int, str] = field(default_factory=dict, init=False)

    def series_ids(self, rows: pd.DataFrame) -> pd.Series:
        names, known, has_cases = self.encoder.series, self._series_by_code, "case" in rows

        def series_id(code: int) -> int:
            if code not in known:
                known[code] = self._series(names[code], has_cases=has_cases).id
                self._names[known[code]] = names[code]
            return known[code]

        return pd.Series(map_ids(rows["series"], series_id), rows.index, copy=False)

    def group_ids(self, rows: pd.DataFrame) -> pd.Series:
        """The source's own groups, with the size of a prediction set or the class of a label."""
        groups = self.encoder.groups
        names = [name for name in ("group", "prediction_set", "label") if name in rows]

        def group_id(*values: Any) -> int:
            row = dict(zip(names, values, strict=True))
            labels = json.loads(groups[row.get("group", 0)])
            if "prediction_set" in row:
                labels["set_size"] = str(len(json.loads(row["prediction_set"])))
            if "label" in row:
                labels["class"] = row["label"]
            return self.catalog.group_id(labels)

        ids = map_distinct(group_id, *(rows[name] for name in names)) if names else group_id()
        return pd.Series(ids, rows.index, copy=False)

    def name_in_source(self, series: Series) -> str:
        return self._names[series.id]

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
        series = self.catalog.series_named(self._stored_names.get(name, name))
        self._refuse_two_homes(series)
        labels = self.reading.series_groups.get(name, {})
        if not (labels or has_cases or self.in_place):
            return series
        return self.catalog.update(
            series,
            source=self.in_place,
            groups=as_text({**labels, **series.labels}),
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
        if series.source != self.in_place and series.declarations:
            raise InputError(
                f"has the series {series.name!r}, whose rows are already loaded in this store. "
                "To audit it in place, undo those loads or use another store."
            )
