"""What became of each line of a source, and when the source is refused as a whole."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ... import frames
from ...errors import Option, OptionError
from ...store.catalog import Catalog
from .resolve_keys import Fate
from .staging import StagedSource

_SHOWN = ("lower", "upper", "prediction_set", "actual", "label", "case")
_LINES = ("line", "other_line")  # in long format, a band comes from two
_TELLING_APART = ("series", "model", "issued_at", "known_at", "case")
_CLASHING_SHARE, _FEWEST_CLASHES = 0.25, 10
_NONE_REJECTED = pd.DataFrame(columns=["line", "reason", "text"]).astype({"line": "int64"})
_NO_FOLLOWERS = pd.DataFrame(columns=["line", "leader"], dtype="int64")
# Reasons are stored as text and shown by every interface, so they name no option, command or box.
_REASONS = {
    Fate.CONFLICT: "This forecast is already stored with other bounds. If it is a later vintage, "
    "map issued_at to its issue time; if the earlier load was wrong, undo it.",
    Fate.SKIPPED_TIME: "The clock skips this time in the series' zone. If the stamps are UTC, or "
    "end their periods, declare that; if they ignore summer time, give the timezone as an offset.",
    Fate.OTHER_QUANTILES: "This series, model, horizon and level already has bounds at other "
    "quantiles. Set another model name for these.",
}
_OTHER_BOUNDS = (
    "has this forecast with other bounds. If they are vintages, map issued_at to the issue time; "
    "if they are different series or models, map the column that says so."
)
_OTHER_ACTUAL = (
    "has another actual for this time. If it is a revision, map known_at to the time it became "
    "known; if it is another series, map the column that says so."
)


class LineTracker:
    """A line may hold several forecasts and an actual. It counts as rejected if any of them was,
    else as loaded if any was new, and else as a duplicate. A follower, such as a later sample of an
    ensemble, shares what becomes of its leader."""

    def __init__(self, catalog: Catalog, source: StagedSource) -> None:
        self._catalog, self._source = catalog, source
        self._brought_new = pd.Series(False, range(0))  # by line number
        self._context = pd.Index([*source.reading.context], dtype="int64")
        self._rejected = list(source.unreadable)
        self._clashing: set[int] = set()
        self._followers = pd.concat(source.followers) if source.followers else _NO_FOLLOWERS
        self.regrouped = 0  # duplicate forecasts whose groups differ from the stored ones

    def note_fates(self, rows: pd.DataFrame) -> None:
        """Of resolved entries, those that are `new`."""
        if len(rows):
            counts = rows["new"] & (rows["fate"] == Fate.USED)
            for name in filter(rows.__contains__, _LINES):
                self._accept(rows[name][counts & (rows[name] >= 0)])
        self.note_rejections(rows)

    def note_rejections(self, rows: pd.DataFrame) -> None:
        """`note_fates`, where nobody will ask how many lines were `loaded`."""
        if rows.empty or not (is_lost := rows["new"] & (rows["fate"] != Fate.USED)).any():
            return
        fate = rows["fate"].where(is_lost, int(Fate.USED))
        for cause, reason in _REASONS.items():
            if (these := fate == cause).any():
                self._reject(frames.keep(rows, these), reason)
        if len(clashing := frames.keep(rows, fate == Fate.CLASH)):
            words = _OTHER_BOUNDS if "track" in rows else _OTHER_ACTUAL
            first = rows[["line", "new"]].iloc[clashing["rival"]].set_axis(clashing.index)
            which = ("Line " + first["line"].astype(str)).where(first["new"], "An earlier line")
            self._reject(clashing, which + f" {words}")
            self._clashing.update(clashing["line"].tolist())
        # The stored groups stand until their load is undone.
        if "track" in rows and "group" in rows and (repeats := fate == Fate.DUPLICATE).any():
            again = frames.keep(rows[["group", "rival"]], repeats & (rows["group"] > 0))
            first = rows[["group", "new"]].iloc[again["rival"]].set_axis(again.index)
            self.regrouped += int((~first["new"] & (again["group"] != first["group"])).sum())

    def _accept(self, lines: pd.Series) -> None:
        if len(lines) and (beyond := lines.max() + 1 - len(self._brought_new)) > 0:
            parts = [self._brought_new, pd.Series(False, range(beyond))]
            self._brought_new = pd.concat(parts, ignore_index=True)
        self._brought_new.iloc[pd.Index(lines)] = True

    def _reject(self, rows: pd.DataFrame, reason: str | pd.Series) -> None:
        values = frames.only(rows, "series", "wall", *_SHOWN).to_dict("records")
        described = rows.assign(reason=reason, text=[*map(self._describe, values)])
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
        rows = rows[~rows["line"].isin(self._context)]
        return rows.drop_duplicates("line").sort_values("line", ignore_index=True)

    def loaded(self) -> int:
        new = self._brought_new.index[self._brought_new]
        new = self._with_followers(new[~new.isin(self._context)])
        return int((~new.isin(self.rejected()["line"])).sum())

    def _with_followers(self, lines: pd.Index) -> pd.Index:
        if self._followers.empty:
            return lines
        led = self._followers["line"][self._followers["leader"].isin(lines)]
        return lines.union(led.unique())

    def refuse_if_unfit(self, *, strict: bool) -> None:
        """Refuse a source that keeps contradicting itself, or if `strict` one with any bad row."""
        source, clashes = self._source, len(self._with_followers(pd.Index([*self._clashing])))
        if too_many_clashes(clashes, source.rows):
            ignored = ", ".join(source.reading.ignored)
            raise OptionError(
                f"In {source.name}, {clashes:,} of {source.rows:,} rows give other values for a "
                "time that an earlier row has, so nothing was loaded.",
                "Say what tells them apart, with {}, {}, {}, {} or {}.{}",
                *(Option("map", role) for role in _TELLING_APART),
                f" Columns not used: {ignored}." if ignored else "",
            )
        if strict and len(rejected := self.rejected()):
            raise OptionError(
                f"{source.name} has {len(rejected):,} rows that would be rejected,",
                "so nothing was loaded ({strict}). Line {}: {}",
                rejected["line"][0],
                rejected["reason"][0],
            )

    def _describe(self, row: Mapping[Any, Any]) -> str:
        given = [name for name in _SHOWN if pd.notna(row.get(name)) and row[name] != ""]
        stamp = pd.Timestamp(row["wall"], unit="s").isoformat()
        where = f"{self._catalog.series[row['series']].name} at {stamp}"
        return ", ".join([where, *(f"{name} {row[name]}" for name in given)])


def too_many_clashes(clashes: int, row_count: int) -> bool:
    """Whether so many rows contradict others that a key column must be missing."""
    return clashes >= max(_FEWEST_CLASHES, _CLASHING_SHARE * row_count)
