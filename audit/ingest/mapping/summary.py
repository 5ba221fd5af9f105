"""What was taken for what, for the summary of a load."""

from collections.abc import Iterable
from unicodedata import normalize

from ..parsed import Reading
from .bands import one_sided_note
from .column_mapping import ColumnMapping
from .layouts import PERIOD_END, TARGET_GROUPS, name_key
from .members import check_size


def series_units(mapping: ColumnMapping, reading: Reading) -> dict[str, str]:
    """Each series' unit. A hub's targets are counts, rates or shares, never to be pooled."""
    is_hub = "target" in mapping.layout.series.split() or mapping.has("target")
    return {
        series: groups[group]
        for group in mapping.series_groups
        if is_hub and name_key(group) in map(name_key, TARGET_GROUPS)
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


def names_period_end(mapping: ColumnMapping) -> bool:
    """Whether the target time has a name such as period_end or hour_ending."""
    return any(PERIOD_END.fullmatch(name_key(c)) for c in mapping.columns.get("target_time", ()))


def describe(mapping: ColumnMapping, reading: Reading) -> None:
    """Fill in what the mapping says about a source: the layout's defaults and the columns used."""
    layout = mapping.layout
    reading.layout, reading.negated = layout.name, mapping.negated
    reading.timezone, reading.unit, reading.period = layout.timezone, mapping.unit, layout.period
    reading.stamps, reading.nowcasts = layout.stamps, layout.nowcasts
    if names_period_end(mapping) and "target_time" not in mapping.options.map:
        reading.stamps = "end"
    reading.issued_is_cutoff = name_key(mapping.columns.get("issued_at", ("",))[0]) == "cutoff"
    reading.taken = {
        role: "-" * (role in mapping.negated) + ", ".join(columns)
        for role, columns in mapping.columns.items()
        if role != "level" or not mapping.has("alpha")
    }
    reading.taken |= {role: f"= {text}" for role, text in mapping.constants.items()}
    if members := mapping.members:
        reading.taken["members"] = f"{members[0]} to {members[-1]} ({len(members):,})"
        reading.notes += check_size(len(members), mapping.levels, mapping.options)
    for band in mapping.bands:
        if band.quantiles or not (mapping.has("lower") or mapping.has("upper")):
            reading.taken[band.label()] = ", ".join(band.columns)
        if band.point:
            reading.taken[f"{band.model or band.horizon or ''} point".lstrip()] = band.point
        if not (band.lower and band.upper):
            is_upper = bool(band.upper)
            reading.notes.append(
                one_sided_note(band.columns[0], band.model_suffix, is_upper=is_upper)
            )
    if groups := [*mapping.series_groups, *mapping.groups]:
        reading.taken["groups"] = ", ".join(groups)
    if mapping.features:
        reading.taken["features"] = ", ".join(mapping.features)
    if mapping.features and not mapping.has_forecasts:
        reading.notes.append("Features that come with actuals explain misses, and predict none.")
    used = mapping.used
    reading.ignored = [column for column in mapping.header if column not in used]
    if reading.ignored and not mapping.has_forecasts:
        reading.notes.append("No column was taken as a bound, so only actuals are loaded.")
