"""What was taken for what, for the summary of a load."""

from collections.abc import Iterable
from unicodedata import normalize

from ..parsed import Reading
from .column_mapping import Plan
from .layouts import key


def series_units(plan: Plan, reading: Reading) -> dict[str, str]:
    """A hub's targets are counts, rates and shares, whose widths must not be pooled."""
    names = plan.layout.unit_column.split()
    return {
        series: groups[group]
        for group, column in plan.series_groups.items()
        if key(column) in names
        for series, groups in reading.series_groups.items()
    }


def lookalikes(role: str, names: Iterable[str]) -> list[str]:
    """Identifiers are kept as written, but a typing slip should not split a track unseen."""
    first: dict[str, str] = {}
    for name in sorted(names):
        other = first.setdefault(
            " ".join(normalize("NFKC", name).casefold().rstrip(".").split()), name
        )
        if other != name:
            return [f"The {role} names {other!r} and {name!r} look alike, but are kept apart."]
    return []


def describe(plan: Plan, reading: Reading) -> None:
    layout = plan.layout
    reading.layout = layout.name
    reading.timezone, reading.unit, reading.period = layout.timezone, plan.unit, layout.period
    reading.stamps, reading.nowcasts = layout.stamps, layout.nowcasts
    reading.issued_is_cutoff = key(plan.columns.get("issued_at", ("",))[0]) == "cutoff"
    reading.taken = {role: ", ".join(columns) for role, columns in plan.columns.items()}
    reading.taken |= {role: f"= {text}" for role, text in plan.constants.items()}
    for band in plan.bands:
        if band.quantiles or not (plan.has("lower") or plan.has("upper")):
            reading.taken[band.label()] = ", ".join(band.columns)
        if band.point:
            reading.taken[f"{band.model or band.horizon} point"] = band.point
        if not (band.lower and band.upper):
            side = "an upper" if band.upper else "a lower"
            reading.notes.append(f"{band.columns[0]} is taken as {side} bound alone (one-sided).")
    if groups := [*plan.series_groups, *plan.groups]:
        reading.taken["groups"] = ", ".join(groups)
    used = plan.used
    reading.ignored = [column for column in plan.header if column not in used]
    if reading.ignored and not plan.has_forecasts:
        reading.notes.append("No column was taken as a bound, so only actuals are loaded.")
