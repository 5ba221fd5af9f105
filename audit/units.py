"""Which units are rates, and so add up over time, and which measure the same thing."""

import re

_POWER = re.compile(r"[kMGT]?(W|VA|var)", re.IGNORECASE)
_PER_HOUR = re.compile(r"(.+?) ?/ ?h(r|our)?")


def are_convertible(one: str, other: str) -> bool:
    """Whether both are of power or energy, or both of temperature."""
    kinds = (f"{_POWER.pattern}h?", "(°|deg ?)?[CFK]")
    return any(all(re.fullmatch(kind, unit, re.I) for unit in (one, other)) for kind in kinds)


def energy_unit(unit: str | None) -> str | None:
    """What an hour of a rate comes to: MWh for MW, m³ for m³/h. None for any other unit."""
    if not isinstance(unit, str):
        return None
    if _POWER.fullmatch(unit):
        return f"{unit}h"
    return parts[1] if (parts := _PER_HOUR.fullmatch(unit)) else None
