"""Which placed rows are new, which repeat what is known, and which contradict it."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Bools, combine, constant, find, in_strict_order, order_by, run_starts
from ..columns import Columns
from ..times import NO_TIME
from .old_rejections import Ledger
from .rows import ACTUAL_KEY, FORECAST_KEY
from .versions import newest_versions

_BOUNDS = ("lower", "upper", "prediction_set")
_SERVED = ("served_lower", "served_upper")
_VALUES = ("actual", "label")


@dataclass(frozen=True)
class Sifted:
    new: Columns  # in key order
    repeated: Columns  # the stored keys that were supplied again, with the groups they came with
    refused_lines: Array


def sift_forecasts(incoming: Columns, stored: Columns, ledger: Ledger) -> Sifted:
    """Forecasts are immutable: the same key with other bounds is a conflict."""
    incoming, first = _in_key_order(incoming, FORECAST_KEY)
    match = constant(-1, incoming.size)
    if stored.size:
        match = find(incoming.key(*FORECAST_KEY), stored.key(*FORECAST_KEY))
    known = np.flatnonzero(match >= 0)
    again, held = incoming.take(known), stored.take(match[known])
    conflict = np.zeros(incoming.size, bool)
    conflict[known] = _differ(again, held, _BOUNDS)
    for name in again.only(*_SERVED):
        conflict[known] |= _differ(again, held, (name,)) & ~np.isnan(again[name])
    ledger.reject(
        incoming.take(conflict),
        "This forecast is already stored with other bounds. If it is a later vintage, give its "
        "issue time (--map issued_at=COLUMN); if the earlier load was wrong, undo it "
        "(covaudit loads undo ID).",
    )
    clash = _clashes(incoming, first, (*_BOUNDS, *_SERVED)) & (match < 0)
    _reject_clashes(
        incoming,
        first,
        clash,
        ledger,
        "has this forecast with other bounds. If they are vintages, give the issue time (--map "
        "issued_at=COLUMN); if they are different series or models, map the column that says so.",
    )
    leading = first == np.arange(incoming.size)
    repeated = incoming.only(*FORECAST_KEY).take((match >= 0) & ~conflict)
    own_groups = incoming.optional("group")[(match >= 0) & ~conflict]
    held_groups = stored.optional("group")[match[(match >= 0) & ~conflict]]
    ledger.regrouped += int(((own_groups > 0) & (own_groups != held_groups)).sum())
    repeated["issued_at"] = np.array(repeated.optional("issued_at"))
    repeated["group"] = np.where(own_groups > 0, own_groups, held_groups)
    refused = conflict | clash
    lines = incoming["line"]
    wholly_refused = np.setdiff1d(lines[refused], lines[~refused]) if refused.any() else lines[:0]
    return Sifted(incoming.take(leading & (match < 0)), repeated, wholly_refused)


def sift_actuals(
    incoming: Columns, versions: Columns, ledger: Ledger, *, without: Array, changes: bool
) -> Sifted:
    """Actuals are append-only: another value is a revision, and a superseded one stays so.

    `without` are the lines whose every forecast was refused: their actuals are suspect too.
    `changes` says that the rows have just changed at their source, even if to an earlier value.
    """
    if len(without):
        incoming = incoming.take(~np.isin(incoming["line"], without))
    incoming, first = _in_key_order(incoming, (*ACTUAL_KEY, "known_at"))
    clash = _clashes(incoming, first, _VALUES)
    _reject_clashes(
        incoming,
        first,
        clash,
        ledger,
        "has another actual for this time. If it is a revision, give the time it became known "
        "(--map known_at=COLUMN); if it is another series, map the column that says so.",
    )
    incoming = incoming.take(first == np.arange(incoming.size))
    match = _same_version(incoming, versions, changes=changes)
    known = np.flatnonzero(match >= 0)
    repeated = versions.only(*ACTUAL_KEY, "version", "group").take(match[known])
    new = incoming.take(match < 0)
    new["version"] = _next_versions(new, versions)
    return Sifted(new, repeated, incoming["line"][:0])


def _in_key_order(rows: Columns, key: tuple[str, ...]) -> tuple[Columns, Array]:
    """The rows sorted by key and line, and for each the position of its key's first row."""
    columns = rows.key(*key)
    if in_strict_order(columns):
        return rows, np.arange(rows.size)
    number = combine(columns)
    order = order_by([number, rows["line"]])
    starts = run_starts(number[order])
    return rows.take(order), np.flatnonzero(starts)[np.cumsum(starts) - 1]


def _differ(these: Columns, those: Columns, names: tuple[str, ...]) -> Bools:
    differ = np.zeros(these.size, bool)
    for name, column in these.only(*names).items():
        other = those.optional(name, column.dtype)
        differ |= (column != other) & ((column == column) | (other == other))
    return differ


def _clashes(rows: Columns, first: Array, names: tuple[str, ...]) -> Bools:
    later = np.flatnonzero(first != np.arange(rows.size))
    values = rows.only(*names)
    clash = np.zeros(rows.size, bool)
    if len(later):
        clash[later] = _differ(values.take(later), values.take(first[later]), names)
    return clash


def _reject_clashes(rows: Columns, first: Array, clash: Bools, ledger: Ledger, cause: str) -> None:
    earlier = rows["line"][first[clash]]
    ledger.clashed(rows["line"][clash])
    ledger.reject(rows.take(clash), lambda row: f"Line {earlier[row]} {cause}")


def _same_version(incoming: Columns, versions: Columns, *, changes: bool) -> Array:
    """For each incoming actual, the position of the stored version that it repeats, or -1."""
    if not versions.size:
        return constant(-1, incoming.size)

    def identity(rows: Columns, *more: str) -> list[Array]:
        label = rows.optional("label", object)
        text = Columns(case=np.where(label == None, "", label)) if labelled else rows.only("series")  # noqa: E711
        value = np.nan_to_num(rows["actual"] + 0.0, nan=0).view(np.int64)
        return [*rows.key(*ACTUAL_KEY, *more), value, *text.key("case")]

    labelled = "label" in incoming or "label" in versions
    match = find(identity(incoming), identity(versions))
    stated = incoming.optional("known_at") != NO_TIME
    if stated.any():
        exact = find(identity(incoming, "known_at"), identity(versions, "known_at"))
        match = np.where(stated, exact, match)
    if changes:
        match[~stated & (find(identity(incoming), identity(newest_versions(versions))) < 0)] = -1
    if "group" in incoming:  # the current value with new groups is worth a version
        newest = newest_versions(versions)
        current = find(identity(incoming), identity(newest))
        groups = incoming["group"]
        match[~stated & (current >= 0) & (groups > 0) & (groups != newest["group"][current])] = -1
    return match


def _next_versions(new: Columns, versions: Columns) -> Array:
    starts = run_starts(*new.key(*ACTUAL_KEY))
    within = constant(0, new.size)
    if not starts.all():
        within = np.arange(new.size) - np.flatnonzero(starts)[np.cumsum(starts) - 1]
    if not versions.size:
        return np.asarray(within)
    stored_starts = np.flatnonzero(run_starts(*versions.key(*ACTUAL_KEY)))
    highest = np.maximum.reduceat(versions["version"], stored_starts)
    stored = find(new.key(*ACTUAL_KEY), [key[stored_starts] for key in versions.key(*ACTUAL_KEY)])
    return np.asarray(within + np.where(stored >= 0, highest[stored] + 1, 0))
