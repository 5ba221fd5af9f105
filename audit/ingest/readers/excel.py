"""Excel workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from ...errors import InputError, Option, OptionError
from ...settings.load_options import LoadOptions
from .batches import RawBatch, RawTable, batch_rows, cell_text, check_width, from_values
from .content import IS_EMPTY, MEGABYTE, Content, check_expansion
from .header import HEADER_SEARCH_ROWS, find_header, header_score, listing

MAX_WORKBOOK_BYTES = 1024 * MEGABYTE
MAX_SHEET_CELLS = 30_000_000
_FIGURE = re.compile(r"\W?\d|[A-Za-z]{1,9}\W?\d+(\W+\d.*)?$")  # a number, or a date such as Jan-18


def read_workbook(content: Content, options: LoadOptions) -> RawTable:
    """The sheet that the options name, else the one that looks most like a log."""
    try:
        _check_size(content)
        with content.open() as raw:
            book = CalamineWorkbook.from_filelike(raw)
        names = book.sheet_names
        if options.sheet is not None and options.sheet not in names:
            cause = f"has no sheet {options.sheet!r}, only {listing(names)}."
            raise OptionError(cause, "Name one of them with {}.", Option("sheet"))
        wanted = names if options.sheet is None else [options.sheet]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError(
            "is a truncated workbook, or an archive of another kind. Save it again as xlsx, "
            "or unpack it."
        ) from None
    tables = {sheet.name: _read_sheet(sheet, options) for sheet in sheets if sheet.height}
    if not tables:
        raise InputError(IS_EMPTY)
    # A cover, or a sheet that explains the columns, names roles too. But it has no rows of figures.
    filled = {sheet.name: _rows_of_figures(sheet) for sheet in sheets if sheet.height}
    logs = [
        n for n, table in tables.items() if filled[n] and header_score(table.header, options) > 1
    ]
    if len(logs) > 1:
        cause = f"has several sheets that look like logs: {listing(logs)}."
        raise OptionError(cause, "Choose one with {}.", Option("sheet"))
    name = logs[0] if logs else max(filled, key=filled.__getitem__)
    check_width(len(tables[name].header))
    return replace(tables[name], notes=[f"Read the sheet {name!r}."] if len(names) > 1 else [])


def _check_size(content: Content) -> None:
    """A sheet is held in memory as a full rectangle, however few of its cells are filled."""
    with content.open() as raw, zipfile.ZipFile(raw) as archive:
        parts = archive.infolist()
        check_expansion(sum(part.file_size for part in parts), content.size, MAX_WORKBOOK_BYTES)
        for part in parts:
            with archive.open(part) as xml:
                corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', xml.read(4096))
            if corner:
                width = sum((letter - 64) * 26**i for i, letter in enumerate(corner[1][::-1]))
                if width * int(corner[2]) > MAX_SHEET_CELLS:
                    raise InputError(
                        f"has a sheet that reaches cell {(corner[1] + corner[2]).decode()}, over "
                        f"the limit of {MAX_SHEET_CELLS:,} cells. Delete stray cells, "
                        "or save it as CSV."
                    )


def _top_rows(sheet: CalamineSheet) -> list[list[str]]:
    return [list(map(cell_text, cells)) for cells in islice(sheet.iter_rows(), HEADER_SEARCH_ROWS)]


def _rows_of_figures(sheet: CalamineSheet) -> int:
    """How many of its first rows have what a log's has at least: a time and a value."""
    return sum(sum(bool(_FIGURE.match(cell)) for cell in cells) > 1 for cells in _top_rows(sheet))


def _read_sheet(sheet: CalamineSheet, options: LoadOptions) -> RawTable:
    header, row = find_header(_top_rows(sheet), options)

    def batches() -> Iterator[RawBatch]:
        rest, line = islice(sheet.iter_rows(), row + 1, None), row + 2
        while rows := list(islice(rest, batch_rows(len(header)) // 4)):
            by_column = zip(*rows, strict=True)
            columns = [from_values(list(map(_cell_value, cells))) for cells in by_column]
            yield RawBatch(columns, pd.RangeIndex(line, line + len(rows)))
            line += len(rows)

    return RawTable(header, batches)


def _cell_value(cell: Any) -> Any:
    if type(cell) is datetime and cell.microsecond and cell.year < 9999:
        # Times are kept as fractions of a day, so a filled-down 03:00 can be 02:59:59.997.
        return (cell + timedelta(seconds=0.5)).replace(microsecond=0)
    return None if cell == "" else cell
