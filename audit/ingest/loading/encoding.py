"""Dictionary-encode a source's series, bands and groups across its chunks."""

from collections.abc import Callable, Hashable, Iterable
from itertools import starmap
from typing import Any, TypeVar

import pandas as pd

from ... import frames
from ...array_types import Array
from ...series.stamps import BandSpec

Value = TypeVar("Value", bound=Hashable)


class _Codes(dict[Value, int]):
    """Numbers distinct values in the order met."""

    def of(self, values: Iterable[Value]) -> pd.Index:
        return pd.Index([self.setdefault(value, len(self)) for value in values], dtype="int32")


class BandSpecs(list[BandSpec]):
    """The bands of some entries, stored or new. An entry's `band` is a place in it."""

    def __init__(self) -> None:
        self._codes: dict[BandSpec, int] = {}

    def code(self, band: BandSpec) -> int:
        if band not in self._codes:
            self._codes[band] = len(self)
            self.append(band)
        return self._codes[band]


class Encoder:
    """Turns names into codes. A code is a place in `series`, `bands` or `groups`."""

    def __init__(self) -> None:
        self._series: _Codes[str] = _Codes()
        self._bands: _Codes[BandSpec] = _Codes()
        self._groups: _Codes[str] = _Codes({"{}": 0})

    @property
    def series(self) -> list[str]:
        return list(self._series)

    @property
    def bands(self) -> list[BandSpec]:
        return list(self._bands)

    @property
    def groups(self) -> list[str]:
        """Each as a JSON object. Code 0 is that of no group."""
        return list(self._groups)

    def encode(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A chunk's forecasts or actuals with codes for `series`, and `band` and `group` if any."""
        codes = {"series": _recode(rows["series"], self._series)}
        if "groups" in rows:
            codes["group"] = _recode(rows["groups"], self._groups)
        if "level" in rows:
            codes["band"] = self._band_codes([rows[name] for name in BandSpec._fields])
        others = {
            name: column.astype("str") if isinstance(column.dtype, pd.CategoricalDtype) else column
            for name, column in rows.items()
            if name not in ("series", "groups", *BandSpec._fields)
        }
        return pd.DataFrame(others | codes, rows.index, copy=False)

    def _band_codes(self, fields: list[pd.Series]) -> pd.Index:
        # Tracks are numbered in the codes' order, and so listed: by model, horizon and so on.
        varying = [field for field in fields if frames.varies(field.values)] or fields[:1]
        band, examples = frames.group_numbers([*map(_order_met, varying)])
        values = (
            [value if value == value else None for value in field.values[examples].tolist()]
            for field in fields
        )
        return self._bands.of(BandSpec(*spec) for spec in zip(*values, strict=True)).take(band)


def map_distinct(id_of: Callable[..., int], *columns: Any) -> pd.Index:
    """`id_of` each row's values. It is called once for each distinct row, in their order."""
    numbers, examples = frames.group_numbers(columns)
    arrays = (getattr(column, "values", column) for column in columns)
    distinct = zip(*(array.take(examples).tolist() for array in arrays), strict=True)
    return pd.Index([*starmap(id_of, distinct)], dtype="int64").take(numbers)


def _recode(names: pd.Series, codes: _Codes[str]) -> pd.Index:
    categorical = pd.Categorical(names)
    return codes.of(categorical.categories.tolist()).take(categorical.codes)


def _order_met(column: pd.Series) -> Array:
    """Codes that sort as the source first met the values."""
    values = column.values
    return values.codes if isinstance(values, pd.Categorical) else column.factorize()[0]
