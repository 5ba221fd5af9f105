"""rows.csv: every target that was due, written so that it reads back exactly."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv

from ... import frames, threads
from ...array_types import Array, Vector
from ...labels import TRACK_KEYS
from ...metrics import costs, features, scoring
from ...metrics.definitions import SUMS, WEIGHTED_METRICS
from ...metrics.groups import group_values
from ...store.catalog import Catalog
from ...text.export import spreadsheet_text
from ...times import NO_TIME
from .terms import Terms, key_of

_TEXT, _NUMBER = pa.dictionary(pa.int32(), pa.string()), pa.float64()
_INSTANT, _CLOCK = pa.timestamp("s", "UTC"), pa.timestamp("s")
_COLUMNS = {
    **dict.fromkeys(("series", "model", "horizon"), _TEXT),
    "level": _NUMBER,
    "target_time": _INSTANT,
    "local_time": _CLOCK,
    "issued_at": _INSTANT,
    "case": _TEXT,
    **dict.fromkeys(("lower", "upper", "served_lower", "served_upper", "actual"), _NUMBER),
    **dict.fromkeys(("prediction_set", "label", "outcome"), _TEXT),
}
# Format 2 added these. The point forecast is the median where there is none.
_PRICES = ("price_above", "price_below", "price_width")
_ADDED = ("point", "median", *_PRICES)
# Arrow reads many blocks ahead, so they are small, and several are scored at once.
_BLOCK_BYTES, _BLOCKS_PER_PIECE = 2**20, 20
_FIRST_LINE = 2


class RowsError(ValueError):
    """rows.csv is not what a report on its terms would hold."""


def score_columns() -> list[str]:
    """What a scored row adds to its figures."""
    return ["outcome", *SUMS, *WEIGHTED_METRICS]


def outcome_words(catalog: Catalog, rows: pd.DataFrame) -> Array:
    is_set = catalog.are_sets(rows["track"])
    return scoring.outcome_words(rows["outcome"], is_set)


def _schema(terms: Terms) -> pa.Schema:
    wanted = {"case": terms.cases, "served_lower": terms.served, "served_upper": terms.served}
    wanted |= dict.fromkeys(("prediction_set", "label"), terms.sets)
    fields = [(name, kind) for name, kind in _COLUMNS.items() if wanted.get(name, True)]
    added = ["point"] * terms.points + ["median"] * terms.medians
    added += [name for name in _PRICES if name in terms.price_columns.values()]
    added += terms.feature_columns.values()
    fields += [(name, _NUMBER) for name in added]
    return pa.schema([*fields, *((_heading(terms, group), _TEXT) for group in terms.groups)])


def _heading(terms: Terms, group: str) -> str:
    taken = group in _COLUMNS or (terms.points and group in _ADDED)
    taken |= group in terms.feature_columns.values()
    return f"group:{group}" if taken or group.startswith("group:") else _escaped(group)


def _escaped(text: str) -> str:
    """Safe in a spreadsheet. One leading apostrophe is never part of the text."""
    return f"'{text}" if text.startswith("'") else spreadsheet_text(text)


def write_rows(path: Path, terms: Terms, catalog: Catalog, batches: Iterable[pd.DataFrame]) -> None:
    """`batches` are scored rows of a store, in the order of the terms' tracks and of days."""
    schema = _schema(terms)
    pieces = (_file_columns(terms, catalog, rows) for rows in filter(len, batches))
    with path.open("wb") as file:
        file.write(f"{','.join(map(_quoted, schema.names))}\n".encode())
        for lines in threads.mapped(partial(_lines, schema), pieces):
            file.writelines([lines, b"\n"])


def _lines(schema: pa.Schema, columns: dict[str, Any]) -> pa.Buffer:
    """Arrow's CSV writer gives the same text, but is fifteen times slower on stamps with a zone."""
    cells = (_cell_texts(columns[field.name], field) for field in schema)
    lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer()


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _file_columns(terms: Terms, catalog: Catalog, rows: pd.DataFrame) -> dict[str, Any]:
    place = catalog.per_track(rows["track"], lambda track: terms.numbers[key_of(catalog, track)])
    order = ["place", *frames.only(rows, "target_time", "issued_at", "case")]
    rows = rows.assign(place=place).sort_values(order, ignore_index=True)
    places, distinct = pd.factorize(rows["place"])
    keys = terms.track_table.loc[distinct, list(TRACK_KEYS)]
    keys = keys.astype({"series": "category", "model": "category", "horizon": "category"})
    weights = costs.weights(catalog, rows, terms.costs) if terms.price_columns else None
    known = features.known_afterwards(rows) if terms.features else pd.DataFrame(index=rows.index)
    return {
        **frames.with_columns(rows, *_COLUMNS, "median"),
        **known.reindex(columns=terms.features).rename(columns=terms.feature_columns),
        **keys.take(places),
        "local_time": catalog.track_calendars(rows["track"]).wall(rows["target_time"]),
        "outcome": outcome_words(catalog, rows),
        "point": scoring.point_forecasts(
            frames.values(rows, "point"), frames.values(rows, "median")
        ),
        **{name: pd.Series(getattr(weights, side)) for side, name in terms.price_columns.items()},
        **{_heading(terms, group): group_values(catalog, rows, group) for group in terms.groups},
    }


