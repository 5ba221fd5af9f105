"""Section 8: what has changed since the previous report of the period, and why."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

from ....metrics.definitions import METRICS, Format
from ....text.dates import clock_time
from ....text.numbers import UNKNOWN, counted
from ...data.record import ChangeCause, FigureChange, RevisedActual
from ...data.results import later_metrics
from .. import document
from ..content import ReportContent
from ..document import Block, heading, note, paragraph

table = partial(document.table, rest_in="manifest.json")

# Where a figure is not labelled with its name.
_LABELS = {
    "n": "Scored",
    "picp": "Coverage of all rows",
    "n_active": "Rows with a band",
    "picp_active": "Coverage",
    "picp_low": "Interval, lower end",
    "picp_high": "Interval, upper end",
    "mpiw": "Mean width",
    "kupiec_p": "Kupiec p-value",
    "independence_p": "Independence p-value",
}
_OTHER_SHARES = ("floor", "smallest_shortfall")


def restatement(report: ReportContent) -> Iterator[Block]:
    yield heading("8. Restatement")
    if (restated := report.record.restatement) is None:
        yield paragraph(
            "This is the first report of this period and selection, so nothing is restated."
        )
        return
    summary = "No track's figures have changed."
    if changed := len({change.track for change in restated.changes}):
        summary = f"Figures have changed for {counted(changed, 'track')}."
    number, issued = restated.report, report.when(restated.issued_at)
    yield paragraph(f"This supersedes report {number}, issued {issued}. {summary}")
    yield note(f"The manifest of report {number} has the SHA-256 {restated.manifest_sha256}.")
    yield from _changes(restated.changes)
    yield from _causes(restated.causes)
    if restated.events:
        yield paragraph("These loads and exclusions have touched the period or its history since:")
    yield from report.log_table(restated.events)
    revisions = sorted(restated.revisions, key=lambda revision: revision.was == revision.now)
    header = ["*Revised actuals", "Target", ">Before", ">Now", "Outcome"]
    yield from table(header, revisions, _revision_cells, most=25)


def _changes(changes: list[FigureChange]) -> list[Block]:
    """Tracks whose verdict changed come first."""
    rejudged = {change.track for change in changes if change.figure in ("delivered", "verdict")}
    changes = sorted(changes, key=lambda change: change.track not in rejudged)

    def cells(place: int) -> list[str]:
        change = changes[place]
        same_track = place > 0 and changes[place - 1].track == change.track
        name, _, month = change.figure.partition(" ")
        label = _label(name) + (f" in {month}" if month else "")
        values = _value(name, change.before), _value(name, change.after)
        return ["" if same_track else change.track, label, *values]

    return table(["*Track", "*Figure", ">Before", ">Now"], range(len(changes)), cells, most=150)


def _label(name: str) -> str:
    if name in later_metrics():
        return METRICS[name].label
    return _LABELS.get(name, name.replace("_", " ").capitalize())


def _value(name: str, value: float | str | None) -> str:
    """With more digits than elsewhere, since a small change must show."""
    if value is None or isinstance(value, str):
        return value or UNKNOWN
    if name in _OTHER_SHARES or (name in METRICS and METRICS[name].format is Format.SHARE):
        return f"{value:.3%}"
    if name in ("kupiec_p", "independence_p"):
        return f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else f"{value:,.9g}"


def _causes(causes: list[ChangeCause]) -> Iterator[Block]:
    rows = [
        [track, "; ".join(c.cause + (f": {c.rows:,}" if c.rows else "") for c in track_causes)]
        for track, track_causes in groupby(causes, lambda cause: cause.track)
    ]
    if rows:
        yield heading("What lies behind it", level=2)
        yield from table(["*Track", "*Cause"], rows, list)


def _revision_cells(revision: RevisedActual) -> list[str]:
    was, now = revision.was, revision.now
    outcome = was if was == now else f"{was}, now {now}"
    return [revision.track, clock_time(revision.target), revision.before, revision.after, outcome]
