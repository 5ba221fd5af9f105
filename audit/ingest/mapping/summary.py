"""What was taken for what, for the summary of a load."""

from collections.abc import Iterable
from unicodedata import normalize

from ..parsed import Reading
from .column_mapping import ColumnMapping
from .layouts import name_key


def series_units(mapping: ColumnMapping, reading: Reading) -> dict[str, str]:
    """Each series' unit. A hub's targets are counts, rates or shares, never to be pooled."""
    names = mapping.layout.unit_column.split()
    return {
        series: groups[group]
        for group, column in mapping.series_groups.items()
        if name_key(column) in names
        for series, groups in reading.series_groups.items()
    }


def lookalikes(role: str, names: Iterable[str]) -> list[str]:
    """Identifiers are kept as written, but a typing slip should not split a track unseen."""
    first: dict[str, str] = {}
    for name in sorted(names):
        plain = " ".join(normalize("NFKC", name).casefold().rstrip(".").split())
        if (other := first.setdefault(plain, name)) != name:
            return [f"The {role} names {other!r} and {name!r} look alike, but are kept apart."]
    return []


def describe(mapping: ColumnMapping, reading: Reading) -> None:
    """Fill in what the mapping says about a source: the layout's defaults and the columns used."""
    layout = mapping.layout
    reading.layout = layout.name
    reading.timezone, reading.unit, reading.period = layout.timezone, mapping.unit, layout.period
    reading.stamps, reading.nowcasts = layout.stamps, layout.nowcasts
    reading.issued_is_cutoff = name_key(mapping.columns.get("issued_at", ("",))[0]) == "cutoff"
    reading.taken = {role: ", ".join(columns) for role, columns in mapping.columns.items()}
    reading.taken |= {role: f"= {text}" for role, text in mapping.constants.items()}
    for band in mapping.bands:
        if band.quantiles or not (mapping.has("lower") or mapping.has("upper")):
            reading.taken[band.label()] = ", ".join(band.columns)
        if band.point:
            reading.taken[f"{band.model or band.horizon} point"] = band.point
        if not (band.lower and band.upper):
            side = "an upper" if band.upper else "a lower"
            reading.notes.append(f"{band.columns[0]} is taken as {side} bound alone (one-sided).")
    if groups := [*mapping.series_groups, *mapping.groups]:
        reading.taken["groups"] = ", ".join(groups)
    used = mapping.used
    reading.ignored = [column for column in mapping.header if column not in used]
    if reading.ignored and not mapping.has_forecasts:
        reading.notes.append("No column was taken as a bound, so only actuals are loaded.")
