"""Each alert's diagnosis, from the rows between the fault's start and its latest firing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from ..arrays import Bools, Ints
from ..columns import Columns
from ..errors import CovauditError
from ..legacy import scoring
from ..legacy.selection import group_codes
from ..monitoring.counts import ABOVE, DAY, MISSES, ROWS
from ..monitoring.monitors import Unit, monitored_groups
from ..monitoring.status import day_text
from ..stats import diagnosis, outcomes
from ..stats.diagnosis import Diagnosis
from ..stats.rolling import onset
from ..store.alerts import RECOVERED, Alert
from ..store.catalog import Catalog
from ..store.spans import Spans, day_line
from ..text.states import HOURS, ZERO_WIDTH, diagnosis_words

# How many periods before the first firing a fault may have begun
LOOK_BACK = 60
_WITHOUT_ROWS = (
    "Coverage is too low. Its source gave no rows, so a diagnosis follows with the next data."
)
# A slice fails mildly if its excess of misses is under this share of the worst slice's.
_MILD = 0.25
_FEWEST_MISSES = 20


@dataclass(frozen=True)
class Case:
    unit: Unit
    alert: Alert
    history: Ints
    others: Sequence[Alert]  # the unit's alerts


def diagnose(connection: sa.Connection, catalog: Catalog, cases: Sequence[Case]) -> list[Alert]:
    """A pool's diagnosis comes from its counts alone, since its series have different units."""
    done, by_source = [], defaultdict(list)
    for case in cases:
        if case.unit.track_id is None:
            done.append(_told(case.alert, _from_counts(case), None))
        else:
            by_source[catalog.owner(catalog.tracks[case.unit.track_id]).source].append(case)
    for own in by_source.values():
        try:
            done += _of_tracks(connection, catalog, own)
        except CovauditError:  # the source that holds the rows is away, which must silence nothing
            done += [replace(case.alert, summary=_WITHOUT_ROWS, diagnosis={}) for case in own]
    return done


def _of_tracks(connection: sa.Connection, catalog: Catalog, cases: Sequence[Case]) -> list[Alert]:
    done, by_track = [], defaultdict(list)
    for case in cases:
        by_track[case.unit.track_id].append((case, _first_day(case)))
    wanted = [(t, first, c.alert.last_fired_on) for t, own in by_track.items() for c, first in own]
    keys = monitored_groups(catalog)
    spans = Spans.merged(*np.array(wanted, np.int64).T)
    for rows in scoring.scan(connection, catalog, spans, whole_series=True):
        rows = rows.take(outcomes.is_scored(rows["outcome"]))
        rows["lower"], rows["upper"] = scoring.audited_bounds(rows)
        labels = {}
        for key in keys:
            rows[f"={key}"], labels[key] = group_codes(catalog, rows, key)
        position = day_line(rows["track"], rows["day"])
        for track in np.unique(rows["track"]).tolist():
            series = catalog.owner(catalog.tracks[track])
            for case, first in by_track[track]:
                ends = day_line(np.array(track), np.array([first, case.alert.last_fired_on + 1]))
                own = rows.take(slice(*np.searchsorted(position, ends)))
                hourly = series.calendar.period.sub_daily
                found = _from_rows(case, own, labels, hourly=hourly)
                done.append(_told(case.alert, found, series.unit))
    return done


def _told(alert: Alert, found: Diagnosis, unit: str | None) -> Alert:
    facts: dict[str, Any] = {
        k: list(v) if isinstance(v, tuple) else v for k, v in asdict(found).items()
    }
    facts |= {name: day_text(facts[name]) for name in ("began", "until", "lately_from")}
    summary = diagnosis_words(found, () if alert.whole else alert.slices, unit)
    return replace(alert, summary=summary, diagnosis=facts | {"unit": unit})


