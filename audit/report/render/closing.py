"""The last sections: what was done, what was restated, and the method with its limits."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from ...text.loads import counted
from ...text.numbers import UNKNOWN
from ...times import DAY, HOUR
from ..data.audit_trail import LONGEST_PAUSE
from ..seal.manifest import Table
from . import document
from .document import Block, heading, note, paragraph
from .wording import Material, clock_time, who

table = partial(document.table, rest_in="manifest.json")

_FIGURES = {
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
_BASES = {"served": "As served", "replayed": "Replayed, since no served bounds were logged"}
_METHOD = {
    "Counting.": "A forecast is covered if lower ≤ actual ≤ upper, or if its set holds the true "
    "class. Crossed bounds are a miss. Where served bounds were logged, they are the ones judged. "
    "The newest version of each actual counts. Levels are never pooled.",
    "Zero width.": "A band of zero width, such as solar power at night, flatters coverage. So "
    "PICP counts every scored row, while verdicts and intervals use the rows whose band has a "
    "width. Where the zero-width rows cover less than the others, all rows together must pass too.",
    "Intervals.": "Misses come in runs, so rows are discounted by a design effect, estimated from "
    "the daily counts of up to 365 periods by the equal-weighted cosine method. The interval is "
    "Wilson's, on the discounted rows, with Student's t. Counts from before the period inform "
    "only its width, and are in results.json. Hours and groups are called under target only after "
    "Bonferroni's allowance for their number.",
    "Limits.": "The intervals are approximate, and are too narrow where coverage drifts over "
    "longer spans than the history shows. Each verdict stands alone: of tracks that sit exactly on "
    "their floor, about one in forty is found “not met” by chance, and as many “met”. Coverage on "
    "average says nothing of a single day, nor of the future. The report takes the logged "
    "forecasts, their issue times and the actuals as given.",
    "Verification.": "The command “covaudit verify FILE.zip --public-key FILE.pub” needs no "
    "database and no network. It checks the files and the signature, recomputes "
    "every figure from rows.csv, and lays out this document again to compare it. Names, times, "
    "alerts, corrections, the restatement and the counts from before the period come from the "
    "issuer's store: they are sealed, but the rows cannot confirm them. Get the public key from "
    "the issuer by a route that you trust.",
    "No claim of compliance.": "This report measures coverage against the issuer's own policy. "
    "It claims compliance with no regulation or standard.",
}


def oversight(material: Material) -> Iterator[Block]:
    record = material.record
    yield heading("7. Alerts, actions and corrections")
    if not record.alerts:
        yield paragraph("No alert was recorded for these tracks on the days of the period.")
    yield from table(
        ["Alert", "*On", "Days of the data", "*Finding"],
        [
            [
                f"{one['id']}, {one['kind']}",
                one["name"] + (f" ({one['slice']})" if one["slice"] else ""),
                f"{one['fired_on']} to {one['resolved_on']}"
                if one["resolved_on"]
                else f"{one['fired_on']}, still open",
                f"{one['summary']} Recorded {material.when(one['recorded_at'])}"
                + (f"; {one['resolution']}." if one["resolution"] else "."),
            ]
            for one in record.alerts
        ],
        most=40,
    )
    yield heading("Who did what", level=2)
    yield from _log(material, record.actions) or [paragraph("No action was recorded.")]
    yield heading("Corrections and their effect", level=2)
    yield from table(
        ["No.", "*Track", "Method", "Status", "*Effect, from approval to the date of this report"],
        [
            [
                f"{one['id']}" + (f", for alert {one['alert']}" if one["alert"] else ""),
                *(one["track"], one["method"], one["status"]),
                f"{_BASES[one['basis']]}: {one['effect']}."
                if one["basis"]
                else "None: it was not approved.",
            ]
            for one in record.corrections
        ],
    ) or [paragraph("No correction was proposed or in force.")]
    yield heading("Gaps in monitoring", level=2)
    if not record.checks:
        yield paragraph("No check ran during the period. Any alert on it was raised afterwards.")
        return
    yield paragraph(
        f"{counted(record.checks, 'check')} ran during the period, with "
        f"{counted(len(record.gaps), 'gap')} of over {LONGEST_PAUSE // HOUR} hours."
    )
    yield from table(
        ["*No check ran from", "*To", ">Days"],
        [
            [
                material.when(g["from"]),
                material.when(g["to"]),
                f"{(g['to'] - g['from']) / DAY:,.1f}",
            ]
            for g in record.gaps
        ],
    )


def _log(material: Material, lines: Table) -> list[Block]:
    rows = [
        [material.when(one["at"]), who(one["actor"], verified=one["verified"]), one["what"]]
        for one in lines
    ]
    return table(["When", "Who", "*What"], rows)


def restatement(material: Material) -> Iterator[Block]:
    yield heading("8. Restatement")
    if (earlier := material.record.restatement) is None:
        yield paragraph(
            "This is the first report of this period and selection, so nothing is restated."
        )
        return
    changed = len({one["track"] for one in earlier.changes})
    yield paragraph(
        f"This supersedes report {earlier.report}, issued {material.when(earlier.issued_at)}. "
        + (
            f"Figures have changed for {counted(changed, 'track')}."
            if changed
            else "No track's figures have changed."
        )
    )
    yield note(
        f"The manifest of report {earlier.report} has the SHA-256 {earlier.manifest_sha256}."
    )
    verdicts = {one["track"] for one in earlier.changes if one["figure"] == "verdict"}
    changes = sorted(earlier.changes, key=lambda one: one["track"] not in verdicts)

    def cells(place: int) -> list[str]:
        one = changes[place]
        repeats = place > 0 and changes[place - 1]["track"] == one["track"]
        values = (_value(one["figure"], one[side]) for side in ("before", "after"))
        return ["" if repeats else one["track"], _label(one["figure"]), *values]

    yield from table(["*Track", "*Figure", ">Before", ">Now"], range(len(changes)), cells, most=150)
    if earlier.causes:
        yield heading("What lies behind it", level=2)
    yield from table(
        ["*Track", "*Cause"],
        [
            [track, "; ".join(o["cause"] + (f": {o['rows']:,}" if o["rows"] else "") for o in own)]
            for track, own in groupby(earlier.causes, itemgetter("track"))
        ],
    )
    if earlier.events:
        yield paragraph("These loads and exclusions have touched the period or its history since:")
    yield from _log(material, earlier.events)
    yield from table(
        ["*Revised actuals", "Target", ">Before", ">Now", "Outcome"],
        [
            [
                *(one["track"], clock_time(one["target"]), one["before"], one["after"]),
                one["was"] if one["was"] == one["now"] else f"{one['was']}, now {one['now']}",
            ]
            for one in sorted(earlier.revisions, key=lambda one: one["was"] == one["now"])
        ],
        most=25,
    )


def _label(figure: str) -> str:
    name, _, month = figure.partition(" ")
    return _FIGURES.get(name, name.replace("_", " ").capitalize()) + (
        f" in {month}" if month else ""
    )


def _value(figure: str, value: Any) -> str:
    """With more digits than elsewhere, since a small change must show."""
    if value is None or isinstance(value, str):
        return value or UNKNOWN
    if figure.startswith(("picp", "floor", "smallest")):
        return f"{value:.3%}"
    if figure.endswith("_p"):
        return f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else f"{value:,.9g}"


def method() -> Iterator[Block]:
    yield heading("9. Method and limits")
    yield from (paragraph(text, lead=lead) for lead, text in _METHOD.items())
