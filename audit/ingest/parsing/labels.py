"""Columns of text, such as series and model names, held as categoricals."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import pandas as pd
from pandas.api.types import union_categoricals

from ... import frames
from ...array_types import Array, Bools
from ...key_codes import starts_run

Fields = dict[str, Any]  # a table being put together: arrays and categoricals, by column name


def categorical(codes: Array, texts: Sequence[str]) -> pd.Categorical:
    """`texts[code]` for each code. The texts need not be distinct."""
    positions: dict[str, int] = {}
    merged = [positions.setdefault(text, len(positions)) for text in texts]
    if len(positions) < len(texts):
        codes = pd.Index(merged).take(codes).to_numpy()
    dtype = (_cached_dtype if len(positions) <= 100 else _dtype)(tuple(positions))
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


def _dtype(texts: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(texts, dtype="str"))


# Making the dtype costs more than reading a small file's column, and a hub's files share names.
_cached_dtype = lru_cache(maxsize=256)(_dtype)


def repeated(text: str, rows: int) -> pd.Categorical:
    return pd.Categorical.from_codes([0], dtype=_cached_dtype((text,))).repeat(rows)


def is_blank(labels: pd.Categorical) -> Bools:
    blank: Bools = labels == ""
    return blank


def combinations(columns: Sequence[pd.Categorical]) -> tuple[Array, list[tuple[str, ...]]]:
    """Each row's code, and the combinations of labels that the codes stand for."""
    if len(columns) == 1:
        return columns[0].codes, [(label,) for label in columns[0].categories]
    codes, examples = frames.group_numbers(columns)
    return codes, list(zip(*(column[examples].tolist() for column in columns), strict=True))


def to_frame(fields: Mapping[str, Any], rows: Array) -> pd.DataFrame:
    """The rows that a mask or positions choose. Labels that none of them has are dropped.

    A series that only rejected rows name must not come to exist.
    """
    every_row = rows.dtype == bool and rows.all()
    columns = {name: values if every_row else values[rows] for name, values in fields.items()}
    for name, values in columns.items():
        if isinstance(values, pd.Categorical) and not _uses_all(values):
            columns[name] = values.remove_unused_categories()
    return pd.DataFrame(columns, copy=False)


def _uses_all(labels: pd.Categorical) -> bool:
    return len(pd.unique(labels.codes[starts_run(labels.codes)])) >= len(labels.categories)


def concat_rows(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """`pd.concat`, except that labels stay categorical where the tables' categories differ."""
    if len(tables) == 1:
        return tables[0]
    labels = [name for name, dtype in tables[0].dtypes.items() if dtype == "category"]
    joined = {str(name): union_categoricals([table[name] for table in tables]) for name in labels}
    others = pd.concat([table.drop(columns=labels) for table in tables], ignore_index=True)
    return frames.assign(others, joined)
