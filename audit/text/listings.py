"""Tables of declared columns, which become DataFrames only for those who want one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Generic, TypeVar, get_type_hints

from ..deferred import pd

Row = TypeVar("Row", bound=tuple[Any, ...])

_DTYPES: dict[object, Any] = {
    int: "int64",
    int | None: "Int64",
    float: "float64",
    float | None: "float64",
    bool: "bool",
    str: "str",
    str | None: "str",
}


@dataclass(frozen=True)
class Listing(Generic[Row]):
    """Rows of one NamedTuple. Its fields type the columns, whether or not there are rows."""

    row_type: type[Row]
    rows: Sequence[Row]

    @staticmethod
    def of(row_type: type[Row], records: Sequence[object], **given: Sequence[Any]) -> Listing[Row]:
        """Each field of `row_type` is as `given`, or else the records' attribute."""
        columns = [
            given[name] if name in given else map(attrgetter(name), records)
            for name in row_type.__annotations__
        ]
        return Listing(row_type, list(map(row_type, *columns)))

    def dtypes(self) -> dict[str, Any]:
        return {name: _DTYPES[kind] for name, kind in get_type_hints(self.row_type).items()}

    def columns(self) -> dict[str, list[Any]]:
        """As in `frame`, with None for what is missing."""
        columns = {}
        for place, (name, dtype) in enumerate(self.dtypes().items()):
            cast = {"float64": float, "bool": bool, "str": str}.get(dtype, int)
            columns[name] = [None if row[place] is None else cast(row[place]) for row in self.rows]
        return columns

    def frame(self) -> pd.DataFrame:
        dtypes = self.dtypes()
        columns = zip(*self.rows, strict=True) if self.rows else [()] * len(dtypes)
        pairs = zip(dtypes.items(), columns, strict=True)
        return pd.DataFrame({name: pd.array(list(cells), dtype) for (name, dtype), cells in pairs})


def typed_table(row_type: type[Row], records: Sequence[object], **given: Any) -> pd.DataFrame:
    return Listing.of(row_type, records, **given).frame()
