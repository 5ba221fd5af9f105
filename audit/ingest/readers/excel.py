"""Excel workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from ...errors import InputError
from ...settings.load_options import LoadOptions
from .batches import RawBatch, RawTable, batch_rows, cell_text, check_width, from_values
from .content import MEGABYTE, Content, check_expansion
from .header import HEADER_SEARCH_ROWS, header_row, header_score, listing

MAX_WORKBOOK_BYTES = 1024 * MEGABYTE
MAX_SHEET_CELLS = 30_000_000


def read_workbook(content: Content, options: LoadOptions) -> RawTable:
    """The sheet that the options name, else the one that looks like a log, else the first."""
    try:
        _check_size(content)
        with content.open() as raw:
            book = CalamineWorkbook.from_filelike(raw)
        names = book.sheet_names
        if options.sheet is not None and options.sheet not in names:
            raise InputError(
                f"has no sheet {options.sheet!r}. Give --sheet one of: {listing(names)}."
            )
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False)
            for name in names
            if options.sheet in (None, name)
        ]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError(
            "is a truncated workbook, or an archive of another kind. Save it again as xlsx, "
            "or unpack it."
        ) from None
    headers = [(sheet, *_header(sheet, options)) for sheet in sheets if sheet.height]
    if not headers:
        raise InputError("is empty. Export the log again, with its header.")
    logs = [
        (sheet, row, cells) for sheet, row, cells in headers if header_score(cells, options) > 1
    ]
    if len(logs) > 1:
        raise InputError(
            f"has several sheets that look like logs: {listing([s.name for s, *_ in logs])}. "
            "Choose one with --sheet NAME."
        )
    sheet, row, header = (logs or headers)[0]
    check_width(len(header))
    notes = [f"Read the sheet {sheet.name!r}."] if len(names) > 1 else []
    return RawTable(header, lambda: _batches(sheet, row + 1, len(header)), notes=notes)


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


def _header(sheet: CalamineSheet, options: LoadOptions) -> tuple[int, list[str]]:
    top = islice(sheet.iter_rows(), HEADER_SEARCH_ROWS)
    rows = [[cell_text(cell) for cell in cells] for cells in top]
    row = header_row(rows, options)
    return row, rows[row]


def _batches(sheet: CalamineSheet, skip: int, width: int) -> Iterator[RawBatch]:
    rest, line = islice(sheet.iter_rows(), skip, None), skip + 1
    while rows := list(islice(rest, batch_rows(width) // 4)):
        columns = [
            from_values([_cell_value(cell) for cell in cells]) for cells in zip(*rows, strict=True)
        ]
        yield RawBatch(columns, np.arange(line, line + len(rows)))
        line += len(rows)


def _cell_value(cell: Any) -> Any:
    if type(cell) is datetime and cell.microsecond and cell.year < 9999:
        # Times are kept as fractions of a day, so a filled-down 03:00 can be 02:59:59.997.
        return (cell + timedelta(seconds=0.5)).replace(microsecond=0)
    return None if cell == "" else cell