def _cell_texts(values: Any, field: pa.Field) -> pa.Array:
    if field.type == _TEXT:
        coded = pd.Categorical(values)
        texts = [_quoted(_escaped(text)) if text else None for text in coded.categories]
        return pa.array(texts, pa.string()).take(pa.array(coded.codes, mask=coded.codes < 0))
    if field.type == _NUMBER:
        # Adding zero turns -0.0, which only some databases keep, into 0.0.
        return pa.array(values + 0.0, from_pandas=True).cast(pa.string())
    blank = values == NO_TIME if field.name == "issued_at" else None
    clock = pa.array(values, pa.int64(), mask=blank).cast(_CLOCK).cast(pa.string())
    return pc.binary_join_element_wise(clock, "Z" if field.type == _INSTANT else "", "")


def read_rows(path: Path, terms: Terms, catalog: Catalog) -> Iterator[pd.DataFrame]:
    """The rows in the file's order, in pieces, scored afresh by the store's own rules.

    Each has its `line` and its `stated` outcome. If any bounds were served, `raw_` before
    each of `score_columns` gives what the raw bounds score.
    """
    pieces = unsplit(parsed_rows(path, terms, catalog), ["track", "target_time"])
    return map(partial(_scored, terms, catalog), pieces)


def unsplit(
    pieces: Iterable[pd.DataFrame], key: list[str], least_rows: int = 0
) -> Iterator[pd.DataFrame]:
    """Pieces that are sorted by a key, joined and cut so that the rows of one key stay together."""
    waiting: list[pd.DataFrame] = []
    for piece in pieces:
        may_continue = (piece[key] == piece[key].iloc[-1]).all(axis=1)
        if sum(map(len, waiting)) + len(piece) < least_rows or may_continue.all():
            waiting.append(piece)
            continue
        whole = [frames.concat([*waiting, frames.keep(piece, ~may_continue)])]
        waiting = [frames.keep(piece, may_continue)]
        del piece
        yield whole.pop()  # so that it is freed as soon as the caller has done with it
    if waiting:
        whole, waiting = [frames.concat(waiting)], []
        yield whole.pop()


def parsed_rows(path: Path, terms: Terms, catalog: Catalog) -> Iterator[pd.DataFrame]:
    line, previous = _FIRST_LINE, [-1, 0]
    for table in _tables(path, _schema(terms)):
        rows = _parsed(terms, catalog, table, line)
        _refuse(rows, rows["track"] < 0, "belongs to no track of the report")
        _refuse(rows, _out_of_order(rows, *previous), "is out of order")
        line, previous = line + len(rows), rows[["track", "target_time"]].iloc[-1].tolist()
        yield rows


def _tables(path: Path, schema: pa.Schema) -> Iterator[pa.Table]:
    """The file in pieces. Another thread reads the next one meanwhile."""
    try:
        reader = csv.open_csv(
            str(path),
            csv.ReadOptions(block_size=_BLOCK_BYTES, use_threads=False),
            csv.ParseOptions(newlines_in_values=True),
            csv.ConvertOptions(column_types=schema, null_values=[""]),
        )
        with reader:
            if reader.schema.names != schema.names:
                raise RowsError(f"rows.csv should have the columns {', '.join(schema.names):.400}.")
            pieces = iter(lambda: list(islice(filter(len, reader), _BLOCKS_PER_PIECE)), [])
            for blocks in threads.ahead(pieces):
                yield pa.Table.from_batches(blocks)
    except pa.ArrowException as error:
        raise RowsError(f"rows.csv cannot be read: {str(error)[:200]}") from None


