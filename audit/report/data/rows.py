"""rows.csv: every target that was due, written so that it reads back exactly."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv

from ...arrays import Array, Ints, combine, number, order_by, run_starts
from ...columns import Columns
from ...legacy import scoring
from ...legacy.listing import outcome_words
from ...legacy.rows import ACTUAL_KEY
from ...legacy.selection import group_codes
from ...store.catalog import SET, Catalog
from ...text.export import spreadsheet_text
from ...times import NO_TIME
from .terms import Terms, key_of

_TEXT, _NUMBER = pa.string(), pa.float64()
_INSTANT, _CLOCK = pa.timestamp("s", "UTC"), pa.timestamp("s")
_NAMES = ("series", "model", "horizon")
_COLUMNS = {
    **dict.fromkeys(_NAMES, _TEXT),
    "level": _NUMBER,
    "target_time": _INSTANT,
    "local_time": _CLOCK,
    "issued_at": _INSTANT,
    "case": _TEXT,
    **dict.fromkeys(("lower", "upper", "served_lower", "served_upper", "actual"), _NUMBER),
    **dict.fromkeys(("prediction_set", "label", "outcome"), _TEXT),
}
_BLOCK_BYTES, _BATCH_ROWS, _LINES_PER_WRITE = 2**20, 100_000, 10_000
_FIRST_LINE = 2


class RowsError(ValueError):
    """rows.csv is not what a report on its terms would hold."""


def escaped(text: str) -> str:
    """Safe in a spreadsheet. One leading apostrophe is never part of the text."""
    return f"'{text}" if text.startswith("'") else spreadsheet_text(text)


def write_rows(path: Path, terms: Terms, catalog: Catalog, batches: Iterable[Columns]) -> None:
    """`batches` are scored rows of a store, in the order of the terms' tracks and of days."""
    schema = _schema(terms)
    with path.open("wb") as file:
        file.write(f"{','.join(map(_quoted, schema.names))}\n".encode())
        for rows in batches:
            if rows.size:
                columns = _columns(terms, catalog, rows, schema)
                for part in pa.table(columns).select(schema.names).to_batches(_LINES_PER_WRITE):
                    file.write(_lines(part))


def _lines(part: pa.RecordBatch) -> pa.Buffer:
    """What Arrow's CSV writer gives, which spends two thirds of its time on stamps with a zone."""
    cells = [
        _joined([column.cast(_CLOCK).cast(_TEXT), "Z"], "")
        if column.type == _INSTANT
        else column.cast(_TEXT)
        for column in part.columns
    ]
    lines = _joined([_joined([cell.fill_null("") for cell in cells], ","), "\n"], "")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _joined(parts: Sequence[pa.Array | str], between: str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, between)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def read_rows(path: Path, terms: Terms, catalog: Catalog) -> Iterator[tuple[Columns, bool]]:
    """The rows in the file's order, scored afresh by the store's own rules.

    They come in pieces of whole targets. With each comes whether it ends a batch of whole tracks.
    """
    waiting: list[Columns] = []
    in_batch = 0
    for block in _blocks(path, terms, catalog):
        cut = _last_run(block["track"])
        if not (ends := cut > 0 and in_batch + cut >= _BATCH_ROWS):
            overdue = sum(part.size for part in waiting) >= _BATCH_ROWS
            cut = _last_run(block["track"], block["target_time"]) if overdue else 0
        if cut:
            yield _scored(terms, catalog, Columns.concat([*waiting, block.take(slice(cut))])), ends
            waiting, block = [], block.take(slice(cut, None))
        in_batch = block.size if ends else in_batch + cut + block.size
        waiting.append(block)
    if waiting:
        yield _scored(terms, catalog, Columns.concat(waiting)), True


def _last_run(*columns: Array) -> int:
    return int(np.flatnonzero(run_starts(*columns))[-1])


