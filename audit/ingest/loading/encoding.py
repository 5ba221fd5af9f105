"""Dictionary-encode a source's series, bands and groups across its chunks."""

from collections.abc import Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ...array_types import Array

Value = TypeVar("Value", bound=Hashable)


class BandSpec(NamedTuple):
    """A track as a source describes it, less its series."""

    model: str
    horizon: str  # "" if the source names none
    kind: str
    level: float
    lower_quantile: float | None
    upper_quantile: float | None


class _Codes(dict[Value, int], Generic[Value]):
    """Numbers distinct values in the order met."""

    def of(self, values: Iterable[Value]) -> Array:
        return np.array([self.setdefault(value, len(self)) for value in values], np.int32)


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
            codes["band"] = self._band_codes(rows[list(BandSpec._fields)])
        rows = rows.drop(columns=["groups", *BandSpec._fields], errors="ignore").assign(**codes)
        texts = rows.select_dtypes("category")
        return rows.assign(**{str(name): text.astype("str") for name, text in texts.items()})

    def _band_codes(self, bands: pd.DataFrame) -> Array:
        grouped = bands.groupby(list(bands.columns), sort=False, dropna=False)
        distinct = grouped.head(1).reset_index(drop=True)
        # Tracks are numbered in this order, and so listed: by model, horizon and so on, as met.
        ordered = distinct.sort_values(list(bands.columns), key=_order_met)
        values = ordered.astype(object).where(ordered.notna(), None)
        codes = self._bands.of(map(BandSpec._make, values.itertuples(index=False)))
        return codes[ordered.index.argsort()][grouped.ngroup()]


def _recode(names: pd.Series, codes: _Codes[str]) -> Array:
    categorical = pd.Categorical(names)
    return codes.of(categorical.categories.tolist())[categorical.codes]


def _order_met(column: pd.Series) -> pd.Series:
    is_text = isinstance(column.dtype, pd.CategoricalDtype)
    return column.cat.codes if is_text else pd.Series(column.factorize()[0])


def __getattr__(name: str) -> "Any":  # type: ignore[name-defined]  # noqa: F821  # COMPAT
    if name not in ("Names",):  # COMPAT
        raise AttributeError(name)  # COMPAT
    return getattr(__import__("covaudit.legacy.old_encoding", fromlist=[name]), name)  # COMPAT
