"""Refusing a load whose periods are in doubt: end stamps without a length, or finer actuals."""

import json
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby

import numpy as np

from ... import times
from ...array_types import Ints
from ...errors import Message, Option, OptionError
from ...periods import FROM_THE_START, Period, Timeline, by_period
from ...series import evidence as shown
from ...series.evidence import Evidence, StampSets
from ...series.frequency import spacing, timeline, usual_period
from ...series.stamp_sets import NO_STAMPS, StampSet
from ...series.uneven_dates import mean_gap, usual_gaps
from ...store.catalog import Catalog, Series
from ...times import DAY, WEEK
from ...uneven_periods import ending_there, is_in_weeks

# Forecasts with a further reading that make a pattern: in a row, or where the actuals are finer.
_IN_A_ROW, _ON_A_FINER_METER = 3, 2
_NEVER = 2**62


def ask_about_periods(
    catalog: Catalog, evidence: Evidence, ids: Iterable[int], source: str
) -> None:
    """End stamps need their period's length, and finer actuals a way to add up."""
    for id_ in ids:
        _ask_about_periods(catalog.series[id_], evidence.sets[id_], source)


def _ask_about_periods(series: Series, sets: StampSets, source: str) -> None:
    if _length_in_doubt(sets, series.declared, series.period):
        raise OptionError(
            f"The stamps of {source} end their periods, but do not show how long those of "
            f"{series.name!r} are.",
            "Say so, such as with {}.",
            Option("period", value="1h"),
        )
    if long := _long_periods(sets, series.declared, series.period):
        raise _long_period_question(series, source, *long)
    is_guessed = not any("period" in key for key in series.declarations)
    if is_guessed and is_in_weeks(series.calendar.period.name):
        if _has_finer_actuals(series, sets):
            raise _fiscal_question(series, source)
        _ask_about_hindsight(series, sets, source)
    if not (
        finer := _finer_actuals(
            sets, series.declared, series.calendar.timeline, series.actual_timeline
        )
    ):
        return
    model, of_forecasts, of_actuals = finer
    whose = f"{series.name!r}" + (f" by the model {model!r}" if model else "")
    cause = (
        f"With {source}, the forecasts of {whose} are {of_forecasts} apart and its actuals "
        f"{of_actuals}, so nothing was loaded."
    )
    each = Option("period", value=str(of_actuals))
    if model:
        cure = (
            "If each forecasts the one reading at its stamp, add {}. If it forecasts their mean "
            "or sum, load that model and the actuals as a series of their own, with {}."
        )
        raise OptionError(cause, cure, each, Option("resample"))
    cure = (
        "If each forecasts its period's mean or sum, add {} or {}. If it forecasts the one "
        "reading at its stamp, add {}."
    )
    raise OptionError(
        cause, cure, Option("resample", value="mean"), Option("resample", value="sum"), each
    )


def _has_finer_actuals(series: Series, sets: StampSets) -> bool:
    """Whether or not the series says how they add up."""
    periods = series.calendar.timeline, series.actual_timeline
    return bool((finer := _finer_actuals(sets, "{}", *periods)) and not finer[0])


def _ask_about_hindsight(series: Series, sets: StampSets, source: str) -> None:
    """A fiscal period's date may start or end it, and a forecast long after it is then late."""
    if shown.LAST_DAYS in sets or any("stamps" in key for key in series.declarations):
        return
    if (days := -sets.get(shown.LEAD_DAYS, NO_STAMPS).first.min(initial=0)) * DAY >= WEEK:
        raise OptionError(
            f"With {source}, {series.name!r} has a forecast from about {days} days after its date, "
            "so nothing was loaded.",
            "If the dates start its periods, add {}. If they end them, so that it is late, add {}.",
            *(Option("stamps", value=edge) for edge in ("start", "end")),
        )


def _fiscal_question(series: Series, source: str) -> OptionError:
    """Several fiscal years may fit the dates, and each would add up other days."""
    of_actuals = series.actual_timeline[-1][1]
    starting, ending = (
        Option("period", value=name) for name in (series.period, ending_there(series.period))
    )
    either = Message("{} if its date starts it, or {} if it ends it", starting, ending)
    return OptionError(
        f"With {source}, the forecasts of {series.name!r} seem to be of fiscal periods and its "
        f"actuals are {of_actuals} apart, so nothing was loaded.",
        "If each forecasts its period's mean or sum, add {} or {}, and name the period: the dates "
        "fit {}. If it forecasts the one reading at its stamp, add {}.",
        *(Option("resample", value=how) for how in ("mean", "sum")),
        starting if starting == ending else either,
        Option("period", value=str(of_actuals)),
    )


@lru_cache(maxsize=256)
def _length_in_doubt(sets: StampSets, declared: str, period_text: str) -> bool:
    period = Period.parse(period_text)
    if shown.LAST_DAYS not in sets or any("period" in key for key in json.loads(declared)):
        return False
    own = [sets[name] for name in (shown.TARGETS, shown.ACTUALS) if name in sets]
    # Stamps a day apart that are not at midnight, such as each 18:00, may well end hours.
    fits_stamp = period.sub_daily or period.months or own[0].first[0] % DAY == 0
    is_shown = shown.CUTOFF_LEADS in sets or any(stamps.size > 1 for stamps in own)
    return not (fits_stamp and is_shown)


