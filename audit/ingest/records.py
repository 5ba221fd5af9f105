"""JSON documents and JSON Lines."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from .batches import Batch, Grid, Rejection, batch_rows, check_width, from_values
from .content import MEGABYTE, Content

MAX_DOCUMENT_BYTES = 256 * MEGABYTE
_SHAPE = (
    'Write a list of rows, as in [{"target_time": "2024-01-31", "actual": 5}], or one row per line.'
)

Record = dict[str, Any]


def json_grid(content: Content, start: str) -> Grid:
    first, _, rest = start.lstrip().partition("\n")
    if first.rstrip().endswith("}") and first.startswith("{") and rest.strip():
        return _lines_grid(content)
    try:
        records = _records(json.loads("".join(content.pieces(MAX_DOCUMENT_BYTES))))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"is truncated or is not valid JSON ({error}). {_SHAPE}") from None
    header = list(dict.fromkeys(name for record in records for name in record))
    check_width(len(header))
    step = batch_rows(len(header))
    return Grid(
        header,
        lambda: (
            _batch(header, records[at : at + step], range(at + 1, min(at + step, len(records)) + 1))
            for at in range(0, len(records), step)
        ),
    )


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
    raise InputError(f"is JSON, but not one table. {_SHAPE}")


def _batch(
    header: Sequence[str],
    records: list[Record],
    lines: Sequence[int],
    broken: Sequence[Rejection] = (),
) -> Batch:
    columns = [from_values([record.get(name) for record in records]) for name in header]
    return Batch(columns, np.array(lines, np.int64), broken)


def _lines_grid(content: Content) -> Grid:
    # A key may first appear far down, as `actual` does once outcomes start to arrive.
    names: Record = {}
    for records, _, _ in _line_blocks(content):
        for record in records:
            names |= record
        check_width(len(names))
    header = list(names)
    return Grid(header, lambda: (_batch(header, *block) for block in _line_blocks(content)))


def _line_blocks(content: Content) -> Iterator[tuple[list[Record], list[int], list[Rejection]]]:
    first = 1
    for text in content.blocks(quoted=False):
        records, lines, broken = [], [], []
        texts = text.split("\n")
        for line, row in enumerate(texts, first):
            try:
                record = json.loads(row)
            except (ValueError, RecursionError):
                record = None
            if isinstance(record, dict):
                records.append(record)
                lines.append(line)
            elif row.strip() and line == first + len(texts) - 1:
                raise InputError(
                    f"ends in the middle of line {line}, so it looks truncated. "
                    "Copy or export it again, or remove that line."
                )
            elif row.strip():
                broken.append(Rejection(line, "the line is not a JSON object", row))
        first += len(texts) - 1
        yield records, lines, broken
