"""Finding a table's header, and columns in it."""

from collections.abc import Sequence
from difflib import get_close_matches

from ...errors import InputError
from ...settings.load_options import LoadOptions
from ..mapping.layouts import is_known_name, name_key

HEADER_SEARCH_ROWS = 100
_UNNAMED = ("", "Unnamed: 0", "__index_level_0__")


def header_score(cells: Sequence[str], options: LoadOptions) -> int:
    """How many different cells name a column that could be used."""
    mapped = [name for names in options.map.values() for name in (names, *names.split(","))]
    declared = set(map(name_key, mapped))
    known = [cell for cell in cells if cell and (is_known_name(cell) or name_key(cell) in declared)]
    return len(set(map(name_key, known)))


def header_row(rows: Sequence[Sequence[str]], options: LoadOptions) -> int:
    """The row that names the columns: that with most known names, else the first full one."""
    scores = [header_score(cells, options) for cells in rows]
    if max(scores) >= 2:
        return scores.index(max(scores))
    filled = [sum(map(bool, cells)) for cells in rows]
    most = max(filled)
    return next(row for row, count in enumerate(filled) if 2 * count > most or not most)


def column_names(cells: Sequence[str]) -> list[str]:
    """Every column gets a name, so that it can be mapped."""
    names = enumerate(map(str.strip, cells), 1)
    return [f"column {place}" if name in _UNNAMED else name for place, name in names]


def listing(names: Sequence[str], limit: int = 30) -> str:
    """Names for a message, shortened and with control characters escaped."""
    shown = ", ".join(repr(name[:60])[1:-1] for name in names[:limit])
    return shown + (f" and {len(names) - limit} more" if len(names) > limit else "")


def look_up(name: str, header: Sequence[str]) -> str | None:
    """The column that a user means: by its exact name, else in another case or spacing."""
    if name.strip() in header:
        return name.strip()
    alike = [column for column in header if name_key(column) == name_key(name)]
    return alike[0] if len(alike) == 1 else None


def require(name: str, header: Sequence[str], option: str) -> str:
    """As `look_up`, but a missing column is an error that blames `option`."""
    if column := look_up(name, header):
        return column
    close = get_close_matches(name, header, 1)
    raise InputError(
        f"has no column {name!r}, which {option} names. "
        + (f"Did you mean {close[0]!r}? " if close else "")
        + f"Its columns are: {listing(header)}."
    )
