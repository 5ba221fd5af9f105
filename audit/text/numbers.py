"""Single figures as people read them."""

import math

from ..deferred import pd
from ..units import energy_unit

UNKNOWN = "–"


def percent(share: float | None) -> str:
    return UNKNOWN if share is None or _is_missing(share) else f"{share:.1%}"


def level_words(level: float) -> str:
    return f"{level * 100:g}%"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def amount(value: float | None, unit: str | None = None) -> str:
    """Three significant digits or whole numbers, and the unit if there is one."""
    if value is None or _is_missing(value):
        return UNKNOWN
    text = f"{value:,.0f}" if abs(value) >= 99.5 and math.isfinite(value) else f"{value:.3g}"
    return f"{text} {unit}" if unit else text


def size_text(size: float | None, energy: float | None, unit: str | None) -> str:
    """A sum over periods. For a rate, such as MW, it is the `energy`: values times hours."""
    return amount(energy, over_time) if (over_time := energy_unit(unit)) else amount(size, unit)


def _is_missing(value: float) -> bool:
    return math.isnan(value) if isinstance(value, float) else pd.isna(value)
