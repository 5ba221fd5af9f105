"""Finding a table's header, and columns in it."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import compress

from ...errors import InputError
from ...settings.load_options import LoadOptions
from ..mapping.bound_names import is_known_name
from ..mapping.layouts import name_key
from .batches import cell_text

HEADER_SEARCH_ROWS = 100
_UNNAMED = ("", "Unnamed: 0", "__index_level_0__")
_SHARE = re.compile(r"0[.,]\d+")
_SIDES = ("lower", "upper")


def header_score(cells: Sequence[str], options: LoadOptions) -> int:
    """How many different cells name a column that could be used."""
    mapped = [name for names in options.map.values() for name in (names, *names.split(","))]
    declared = set(map(name_key, mapped))
    known = [cell for cell in cells if cell and (is_known_name(cell) or name_key(cell) in declared)]
    return len(set(map(name_key, known)))


def find_header(rows: Sequence[Sequence[str]], options: LoadOptions) -> tuple[list[str], int]:
    """The columns' names, and the last of the rows that give them."""
    row = _header_row(rows, options)
    for top in range(max(row - 2, 0), row + 1):
        if stacked := _stacked_header(rows[top : top + 4]):
            return stacked[0], top + stacked[1] - 1
    return list(rows[row]), row


def _stacked_header(rows: Sequence[Sequence[str]]) -> tuple[list[str], int] | None:
    """sktime's header, and its height: the variables, then shares, and for levels their sides.

    pandas may add a row with the index's name. A workbook merges cells that repeat.
    """
    width = max(1, *map(len, rows))
    names, shares, *below = ([*cells, *[""] * (width - len(cells))] for cells in [*rows, [], []])
    if all(shares) or not any(shares) or not all(map(_SHARE.fullmatch, filter(None, shares))):
        return None
    has_sides = any(below[0]) and all(cell in _SIDES for cell in below[0] if cell)
    sides = below.pop(0) if has_sides else [""] * width
    over_shares = [name for name, share in zip(names, shares, strict=True) if share]
    if not has_sides and (not any(over_shares) or len({*over_shares} - {""}) == len(over_shares)):
        return None  # an ordinary header, over a row that lacks its time
    is_bound = [bool(share or side) for share, side in zip(shares, sides, strict=True)]
    names_index = len(rows) > 2 + has_sides and not any(compress(below[0], is_bound))
    header, variable, share = [], "", ""
    for place in range(width):
        variable, share = names[place] or variable, shares[place] or share
        index_name = below[0][place] if names_index else ""
        bound = _stacked_name([variable, share, sides[place]])
        header.append(bound if is_bound[place] else names[place] or index_name)
    return header, 2 + has_sides + names_index


def _stacked_name(parts: Sequence[str]) -> str:
    """One name from those of a MultiIndex, spelled so that sktime's are known as bounds."""
    parts = [part for part in parts if part]
    if len(parts) == 2 and _SHARE.fullmatch(parts[1]):
        parts[1] = f"q{parts[1]}"
    return " ".join(parts)


def _header_row(rows: Sequence[Sequence[str]], options: LoadOptions) -> int:
    """The row that names the columns: that with most known names, else the first full one."""
    scores = [header_score(cells, options) for cells in rows]
    if max(scores) >= 2:
        return scores.index(max(scores))
    filled = [sum(map(bool, cells)) for cells in rows]
    most = max(filled)
    return next(row for row, count in enumerate(filled) if 2 * count > most or not most)


def column_names(cells: Sequence[str]) -> list[str]:
    """Every column gets a name, so that it can be mapped."""
    names = enumerate(map(_flattened, map(str.strip, cells)), 1)
    return [f"column {place}" if name in _UNNAMED else name for place, name in names]


def _flattened(name: str) -> str:
    """A frame or a Parquet file gives the name in a MultiIndex as ('load', 0.8, 'lower')."""
    if re.fullmatch(r"""[(\[](['"\d][^()\[\]]{,200}, [^()\[\]]{1,200})[)\]]""", name):
        with suppress(ValueError, SyntaxError):
            return _stacked_name([*map(cell_text, ast.literal_eval(name))])
    return name


def listing(names: Sequence[str], limit: int = 30) -> str:
    """Names for a message, shortened and with control characters escaped."""
    shown = ", ".join(repr(name[:60])[1:-1] for name in names[:limit])
    return shown + (f" and {len(names) - limit} more" if len(names) > limit else "")


def exact_column(name: str, header: Sequence[str]) -> str | None:
    """The column of just this name. Only what cannot be seen may differ, such as outer spaces."""
    if name in header:
        return name
    return next((column for column in header if cell_text(column) == cell_text(name)), None)


def look_up(name: str, header: Sequence[str]) -> str | None:
    """The column of this name, else the one that has it in another case or spacing."""
    if name.strip() in header:
        return name.strip()
    alike = [column for column in header if name_key(column) == name_key(name)]
    return alike[0] if len(alike) == 1 else None


def require(name: str, header: Sequence[str], use: str) -> str:
    """As `look_up`, but a missing column is an error. `use` says what it was wanted for."""
    if column := look_up(name, header):
        return column
    raise no_such_column(name, header, use)


def no_such_column(name: str, header: Sequence[str], use: str) -> InputError:
    close = look_up(name, header) or next(iter(get_close_matches(name, header, 1)), None)
    return InputError(
        f"has no column {name!r} to take as {use}. "
        + (f"Did you mean {close!r}? " if close else "")
        + f"Its columns are: {listing(header)}."
    )