def _first_day(case: Case) -> int:
    """When a whole unit's fault began, or the earliest that a slice's can have."""
    alert, earliest = case.alert, case.alert.fired_on - LOOK_BACK * case.unit.span
    ends = [other.ended_on for other in case.others if other.ending == RECOVERED]
    earliest = max([earliest, *(end + 1 for end in ends if end and end < alert.fired_on)])
    days = case.history[DAY]
    lead_up = case.history[:, (days >= earliest) & (days <= alert.fired_on)]
    if not alert.whole or not lead_up.size:
        return earliest if lead_up.size else alert.fired_on
    return int(lead_up[DAY, onset(lead_up[ROWS], lead_up[MISSES], 1 - case.unit.level)])


def _from_counts(case: Case) -> Diagnosis:
    began, until, days = _first_day(case), case.alert.last_fired_on, case.history[DAY]
    totals = case.history[:, (days >= began) & (days <= until)].sum(axis=1).tolist()
    above = totals[ABOVE] if case.unit.has_tails else None
    return Diagnosis(began, until, totals[ROWS], totals[MISSES], above=above)


def _from_rows(
    case: Case, rows: Columns, labels: Mapping[str, Sequence[str | None]], *, hourly: bool
) -> Diagnosis:
    alert, alpha = case.alert, 1 - case.unit.level
    worst: tuple[str, ...] = ()
    # An alert that a person resolved may be reopened by zero-width rows alone.
    if alert.whole and (active := outcomes.is_active(rows["outcome"])).any():
        rows = rows.take(active)
    else:
        worst, members = _worst_slices(alert.slices, rows, labels, alpha)
        rows = rows.take(members)
        lead_up = rows.take(rows["day"] <= max(alert.fired_on, rows["day"][0]))
        days, day = np.unique(lead_up["day"], return_inverse=True)
        misses = np.bincount(day, outcomes.is_miss(lead_up["outcome"]))
        rows = rows.take(rows["day"] >= days[onset(np.bincount(day), misses, alpha)])
    missed = outcomes.is_miss(rows["outcome"])
    found = Diagnosis(
        int(rows["day"][0]), alert.last_fired_on, rows.size, int(missed.sum()), slices=worst
    )
    window = case.unit.rules.window * case.unit.span
    lately = rows["day"] > alert.last_fired_on - window
    lasting = alert.whole and alert.is_open and found.until - found.began >= 2 * window
    if lasting and missed[lately].sum() >= _FEWEST_MISSES:
        rows, missed = rows.take(lately), missed[lately]
        found = replace(found, lately_from=int(rows["day"][0]), lately_misses=int(missed.sum()))
    if alert.whole:
        codes = {key: diagnosis.gathered_group(rows[f"={key}"], missed) for key in labels}
        found = replace(
            found,
            hours=diagnosis.gathered_hours(rows["hour"], missed) if hourly else None,
            groups=tuple(f"{key}={labels[key][code]}" for key, code in codes.items() if code),
        )
    if not case.unit.has_tails:
        return found
    band = (rows["lower"], rows["upper"], rows["actual"])
    outside = diagnosis.distances(*band)
    return replace(
        found,
        above=int(outcomes.MEASURES["above"][rows["outcome"]].sum()),
        typical_distance=float(np.median(outside)) if len(outside) else None,
        largest_distance=float(outside.max()) if len(outside) else None,
        cause=diagnosis.likely_cause(*band, alpha),
    )


def _worst_slices(
    slices: Sequence[str], rows: Columns, labels: Mapping[str, Sequence[str | None]], alpha: float
) -> tuple[tuple[str, ...], Bools]:
    """The slices that fail badly, and their rows. A large one that fails mildly would hide them."""
    active, missed = outcomes.is_active(rows["outcome"]), outcomes.is_miss(rows["outcome"])
    members = {}
    for name in slices:
        key, _, value = name.partition("=")
        if name == ZERO_WIDTH:
            members[name] = ~active
        elif name in HOURS:
            members[name] = active & (rows["hour"] == int(value))
        elif value in labels.get(key, ()):
            members[name] = active & (rows[f"={key}"] == labels[key].index(value))
    excess = {name: missed[own].mean() - alpha for name, own in members.items() if own.any()}
    largest = max(excess.values())
    worst = tuple(name for name in excess if excess[name] >= min(largest, largest * _MILD))
    return worst, np.any([members[name] for name in worst], axis=0)