def _out_of_order(rows: pd.DataFrame, previous_track: int, previous_target: int) -> pd.Series:
    track = rows["track"].shift(fill_value=previous_track)
    target = rows["target_time"].shift(fill_value=previous_target)
    return (rows["track"] < track) | ((rows["track"] == track) & (rows["target_time"] < target))


def _parsed(terms: Terms, catalog: Catalog, table: pa.Table, first_line: int) -> pd.DataFrame:
    def group_id(values: tuple[str, ...]) -> int:
        return catalog.group_id({k: v for k, v in zip(terms.groups, values, strict=True) if v})

    groups = [_heading(terms, group) for group in terms.groups]
    names = [name for name in table.column_names if name not in (*TRACK_KEYS, *groups)]
    rows = pd.DataFrame({name: _from_arrow(table[name], name) for name in names}, copy=False)
    rows["line"] = rows.index + first_line
    rows["track"] = _ids(table.select(TRACK_KEYS), lambda key: terms.numbers.get(key, -1))
    if terms.groups:
        rows["group"] = _ids(table.select(groups), group_id)
    return rows.rename(columns={"outcome": "stated"})


def _from_arrow(column: pa.ChunkedArray, name: str) -> pd.Series:
    if column.type == _TEXT:
        coded = column.combine_chunks()
        texts = coded.dictionary.to_pandas().str.removeprefix("'")
        blank = frames.COLUMNS["case"].blank if name == "case" else None
        return pd.Series(texts.mask(texts == "", blank).array.take(coded.indices.to_numpy()))
    if column.type != _NUMBER:
        column = pc.fill_null(column.cast(pa.int64()), NO_TIME)
    return pd.Series(column.to_numpy(), copy=False)


def _ids(table: pa.Table, id_of: Callable[[Any], int]) -> pd.Series:
    """`id_of` each row's values, computed once for each distinct combination."""
    rows = table.to_pandas().set_axis(range(table.num_columns), axis=1)
    numbers, examples = frames.group_numbers([rows[name] for name in rows])
    ids = [
        id_of(tuple(v.removeprefix("'") if isinstance(v, str) else v for v in values))
        for values in rows.take(examples).itertuples(index=False)
    ]
    return pd.Series(ids).take(numbers).reset_index(drop=True)


def _scored(terms: Terms, catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    logged = pd.notna(scoring.audited_bounds(rows)[0])
    if "prediction_set" in rows:
        logged |= rows["prediction_set"].notna().to_numpy()
    skipped = frames.keep(rows[["track", "target_time", "line"]], ~logged)
    logged_rows = frames.keep(rows, logged)
    forecasts = frames.only(logged_rows, *scoring.FORECAST_COLUMNS, "line")
    actuals = frames.only(logged_rows, "target_time", "case", "actual", "label")
    actuals = actuals.assign(series=catalog.series_ids(forecasts["track"]))

    # A price that a feature gave is in the rows.
    stated = [
        cost.model_copy(update=dict.fromkeys(terms.price_columns, 0.0)) for cost in terms.costs
    ]
    prices = {side: rows[name].to_numpy() for side, name in terms.price_columns.items()}
    weights = costs.weights(catalog, rows, stated)._replace(**prices)

    def score(*, raw: bool) -> pd.DataFrame:
        in_force = terms.standing_exclusions()
        scored = scoring.score(catalog, forecasts, actuals, in_force, skipped=skipped, raw=raw)
        scored = frames.sort_by(scored, ["line"])
        return frames.assign(scored, costs.totals(scored, weights))

    scored = score(raw=False).join(rows[["stated", *terms.feature_columns.values()]])
    if terms.served:
        scored = scored.join(score(raw=True)[score_columns()].add_prefix("raw_"))
    two_actuals = differs(scored["actual"], rows["actual"])
    _refuse(rows, two_actuals, "disagrees with another row on the actual")
    _refuse(
        rows,
        ~scored["day"].between(*terms.selection.days(catalog, scored["track"])),
        "lies outside the period",
    )
    wall = catalog.track_calendars(rows["track"]).wall(rows["target_time"])
    _refuse(rows, wall != rows["local_time"], "has a local time that is not its target's")
    return scored


def differs(left: pd.Series, right: pd.Series) -> pd.Series:
    """Like `!=`, except that two blanks are alike."""
    return (left != right) & (left.notna() | right.notna())


def _refuse(rows: pd.DataFrame, wrong: Vector, fault: str) -> None:
    if wrong.any():
        raise RowsError(f"Row {rows['line'][wrong].iloc[0]:,} of rows.csv {fault}.")
