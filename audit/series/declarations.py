"""What users declare of a series, by a load's options, `series set` or the settings.

A declaration is a dict, in which None takes a key back. `Series.declared` holds the result of all
the standing ones, in order. Its keys:

timezone, period, unit, calendar, resample, gate, missing, horizons: as the options give them
period from DAY: the period from that day on
forecast_stamps, actual_stamps, forecast_utc, actual_utc: for sources with forecasts, and without
stamps/MODEL, utc/MODEL, horizons/MODEL: the same for one model; "" is as if undeclared
forecast_stamps since load, actual_stamps since load: loads up to this one follow the series,
    whatever they said themselves
model/MODEL: a source of this model was loaded; with no name, one of actuals alone
layout timezone, layout period, layout unit: a layout's own, which any declaration overrules
layout unit NAME: a header's other name for the series' unit
upgraded, upgraded period, month ends: how a release before 0.3 had read the rows that it stored
"""

import json
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from ..gates import Gate
from ..periods import Period
from ..settings.load_options import NO_CODES, LoadOptions
from ..store.catalog import Catalog, Series

Declaration = Mapping[str, Any]
ACTUALS_ALONE = ""  # in place of a model's name
_SAME_AS_OPTIONS = ("timezone", "period", "unit", "calendar", "resample", "gate", "missing")
_BY_MODEL = ("model", "stamps", "utc", "horizons", "targets", "issues")
_OVERRULED = {
    "period": ("period from ", "upgraded period"),
    "unit": ("layout unit",),
    "horizons": ("horizons/",),
    "forecast_stamps": ("stamps/",),
    "forecast_utc": ("utc/",),
}


@lru_cache(maxsize=256)
def combined(declared: str, declaration: str) -> str:
    """`declared` updated by a declaration, both as JSON. Missing-value codes are added to the
    earlier ones, and a layout's fact is never replaced."""
    result, added = json.loads(declared), json.loads(declaration)
    for key, value in added.items():
        if key == "missing" and value:
            value = sorted({*value, *result.get(key, ())})
        if not (key.startswith("layout ") and key in result):
            result[key] = value
    return as_json({key: value for key, value in result.items() if value is not None})


def apply(catalog: Catalog, declaration: str, ids: Iterable[int]) -> None:
    """Add a declaration to what these series have `declared`."""
    all_series = [catalog.series[id_] for id_ in ids]
    catalog.update_all(all_series, declared=[combined(s.declared, declaration) for s in all_series])


def as_json(declaration: Declaration) -> str:
    return json.dumps(declaration, sort_keys=True)


def spelled(name: str, value: Any) -> Any:
    """An option's value in its stored form, such as 1h for 60m."""
    if name == "calendar":
        from ..schedules.calendar import parse_calendar

        return parse_calendar(value)
    if name == "missing":
        return sorted({code.strip() for code in value} - {NO_CODES})
    if name == "period":
        return str(Period.parse(value))
    return str(Gate.parse(value)) if name == "gate" else value


def of_options(options: LoadOptions) -> dict[str, Any]:
    """What a load declares of each of its series."""
    given = {name: getattr(options, name) for name in _SAME_AS_OPTIONS}
    return {name: spelled(name, value) for name, value in given.items() if value}


def of_stamps(series: Series, options: LoadOptions, models: Collection[str]) -> dict[str, Any]:
    """How a source of these models, or of actuals alone, says that its stamps are written.

    That holds for those models from then on, and for sources of a kind that the series has not had
    yet. The sources that it has had go on being read as they were.
    """
    had = models_loaded(series)
    declaration: dict[str, Any] = {f"model/{model}": True for model in models or [ACTUALS_ALONE]}
    utc = True if options.utc else False if options.local else None
    for name, for_both, by_kind in (
        ("stamps", options.stamps, (options.forecast_stamps, options.actual_stamps)),
        ("utc", utc, (utc, utc)),
    ):
        for_forecasts, for_actuals = by_kind
        if for_actuals is not None and (
            not models or ACTUALS_ALONE not in had or for_actuals != for_both
        ):
            declaration[f"actual_{name}"] = for_actuals
        if for_forecasts is not None and (
            models or not had - {ACTUALS_ALONE} or for_forecasts != for_both
        ):
            declaration[f"forecast_{name}"] = for_forecasts
            others = had - {ACTUALS_ALONE} if models else ()
            declaration |= {f"{name}/{m}": convention(series, name, m) for m in others}
            declaration |= {f"{name}/{model}": for_forecasts for model in models}
    return declaration


def convention(series: Series, name: str, model: str) -> Any:
    """The declared "stamps" or "utc" of a model's sources, or "" if there is none."""
    declared, kind = series.declarations, "forecast" if model else "actual"
    return declared.get(f"{name}/{model}", declared.get(f"{kind}_{name}", ""))


def models_loaded(series: Series) -> set[str]:
    return {key.removeprefix("model/") for key in series.declarations if key.startswith("model/")}


def of_facts(facts: Mapping[str, Any]) -> dict[str, Any]:
    """The declaration for the fields of `SeriesFacts`. A value of None withdraws that fact."""
    declaration: dict[str, Any] = {}
    for name, value in facts.items():
        if name in ("stamps", "utc"):
            declaration |= {f"{kind}_{name}": value for kind in ("forecast", "actual")}
        elif name == "period" and "period_from" in facts:
            declaration[f"period from {facts['period_from']}"] = value
        elif name != "period_from":
            declaration[name] = value if value is None else spelled(name, value)
    return declaration


def replacing(series: Series, declaration: Declaration, newest_load: int) -> dict[str, Any]:
    """The declaration, extended to withdraw the narrower earlier ones that would overrule it."""
    starts = tuple(start for key in declaration for start in _OVERRULED.get(key, ()))
    taken_back: dict[str, Any] = {
        key: None for key in series.declarations if key.startswith(starts)
    }
    for kind in ("forecast", "actual"):
        if f"{kind}_stamps" in declaration:
            taken_back[f"{kind}_stamps since load"] = newest_load
    return {**taken_back, **declaration}


def renamed(catalog: Catalog, text: str) -> str:
    """Declarations or evidence, with the models' present names."""

    def current(key: str) -> str:
        kind, _, model = key.partition("/")
        return (
            f"{kind}/{catalog.current_name('model', model)}" if model and kind in _BY_MODEL else key
        )

    return as_json({current(key): value for key, value in json.loads(text).items()})
