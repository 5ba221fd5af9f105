"""The columns that hold an ensemble's members, and the bands that so many members can give."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from glob import escape

from ...errors import InputError, Option, OptionError
from ...levels import parse_level
from ...settings.load_options import LoadOptions
from ...stats.ensembles import can_give, members_needed
from ..readers.header import listing
from .bound_names import names_role

DEFAULT_LEVELS = (0.5, 0.8, 0.9)
_FEWEST_NUMBERED = 5


def _by_stem(columns: Sequence[str]) -> dict[str, dict[int, str]]:
    """The columns that end in a number, by what comes before it and then by that number."""
    stems: dict[str, dict[int, str]] = defaultdict(dict)
    for column in columns:
        if match := re.fullmatch(r"(.*?)(\d{1,6})( ?[(\[].*)?", column[:200]):
            stems[match[1]][int(match[2])] = column
    return stems


def numbered_run(columns: Sequence[str]) -> dict[int, str]:
    """Columns that count up from 0 or 1 with few gaps, as members do, by their number."""
    for run in _by_stem(columns).values():
        if len(run) >= max(_FEWEST_NUMBERED, 0.8 * max(run)) and min(run) <= 1:
            return dict(sorted(run.items()))
    return {}


def members_option(columns: Sequence[str]) -> Option:
    """The option that takes these numbered columns as members."""
    return Option("members", value=f"{escape(next(iter(_by_stem(columns))))}[0-9]*")


def match_members(patterns: Sequence[str], free: Sequence[str]) -> list[str]:
    """The `free` columns that the names and patterns choose. A wildcard takes no role's column."""
    parts = [p.strip() for text in patterns for p in ([text] if text in free else text.split(","))]
    named, matched = set(parts) & set(free), set[str]()
    for pattern in (part for part in parts if part and part not in free):
        chosen = [c for c in free if fnmatchcase(c, pattern) and not names_role(c)]
        if not chosen:
            return []
        _refuse_strays([column for column in chosen if column not in named], pattern)
        matched.update(chosen)
    return [column for column in free if column in named or column in matched]


def _refuse_strays(columns: Sequence[str], pattern: str) -> None:
    """m* matches max and m_std as well as m1 to m50."""
    numbered = [c for run in _by_stem(columns).values() if len(run) > 2 for c in run.values()]
    if numbered and (strays := [column for column in columns if column not in numbered]):
        raise OptionError(
            f"has {listing(strays)}, which {pattern!r} matches beside the numbered members.",
            "Narrow it to {}, and add by name any other column that is a member.",
            members_option(numbered),
        )


def declared_levels(options: LoadOptions) -> tuple[float, ...]:
    """The levels of the bands to make, or none if the user leaves them to the default."""
    texts = [part for text in options.levels for part in text.replace(",", " ").split()]
    if not texts and "level" in options.set:
        texts = [options.set["level"]]
    try:
        return tuple(sorted(set(map(parse_level, texts))))
    except InputError as error:
        raise InputError(f"cannot be read with these levels: {error}") from None


def check_size(size: int, levels: Sequence[float], options: LoadOptions) -> list[str]:
    """Refuse ensembles too small for a declared level or for any. Notes the defaults left out."""
    lacking = [level for level in levels if not can_give(size, level)]
    if not lacking:
        return []
    cause = f"a {lacking[0] * 100:g}% band takes at least {members_needed(lacking[0])} members"
    if declared_levels(options) or len(lacking) == len(levels):
        raise OptionError(
            f"has ensembles of {size}, and {cause}.",
            "Give more members, or lower levels with {}.",
            Option("levels"),
        )
    return [f"The ensembles have {size} members, and {cause}, so it is left out."]
