"""Tables whose columns and types are declared by a NamedTuple."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import pandas as pd

_DTYPES: dict[object, Any] = {
    int: "int64",
    int | None: "Int64",
    float: "float64",
    float | None: "float64",
    bool: "bool",
    str: "str",
    str | None: "str",
}


def typed_table(row_type: type, records: Sequence[object], **given: Sequence[Any]) -> pd.DataFrame:
    """A column for each field of `row_type`: as `given`, or else the records' attribute.

    The types are the same whether or not there are rows.
    """
    return pd.DataFrame(
        {
            name: pd.array(
                given[name] if name in given else [*map(attrgetter(name), records)], _DTYPES[kind]
            )
            for name, kind in row_type.__annotations__.items()
        }
    )
