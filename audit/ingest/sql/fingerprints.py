"""Telling which rows of a table are new or changed, without a key and without keeping them.

A row's cells are hashed in five parts:

    target    the (first) column of its target time
    subject   the rest of what identifies its actual: series and case
    key       the rest of what identifies its forecast, such as the model and issue time
    bounds    what it forecasts, and its groups
    actual    its actual, and when that became known

`id` is the table's own, if it has one. Rows with one target, subject and key are twins, as the two
passes of autumn's repeated hour are. So each row keeps the `line` that it got when first seen.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Number
from typing import Any

import pandas as pd

from ...settings.load_options import LoadOptions
from ..mapping.column_mapping import ColumnMapping
from ..parsing.numbers import BLANKS
from .connection import Values

_ROLES = {
    "subject": ("series", "case"),
    "key": (
        *("model", "horizon", "issued_at", "sample"),
        *("level", "quantile", "lower_quantile", "upper_quantile"),
    ),
    "actual": ("actual", "label", "known_at"),
}
_NUMBERS = {int, float}
_SAME_ACTUAL = ["target", "subject"]
_TWINS = [*_SAME_ACTUAL, "key"]
# What a row must share with an earlier twin to be that twin, from the best evidence to none.
_EVIDENCE = [["id", "bounds", "actual"], ["id", "bounds"], ["id"], ["bounds"], []]
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|pk|seq|uuid|rowid))$|[a-z]I[dD]$")
_PARTS = dict.fromkeys(("subject", "key", "bounds", "actual"), "uint32")
# The loads that last took the row, that first rejected it, and that took back its actual; or 0.
_LOADS = dict.fromkeys(("load", "rejected_in", "withdrawn_in"), "int32")
# Whether its actual is blank; whether it is deleted and kept only as the place of a twin; and
# whether it has outlived a row with its actual, which may have been a sample of its ensemble.
_FLAGS = dict.fromkeys(("blank", "gone", "thinned"), "bool")
_DTYPES = {"target": "uint64", "id": "int64", "line": "int64", **_PARTS, **_LOADS, **_FLAGS}
NO_ROWS = pd.DataFrame(columns=list(_DTYPES)).astype(_DTYPES)
_UNSEEN = pd.DataFrame(0, [-1], NO_ROWS.columns).astype(_DTYPES)  # what a new row was before


def hash_cells(cells: Sequence[Any]) -> "pd.Series[int]":
    """The same for a cell whatever else is in its batch."""
    if {*map(type, cells)} <= _NUMBERS:
        return _hashed(pd.Series(cells, dtype=float))
    objects = pd.Series(cells, dtype=object)
    is_number = pd.Series([*map(_NUMBERS.__contains__, map(type, cells))], dtype=bool)
    texts = pd.Series([*map(str, objects[~is_number].tolist())], objects.index[~is_number], object)
    return pd.concat([_hashed(objects[is_number].astype(float)), _hashed(texts)]).sort_index()


class Fingerprinter:
    """Columns that no role uses are left out, so that a touched `updated_at` is no change."""

    def __init__(self, mapping: ColumnMapping, options: LoadOptions) -> None:
        def places(*roles: str) -> list[int]:
            names = (name for role in roles for name in mapping.columns.get(role, ()))
            return [mapping.header.index(name) for name in names]

        self._parts = {part: places(*roles) for part, roles in _ROLES.items()}
        self._parts["subject"] += places("target_time")[1:]
        self._parts["target"] = places("target_time")[:1]
        taken = {place for part in self._parts.values() for place in part}
        header, used = list(enumerate(mapping.header)), mapping.used
        self._parts["bounds"] = [p for p, name in header if name in used and p not in taken]
        ids = [(len(name), p) for p, name in header if name not in used and _ID_NAME.search(name)]
        self._id = min(ids)[1] if ids else None
        self._actual = places("actual", "label")
        self._no_value: set[object] = {*BLANKS, *(code.lower() for code in options.missing)}
        for code in options.missing:
            with suppress(ValueError):
                self._no_value.add(float(code))

    def of(self, values: Values) -> pd.DataFrame:
        """A batch's fingerprints, and whether each row's actual is `blank`."""
        rows = pd.DataFrame(index=range(len(values[0])))
        for part, places in self._parts.items():
            hashes = pd.Series(0, rows.index, "uint64")
            for count, place in enumerate(places):
                hashes = (_hashed(hashes) if count else hashes) ^ hash_cells(values[place])
            rows[part] = hashes
        rows["id"], rows["blank"] = 0 if self._id is None else _ids(values[self._id]), False
        for place in self._actual:
            rows["blank"] |= pd.Series([*map(self._is_blank, values[place])], dtype=bool)
        return rows.astype(_PARTS)

    def _is_blank(self, cell: Any) -> bool:
        if isinstance(cell, str):
            return cell.strip().lower() in self._no_value
        return cell is None or cell != cell or (isinstance(cell, Number) and cell in self._no_value)


def _ids(cells: Sequence[Any]) -> "pd.Series[int]":
    """Whole numbers stay as they are. Others have no order, and are hashed to negative ones."""
    if all(type(cell) is int and 0 <= cell < 2**63 for cell in cells):
        return pd.Series(cells, dtype="int64")
    return (hash_cells(cells) | 2**63).astype("int64")


@dataclass(frozen=True)
class Comparison:
    """The rows just read, and the deleted twins of those, against what was remembered.

    `rows` has the columns of NO_ROWS, and these: its `position` among the rows read (a deleted
    row has its twin's), whether it is `sent` to the loader or goes along as `context`, whether
    a blank there `withdraws` an actual, whether it `was_there` and has been `spoiled` as a sample
    since, and whether it may be `replacing` a purged row.
    """

    rows: pd.DataFrame
    lines: int  # how many rows the table has ever shown
    differs: bool  # from what was remembered


def compare(
    read: pd.DataFrame,
    known: pd.DataFrame,
    lines: int,
    undone: Sequence[int] | None,
    *,
    oldest_unread: float,
    may_hold_samples: bool,
) -> Comparison:
    """`known` is what was remembered of the targets that were read, all of whose rows were.

    With `undone`, the rows of those loads are sent again, and so are all the rejected ones.
    Samples are sent with all the others of their target, since a band takes them all.
    `oldest_unread` is the first line of the other targets.
    """
    rows = read.sort_values("id", key=lambda ids: ids.clip(lower=-1), kind="stable")
    rows = rows.rename_axis("position").reset_index()
    known = known.sort_values("line", ignore_index=True)
    earlier = _earlier_selves(rows, known)
    is_new = earlier < 0
    before = pd.concat([known[list(_DTYPES)], _UNSEEN]).iloc[earlier].reset_index(drop=True)
    rows = rows.assign(**{name: before[name] for name in ("line", *_LOADS)}, gone=False)
    rows["line"] = rows["line"].mask(is_new, is_new.cumsum() + lines)
    is_undone = rows[list(_LOADS)].isin(undone or ())
    rows.loc[is_undone["rejected_in"], "rejected_in"] = 0
    was_there, other_actual = ~is_new & ~before["gone"], rows["actual"] != before["actual"]
    rows["withdraws"] = (was_there & other_actual & ~before["blank"]) | is_undone["withdrawn_in"]
    rows["withdraws"] |= not lines  # with nothing remembered, any blank may be a withdrawal
    other_bounds = rows["bounds"] != before["bounds"]
    changed = ~was_there | other_actual | other_bounds
    changed |= is_undone.any(axis=1)

    is_left = ~known.index.isin(earlier)
    deleted = known[is_left & ~known["gone"]]
    of_actual, is_rejected = _hashed(rows[_SAME_ACTUAL]), before["rejected_in"] > 0
    touched = of_actual.isin(pd.concat([of_actual[changed], _hashed(deleted[_SAME_ACTUAL])]))
    is_retried = is_rejected & (touched | (undone is not None))
    # Another row may still give an actual that one has lost, or have been why one was rejected.
    judged_anew = (rows["withdraws"] & rows["blank"]) | is_retried
    judged_anew |= changed & may_hold_samples
    rows["sent"] = changed | of_actual.isin(of_actual[judged_anew])
    rows["context"] = ~rows["sent"] & of_actual.isin(of_actual[rows["sent"]])

    has_lost = was_there & of_actual.isin(_hashed(deleted[_SAME_ACTUAL]))
    rows["was_there"], rows["thinned"] = was_there, before["thinned"] | has_lost
    rows["spoiled"] = was_there & (other_bounds | is_rejected | rows["thinned"])
    is_other = rows["was_there"] & (other_bounds | (other_actual & ~before["blank"]))
    is_edited = is_other & (rows["id"] != 0) & (rows["id"] == before["id"])
    rows["replacing"] = _may_replace(rows, is_other, oldest_unread) & bool(lines)
    rows["replacing"] &= ~is_rejected & ~is_edited
    rows = pd.concat([rows, _deleted_twins(known[is_left], rows)], ignore_index=True)
    # One that took another's place is a new row, unless its line orders it among twins.
    is_next = rows["replacing"] & is_other.reindex(rows.index, fill_value=False)
    is_next &= ~rows.duplicated(_TWINS, keep=False)
    lines += int(is_new.sum())
    rows["line"] = rows["line"].mask(is_next, is_next.cumsum() + lines)
    return Comparison(rows, lines + int(is_next.sum()), bool(rows["sent"].any() or len(deleted)))


def _may_replace(rows: pd.DataFrame, is_other: pd.Series, oldest_unread: float) -> pd.Series:
    """Rows of a table that purges. One with other values is an edit while an older one is left."""
    left = rows["line"][rows["was_there"] & ~is_other]
    return rows["line"].where(is_other, 1) < min([oldest_unread, *left.nsmallest(1)])


def _hashed(rows: pd.DataFrame | pd.Series) -> "pd.Series[int]":
    return pd.util.hash_pandas_object(rows, index=False, categorize=False)


def _earlier_selves(rows: pd.DataFrame, known: pd.DataFrame) -> "pd.Series[int]":
    """Each row's position in `known`, or -1. Among twins that nothing tells apart, order does."""
    found, gone = pd.Series(-1, rows.index), known["gone"]
    for evidence, eligible in [*((columns, ~gone) for columns in _EVIDENCE), ([], gone)]:
        is_open = found < 0
        if "actual" in evidence:  # two blanks are no evidence
            is_open &= ~rows["blank"]
        if is_open.any() and (is_free := eligible & ~known.index.isin(found)).any():
            columns = [*_TWINS, *evidence]
            offered = pd.Series(known.index[is_free], _numbered(known.loc[is_free, columns]))
            wanted = _numbered(rows.loc[is_open, columns])
            found.loc[is_open] = offered.reindex(wanted, fill_value=-1).array
    return found


def _numbered(rows: pd.DataFrame) -> pd.Index:
    """The rows' hashes, made unique by adding to each how often it has occurred before."""
    hashes = _hashed(rows)
    repeats = hashes.groupby(hashes, sort=False).cumcount()
    return pd.Index(hashes + repeats.astype("uint64"))


def _deleted_twins(deleted: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """A copy of the twin that is left takes their place, so that it keeps its pass of the hour."""
    twins = rows[rows["target"].isin(deleted["target"])].drop_duplicates(_TWINS)
    twins = twins[[*_TWINS, "position"]].assign(context=twins["sent"] | twins["context"])
    deleted = deleted[list(_DTYPES)].merge(twins, on=_TWINS)
    untrue = dict.fromkeys(("withdraws", "sent", "was_there", "spoiled", "replacing"), False)
    return deleted.assign(**dict.fromkeys(_LOADS, 0), **untrue, gone=True).astype(_LOADS)
