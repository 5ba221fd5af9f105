"""CSV and its relatives."""

import csv
import io
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...errors import InputError
from ...settings.load_options import LoadOptions
from ...threads import mapped
from ..parsing.bad_rows import is_filler
from .batches import Batch, Grid, Rejection, check_width
from .content import MAX_LINE_CHARACTERS, Content, check_lines
from .header import HEADER_SEARCH_ROWS, header_row, header_score

_SEPARATORS = ",;\t|"


def delimited_grid(content: Content, start: str, options: LoadOptions) -> Grid:
    check_lines(start)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    lines = start.split("\n", HEADER_SEARCH_ROWS)[:HEADER_SEARCH_ROWS]
    rows = [_split(lines[0])]
    check_width(len(rows[0][0]))
    if header_score(rows[0][0], options) < 4:
        rows = [_split(line) for line in lines]
    row = header_row([cells[:1000] for cells, _ in rows], options)
    header, separator = rows[row]
    check_width(len(header))
    if _has_row_names(lines[row : row + 2], len(header), separator):
        header.insert(0, "")
    width = len(header)
    while len(header) > 1 and not header[-1]:
        header.pop()
    notes = [f"The header is on line {row + 1}; what is above it was passed over."] if row else []
    return Grid(
        header, lambda: _batches(content, row + 1, len(header), width, separator), separator, notes
    )


def _has_row_names(lines: list[str], width: int, separator: str) -> bool:
    """R's write.table quotes its names, and gives the column of row names no cell in the header."""
    if len(lines) < 2 or not all(line.startswith('"') for line in lines):
        return False
    cells = next(csv.reader(lines[1:], delimiter=separator))
    return len(cells) == width + 1 and bool(cells[-1].strip())


def _split(line: str) -> tuple[list[str], str]:
    """A line's cells, by the separator that gives the most."""
    splits = (
        (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []), separator)
        for separator in _SEPARATORS + (" " if '" "' in line else "")
    )
    cells, separator = max(splits, key=lambda split: len(split[0]))
    return [cell.strip() for cell in cells], separator


def _batches(
    content: Content, skip: int, named: int, width: int, separator: str
) -> Iterator[Batch]:
    def parse(text: str) -> tuple[str, int, pa.Table | None]:
        data = text.encode()
        count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10)) + (text[-1] != "\n")
        return text, count, _regular(data, count, width, separator)

    line = skip + 1
    for text, count, table in mapped(parse, _below(skip, content.blocks(quoted=True))):
        if table is None:
            yield _irregular(text, line, named, width, separator)
        else:
            yield Batch(table.columns[:named], np.arange(line, line + count))
        line += count


def _below(lines: int, blocks: Iterator[str]) -> Iterator[str]:
    for text in blocks:
        while lines and text:
            text, lines = text.partition("\n")[2], lines - 1
        if text:
            yield text


def _regular(data: bytes, count: int, width: int, separator: str) -> pa.Table | None:
    """The block as text columns, if each of its lines is one whole row."""
    last_line = data[data.rfind(b"\n", 0, -1) + 1 :]
    spaced_quotes = b'"' in data and f'{separator} "'.encode() in data
    if count * width > len(data) + 1 or last_line.count(b'"') % 2 or spaced_quotes:
        return None
    names = [str(place) for place in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=len(data) + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return table if len(table) == count else None


def _irregular(text: str, first_line: int, named: int, width: int, separator: str) -> Batch:
    """Row by row, for the line numbers of ragged rows and of cells that span lines."""
    source = io.StringIO(text).readlines()
    rows, lines, broken = [], [], []
    at = 0
    while at < len(source):
        if source[at] == "\n":
            at += 1
            continue
        cells, length = _row(source, at, separator)
        if cells is not None and len(cells) >= named and not "".join(cells[width:]).strip():
            rows.append(cells[:named])
            lines.append(first_line + at)
        elif cells is None or not is_filler(cells):
            problem = (
                "a quote is not closed"
                if cells is None
                else f"the row has {len(cells)} cells and the header {named}"
            )
            if not source[at + length - 1].endswith("\n") and len(cells or ()) < named:
                raise InputError(
                    f"ends in the middle of line {first_line + at} ({problem}), so it looks "
                    "truncated. Copy or export it again, or remove that line."
                )
            broken.append(
                Rejection(first_line + at, problem, "".join(source[at : at + length]).rstrip("\n"))
            )
        at += length
    columns = zip(*rows, strict=True) if rows else [()] * named
    return Batch(
        [pa.array(cells, pa.string()) for cells in columns], np.array(lines, np.int64), broken
    )


def _row(source: list[str], at: int, separator: str) -> tuple[list[str] | None, int]:
    """The cells of the row that starts on a line, and how many lines it takes."""
    if '"' not in source[at]:
        return source[at].rstrip("\n").split(separator), 1
    following = (source[line] for line in range(at, min(at + 100, len(source))))
    # A stray quote must cost its own row, and not swallow those below it.
    strict = source[at].count('"') % 2 == 1
    reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return None, 1
