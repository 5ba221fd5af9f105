"""What a load did, in words."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .. import times

if TYPE_CHECKING:
    from ..ingest.loading.loader import Outcome

_SAMPLE_ROWS = 5


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _some(values: Iterable[str], most: int = 4) -> str:
    distinct = list(dict.fromkeys(values))
    more = f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + more


def summary(outcomes: Sequence["Outcome"]) -> list[str]:
    """What was taken for what, once for all the sources that were read alike."""
    alike: dict[tuple[str, ...], list[Outcome]] = {}
    for outcome in outcomes:
        alike.setdefault((outcome.reading.layout, *outcome.reading.taken), []).append(outcome)
    return [line for group in alike.values() for line in _describe(group)]


def _describe(group: Sequence["Outcome"]) -> list[str]:
    reading = group[0].reading
    others = f" and {counted(len(group) - 1, 'other file')}" if len(group) > 1 else ""
    lines = [f"{group[0].load.source}{others}: {reading.layout}"]
    taken = {role: _some(one.reading.taken[role] for one in group) for role in reading.taken}
    if own := [role for role, column in taken.items() if role == column]:
        lines.append(f"  as named: {', '.join(own)}")
    lines += [f"  {role}: {column}" for role, column in taken.items() if role != column]
    if reading.ignored:
        lines.append(f"  not used: {_some(reading.ignored, 12)} (--group keeps a column)")
    series = {item.id: item for outcome in group for item in outcome.series}.values()
    days = [d for one in group for d in (one.first_day, one.last_day) if d is not None]
    if days:
        first, last = times.day_text(np.array([min(days), max(days)]))
        tracks = {track.id for outcome in group for track in outcome.tracks}
        held = counted(len(tracks), "track") if tracks else "actuals only"
        lines.append(
            f"  {counted(len(series), 'series', 'series')}, {held}, "
            f"{first} to {last}; zone {_some(item.zone for item in series)}; "
            f"period {_some(item.period for item in series)}"
        )
    notes = dict.fromkeys(note for outcome in group for note in outcome.reading.notes)
    lines += [f"  {note}" for note in list(notes)[:10]]
    if any(item.zone == "UTC" and not item.zone_stated for item in series):
        lines.append("  Days and hours are in UTC. For local ones, give --timezone.")
    if regrouped := sum(outcome.regrouped for outcome in group):
        lines.append(
            f"  {counted(regrouped, 'forecast')} stayed in the groups of an earlier load. "
            "Undo that load to use these groups instead."
        )
    return lines


def rejections(outcome: "Outcome", *, kept: bool = True) -> list[str]:
    """The first rejected rows, and where to find the rest."""
    rejected, load = outcome.rejected, outcome.load
    if not rejected.size:
        return []
    sample = rejected.take(slice(_SAMPLE_ROWS))
    lines = [f"{load.source}: {counted(rejected.size, 'row')} rejected."]
    lines += [f"  line {n}: {why}" for n, why in zip(sample["line"], sample["reason"], strict=True)]
    if kept and rejected.size > _SAMPLE_ROWS:
        lines.append(f"  `covaudit loads list {load.id}` shows them all.")
    return lines


def findings(outcome: "Outcome") -> list[str]:
    """Each likely mistake, with rows that show it."""
    return [
        line
        for finding in outcome.findings
        for line in (
            f"{'Warning' if finding.grave else 'Note'}: {finding.message}",
            *(f"  {sample}" for sample in finding.samples),
        )
    ]
