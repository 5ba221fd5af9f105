"""Shares and nominal coverage, however they are spelled."""

import math

from .errors import InputError

# Coarse enough to absorb float32 and summed-float error, fine enough for 99.999%.
DIGITS = 6


def read_fraction(text: str) -> float:
    """0.9 from "0.9", "0,9" or "90%". Raises ValueError for what is no number."""
    text = text.strip()
    return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)


def _read_share(text: str) -> float:
    """A number over 1 is a percentage, with or without its sign. NaN for what is no number."""
    try:
        share = read_fraction(text)
    except ValueError:
        return math.nan
    return round(share / 100 if share > 1 and not text.endswith("%") else share, DIGITS)


def parse_level(value: object) -> float:
    """0.9, 90, "90%" and 0.8999999999 are one level."""
    text = str(value).strip()
    if not 0 < (level := _read_share(text)) < 1:
        raise InputError(f"{text!r} is not a level. Write it as 0.9, 90 or 90%.")
    return level


def parse_share(value: object, name: str, example: str) -> float:
    """Like a level, but it may be 0 or 100%. A bare 1 is refused: it could mean 1% too."""
    text = str(value).replace(" ", "")
    if text == "1" or not 0 <= (share := _read_share(text)) <= 1:
        raise InputError(f"{text!r} is not a {name}. Write it as {example}.")
    return share


def central_quantiles(level: float) -> tuple[float, float]:
    tail = round((1 - level) / 2, DIGITS + 1)
    return tail, round(1 - tail, DIGITS + 1)
