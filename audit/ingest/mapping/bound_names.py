"""What a column's name says about a bound, and which names only look like one."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ...settings.load_options import ROLES
from .layouts import (
    CALENDAR_UNIT,
    COMMON_NAMES,
    ELIA_BOUND,
    ELIA_HORIZONS,
    LAYOUTS,
    PERIOD_END,
    PERIOD_START,
    name_key,
    split_unit,
)

_NUMBER = r"(?:9999|\d{1,3}(?:[._,]\d+)?)"
# Columns whose name holds their quantile or level. The first rule that matches counts.
# In the rules, # stands for a number and ~ for a separator.
_RULES = [
    re.compile(pattern.replace("#", _NUMBER).replace("~", "[-_. ]"), re.I | re.A)
    for pattern in (
        r"(?:(?P<model>.+)~)?(?P<side>lo|hi|low|high|lower|upper)(?:~?(?:bound|limit|pi))?"
        r"~?\(?(?P<level>#) ?%?\)?",
        r"(?:(?P<prefix>.+?)[-_ ])??(?P<level>#) ?%?~?(?P<side>lower|upper)",
        r"(?:(?P<prefix>.+)~)?poe~?(?P<exceeded>#)",
        r"(?P<exceeded>#) ?%?~?poe",
        r"(?:(?P<model>.+)-)?(?P<truncated>q-)(?P<quantile>#)",  # TimeGPT
        r"(?P<model>.+)[-_]ql(?P<quantile>#)",
        r"(?P<point>yhat(?P<horizon>\d+)) (?P<quantile>#)(?P<percent>%)",  # NeuralProphet
        # Solcast
        r"(?P<point>(?P<prefix>pv~estimate|pv~power~[a-z]+|[dg][hnt]i)) ?(?P<quantile>[19]0)",
        r"(?:(?P<prefix>.+?)~)??(?:(?P<p>p)|q|quantile|percentile)~?(?P<quantile>#)",
        r"(?:(?P<prefix>.+?)~)??(?P<quantile>#)(?:st|nd|rd|th)?~?(?P<percent>percentile)",
        r"x?(?P<quantile>0[.,]\d+|1[.,]0+)",
        r"(?P<quantile>#) ?(?P<percent>%)",
        r"x(?P<quantile>#)(?P<percent>\.)",  # R's read.csv turns 2.5% into X2.5.
    )
]
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+|\d+")
_SIDES = {
    **dict.fromkeys(("lower", "lo", "low", "lwr", "lb"), "lower"),
    **dict.fromkeys(("upper", "hi", "high", "upr", "ub"), "upper"),
}
_BOUND_WORD = re.compile(
    r"(?<![a-z])(lower|upper|quantile|percentile|(var|ci|pi)[\W_]{0,2}(\d\d|\d%|0\.\d)"
    r"|([lu]|lcl|ucl)[\W_]?(80|9[059])$)",
    re.I,
)


@dataclass(frozen=True)
class BoundName:
    """What a column's name says, such as "the lower end of ARIMA's 90% band"."""

    digits: str  # as written, since 050 and 50 may differ; a decimal mark is a point
    side: str | None = None  # with a side, the number is a level; else it is a quantile
    exceeded: bool = False  # the number is a probability of exceedance: POE10 is the quantile 0.9
    percent: bool = False
    truncated: bool = False  # the percentage has lost its decimals: q-2 may be 2.5%
    letter_p: bool = False  # written as P10, which some mean as POE10
    prefix: str = ""  # what is forecast, as in load_q5
    model: str | None = None
    horizon: str | None = None
    point_keys: tuple[str, ...] = ()  # those that the column of its point forecast may have

    @property
    def number(self) -> float:
        return float(self.digits)


@lru_cache(maxsize=8192)
def parse_bound_name(name: str) -> BoundName | None:
    if match := re.fullmatch(ELIA_BOUND, name_key(name)):
        horizon = ELIA_HORIZONS[match["horizon"]]
        keys = tuple(f"{key}forecast" for key, lead in ELIA_HORIZONS.items() if lead == horizon)
        return BoundName(match["quantile"], horizon=horizon, point_keys=keys)
    bare = split_unit(name)[0][:200]
    match = next(filter(None, (rule.fullmatch(bare) for rule in _RULES)), None)
    if not match:
        return None
    parts = match.groupdict()
    digits = re.sub("[_,]", ".", parts.get("level") or parts.get("exceeded") or parts["quantile"])
    number = float(digits)
    if number > 100 and not (digits.isdigit() and (number % 5 == 0 or number > 990)):
        return None  # no share in thousandths, as 975 and 999 are
    point = parts.get("point") or parts.get("model")
    return BoundName(
        digits,
        side=parts.get("side") and _SIDES[parts["side"].lower()],
        exceeded="exceeded" in parts,
        percent="percent" in parts,
        truncated="truncated" in parts,
        letter_p=bool(parts.get("p")),
        prefix=parts.get("prefix") or "",
        model=parts.get("model"),
        horizon=parts.get("horizon"),
        point_keys=(name_key(point),) if point else (),
    )


def _words(column: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(split_unit(column)[0][:200])]


def side_pairs(columns: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Columns named as two sides of one thing, such as pred_lower and pred_upper, by its key."""
    sides: dict[str, dict[str, str]] = defaultdict(dict)
    for column in columns:
        words = _words(column)
        if side := next((word for word in words if word in _SIDES), None):
            stem = "".join(word for word in words if word not in (side, "bound"))
            sides[stem][_SIDES[side]] = column
    return {stem: (ends["lower"], ends["upper"]) for stem, ends in sides.items() if len(ends) == 2}


def like_bounds(columns: Sequence[str]) -> list[str]:
    """The columns that a person would suspect of being bounds, whether or not they can be read."""
    suspects = {column for pair in side_pairs(columns).values() for column in pair}
    suspects.update(filter(_BOUND_WORD.search, columns))
    numbered = {}
    for column in columns:
        if match := re.fullmatch(r"(.*?)(\d\d?(?:\.\d+)?)(?:th|[ %)\]]*)", column[:200]):
            numbered[match[1], float(match[2])] = column
    for (stem, number), column in numbered.items():  # load10 and load90, y_0.1 and y_0.9, Q1 and Q3
        is_quartile = stem.lower() == "q" and (stem, 2) not in numbered and number in (1, 3)
        whole = 4 if is_quartile else 1 if 0 < number < 1 else 100
        if 2 * number != whole and (stem, round(whole - number, 6)) in numbered:
            suspects.add(column)
    return [column for column in columns if column in suspects]


_KNOWN = {
    *map(name_key, ROLES),
    *" ".join(COMMON_NAMES.values()).split(),
    *" ".join(names for layout in LAYOUTS for names in layout.names.values()).split(),
}


def names_role(name: str) -> bool:
    key = name_key(name)
    return key in _KNOWN or any(n.fullmatch(key) for n in (PERIOD_START, PERIOD_END, CALENDAR_UNIT))


def is_known_name(name: str) -> bool:
    """Whether a cell looks like a header's. A bare number does not, as rows are full of them."""
    return names_role(name) or (not name_key(name).isdigit() and bool(parse_bound_name(name)))