@lru_cache(maxsize=256)
def _long_periods(sets: StampSets, declared: str, period: str) -> tuple[list[int], Period] | None:
    """The gaps of forecasts that span several periods, as fortnights do, and the actuals' one."""
    targets, shortest = sets.get(shown.TARGETS, NO_STAMPS), 2 * Period.parse(period).seconds
    if shown.ACTUALS not in sets or not (gaps := usual_gaps(targets, at_least=shortest)):
        return None
    if shown.CUTOFF_LEADS in sets or {"period", "layout period"} & json.loads(declared).keys():
        return None
    if not ((meter := spacing(sets[shown.ACTUALS])) and meter.is_evident):
        return None
    periods, of_actuals = (((FROM_THE_START, p),) for p in (Period(mean_gap(gaps)), meter.period))
    within = _readings_within(targets, periods, sets[shown.ACTUALS], of_actuals)
    return (gaps, within[1]) if within else None


def _long_period_question(
    series: Series, source: str, gaps: list[int], of_actuals: Period
) -> OptionError:
    gap, ways = Period(mean_gap(gaps)), [Option("resample", value=how) for how in ("mean", "sum")]
    if len({*gaps}) == 1 or gap.seconds == WEEK:
        adding_up = Message("add {} with {} or {}", Option("period", value=str(gap)), *ways)
    else:
        adding_up = Message(
            "add them up in their source, or name their {period} with {} or {}", *ways
        )
    return OptionError(
        f"With {source}, the forecasts of {series.name!r} are about {gap} apart and its actuals "
        f"{of_actuals}, so nothing was loaded.",
        "If each forecasts the mean or sum of the actuals up to the next, {}. If it forecasts the "
        "one reading at its stamp, add {}.",
        adding_up,
        Option("period", value=str(of_actuals)),
    )


@lru_cache(maxsize=256)
def _finer_actuals(
    sets: StampSets, declared_text: str, periods: Timeline, of_actuals: Timeline
) -> tuple[str, Period, Period] | None:
    """The model if it is just one, its period and that of the actuals."""
    declared = json.loads(declared_text)
    actuals, by_model = sets.get(shown.ACTUALS, NO_STAMPS), sets.labelled(shown.MODEL_TARGETS)
    if not (actuals.size and by_model):
        return None
    if "resample" not in declared and (
        finer := _readings_within(sets[shown.TARGETS], periods, actuals, of_actuals)
    ):
        return "", *finer
    for model, targets in (
        by_model.items() if len(by_model) > 1 and "period" not in declared else ()
    ):
        # A model that joins a weekly hub about once a month fits some fiscal year by chance.
        if (own := spacing(targets)) and own.is_evident and not is_in_weeks(own.period.name):
            own_periods = timeline(targets, own.period)
            if finer := _readings_within(targets, own_periods, actuals, periods):
                return model, *finer
    return None


def _readings_within(
    targets: StampSet, periods: Timeline, actuals: StampSet, of_actuals: Timeline
) -> tuple[Period, Period] | None:
    """The two periods, if forecasts keep having a further reading before the next is due.

    A refused load leaves no trace. So the newest reading is left out: the one that completes the
    pattern is then stored, and a meter that sends one at a time is refused from the next on.
    """
    if actuals.size <= _IN_A_ROW:
        return None
    longest, closest = max(period for _, period in periods), actuals.step[:-1].min()
    has_finer_meter = any(period < longest for _, period in of_actuals)
    if closest >= longest.seconds or (closest > WEEK and not has_finer_meter):
        return None
    starts, readings = targets.stamps(), actuals.stamps()[:-1]
    at_or_after, following = (
        np.append(readings, _NEVER)[readings.searchsorted(starts, side)]
        for side in ("left", "right")
    )
    for period, has_period in by_period(periods, starts):
        ends = period.shift_wall(starts, 1) - (0 if period.sub_daily else times.HOUR)
        ends = np.minimum(ends, np.append(starts[1:], _NEVER))
        within = has_period & (following < ends)
        for finer, has_finer in by_period(of_actuals, following):
            if finer < period and (within & has_finer).sum() >= _ON_A_FINER_METER:
                return period, finer
        # Just after a meter changes, its readings are too few to show its period.
        gaps = ((following - starts) * within)[has_period & (at_or_after == starts)]
        if step := _repeated_period(gaps):
            return period, step
    return None


def _repeated_period(gaps: Ints) -> Period | None:
    """The first usual period that several gaps in a row are as long as."""
    runs = ((gap, len([*run])) for gap, run in groupby(gaps.tolist() if gaps.any() else ()))
    periods = (usual_period(gap) for gap, count in runs if count >= _IN_A_ROW)
    return next(filter(None, periods), None)
