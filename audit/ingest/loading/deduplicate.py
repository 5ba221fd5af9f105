"""Drop the rows that repeat the store or an earlier line, and reject those that contradict one.

A forecast never changes: its key again with the same bounds is a duplicate, and with other bounds
is rejected. An actual may be revised: another value than those stored becomes its next version.
Within one source the first line with a key stands, for both.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ... import frames
from ...array_types import Ints
from ...metrics.versions import newest_versions
from ...store.rows import ACTUAL_KEY, FORECAST_KEY
from ...times import NO_TIME
from ..parsed import Reading
from .rejections import LineTracker
from .resolve_keys import LogRows

_BOUNDS = ("lower", "upper", "prediction_set")
_SERVED = ("served_lower", "served_upper")
# What two rows with one key must agree on.
FORECAST_VALUES = (*_BOUNDS, *_SERVED)
ACTUAL_VALUES = ("actual", "label")

_STORED_OTHERWISE = (
    "This forecast is already stored with other bounds. If it is a later vintage, give its "
    "issue time (--map issued_at=COLUMN); if the earlier load was wrong, undo it "
    "(covaudit loads undo ID)."
)
_OTHER_BOUNDS = (
    "has this forecast with other bounds. If they are vintages, give the issue time (--map "
    "issued_at=COLUMN); if they are different series or models, map the column that says so."
)
_OTHER_ACTUAL = (
    "has another actual for this time. If it is a revision, give the time it became known "
    "(--map known_at=COLUMN); if it is another series, map the column that says so."
)


@dataclass(frozen=True)
class Deduplicated:
    new: LogRows  # in key order, the actuals with their `version`
    repeated: LogRows  # the keys and groups of the stored rows that were supplied again


def deduplicate(
    incoming: LogRows,
    stored: LogRows,
    lines: LineTracker,
    reading: Reading,
    own_loads: Sequence[int] = (),
) -> Deduplicated:
    """Split incoming rows into new and repeated ones, and tell `lines` of new and rejected ones.

    `stored` has every version of its actuals, oldest first.
    """
    forecasts = frames.sort_by(incoming.forecasts, [*FORECAST_KEY, "line"])
    in_store = _matches(forecasts, stored.forecasts, FORECAST_KEY)
    repeated_forecasts, _ = _compare_with_stored(forecasts, in_store, lines)
    new_forecasts, clashes = _first_of_each_key(
        _without(forecasts, in_store.index), FORECAST_KEY, FORECAST_VALUES, lines, _OTHER_BOUNDS
    )
    actuals = _without_refused_lines(incoming.actuals, forecasts["line"], clashes)
    if reading.withdraws:
        actuals = _with_withdrawals(actuals, stored.actuals, own_loads)
    new_actuals, repeated_actuals = _split_actuals(actuals, stored.actuals, lines, reading)
    lines.accept(new_forecasts)
    lines.accept(new_actuals)
    return Deduplicated(
        LogRows(new_forecasts.reset_index(drop=True), new_actuals),
        LogRows(repeated_forecasts, repeated_actuals),
    )


def _with_withdrawals(
    actuals: pd.DataFrame, versions: pd.DataFrame, own_loads: Sequence[int]
) -> pd.DataFrame:
    """Keep a blank only where no row has a value, and the one that counts is this source's own.

    It takes that version's `known_at`, so that it ranks just after it and hides no later one.
    """
    if not (is_blank := _is_blank(actuals)).any():
        return actuals
    given, blanks = actuals[~is_blank], actuals[is_blank]
    current = _matches(blanks, newest_versions(versions) if len(versions) else versions, ACTUAL_KEY)
    current = frames.with_columns(current, "load", "known_at")
    current = current[current["load"].isin(own_loads) & ~_is_blank(current)]
    blanks = blanks.loc[current.index].assign(known_at=current["known_at"])
    return frames.concat([given, _without(blanks, _matches(blanks, given, ACTUAL_KEY).index)])


def _is_blank(actuals: pd.DataFrame) -> pd.Series:
    labels = frames.with_columns(actuals, "label")["label"]
    return actuals["actual"].isna() & (labels.isna() | (labels == ""))


def _split_actuals(
    actuals: pd.DataFrame, versions: pd.DataFrame, lines: LineTracker, reading: Reading
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The new versions, and the keys and groups of the stored ones that are repeated."""
    if actuals.empty:
        return actuals, actuals
    version_key = (*ACTUAL_KEY, "known_at")
    actuals = frames.sort_by(actuals, [*version_key, "line"])
    actuals, _ = _first_of_each_key(actuals, version_key, ACTUAL_VALUES, lines, _OTHER_ACTUAL)
    repeated = _repeated_versions(actuals, versions, changes_only=reading.changes_only)
    new = _without(actuals, repeated.index).reset_index(drop=True)
    new["version"] = _next_versions(new, versions)
    return new, frames.only(repeated, *ACTUAL_KEY, "version", "group")


