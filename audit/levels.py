"""Nominal coverage, however it is spelled."""

from .errors import InputError

# Coarse enough to absorb float32 and summed-float error, fine enough for 99.999%.
DIGITS = 6


def parse_level(value: object) -> float:
    """0.9, 90, "90%" and 0.8999999999 are one level."""
    text = str(value).strip()
    try:
        level = float(text.removesuffix("%").strip().replace(",", "."))
    except ValueError:
        level = float("nan")
    if text.endswith("%") or level > 1:
        level /= 100
    level = round(level, DIGITS)
    if not 0 < level < 1:
        raise InputError(f"{text!r} is not a level. Write it as 0.9, 90 or 90%.")
    return level


def central_quantiles(level: float) -> tuple[float, float]:
    tail = round((1 - level) / 2, DIGITS + 1)
    return tail, round(1 - tail, DIGITS + 1)
