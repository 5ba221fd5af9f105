"""What became of each line of a source, and when the source is refused as a whole."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ... import frames
from ...array_types import Ints
from ...errors import Option, OptionError
from ...store.catalog import Catalog
from .deduplicate import NO_ROW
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
_OTHER_SAMPLES = (
    "This forecast is already stored with the band of other samples. If these are more of them, "
    "undo the earlier load and load them all together; if they are a later vintage, map issued_at "
    "to its issue time."
)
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
        self._brought_new = np.zeros(0, bool)  # by line number
        self._rejected = list(source.unreadable)
        self._clashing: set[int] = set()
        self._followers = pd.concat(source.followers) if source.followers else _NO_FOLLOWERS
        self.regrouped = 0  # duplicate forecasts whose groups differ from the stored ones

    def note_fates(self, rows: pd.DataFrame) -> None:
        """Of resolved entries, those that are `new`."""
        if len(rows):
            counts = rows["new"].to_numpy() & (rows["fate"].to_numpy() == Fate.USED)
            for lines in frames.arrays(rows, *_LINES).values():
                self._accept(lines[counts])
        self.note_rejections(rows)

    def note_rejections(self, rows: pd.DataFrame) -> None:
        """`note_fates`, where nobody will ask how many lines were `loaded`."""
        if rows.empty:
            return
        is_new, fate, line = (rows[name].to_numpy() for name in ("new", "fate", "line"))
        if not (is_new & (fate != Fate.USED)).any():
            return
        of_samples = "sample" in self._source.reading.taken and not self._source.reading.is_live
        reasons = _REASONS | {Fate.CONFLICT: _OTHER_SAMPLES} if of_samples else _REASONS
        for cause, reason in reasons.items():
            self._reject(frames.keep(rows, is_new & (fate == cause)), reason)
        rival = rows["rival"].to_numpy() if "rival" in rows else np.full(len(rows), NO_ROW)
        if (clashes := is_new & (fate == Fate.CLASH)).any():
            words = _OTHER_BOUNDS if "track" in rows else _OTHER_ACTUAL
            first = (
                f"Line {line[at]}" if is_new[at] else "An earlier line" for at in rival[clashes]
            )
            clashing = frames.keep(rows, clashes)
            self._reject(clashing, pd.Series([f"{which} {words}" for which in first]))
            self._clashing.update(clashing["line"].tolist())
        if "track" in rows:  # the stored groups stand until their load is undone
            group, again = (
                frames.values(rows, "group"),
                is_new & (fate == Fate.DUPLICATE) & ~is_new[rival],
            )
            self.regrouped += int((again & (group > 0) & (group != group[rival])).sum())

    def _accept(self, lines: Ints) -> None:
        if (beyond := lines.max(initial=0) + 2 - len(self._brought_new)) > 0:
            self._brought_new = np.pad(self._brought_new, (0, beyond))
        self._brought_new[lines] = True
        self._brought_new[-1] = False  # a spare place, for the `other_line` that is none

    def _reject(self, rows: pd.DataFrame, reason: str | pd.Series) -> None:
        if rows.empty:
            return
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
        new = new[np.isin(new, self._source.reading.context, invert=True)]
        return int(np.isin(self._with_followers(new), self.rejected()["line"], invert=True).sum())

    def _with_followers(self, lines: Ints) -> Ints:
        if self._followers.empty:
            return lines
        led = self._followers["line"][self._followers["leader"].isin(lines)]
        return np.union1d(lines, led)

    def refuse_if_unfit(self, *, strict: bool) -> None:
        """Refuse a source that keeps contradicting itself, or if `strict` one with any bad row."""
        source, clashes = self._source, len(self._with_followers(np.array([*self._clashing], int)))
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

    def _describe(self, stamp: str, row: Mapping[Any, Any]) -> str:
        given = [name for name in _SHOWN if pd.notna(row.get(name)) and row[name] != ""]
        where = f"{self._catalog.series[row['series']].name} at {stamp}"
        return ", ".join([where, *(f"{name} {row[name]}" for name in given)])


def too_many_clashes(clashes: int, row_count: int) -> bool:
    """Whether so many rows contradict others that a key column must be missing."""
    return clashes >= max(_FEWEST_CLASHES, _CLASHING_SHARE * row_count)
