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
from .batches import BadLine, RawBatch, RawTable, check_width, is_filler
from .content import MAX_LINE_CHARACTERS, Content, check_line_lengths
from .header import HEADER_SEARCH_ROWS, header_row, header_score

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
    row = header_row([cells[:1000] for cells, _ in rows], options)
    header, separator = rows[row]
    check_width(len(header))
    if _has_row_names(lines[row : row + 2], len(header), separator):
        header.insert(0, "")
    width = len(header)
    while len(header) > 1 and not header[-1]:
        header.pop()
    notes = [f"The header is on line {row + 1}; what is above it was passed over."] if row else []
    return RawTable(
        header, lambda: _batches(content, row + 1, len(header), width, separator), separator, notes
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


def _batches(
    content: Content, skip: int, columns: int, width: int, separator: str
) -> Iterator[RawBatch]:
    """The rows below the first `skip` lines.

    A row has `width` cells, of which the first `columns` are kept: the rest had no name.
    """

    def parse(text: str) -> tuple[str, int, pa.Table | None]:
        data = text.encode()
        count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))) + (
            text[-1] != "\n"
        )
        return text, count, _read_with_arrow(data, count, width, separator)

    line = skip + 1
    for text, count, table in mapped(parse, _skip_lines(skip, content.blocks(quoted=True))):
        if table is None:
            yield _read_row_by_row(text, line, columns, width, separator)
        else:
            yield RawBatch(table.columns[:columns], np.arange(line, line + count))
        line += count


def _skip_lines(lines: int, blocks: Iterator[str]) -> Iterator[str]:
    for text in blocks:
        while lines and text:
            text, lines = text.partition("\n")[2], lines - 1
        if text:
            yield text


def _read_with_arrow(data: bytes, count: int, width: int, separator: str) -> pa.Table | None:
    """The block as text columns, if each of its lines is one whole row, and else None."""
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


def _read_row_by_row(
    text: str, first_line: int, columns: int, width: int, separator: str
) -> RawBatch:
    """Row by row, for the line numbers of ragged rows and of cells that span lines."""
    text_lines = io.StringIO(text).readlines()
    rows, lines, broken = [], [], []
    index = 0
    while index < len(text_lines):
        if text_lines[index] == "\n":
            index += 1
            continue
        cells, length = _split_row(text_lines, index, separator)
        if cells is not None and len(cells) >= columns and not "".join(cells[width:]).strip():
            rows.append(cells[:columns])
            lines.append(first_line + index)
        elif cells is None or not is_filler(cells):
            problem = (
                "a quote is not closed"
                if cells is None
                else f"the row has {len(cells)} cells and the header {columns}"
            )
            if not text_lines[index + length - 1].endswith("\n") and len(cells or ()) < columns:
                raise InputError(
                    f"ends in the middle of line {first_line + index} ({problem}), so it looks "
                    "truncated. Copy or export it again, or remove that line."
                )
            broken.append(
                BadLine(
                    first_line + index,
                    problem,
                    "".join(text_lines[index : index + length]).rstrip("\n"),
                )
            )
        index += length
    by_column = zip(*rows, strict=True) if rows else [()] * columns
    return RawBatch(
        [pa.array(cells, pa.string()) for cells in by_column], np.array(lines, np.int64), broken
    )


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
