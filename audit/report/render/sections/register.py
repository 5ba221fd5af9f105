"""Section 10: every exception, and what a named person said of it."""

from collections.abc import Iterator
from functools import partial

from ....metrics.exceptions import EXPLAINED, PARTLY
from ....text.numbers import amount, counted
from ...data.record import Explanation
from ...data.results import MissRun
from ..content import RegisterLine, ReportContent
from ..document import Block, heading, note, paragraph, table
from ..track import ReportedTrack
from ..words import count, who

# About 40 pages. Unexplained runs are the first to give way.
_MOST_LINES = 1500


def register(report: ReportContent) -> Iterator[Block]:
    yield heading("10. Exception register")
    yield paragraph(
        "Each run of misses is an exception. For a daily or slower band of 95% or more, each miss "
        "is one. An explanation is its author's word, and changes no figure."
    )
    listed = [track for track in report.tracks if report.register[track.number]]
    cut = sum(map(len, report.register.values())) > _MOST_LINES
    room = _MOST_LINES
    for track in listed:
        if room <= 0:
            rest = len(listed) - listed.index(track)
            yield note(f"The exceptions of {counted(rest, 'more track')} are in results.json.")
            break
        lines = report.register[track.number]
        most = min(len(lines), max(_MOST_LINES // len(listed), 25)) if cut else len(lines)
        if most < len(lines):
            lines = sorted(lines, key=lambda line: (not line.said, -(line.run.size or 0)))
        room -= most
        yield heading(track.terms.title, level=2)
        yield from table(_header(track), lines, partial(_cells, report, track), most=most)
    yield from _other_tracks(report)
    if not any(track.result.exception_count for track in report.tracks):
        yield paragraph("There was no miss.")


def register_summary(report: ReportContent, track: ReportedTrack) -> Iterator[str]:
    if lines := report.register[track.number]:
        explained = sum(line.status == EXPLAINED for line in lines)
        yield f"Section 10 has {counted(len(lines), 'exception')}, {explained or 'none'} explained."


def _header(track: ReportedTrack) -> list[str]:
    sizes = [">Bound", ">Actual", ">Outside"] if track.is_itemised else ["Side", ">Outside in all"]
    return ["When", ">Misses", *([] if track.is_set else sizes), "*Explanation"]


def _cells(report: ReportContent, track: ReportedTrack, line: RegisterLine) -> list[str]:
    said = _said(report, line.said) if line.said else "None given"
    said += " It covers only a part of this run." * (line.status == PARTLY)
    return [track.dates(line.run), count(line.run.misses), *_sizes(track, line.run), said]


def _sizes(track: ReportedTrack, run: MissRun) -> list[str]:
    if track.is_set:
        return []
    if not track.is_itemised:
        return [run.side, track.size(run)]
    # With enough digits that a near miss does not look like a tie.
    values = (amount(None) if v is None else f"{v:,.7g}" for v in (run.bound, run.actual))
    return [*values, amount(run.largest, track.terms.unit)]


def _said(report: ReportContent, said: Explanation) -> str:
    return f"{said.note} — {who(said.author, verified=said.verified)}, {report.when(said.at)}."


def _other_tracks(report: ReportContent) -> Iterator[Block]:
    """Those whose runs results.json only counts."""
    others = {t.number: t for t in report.tracks if t.result.exceptions is None}
    if not (runs := sum(track.result.exception_count or 0 for track in others.values())):
        return
    yield heading("Tracks without a page", level=2)
    yield paragraph(
        f"These had {counted(runs, 'run')} of misses, whose rows are in rows.csv. A report on a "
        "narrower selection lists them."
    )
    yield from table(
        ["*Track", "From", "To", "*Explanation"],
        [said for said in report.record.explanations if said.track in others],
        lambda said: [
            others[said.track].terms.title,
            *map(others[said.track].when, (said.first, said.last)),
            _said(report, said),
        ],
        most=_MOST_LINES,
        rest_in="manifest.json",
    )
