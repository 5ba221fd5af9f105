"""From a forecast's issue time as written to the UTC instant at which it was issued."""

import pandas as pd

from .. import frames
from ..array_types import Ints
from ..store.catalog import Catalog
from ..times import NO_TIME
from .period_starts import period_starts
from .repeated_hour import is_second_of_two
from .stamps import Written, ends_period, has
from .timezone import to_instants


def issue_times(catalog: Catalog, forecasts: pd.DataFrame, targets: Ints) -> Ints:
    """For entries that have their rules and walls, given their targets. Blanks stay blank.

    A backtest's cutoff labels the last observed period as the targets label theirs, and the
    forecast counts as issued when that period ended.
    """
    issued, rule = _instants(catalog, forecasts, targets), forecasts["rule"].to_numpy()
    is_cutoff = has(rule, Written.CUTOFF) & (issued != NO_TIME)
    if not is_cutoff.any():
        return issued
    rows = frames.keep(forecasts, is_cutoff)
    calendars, moment = catalog.calendars(rows["series"]), issued[is_cutoff]
    ends = pd.Series(calendars.period_end(moment)).mask(ends_period(rule[is_cutoff]), moment)
    in_dates = catalog.per_series(rows["series"], lambda s: not s.calendar.period.sub_daily, bool)
    if in_dates.any():
        cutoffs = rows.assign(
            stamp=rows["moment"], offset=rows["moment_east"], wall=rows["moment_wall"]
        )
        starts = period_starts(catalog, cutoffs, are_actuals=False).instants
        ends = ends.mask(in_dates, calendars.period_end(starts))
    issued = issued.copy()
    issued[is_cutoff] = ends
    return issued


def _instants(catalog: Catalog, forecasts: pd.DataFrame, targets: Ints) -> Ints:
    """In autumn's repeated hour, two issues with the same stamps are its two passes.

    A lone one takes the pass whose lead is nearer to its band's usual one.
    """
    stamps = forecasts["moment"].to_numpy(), forecasts["moment_east"].to_numpy()
    calendars = catalog.calendars(forecasts["series"])
    first, second = (to_instants(calendars, *stamps, second_pass=later) for later in (False, True))
    if not (repeated := first != second).any():
        return first
    leads = pd.Series(targets - first, forecasts.index).where(first != NO_TIME)
    usual = leads.groupby([forecasts["series"], forecasts["band"]]).transform("median")
    later = (usual - (targets - second)).abs() <= (usual - leads).abs()
    rows = frames.keep(forecasts.assign(target_time=targets), repeated)
    is_second = is_second_of_two(rows)
    same_key = [rows[name] for name in ("series", "band", "moment", "target_time")]
    is_pair = is_second.groupby(same_key).transform("nunique") == 2
    later[repeated] = is_second.where(is_pair, later[repeated].to_numpy()).to_numpy()
    return pd.Series(first, forecasts.index).mask(later, second).to_numpy()
