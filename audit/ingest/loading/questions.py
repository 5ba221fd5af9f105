"""Refusing a load with a question, where two readings of it would give different figures."""

import json
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from ... import frames, times
from ...errors import Option, OptionError
from ...periods import Period, Timeline, by_period, period_at
from ...series import evidence as shown
from ...series.evidence import Evidence, Sets
from ...series.frequency import spacing, timeline
from ...series.stamp_sets import NO_STAMPS, StampSet
from ...series.stamps import BandSpec
from ...store.catalog import Catalog, Series
from ...times import DAY, NO_OFFSET, NO_TIME
from .deduplicate import NO_ROW
from .entries import LogRows
from .resolve_keys import Fate

_FEWEST = 3  # rows that make a pattern
_ROUNDING = 1e-6


def ask_about_periods(
    catalog: Catalog, evidence: Evidence, ids: Iterable[int], source: str
) -> None:
    """End stamps need their period's length, and finer actuals a way to add up."""
    for id_ in ids:
        series, sets = catalog.series[id_], evidence.sets[id_]
        models = sum(name.startswith(shown.MODEL_TARGETS) for name in sets)
        if shown.LAST_DAYS in sets or series.actual_periods or models > 1:
            _ask_about_periods(series, sets, source)


def _ask_about_periods(series: Series, sets: Sets, source: str) -> None:
    if _length_in_doubt(sets, series.declared, series.period):
        raise OptionError(
            f"The stamps of {source} end their periods, but do not show how long those of "
            f"{series.name!r} are.",
            "Say so, such as with {}.",
            Option("period", value="1h"),
        )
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


@lru_cache(maxsize=256)
def _length_in_doubt(sets: Sets, declared: str, period_text: str) -> bool:
    period = Period.parse(period_text)
    if shown.LAST_DAYS not in sets or any("period" in key for key in json.loads(declared)):
        return False
    own = [sets[name] for name in (shown.TARGETS, shown.ACTUALS) if name in sets]
    # Stamps a day apart that are not at midnight, such as each 18:00, may well end hours.
    fits_stamp = period.sub_daily or period.months or own[0].first[0] % DAY == 0
    is_shown = shown.CUTOFF_LEADS in sets or any(stamps.size > 1 for stamps in own)
    return not (fits_stamp and is_shown)


