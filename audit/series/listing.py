"""A series' facts as users see them."""

from collections.abc import Mapping
from typing import NamedTuple

from .. import times
from ..periods import Timeline
from ..schedules.calendar import calendar_name
from ..store.catalog import Catalog, Series
from .declarations import convention, models_loaded

FACTS = (
    "timezone",
    "period",
    "unit",
    "stamps",
    "calendar",
    "utc",
    "resample",
    "gate",
    "missing",
    "horizons",
)


class FactChange(NamedTuple):
    series: str
    fact: str
    before: str | bool | None
    after: str | bool | None


def shown_facts(series: Series) -> dict[str, str | bool | None]:
    """By the names of FACTS."""
    by_layout = "end" if series.dated_by_last_day else "start"
    models = sorted(models_loaded(series) or {""})
    return {
        "timezone": series.zone,
        "period": _periods(series.calendar.timeline),
        "unit": series.unit,
        "stamps": _by_source({m: convention(series, "stamps", m) or by_layout for m in models}),
        "calendar": series.holidays and calendar_name(series.holidays),
        "utc": _by_source({m: bool(convention(series, "utc", m)) for m in models}),
        "resample": series.resample,
        "gate": series.gate,
        "missing": ", ".join(series.declarations.get("missing", ())) or None,
        "horizons": _by_source({m: s.replace("*", "") for m, s in series.schemes.items()}),
    }


def declared_facts(series: Series) -> list[str]:
    """Those of FACTS that a user declared. The rest were inferred."""
    words = {
        key.replace("forecast_", "").replace("actual_", "").replace("/", " ").split()[0]
        for key, value in series.declarations.items()
        if value != "" and not key.endswith("since load")
    }
    return [fact for fact in FACTS if fact in words]


def changes(before: Catalog, after: Catalog) -> list[FactChange]:
    """Of the series that both have. A model's first horizons are no change."""
    changed = []
    for old in before.series.values():
        new = after.series[old.id]
        if new is not old and new._replace(last_actual=old.last_actual) != old and new.live:
            was, now = shown_facts(old), shown_facts(new)
            if all(
                new.schemes.get(model, scheme) == scheme for model, scheme in old.schemes.items()
            ):
                del now["horizons"]
            changed += [FactChange(new.name, f, was[f], now[f]) for f in now if was[f] != now[f]]
    return changed


def _periods(timeline: Timeline) -> str:
    later = (f"{p} from {times.date_of(at // times.DAY)}" for at, p in timeline[1:][-3:])
    return ", ".join([str(timeline[0][1]), *["..."] * (len(timeline) > 4), *later])


def _by_source(values: Mapping[str, str | bool]) -> str | bool | None:
    """The one value, or else each with the model that it is of."""
    if len(distinct := list(dict.fromkeys(values.values()))) < 2:
        return distinct[0] if distinct else None
    return ", ".join(
        f"{str(value).lower()} ({model or 'actuals'})" for model, value in values.items()
    )
