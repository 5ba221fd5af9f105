"""What a load did, in words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import times
from ..errors import Message
from .names import some_of
from .numbers import counted

if TYPE_CHECKING:
    from ..ingest.loading.result import LoadResult

_SAMPLE_ROWS = 5


def change_words(series: str, what: str, before: object, after: object) -> str:
    """A change of a series' fact, or of one of its figures."""

    def shown(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.1%}"
        return f"{value:,}" if type(value) is int else "none" if value is None else str(value)

    name = "coverage" if what == "picp" else what
    return f"{series}: {name} goes from {shown(before)} to {shown(after)}."


def summary(results: Sequence["LoadResult"]) -> list[str]:
    """What was taken for what, once for all the sources that were read alike."""
    alike: dict[tuple[str, ...], list[LoadResult]] = {}
    for result in results:
        alike.setdefault((result.reading.layout, *result.reading.taken), []).append(result)
    return [line for files in alike.values() for line in _describe(files)]


def _describe(results: Sequence["LoadResult"]) -> list[str]:
    reading = results[0].reading
    others = f" and {counted(len(results) - 1, 'other file')}" if len(results) > 1 else ""
    lines = [f"{results[0].load.source}{others}: {reading.layout}"]
    taken = {
        role: some_of(result.reading.taken[role] for result in results) for role in reading.taken
    }
    if as_named := [role for role, column in taken.items() if role == column]:
        lines.append(f"  as named: {', '.join(as_named)}")
    lines += [f"  {role}: {column}" for role, column in taken.items() if role != column]
    if reading.ignored:
        lines.append(
            Message("  not used: {} ({group} keeps a column)", some_of(reading.ignored, 12))
        )
    series = {entry.id: entry for result in results for entry in result.series}.values()
    days = [d for result in results for d in (result.first_day, result.last_day) if d is not None]
    if days:
        first, last = times.date_of(min(days)), times.date_of(max(days))
        tracks = {track.id for result in results for track in result.tracks}
        contents = counted(len(tracks), "track") if tracks else "actuals only"
        lines.append(
            f"  {counted(len(series), 'series', 'series')}, {contents}, "
            f"{first} to {last}; zone {some_of(entry.zone for entry in series)}; "
            f"period {some_of(entry.period for entry in series)}"
        )
    notes = dict.fromkeys(note for result in results for note in result.reading.notes)
    lines += [f"  {note}" for note in list(notes)[:10]]
    if any(entry.zone == "UTC" and "timezone" not in entry.declarations for entry in series):
        lines.append(Message("  Days and hours are in UTC. For local ones, give {timezone}."))
    changes = [change for result in results for change in result.changes]
    lines += [f"  {change_words(*change)}" for change in changes[-_SAMPLE_ROWS:]]
    if revised := sum(result.load.revised for result in results):
        lines.append(f"  {counted(revised, 'stored actual')} revised.")
    if same := next((result.same_as for result in results if result.same_as), None):
        lines.append(f"  Load {same} had the very same content.")
    if regrouped := sum(result.regrouped for result in results):
        lines.append(
            f"  {counted(regrouped, 'forecast')} stayed in the groups of an earlier load. "
            "Undo that load to use these groups instead."
        )
    return lines


def rejections(result: "LoadResult", *, kept: bool = True) -> list[str]:
    """The first rejected rows, and where to find the rest."""
    rejected, load = result.rejected, result.load
    if rejected.empty:
        return []
    sample = rejected.head(_SAMPLE_ROWS)
    lines = [f"{load.source}: {counted(len(rejected), 'row')} rejected."]
    for line, reason in zip(sample["line"], sample["reason"], strict=True):
        lines.append(f"  line {line}: {reason}")
    if kept and len(rejected) > _SAMPLE_ROWS:
        lines.append(f"  `covaudit loads list {load.id}` shows them all.")
    return lines


def findings(result: "LoadResult") -> list[str]:
    """Each likely mistake, with rows that show it."""
    lines = []
    for finding in result.findings:
        lines.append(f"{'Warning' if finding.grave else 'Note'}: {finding.message}")
        lines += [f"  {sample}" for sample in finding.samples]
    return lines
