"""A series' facts, from what was declared of it and the evidence of its rows.

Nothing else decides them, so they do not depend on how the rows came. See `declarations.py` for the
keys of what is declared.
"""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from operator import itemgetter
from statistics import mode
from typing import Any

from .. import times
from ..periods import FROM_THE_START, Period, Timeline, eras, period_at, timeline_text
from ..store.catalog import Catalog
from ..times import DAY
from . import evidence as shown
from .dating import as_dated, dating_facts
from .evidence import Evidence, StampSets
from .floating_dates import days_moved_early, on_usual_dates
from .frequency import Spacing, guess_period, spacing, timeline, usual_period
from .horizon import IN_DAYS, SCATTERED, following, infer_scheme, shifted_scheme, with_days_off
from .stamp_sets import NO_STAMPS, StampSet
from .timezone import fitting_zone
from .uneven_dates import is_scattered, uneven_count

Declared = Mapping[str, Any]
_FIRST_RUNS = 5  # of the targets, which tell when in the day their periods start
_UNKNOWN_PERIOD = Period(1)  # of a lone reading, which so fills no longer period


def settle_zones(catalog: Catalog, evidence: Evidence, ids: Iterable[int]) -> None:
    """Comes first, since the rest of the evidence is on the zone's clock."""
    for series in map(catalog.series.__getitem__, ids):
        if (zone := _zone(evidence.sets[series.id], series.declared)) != series.zone:
            catalog.update(series, zone=zone)


def settle_facts(catalog: Catalog, evidence: Evidence, ids: Iterable[int]) -> None:
    all_series = [*map(catalog.series.__getitem__, ids)]
    facts = [_facts(evidence.sets[series.id], series.declared) for series in all_series]
    columns = {name: map(itemgetter(name), facts) for name in (facts[0] if facts else ())}
    catalog.update_all(all_series, **columns)


@lru_cache(maxsize=256)
def _zone(sets: StampSets, declared_text: str) -> str:
    """Declared, else the layout's, else by the targets' offsets, else by the issue times'."""
    declared = json.loads(declared_text)
    if zone := declared.get("timezone") or declared.get("layout timezone"):
        return str(zone)
    by_offset = sets.labelled(shown.OFFSET_DAYS) or sets.labelled(shown.ISSUE_OFFSET_DAYS)
    return fitting_zone({int(east): days for east, days in by_offset.items()})


@lru_cache(maxsize=256)
def _facts(sets: StampSets, declared_text: str) -> dict[str, Any]:
    """Fields of `Series`."""
    declared = json.loads(declared_text)
    are_months = bool(Period.parse(declared.get("period", "1d")).months)
    usual_date, sets = on_usual_dates(sets, are_months=are_months)
    hint = Period.parse(declared["layout period"]) if "layout period" in declared else None
    of_actuals = spacing(sets.get(shown.ACTUALS, NO_STAMPS), hint)
    periods = _periods(sets, declared, hint, of_actuals)
    period = periods[-1][1]
    schemes = {
        model: following(
            periods, _scheme(sets, declared, model, period_at(periods, int(issues.first[0])))
        )
        for model, issues in sets.labelled(shown.ISSUES).items()
    }
    finer = _actual_periods(sets, declared, periods, of_actuals)
    return {
        "period": str(period),
        "period_changes": timeline_text(periods) if len(periods) > 1 else "",
        "actual_periods": timeline_text(finer),
        **dating_facts(sets, declared, periods, finer, usual_date),
        "horizon_schemes": json.dumps(schemes),
        "unit": declared.get("unit") or declared.get("layout unit"),
        "holidays": declared.get("calendar"),
        "resample": declared.get("resample"),
        "gate": declared.get("gate"),
    }


def _periods(
    sets: StampSets, declared: Declared, hint: Period | None, of_actuals: Spacing | None
) -> Timeline:
    if "period" in declared:
        periods: Timeline = ((FROM_THE_START, Period.parse(declared["period"])),)
    else:
        inferred = _inferred_periods(sets, declared, hint, of_actuals)
        periods = tuple((start, as_dated(period, sets)) for start, period in inferred)
        if upgraded := declared.get("upgraded period"):  # it stands for the rows that it had
            later = (change for change in periods if change[0] > upgraded["until"])
            periods = ((FROM_THE_START, Period.parse(upgraded["period"])), *later)
    changes = sorted(
        (times.day_number(key.removeprefix("period from ")) * DAY, Period.parse(text))
        for key, text in declared.items()
        if key.startswith("period from ")
    )
    return (*(p for p in periods if not changes or p[0] < changes[0][0]), *changes)


