"""The horizon of a forecast that gives its issue time instead of naming one.

Each model of a series counts its horizons by one scheme, which its first load decides:

- in local days (D+0, D+1), if the series is sub-daily and the model issues at most once a day;
- otherwise in periods (1, 2, 3), from the period of the issue to that of the target.
"""

import json
from collections import defaultdict

import numpy as np
import pandas as pd

from .. import frames, times
from ..array_types import Bools, Ints
from ..periods import Calendar, Period
from ..store.catalog import Catalog, Series
from ..times import DAY, MINUTE

_IN_DAYS = "days"  # any other scheme is the period that is counted, such as "1h"
# The rows of one issue are often stamped a little apart, as each is written.
_ONE_ISSUE = 2 * MINUTE


def derive_leads(catalog: Catalog, forecasts: pd.DataFrame) -> Ints:
    """How many days or periods each forecast looks ahead, by its model's scheme.

    `forecasts` has `series`, `model`, `issued_at` and `target_time`. A model that has no scheme
    yet is given one in the catalog.
    """
    pair, examples = frames.group_numbers([forecasts["series"], forecasts["model"]])
    series_ids, models = (forecasts[name].take(examples).tolist() for name in ("series", "model"))
    once_a_day = _issues_once_a_day(catalog, forecasts, pair)
    pairs_by_rule = defaultdict(list)
    for number, (series_id, model) in enumerate(zip(series_ids, models, strict=True)):
        series = catalog.series[series_id]
        scheme = _scheme(catalog, series, model, once_a_day=once_a_day[number])
        pairs_by_rule[series.zone, scheme].append(number)

    leads = np.empty(len(forecasts), np.int64)
    for (zone, scheme), pairs in pairs_by_rule.items():
        rows = np.isin(pair, pairs)
        issued, target = (forecasts[name].to_numpy()[rows] for name in ("issued_at", "target_time"))
        if scheme == _IN_DAYS:
            leads[rows] = times.to_wall(target, zone) // DAY - times.to_wall(issued, zone) // DAY
        else:
            leads[rows] = Calendar(zone, Period.parse(scheme)).lead(issued, target)
    return leads


def horizon_name(series: Series, model: str, lead: int) -> str:
    """A lead from `derive_leads` as users see it: D+1 if it counts days, else the bare number."""
    return f"D{lead:+}" if json.loads(series.horizon_schemes)[model] == _IN_DAYS else str(lead)


def _scheme(catalog: Catalog, series: Series, model: str, *, once_a_day: bool) -> str:
    schemes: dict[str, str] = json.loads(series.horizon_schemes)
    if model not in schemes:
        in_days = once_a_day and series.calendar.period.sub_daily
        schemes[model] = _IN_DAYS if in_days else series.period
        catalog.update(series, horizon_schemes=json.dumps(schemes))
    return schemes[model]


def _issues_once_a_day(catalog: Catalog, forecasts: pd.DataFrame, pair: Ints) -> Bools:
    """For each numbered pair of a series and a model, whether no local day has two issues."""
    issued = forecasts["issued_at"]
    day = catalog.calendars(forecasts["series"]).local_day(issued)
    days_first = issued.groupby(frames.time_line(pair, day), sort=False).transform("min")
    return np.asarray(np.bincount(pair, issued - days_first > _ONE_ISSUE) == 0)
