"""From a forecast's issue time as written to the UTC instant at which it was issued."""

import numpy as np
import pandas as pd

from ..array_types import Ints
from ..store.catalog import Catalog
from ..times import NO_TIME
from .period_starts import StampConvention, period_starts
from .timezone import to_instants, to_wall_clock


def issue_times(catalog: Catalog, forecasts: pd.DataFrame, targets: Ints) -> Ints:
    """The instants of `issued_at`, given those of the targets. Blanks stay blank.

    A time in autumn's repeated hour takes the pass whose lead is nearer to its band's usual one.
    """
    first = to_instants(catalog, forecasts, "issued_at", second_pass=False)
    second = to_instants(catalog, forecasts, "issued_at", second_pass=True)
    if (first == second).all():
        return first
    leads = pd.Series(targets - first, forecasts.index).where(first != NO_TIME)
    usual = leads.groupby([forecasts["series"], forecasts["band"]]).transform("median")
    return np.where(abs(targets - second - usual) <= abs(leads - usual), second, first)


def issue_times_from_cutoffs(
    catalog: Catalog, forecasts: pd.DataFrame, targets: Ints, convention: StampConvention
) -> Ints:
    """The same where `issued_at` is a backtest's cutoff.

    A cutoff labels the last observed period as the targets label theirs, and the forecast counts
    as issued when that period ended.
    """
    cutoffs = forecasts.assign(
        target_time=forecasts["issued_at"],
        target_time_offset=forecasts["issued_at_offset"],
        wall=to_wall_clock(catalog, forecasts, "issued_at"),
    )
    calendars = catalog.calendars(forecasts["series"])
    starts, _ = period_starts(catalog, cutoffs, convention)
    # Within a day, the repeated hour must be resolved as for any other issue time.
    ends = issue_times(catalog, forecasts, targets)
    if not convention.ends_period:
        ends = calendars.period_end(ends)
    sub_daily = catalog.per_series(forecasts["series"], lambda s: s.calendar.period.sub_daily, bool)
    ends = np.where(sub_daily, ends, calendars.period_end(starts))
    return np.where(forecasts["issued_at"] == NO_TIME, NO_TIME, ends)
