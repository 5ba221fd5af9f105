"""Noticing that a table has changed the bounds of forecasts that an earlier sync counted.

A load keeps the first bounds. In place they are gone, so all that can be done is to say so. For
each hour of targets the store keeps two short digests: of which forecasts it holds, and of their
bounds. Bounds were rewritten where the first is the same and the second is not.
"""

import zlib
from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from ..ingest.parsed import Finding
from ..times import date_of
from .dialects import INTEGER
from .table import InPlaceTable

# A mended blank, or a new vintage in place of a purged one, changes one of these.
_WHICH_FORECASTS = ["hour", "rows", "bounds_given", "min_issued_at", "max_issued_at"]
_SAMPLE_DAYS = 10


def bounds_columns(table: InPlaceTable) -> dict[str, str]:
    """Aggregates for an hour's rows: how many bounds they have, and a checksum of those."""
    names = {name for band in table.mapping.bands for name in band.columns}
    names.update(table.columns_of("served_lower", "served_upper"))
    kinds = {table.column(name): kind for name, kind in table.kinds.items() if name in names}
    kinds["0"] = INTEGER  # Trino joins no fewer than two, and a band may have one bound
    given = " + ".join(f"count({column})" for column in kinds)
    return {"bounds_given": given, "bounds": table.dialect.checksum(kinds)}


def bounds_by_day(table: InPlaceTable, hours: pd.DataFrame) -> dict[str, str]:
    """For each local day, its hours' digests as "forecasts:bounds", between spaces."""
    hours = hours.dropna(subset="hour")
    days = table.local_days(hours["min_target_time"]).tolist()
    forecasts = map(_digest, hours[_WHICH_FORECASTS].itertuples(index=False, name=None))
    by_day: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for day, which, bounds in zip(days, forecasts, hours["bounds"], strict=True):
        by_day[day][which].append(str(bounds))  # one for each level
    return {
        str(day): " ".join(f"{which}:{_digest(sorted(sums))}" for which, sums in sorted(of.items()))
        for day, of in by_day.items()
    }


def rewrites(before: Mapping[str, str], after: Mapping[str, str]) -> list[Finding]:
    hours = {}
    for day in sorted((day for day in after if before.get(day, after[day]) != after[day]), key=int):
        old, new = (dict(pair.split(":") for pair in side[day].split()) for side in (before, after))
        if count := sum(old.get(which, bounds) != bounds for which, bounds in new.items()):
            hours[date_of(int(day))] = count
    if not hours:
        return []
    message = (
        f"The table has rewritten bounds from {next(iter(hours))} on (hours of targets: "
        f"{sum(hours.values()):,}). In place the first bounds are not kept, so the figures "
        "now score the new ones. Keep the bounds as they were issued, or set in_place = false."
    )
    samples = [f"{day}: in {count} of its hours" for day, count in hours.items()]
    return [Finding("rewritten", message, samples[:_SAMPLE_DAYS], grave=True)]


def _digest(value: object) -> str:
    return f"{zlib.crc32(repr(value).encode()):08x}"
