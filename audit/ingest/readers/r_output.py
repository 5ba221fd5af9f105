"""Two habits of R's saved tables that only their cells show: packed bands and row numbers."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from ..mapping.layouts import CALENDAR_UNIT, name_key
from .batches import Column, RawBatch, RawTable, cell_texts, is_text

_SAMPLE_ROWS = 1000
_MAY_BE_PACKED = re.compile(r"%|hilo|interval", re.I)
_HILO = r"^\s*\[\s*(?P<lower>[^,\s]+)\s*,\s*(?P<upper>[^,\s]+)\s*\](?P<level>\d+(?:\.\d+)?)\s*$"


def unpacked(table: RawTable) -> RawTable:
    """The table with two columns for each of fable's bands, which are written as [1.5, 3.5]80.

    An unnamed first column that only numbers the rows gets a name, so that a column such as
    `Month` is the time.
    """
    header = list(table.header)
    suspects = [place for place, name in enumerate(header) if _MAY_BE_PACKED.search(name)]
    has_rival = header[:1] == [""] and any(CALENDAR_UNIT.fullmatch(name_key(n)) for n in header)
    if not (suspects or has_rival) or (batch := next(table.batches(), None)) is None:
        return table
    if has_rival and _counts_rows(batch.columns[0]):
        header[0] = "row number"
    levels = {place: level for place in suspects if (level := _level(batch.columns[place]))}
    for place, level in levels.items():
        header[place] = f"{level}% lower"
        header.append(f"{level}% upper")

    def batches() -> Iterator[RawBatch]:
        for batch in table.batches():
            columns = list(batch.columns)
            for place, level in levels.items():
                columns[place], upper = _ends(columns[place], level)
                columns.append(upper)
            yield replace(batch, columns=columns)

    return replace(table, header=header, batches=batches)


def _counts_rows(cells: Column) -> bool:
    texts = cell_texts(cells[:_SAMPLE_ROWS])
    return any(texts == [str(first + row) for row in range(len(texts))] for first in (0, 1))


def _level(cells: Column) -> str | None:
    bands = (re.match(_HILO, text) for text in cell_texts(cells.drop_null()[:_SAMPLE_ROWS]))
    return next((match["level"] for match in bands if match), None)


def _ends(cells: Column, level: str) -> list[Column]:
    """A cell that is no band of this level stays whole, and so is rejected as no number."""
    texts = cells if is_text(cells) else pa.array(cell_texts(cells), pa.string())
    parts = pc.extract_regex(texts, _HILO)
    fits = pc.equal(pc.struct_field(parts, "level"), level).fill_null(False)
    return [pc.if_else(fits, pc.struct_field(parts, side), texts) for side in ("lower", "upper")]
