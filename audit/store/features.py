"""Features as they are stored: a row's numbers in one JSON object, without the blank ones."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping

import sqlalchemy as sa

from .. import frames
from ..array_types import Floats
from ..deferred import pa, pc, pd
from . import schema


def member(name: str) -> str:
    """What precedes a feature's value in the text."""
    return json.dumps(name, ensure_ascii=False) + ":"


def encode(values: Mapping[str, Floats]) -> pd.Categorical:
    """Each row's text, or a blank if it has no finite value."""
    members = []
    for name, numbers in sorted(values.items()):
        digits = pa.array(frames.finite(numbers + 0.0), from_pandas=True).cast(pa.string())
        members.append(pc.binary_join_element_wise(member(name), digits, ",", "").fill_null(""))
    inside = pc.utf8_rtrim(pc.binary_join_element_wise(*members, ""), ",")
    texts = pc.binary_join_element_wise("{", inside, "}", "")
    return pd.Categorical(
        pc.if_else(pc.equal(inside, ""), None, texts).dictionary_encode().to_pandas()
    )


def decode(texts: pd.Series) -> pd.DataFrame:
    """A column of numbers for each feature that any of the texts has."""
    from pyarrow import json as arrow_json

    codes, distinct = texts.factorize()  # a series' tracks mostly share their features
    if not len(distinct):
        return pd.DataFrame(index=texts.index)
    lines = "\n".join([*distinct.tolist(), "{}"]).encode()  # the last is for the code -1
    table = arrow_json.read_json(io.BytesIO(lines), arrow_json.ReadOptions(use_threads=False))
    numbers = {
        name: table[name].cast(pa.float64(), safe=False).to_numpy()[codes]
        for name in sorted(table.column_names)
        if table[name].null_count < len(table)
    }
    return pd.DataFrame(numbers, texts.index, copy=False)


def some_names(connection: sa.Connection, wanted: str = "") -> list[str]:
    """The features of one stored forecast and one actual: of rows that have `wanted`, if given."""
    names: set[str] = set()
    for table in (schema.forecasts, schema.actuals):
        texts = table.c.features
        has = sa.func.replace(texts, member(wanted), "") != texts if wanted else texts.is_not(None)
        names.update(json.loads(connection.scalar(sa.select(texts).where(has).limit(1)) or "{}"))
        if wanted in names:
            break
    return sorted(names)