def words_of(catalog: Catalog, rows: Columns) -> Array:
    of_sets = catalog.of_tracks(rows["track"])(lambda track: track.kind == SET, bool)
    return outcome_words(rows["outcome"], of_sets)


def _heading(group: str) -> str:
    return f"group:{group}" if group in _COLUMNS or group.startswith("group:") else escaped(group)


def _schema(terms: Terms) -> pa.Schema:
    wanted = {"case": terms.cases, "served_lower": terms.served, "served_upper": terms.served}
    wanted |= dict.fromkeys(("prediction_set", "label"), terms.sets)
    fields = [(name, kind) for name, kind in _COLUMNS.items() if wanted.get(name, True)]
    return pa.schema([*fields, *((_heading(group), _TEXT) for group in terms.groups)])


def _columns(terms: Terms, catalog: Catalog, rows: Columns, schema: pa.Schema) -> dict[str, Any]:
    tracks = catalog.of_tracks(rows["track"])
    key = [
        tracks(lambda t: terms.numbers[key_of(catalog, t)]),
        *rows.key("target_time", "issued_at"),
    ]
    if "case" in rows:
        key.append(np.unique(rows["case"], return_inverse=True)[1])
    rows = rows.take(order_by(key))
    tracks = catalog.of_tracks(rows["track"])
    *names, _ = zip(*(key_of(catalog, track) for track in tracks.items), strict=True)
    columns = {name: _texts(tracks.codes, of) for name, of in zip(_NAMES, names, strict=True)}
    rows |= {
        "level": tracks(lambda t: t.level, float),
        "local_time": tracks.wall(rows["target_time"]),
    }
    rows["outcome"] = words_of(catalog, rows)
    for group in terms.groups:
        columns[_heading(group)] = _texts(*group_codes(catalog, rows, group))
    for field in schema:
        if field.name in columns:
            continue
        if field.type == _TEXT:
            coded = pa.array(rows.optional(field.name, object).copy(), _TEXT).dictionary_encode(
                null_encoding="encode"
            )
            columns[field.name] = _texts(coded.indices, coded.dictionary.to_pylist())
        elif field.type == _NUMBER:
            # Adding zero turns -0.0, which only some databases keep, into 0.0.
            columns[field.name] = pa.array(rows.optional(field.name) + 0.0, from_pandas=True)
        else:
            stamps = rows.optional(field.name)
            blank = (stamps == NO_TIME) & (field.name == "issued_at")
            columns[field.name] = pa.array(np.array(stamps), field.type, mask=blank)
    return columns


def _texts(codes: Array, texts: Sequence[str | None]) -> pa.Array:
    return pa.array([_quoted(escaped(text)) if text else None for text in texts], _TEXT).take(codes)


def _blocks(path: Path, terms: Terms, catalog: Catalog) -> Iterator[Columns]:
    schema, line, latest = _schema(terms), _FIRST_LINE, (-1, 0)

    @cache
    def group_id(values: tuple[str, ...]) -> int:
        return catalog.group_id({k: v for k, v in zip(terms.groups, values, strict=True) if v})

    try:
        with csv.open_csv(
            str(path),
            csv.ReadOptions(block_size=_BLOCK_BYTES, use_threads=False),
            csv.ParseOptions(newlines_in_values=True),
            csv.ConvertOptions(column_types=schema, null_values=[""]),
        ) as reader:
            if reader.schema.names != schema.names:
                raise RowsError(f"rows.csv should have the columns {', '.join(schema.names):.400}.")
            for batch in reader:
                if batch.num_rows:
                    rows = _parsed(terms, batch, line, group_id)
                    latest = _in_order(rows, *latest)
                    line += rows.size
                    yield rows
    except pa.ArrowException as error:
        raise RowsError(f"rows.csv cannot be read: {str(error)[:200]}") from None


def _in_order(rows: Columns, track: int, target: int) -> tuple[int, int]:
    """Given the track and the target of the row before them, returns those of their last."""
    tracks, targets = np.append(track, rows["track"]), np.append(target, rows["target_time"])
    _refuse(rows, np.diff(combine([tracks, targets])) < 0, "is out of order")
    return tracks[-1], targets[-1]


