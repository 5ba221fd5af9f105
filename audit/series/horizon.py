"""The horizon of a forecast that gives its issue time instead of naming one.

Each model of a series counts its horizons by one scheme, which its first load decides:

- in local days (D+0, D+1), if the series is sub-daily and the model issues at most once a day;
- otherwise in periods (1, 2, 3), from the period of the issue to that of the target.
"""

import json

import pandas as pd

from .. import times
from ..periods import Calendar, Period
from ..store.catalog import Catalog, Series
from ..times import DAY, MINUTE

_IN_DAYS = "days"  # any other scheme is the period that is counted, such as "1h"
# The rows of one issue are often stamped a little apart, as each is written.
_ONE_ISSUE = 2 * MINUTE


def derive_leads(catalog: Catalog, forecasts: pd.DataFrame) -> pd.Series:
    """How many days or periods each forecast looks ahead, by its model's scheme.

    `forecasts` has `series`, `model`, `issued_at` and `target_time`. A model that has no scheme
    yet is given one in the catalog.
    """
    schemes = _update_schemes(catalog, forecasts)
    forecasts = forecasts.join(schemes, on=["series", "model"])
    leads: list[pd.Series] = []
    for key, rows in forecasts.groupby(["zone", "scheme"]):
        zone, scheme = map(str, key)
        issued, target = rows["issued_at"], rows["target_time"]
        if scheme == _IN_DAYS:
            lead = times.to_wall(target, zone) // DAY - times.to_wall(issued, zone) // DAY
        else:
            lead = Calendar(zone, Period.parse(scheme)).lead(issued, target)
        leads.append(pd.Series(lead, rows.index))
    return pd.Series(pd.concat(leads), forecasts.index)


def horizon_name(series: Series, model: str, lead: int) -> str:
    """A lead from `derive_leads` as users see it: D+1 if it counts days, else the bare number."""
    return f"D{lead:+}" if json.loads(series.horizon_schemes)[model] == _IN_DAYS else str(lead)


def _update_schemes(catalog: Catalog, forecasts: pd.DataFrame) -> pd.DataFrame:
    """The `zone` and `scheme` of each series and model."""
    once_a_day = _issues_once_a_day(catalog, forecasts)
    chosen = []
    for (series_id, model), is_daily in zip(once_a_day.index, once_a_day, strict=True):
        series = catalog.series[series_id]
        schemes = json.loads(series.horizon_schemes)
        if model not in schemes:
            in_days = is_daily and series.calendar.period.sub_daily
            schemes[model] = _IN_DAYS if in_days else series.period
            catalog.update(series, horizon_schemes=json.dumps(schemes))
        chosen.append((series.zone, schemes[model]))
    return pd.DataFrame(chosen, once_a_day.index, ["zone", "scheme"], dtype="category")


def _issues_once_a_day(catalog: Catalog, forecasts: pd.DataFrame) -> pd.Series:
    """By series and model, whether no local day has two issues."""
    day = catalog.calendars(forecasts["series"]).local_day(forecasts["issued_at"])
    issues = forecasts.groupby(["series", "model", day])["issued_at"]
    return (issues.max() - issues.min()).groupby(["series", "model"]).max() <= _ONE_ISSUE