@lru_cache(maxsize=256)
def _finer_actuals(
    sets: Sets, declared_text: str, periods: Timeline, of_actuals: Timeline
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
        if (own := spacing(targets)) and own.is_evident:
            own_periods = timeline(targets, own.period)
            if finer := _readings_within(targets, own_periods, actuals, periods):
                return model, *finer
    return None


def _readings_within(
    targets: StampSet, periods: Timeline, actuals: StampSet, of_actuals: Timeline
) -> tuple[Period, Period] | None:
    """The two periods, if several forecasts have a further reading before the next is due."""
    if not any(
        period_at(of_actuals, at) < period_at(periods, at) for at, _ in (*periods, *of_actuals)
    ):
        return None
    starts, readings = targets.stamps(), actuals.stamps()
    following = np.append(readings, 2**62)[readings.searchsorted(starts, "right")]
    for period, has_period in by_period(periods, starts):
        ends = period.shift_wall(starts, 1) - (0 if period.sub_daily else times.HOUR)
        within = has_period & (following < np.minimum(ends, np.append(starts[1:], 2**62)))
        for finer, has_finer in by_period(of_actuals, following):
            if finer < period and (within & has_finer).sum() >= _FEWEST:
                return period, finer
    return None


def ask_about_zone(
    before: Sequence[Series], zone: str | None, evidence: Evidence, entries: LogRows, source: str
) -> None:
    """The same bare times under two declared zones are more likely two clocks than a correction."""
    for series in before if zone else ():
        if series.declarations.get("timezone", zone) == zone:
            continue
        evidence.fetch([series.id])
        sets = evidence.sets[series.id]
        ends = [
            sets[name].first[[0, -1]] for name in (shown.TARGETS, shown.ACTUALS) if name in sets
        ]
        for rows in entries if ends and not sets.labelled(shown.OFFSET_DAYS) else ():
            if len(rows):
                bare = rows["stamp"][
                    (rows["series"] == series.id) & (rows["stamp_offset"] == NO_OFFSET)
                ]
                if bare.between(np.min(ends), np.max(ends)).any():
                    raise OptionError(
                        f"Earlier stamps of {series.name!r} had no offset and were declared to be "
                        f"in {series.zone}. {source} covers the same times, in {zone}.",
                        "If that earlier zone was wrong, change it with `covaudit series set`. If "
                        "only these stamps are UTC, give {} in place of {}.",
                        Option("utc"),
                        Option("timezone"),
                    )


def ask_about_revisions(
    catalog: Catalog,
    bands: Sequence[BandSpec],
    rows: LogRows,
    *,
    source: str,
    same_command: dict[int, str],
    same_source: Collection[int],
) -> None:
    """Other actuals in another model's file, or in one given with this, may be another series'.

    `same_command` names the earlier loads of this command, by id.
    """
    actuals = rows.actuals
    if actuals.empty:
        return
    again = actuals[
        actuals["new"] & (actuals["rival"] != NO_ROW) & (actuals["fate"] <= Fate.DUPLICATE)
    ]
    again = again[frames.values(again, "known_at") == NO_TIME]
    earlier = actuals.take(again["rival"]).set_axis(again.index)
    is_other = ~earlier["new"] & ~earlier["load"].isin(same_source) & earlier["actual"].notna()
    again, earlier = again[is_other], earlier[is_other]
    if again.empty:
        return
    differs = (
        ~np.isclose(again["actual"], earlier["actual"], rtol=_ROUNDING, atol=0)
        & again["actual"].notna()
    )
    ways = Option("revise"), Option("set", "series", "NAME")

    def example(these: pd.Series) -> str:
        row, old = again[these].iloc[0], earlier["actual"][these].iloc[0]
        series = catalog.series[row["series"]]
        at = times.instant_text(row["target_time"], series.zone)
        return f"{series.name!r} at {at} is {row['actual']:.7g} here and {old:.7g} there"

    if (disputed := differs & earlier["load"].isin(same_command)).any():
        raise OptionError(
            f"{source} and {same_command[earlier['load'][disputed].iloc[0]]} give different "
            f"actuals at {disputed.sum():,} times, so nothing was loaded: {example(disputed)}.",
            "If each file revises those before it, add {}, or map known_at. If they are of "
            "different series, load each with {}.",
            *ways,
        )
    if rows.forecasts.empty:
        return
    # Lines that bring a model's first forecast of their target, beside another model's actual.
    first_forecasts = rows.forecasts["line"][
        rows.forecasts["new"] & (rows.forecasts["rival"] == NO_ROW)
    ]
    models = pd.Series([band.model for band in bands])
    is_strange = again["line"].isin(first_forecasts) & (
        again["band"].map(models) != earlier["band"].map(models)
    )
    own_models = {*again["band"].map(models)}
    counts = differs[is_strange].groupby(again["series"]).agg(["sum", "size"])
    for id_, count in counts[2 * counts["sum"] > counts["size"]]["sum"].items():
        is_first = not any(
            t.series_id == id_ and t.rows and t.model in own_models for t in catalog.tracks.values()
        )
        if count >= _FEWEST or is_first:
            raise OptionError(
                f"{source} brings another model's forecasts with other actuals than those stored, "
                f"at {count:,} times, so nothing was loaded: "
                f"{example(differs & is_strange & (again['series'] == id_))}.",
                "If they revise the stored ones, for every model, add {}. If they are of another "
                "series, add {}.",
                *ways,
            )
