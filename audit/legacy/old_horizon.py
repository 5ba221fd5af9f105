"""The horizon of a forecast that gives an issue time instead."""

import json

import numpy as np

from .. import times
from ..arrays import Ints, combine, number, run_starts
from ..columns import Columns
from ..periods import Calendar, Period
from ..store.catalog import Catalog
from ..times import DAY, MINUTE

_IN_DAYS = "days"
# Rows of one run are often stamped a little apart, as each is written.
_ONE_ISSUE = 2 * MINUTE


def derive_horizons(
    catalog: Catalog, rows: Columns, model: Ints, models: list[str]
) -> tuple[Ints, list[str]]:
    """Codes and labels: D+k for a sub-daily series issued at most once a day, else the lead."""
    pair, firsts = number(combine([rows["series"], model]))
    issued, target = rows["issued_at"], rows["target_time"]
    issue_day = catalog.of_series(rows["series"]).wall(issued) // DAY
    once_a_day = _once_a_day(pair, issue_day, issued)

    ways: dict[tuple[str, str], int] = {}
    way_of_pair = []
    for place, row in enumerate(firsts.tolist()):
        series = catalog.series[int(rows["series"][row])]
        schemes = json.loads(series.horizon_schemes)
        daily = series.calendar.period.sub_daily and once_a_day[place]
        scheme = schemes.setdefault(models[model[row]], _IN_DAYS if daily else series.period)
        catalog.update(series, horizon_schemes=json.dumps(schemes))
        way_of_pair.append(ways.setdefault((series.zone, scheme), len(ways)))
    way = np.array(way_of_pair)[pair]

    lead, in_days = np.empty(rows.size, np.int64), np.zeros(rows.size, bool)
    for (zone, scheme), code in ways.items():
        part = way == code
        if scheme == _IN_DAYS:
            lead[part] = times.to_wall(target[part], zone) // DAY - issue_day[part]
            in_days[part] = True
        else:
            lead[part] = Calendar(zone, Period.parse(scheme)).lead(issued[part], target[part])
    codes, examples = number(combine([in_days, lead]))
    return codes, [f"D{lead[row]:+}" if in_days[row] else str(lead[row]) for row in examples]


def _once_a_day(pair: Ints, day: Ints, issued: Ints) -> list[bool]:
    _, rows = number(combine([pair, issued]))
    pair, day, issued = pair[rows], day[rows], issued[rows]
    starts = np.flatnonzero(run_starts(pair, day))
    spread = np.maximum.reduceat(issued, starts) - issued[starts]
    return [not several for several in np.bincount(pair[starts], spread > _ONE_ISSUE).tolist()]