def _parsed(
    terms: Terms, batch: pa.RecordBatch, line: int, group_id: Callable[[Any], int]
) -> Columns:
    rows = Columns(line=np.arange(line, line + batch.num_rows))
    for name in (name for name in batch.schema.names if name in _COLUMNS and name not in _NAMES):
        if _COLUMNS[name] == _TEXT:
            codes, texts = _decoded(batch[name])
            blank = "" if name == "case" else None
            rows[name] = np.array([text or blank for text in texts], object)[codes]
        elif _COLUMNS[name] == _NUMBER:
            rows[name] = batch[name].to_numpy(zero_copy_only=False)
        else:
            rows[name] = batch[name].cast(pa.int64()).fill_null(NO_TIME).to_numpy()
    rows["stated"] = rows.pop("outcome")
    levels, level = np.unique(rows.pop("level"), return_inverse=True)
    which, names = _combinations([*(_decoded(batch[n]) for n in _NAMES), (level, levels.tolist())])
    rows["track"] = np.array([terms.numbers.get(one, -1) for one in names])[which]
    _refuse(rows, rows["track"] < 0, "belongs to no track of the report")
    if terms.groups:
        which, values = _combinations([_decoded(batch[_heading(g)]) for g in terms.groups])
        rows["group"] = np.array([*map(group_id, values)])[which]
    return rows


def _decoded(column: pa.Array) -> tuple[Ints, list[Any]]:
    coded = column.dictionary_encode()
    texts = [text.removeprefix("'") for text in coded.dictionary.to_pylist()]
    return coded.indices.to_numpy().astype(np.int64), texts


def _combinations(columns: Sequence[tuple[Array, list[Any]]]) -> tuple[Ints, list[Any]]:
    """Each row's code, and for each code the values of all the columns."""
    which, firsts = number(combine([codes for codes, _ in columns]))
    values = ([texts[code] for code in codes[firsts].tolist()] for codes, texts in columns)
    return which, list(zip(*values, strict=True))


def _scored(terms: Terms, catalog: Catalog, rows: Columns) -> Columns:
    skipped = np.isnan(scoring.audited_bounds(rows)[0])
    if "prediction_set" in rows:
        skipped &= ~rows["prediction_set"].astype(bool)
    forecasts = rows.take(~skipped)
    actuals = forecasts.only("target_time", "case", "actual", "label")
    actuals["series"] = catalog.of_tracks(forecasts["track"])(lambda track: track.series_id)
    actuals = actuals.take(order_by(actuals.key(*ACTUAL_KEY)))
    gaps = rows.only("track", "target_time", "local_time", "line", "stated").take(skipped)
    scored = scoring.score(catalog, forecasts, gaps, actuals, terms.standing_exclusions())
    if "served_lower" in rows:
        raw = scoring.score(
            catalog, forecasts, gaps, actuals, terms.standing_exclusions(), raw=True
        )
        scored |= {f"raw_{name}": raw[name] for name in ("outcome", "width", "score")}
    scored = scored.take(order_by([scored["line"]]))
    other = (scored["actual"] != rows["actual"]) & ~(
        np.isnan(scored["actual"]) & np.isnan(rows["actual"])
    )
    _refuse(scored, other, "disagrees with another row on the actual")
    outside = (scored["day"] < terms.first) | (scored["day"] > terms.last)
    _refuse(scored, outside, "lies outside the period")
    wall = catalog.of_tracks(scored["track"]).wall(scored["target_time"])
    _refuse(scored, wall != scored["local_time"], "has a local time that is not its target's")
    return scored


def _refuse(rows: Columns, wrong: Array, fault: str) -> None:
    if wrong.any():
        raise RowsError(f"Row {rows['line'][wrong][0]:,} of rows.csv {fault}.")
