"""What became of each line of a source, and when the source is refused as a whole."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ... import frames
from ...array_types import Ints
from ...errors import InputError
from ...store.catalog import Catalog
from .staging import StagedSource

_SHOWN = ("lower", "upper", "prediction_set", "actual", "label", "case")
_LINES = ("line", "other_line")  # in long format, a band comes from two
_CLASHING_SHARE, _FEWEST_CLASHES = 0.25, 10
_NONE_REJECTED = pd.DataFrame(columns=["line", "reason", "text"]).astype({"line": "int64"})
_NO_FOLLOWERS = pd.DataFrame(columns=["line", "leader"], dtype="int64")


class LineTracker:
    """A line may hold several forecasts and an actual. It counts as rejected if any of them was,
    else as loaded if any was new, and else as a duplicate. A follower, such as a later sample of an
    ensemble, shares what becomes of its leader."""

    def __init__(self, catalog: Catalog, source: StagedSource) -> None:
        self._catalog, self._source = catalog, source
        self._brought_new = np.zeros(0, bool)  # by line number
        self._rejected = list(source.unreadable)
        self._clashing: set[int] = set()
        self._followers = pd.concat(source.followers or [_NO_FOLLOWERS])
        self.regrouped = 0  # duplicate forecasts whose groups differ from the stored ones

    def accept(self, rows: pd.DataFrame) -> None:
        """Note forecasts or actuals that are new."""
        lines = np.concatenate([rows[name].to_numpy() for name in _LINES if name in rows])
        if len(lines := lines[(lines >= 0) & ~np.isin(lines, self._source.reading.context)]):
            beyond = max(0, lines.max() + 1 - len(self._brought_new))
            self._brought_new = np.pad(self._brought_new, (0, beyond))
            self._brought_new[lines] = True

    def reject(self, rows: pd.DataFrame, reason: str | pd.Series, *, clash: bool = False) -> None:
        """`clash` says that the rows contradict other rows of the same source."""
        if rows.empty:
            return
        if clash:
            self._clashing.update(rows["line"].tolist())
        stamps = np.datetime_as_string(rows["wall"].to_numpy("datetime64[s]"))
        values = frames.only(rows, "series", *_SHOWN).to_dict("records")
        described = rows.assign(reason=reason, text=list(map(self._describe, stamps, values)))
        for name in _LINES:
            lines = frames.select(described, name, "reason", "text").rename(columns={name: "line"})
            self._rejected.append(lines[lines["line"] >= 0])

    def rejected(self) -> pd.DataFrame:
        """The `line`, `reason` and `text` of each rejected line, with the first reason found."""
        if not (parts := [part for part in self._rejected if len(part)]):
            return _NONE_REJECTED
        led = pd.concat(parts).drop_duplicates("line").rename(columns={"line": "leader"})
        parts.append(self._followers.merge(led, on="leader").drop(columns="leader"))
        rows = pd.concat(parts)
        rows = rows[~rows["line"].isin(self._source.reading.context)]
        return rows.drop_duplicates("line").sort_values("line", ignore_index=True)

    def loaded(self) -> int:
        new = np.flatnonzero(self._brought_new)
        return int(np.isin(self._with_followers(new), self.rejected()["line"], invert=True).sum())

    def _with_followers(self, lines: Ints) -> Ints:
        led = self._followers["line"][self._followers["leader"].isin(lines)]
        return np.union1d(lines, led) if len(led) else lines

    def refuse_if_unfit(self, *, strict: bool) -> None:
        """Refuse a source that keeps contradicting itself, or if `strict` one with any bad row."""
        source, clashes = self._source, len(self._with_followers(np.array([*self._clashing], int)))
        if too_many_clashes(clashes, source.rows):
            ignored = ", ".join(source.reading.ignored)
            raise InputError(
                f"In {source.name}, {clashes:,} of {source.rows:,} rows give other values for a "
                "time that an earlier row has, so nothing was loaded. Say what tells them apart, "
                "with --map series=COLUMN, model=COLUMN, issued_at=COLUMN, known_at=COLUMN or "
                "case=COLUMN." + (f" Columns not used: {ignored}." if ignored else "")
            )
        if strict and len(rejected := self.rejected()):
            raise InputError(
                f"{source.name} has {len(rejected):,} rows that would be rejected, so nothing was "
                f"loaded (--strict). Line {rejected['line'][0]}: {rejected['reason'][0]}"
            )

    def _describe(self, stamp: str, row: Mapping[Any, Any]) -> str:
        given = [name for name in _SHOWN if pd.notna(row.get(name)) and row[name] != ""]
        where = f"{self._catalog.series[row['series']].name} at {stamp}"
        return ", ".join([where, *(f"{name} {row[name]}" for name in given)])


def too_many_clashes(clashes: int, row_count: int) -> bool:
    """Whether so many rows contradict others that a key column must be missing."""
    return clashes >= max(_FEWEST_CLASHES, _CLASHING_SHARE * row_count)