def _inferred_periods(
    sets: StampSets, declared: Declared, hint: Period | None, of_actuals: Spacing | None
) -> Timeline:
    """The forecasts' own, since a meter may be read more often than it is forecast.

    While they are too few to be sure of, finer actuals tell.
    """
    targets, actuals = (sets.get(name, NO_STAMPS) for name in (shown.TARGETS, shown.ACTUALS))
    of_targets = _forecast_spacing(sets, hint)
    if of_actuals and not (targets.size and "resample" in declared):
        is_finer = not of_targets or of_actuals.period < of_targets.period
        if is_finer and not (of_targets.is_evident if of_targets else hint and targets.size):
            return timeline(actuals, of_actuals.period)
    if of_targets:
        return timeline(targets, of_targets.period)
    first = [*targets.first.tolist(), *actuals.first.tolist(), 0][0]
    return ((FROM_THE_START, hint or guess_period(first)),)


def _forecast_spacing(sets: StampSets, hint: Period | None) -> Spacing | None:
    """Models may date the same periods differently, so each is first asked alone."""
    of_models = (spacing(stamps, hint) for stamps in sets.labelled(shown.MODEL_TARGETS).values())
    evident = [own for own in of_models if own and own.is_evident]
    found = min(evident) if evident else spacing(sets.get(shown.TARGETS, NO_STAMPS), hint)
    # A backtest of one step shows its period only from each cutoff to its target.
    leads = sets.get(shown.CUTOFF_LEADS, NO_STAMPS)
    step = usual_period(int(leads.first[0])) if leads.size == 1 else None
    return Spacing(step, True) if step and (not found or step < found.period) else found


def _actual_periods(
    sets: StampSets, declared: Declared, periods: Timeline, of_actuals: Spacing | None
) -> Timeline:
    """Empty unless the actuals are at some time finer than the series."""
    resampled = "resample" in declared
    if not of_actuals:
        return ((FROM_THE_START, _UNKNOWN_PERIOD),) if resampled and shown.ACTUALS in sets else ()
    own = timeline(sets[shown.ACTUALS], of_actuals.period)
    is_sure = resampled or of_actuals.is_evident or len(own) > 1
    if len(periods) > 1 and not all(period.is_fixed for _, period in periods):
        # Only a declaration shows such a change, so it holds for the actuals' spacing too.
        own, is_sure = (), True
        for start, end, period in eras(periods):
            found = spacing(sets[shown.ACTUALS].between(start, end))
            own += ((start, found.period if found and (resampled or found.is_evident) else period),)
    is_finer = any(period_at(own, at) < period_at(periods, at) for at, _ in (*own, *periods))
    return own if is_sure and is_finer else ()


def _scheme(sets: StampSets, declared: Declared, model: str, period: Period) -> str:
    issues = sets[shown.ISSUES + model]
    own = declared.get(f"horizons/{model}")  # as an older release had counted
    scheme = own or declared.get("horizons")
    targets = sets.get(shown.MODEL_TARGETS + model) or sets.get(shown.TARGETS, NO_STAMPS)
    if scheme is None or (scheme == IN_DAYS and not period.sub_daily):
        of_day = (targets.first[:_FIRST_RUNS] % DAY).tolist() if period.is_fixed else []
        if period.is_fixed and not period.sub_daily:
            to_start = (period.seconds - DAY) * (shown.LAST_DAYS in sets)
            uneven = uneven_count(issues, targets, to_start)
            # A model that forecasts only some of a series' weeks or days counts in those.
            if uneven and (uneven[0] == period or not _is_even(sets[shown.TARGETS])):
                return shifted_scheme(*uneven)
        if period.name and (days := days_moved_early(issues, period)):
            return shifted_scheme(period, days)
        inferred = infer_scheme(issues, period, target=mode(of_day or [0]))
        return with_days_off(inferred, issues, targets, declared.get("calendar"))
    unit = str(period) if scheme == "periods" else str(scheme)
    scheme = unit if own else infer_scheme(issues, period, unit)
    return f"{scheme} {SCATTERED}" if is_scattered(issues, targets, period) else scheme


def _is_even(targets: StampSet) -> bool:
    return bool((found := spacing(targets)) and found.is_evident and not found.period.name)