def _first_of_each_key(
    rows: pd.DataFrame, key: Sequence[str], values: Sequence[str], lines: LineTracker, cause: str
) -> tuple[pd.DataFrame, pd.Index]:
    """Of sorted rows: the first of each key, and the later ones that are rejected as clashes."""
    is_later = frames.repeats_previous(rows, key)
    if not is_later.any():
        return rows, rows.index[:0]
    firsts, later = rows[~is_later], rows[is_later]
    earlier = _matches(later, firsts, key)
    clashes = later.index[_differs(frames.only(later, *values), earlier).any(axis=1)]
    reasons = earlier["line"][clashes].map(lambda line: f"Line {line} {cause}")
    lines.reject(rows.loc[clashes], reasons, clash=True)
    return firsts, clashes


def _compare_with_stored(
    forecasts: pd.DataFrame, stored: pd.DataFrame, lines: LineTracker
) -> tuple[pd.DataFrame, pd.Index]:
    """The keys and groups of those that repeat their stored match, and those that contradict it."""
    if stored.empty:
        return stored, stored.index
    again = frames.with_columns(forecasts.loc[stored.index], "issued_at", "group")
    served = frames.only(again, *_SERVED)
    conflicts = _differs(frames.only(again, *_BOUNDS), stored).any(axis=1)
    conflicts |= (_differs(served, stored) & served.notna()).any(axis=1)  # a blank says nothing
    lines.reject(again[conflicts], _STORED_OTHERWISE)
    # The stored groups stand for now. These take their place if that earlier load is undone.
    group = again["group"].where(again["group"] > 0, stored["group"])
    lines.regrouped += int((~conflicts & (group != stored["group"])).sum())
    repeated = frames.only(again, *FORECAST_KEY).assign(group=group)
    return repeated[~conflicts], again.index[conflicts]


def _without_refused_lines(
    actuals: pd.DataFrame, forecast_lines: pd.Series, refused: pd.Index
) -> pd.DataFrame:
    """Where every forecast of a line was refused, its actual is suspect too."""
    if refused.empty:
        return actuals
    on_refused_line = actuals["line"].isin(forecast_lines[refused])
    return actuals[~on_refused_line | actuals["line"].isin(forecast_lines.drop(refused))]


def _repeated_versions(
    actuals: pd.DataFrame, versions: pd.DataFrame, *, changes_only: bool
) -> pd.DataFrame:
    """The stored version that each actual repeats, for those that repeat one."""
    if versions.empty:
        return versions
    same_value = (*ACTUAL_KEY, *ACTUAL_VALUES)
    actuals = frames.with_columns(actuals, "known_at", "group")
    is_dated = actuals["known_at"] != NO_TIME
    dated_key = (*ACTUAL_KEY, "known_at")
    standing = frames.with_columns(versions, "known_at")
    if changes_only:  # of the versions with one `known_at`, only the last can be repeated
        standing = standing.drop_duplicates([n for n in dated_key if n in standing], keep="last")
    dated = _matches(actuals[is_dated], standing, (*same_value, "known_at"))
    # Without `known_at`, any earlier value is a repeat: an old export must not undo a revision.
    undated = _matches(actuals[~is_dated], versions, same_value)
    current = _matches(actuals[~is_dated], newest_versions(versions), same_value)
    if changes_only:  # the row has just changed at its source, if only back to an earlier value
        undated = undated.loc[current.index]
    group = actuals["group"][current.index]
    regrouped = current.index[(group > 0) & (group != current["group"])]  # worth a new version
    return pd.concat([dated, undated.drop(regrouped)])


def _next_versions(new: pd.DataFrame, versions: pd.DataFrame) -> Ints:
    """Number each key's new versions on from its stored ones."""
    numbers = np.zeros(len(new), np.int64)
    if "known_at" in new:  # only then can one source bring several
        numbers += new.groupby([name for name in ACTUAL_KEY if name in new]).cumcount().to_numpy()
    if len(versions):
        highest_first = versions.sort_values("version", ascending=False)
        place = frames.match(new, highest_first, ACTUAL_KEY)
        numbers += np.append(highest_first["version"] + 1, 0)[place]
    return numbers


def _matches(rows: pd.DataFrame, others: pd.DataFrame, key: Sequence[str]) -> pd.DataFrame:
    """For each row that has one, the first of `others` with the same key, under the row's index."""
    if rows.empty or others.empty:
        return others.iloc[:0]
    place = frames.match(rows, others, key)
    return others.take(place[place >= 0]).set_axis(rows.index[place >= 0])


def _differs(values: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Cell by cell. Two blanks are equal."""
    others = frames.select(others, *values.columns)
    return values.ne(others) & (values.notna() | others.notna())


def _without(rows: pd.DataFrame, labels: pd.Index) -> pd.DataFrame:
    return rows.drop(labels) if len(labels) else rows
