"""JSON documents and JSON Lines."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.json

from ...errors import InputError
from .batches import BadLine, Column, RawBatch, RawTable, batch_rows, check_width, from_values
from .content import MEGABYTE, Content

MAX_DOCUMENT_BYTES = 256 * MEGABYTE
_CURE = (
    'Write a list of rows, as in [{"target_time": "2024-01-31", "actual": 5}], or one row per line.'
)

Record = dict[str, Any]


def read_json(content: Content, start: str) -> RawTable:
    """`start`, the file's first text, shows whether it is one document or one object per line."""
    first, _, rest = start.lstrip().partition("\n")
    if first.rstrip().endswith("}") and first.startswith("{") and rest.strip():
        return _read_json_lines(content)
    try:
        records = _records(json.loads("".join(content.pieces(MAX_DOCUMENT_BYTES))))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"is truncated or is not valid JSON ({error}). {_CURE}") from None
    header = _keys(records)

    def batches() -> Iterator[RawBatch]:
        step = batch_rows(len(header))
        for start in range(0, len(records), step):
            rows = records[start : start + step]
            yield RawBatch(_columns(header, rows), pd.RangeIndex(len(rows)) + start + 1)

    return RawTable(header, batches)


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _records(document: Any) -> list[Record]:
    """Rows from a list of objects, from an object that wraps one, or from pandas' own forms."""
    if _are_records(document):
        return list(document)
    if isinstance(document, dict):
        values = list(document.values())
        wrapped = [value for value in values if value and _are_records(value)]
        if len(wrapped) == 1:
            return list(wrapped[0])
        if not wrapped and all(isinstance(value, list) for value in values):
            split = {"columns", "data"} <= set(document)
            names = [str(name) for name in (document["columns"] if split else document)]
            rows = document["data"] if split else list(zip(*values, strict=True))
            if all(isinstance(row, list | tuple) for row in rows):
                return [dict(zip(names, row, strict=True)) for row in rows]
        elif all(isinstance(value, dict) for value in values):
            index = dict.fromkeys(row for column in values for row in column)
            return [{name: column.get(row) for name, column in document.items()} for row in index]
        elif not wrapped:
            return [document]
    raise InputError(f"is JSON, but not one table. {_CURE}")


def _columns(header: Sequence[str], records: list[Record]) -> list[Column]:
    return [from_values([record.get(name) for record in records]) for name in header]


def _read_json_lines(content: Content) -> RawTable:
    # A key may first appear far down, as `actual` does once outcomes start to arrive.
    header = _keys(names for names, _ in _line_blocks(content))

    def batches() -> Iterator[RawBatch]:
        for names, batch in _line_blocks(content):
            columns = dict(zip(names, batch.columns, strict=True))
            blank = pa.nulls(len(batch.lines))
            yield replace(batch, columns=[columns.get(name, blank) for name in header])

    return RawTable(header, batches)


def _line_blocks(content: Content) -> Iterator[tuple[list[str], RawBatch]]:
    """Each block of lines, with the keys that occur in it."""
    for text, lines in content.blocks(quoted=False):
        table = _read_with_arrow(text)
        if table is not None and len(table) == len(lines):
            yield table.column_names, RawBatch(table.columns, lines)
        else:
            yield _read_line_by_line(text.split("\n"), int(lines[0]))


def _read_with_arrow(text: str) -> pa.Table | None:
    """The block at Arrow's speed, where every line has the first one's keys and plain types."""
    types = {str: pa.string(), int: pa.int64(), float: pa.float64(), type(None): pa.float64()}
    try:
        sample = [json.loads(line) for line in text[:MEGABYTE].split("\n", 100)[:-1]]
        cells = [(name, type(value)) for record in sample for name, value in record.items()]
        # Text and floats win over nulls and whole numbers.
        kinds = dict(cells) | {name: kind for name, kind in cells if kind in (str, float)}
        check_width(len(kinds))
        schema = pa.schema({name: types[kind] for name, kind in kinds.items()})
        options = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error")
        return pyarrow.json.read_json(pa.py_buffer(text.encode()), parse_options=options)
    except (ValueError, KeyError, AttributeError, RecursionError):
        return None


def _read_line_by_line(rows: list[str], first: int) -> tuple[list[str], RawBatch]:
    records, lines, broken = [], [], []
    for line, row in enumerate(rows, first):
        try:
            record = json.loads(row) if row.strip() else {}
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            if record:
                records.append(record)
                lines.append(line)
        elif line == first + len(rows) - 1:
            raise InputError(
                f"ends in the middle of line {line}, so it looks truncated. "
                "Copy or export it again, or remove that line."
            )
        else:
            broken.append(BadLine(line, "the line is not a JSON object", row))
    header = _keys(records)
    return header, RawBatch(_columns(header, records), pd.Index(lines, dtype="int64"), broken)


def _keys(records: Iterable[Iterable[str]]) -> list[str]:
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    check_width(len(keys))
    return keys
