"""CSV and its relatives."""

import csv
import io

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ...errors import InputError
from ...settings.load_options import LoadOptions
from ...threads import mapped
from .batches import MAX_COLUMNS, BadLine, RawBatch, RawTable, check_width, is_filler
from .content import MAX_LINE_CHARACTERS, Content, check_line_lengths
from .header import HEADER_SEARCH_ROWS, find_header, header_score

_SEPARATORS = ",;\t|"


def read_csv(content: Content, start: str, options: LoadOptions) -> RawTable:
    """The separator and the header's line are found in `start`, the file's first text."""
    check_line_lengths(start)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    lines = start.split("\n", HEADER_SEARCH_ROWS)[:HEADER_SEARCH_ROWS]
    rows = [_split_line(lines[0])]
    check_width(len(rows[0][0]))
    if header_score(rows[0][0], options) < 4:  # it may be a title
        rows = [_split_line(line) for line in lines]
    header, row = find_header([cells[: MAX_COLUMNS + 1] for cells, _ in rows], options)
    separator = rows[row][1]
    check_width(len(rows[row][0]))
    if _has_row_names(lines[row : row + 2], len(header), separator):
        header.insert(0, "")
    width = len(header)  # rows also have cells under the blank names at the header's end
    while len(header) > 1 and not header[-1]:
        header.pop()

    def read_block(block: tuple[str, pd.Index]) -> RawBatch:
        text, line_numbers = block
        table = _read_with_arrow(text.encode(), len(line_numbers), width, separator)
        if table is None:
            return _read_row_by_row(text, int(line_numbers[0]), len(header), width, separator)
        return RawBatch(table.columns[: len(header)], line_numbers)

    notes = [f"The header ends on line {row + 1}; no row was read above it."] if row else []
    return RawTable(
        header,
        lambda: mapped(read_block, content.blocks(quoted=True, skip=row + 1)),
        separator,
        notes,
    )


def _has_row_names(lines: list[str], width: int, separator: str) -> bool:
    """R's write.table quotes its names, and gives the column of row names no cell in the header."""
    if len(lines) < 2 or not all(line.startswith('"') for line in lines):
        return False
    cells = next(csv.reader(lines[1:], delimiter=separator))
    return len(cells) == width + 1 and bool(cells[-1].strip())


def _split_line(line: str) -> tuple[list[str], str]:
    """A line's cells, by the separator that gives the most."""
    splits = (
        (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []), separator)
        for separator in _SEPARATORS + (" " if '" "' in line else "")
    )
    cells, separator = max(splits, key=lambda split: len(split[0]))
    return [cell.strip() for cell in cells], separator


def _read_with_arrow(data: bytes, count: int, width: int, separator: str) -> pa.Table | None:
    """The block as text columns, if each of its lines is one whole row, and else None."""
    last_line = data[data.rfind(b"\n", 0, -1) + 1 :]
    spaced_quotes = b'"' in data and f'{separator} "'.encode() in data
    if count * width > len(data) + 1 or last_line.count(b'"') % 2 or spaced_quotes:
        return None
    names = [str(place) for place in range(width)]
    reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1)
    reading.column_names = names
    parsing = pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False)
    as_text = pyarrow.csv.ConvertOptions(
        check_utf8=False,
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
    )
    try:
        table = pyarrow.csv.read_csv(pa.py_buffer(data), reading, parsing, as_text)
    except pa.ArrowInvalid:
        return None
    return table if len(table) == count else None


def _read_row_by_row(
    text: str, first_line: int, columns: int, width: int, separator: str
) -> RawBatch:
    """Row by row, for the line numbers of ragged rows and of cells that span lines."""
    text_lines = io.StringIO(text).readlines()
    rows, lines, broken = [], [], []
    index = 0
    while index < len(text_lines):
        cells, length = _split_row(text_lines, index, separator)
        line, start, index = first_line + index, index, index + length
        if text_lines[start] == "\n":
            continue
        if cells is not None and len(cells) >= columns and not "".join(cells[width:]).strip():
            rows.append(cells[:columns])
            lines.append(line)
        elif cells is None or not is_filler(cells):
            problem = "a quote is not closed"
            if cells is not None:
                problem = f"the row has {len(cells)} cells and the header {columns}"
            as_read = "".join(text_lines[start:index])
            if not as_read.endswith("\n") and len(cells or ()) < columns:
                raise InputError(
                    f"ends in the middle of line {line} ({problem}), so it looks "
                    "truncated. Copy or export it again, or remove that line."
                )
            broken.append(BadLine(line, problem, as_read.rstrip("\n")))
    by_column = zip(*rows, strict=True) if rows else [()] * columns
    arrays = [pa.array(cells, pa.string()) for cells in by_column]
    return RawBatch(arrays, pd.Index(lines, dtype="int64"), broken)


def _split_row(text_lines: list[str], index: int, separator: str) -> tuple[list[str] | None, int]:
    """The cells of the row that starts on a line, and how many lines it takes."""
    if '"' not in text_lines[index]:
        return text_lines[index].rstrip("\n").split(separator), 1
    following = (text_lines[line] for line in range(index, min(index + 100, len(text_lines))))
    # A stray quote must cost its own row, and not swallow those below it.
    strict = text_lines[index].count('"') % 2 == 1
    reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return None, 1
