"""Section 7: alerts, what people did about them, corrections, and gaps between checks."""

from collections.abc import Iterator

from ....text.numbers import counted
from ....times import DAY, HOUR
from ...data.record import LONGEST_PAUSE, AlertEntry, CorrectionEntry, MonitoringGap
from ..content import ReportContent
from ..document import Block, heading, paragraph, table

_BASES = {"served": "As served", "replayed": "Replayed, since no served bounds were logged"}


def oversight(report: ReportContent) -> Iterator[Block]:
    record = report.record
    yield heading("7. Alerts, actions and corrections")
    yield from _alerts(report) or [
        paragraph("No alert was recorded for these tracks on the days of the period.")
    ]
    yield heading("Who did what", level=2)
    yield from report.log_table(record.actions) or [paragraph("No action was recorded.")]
    yield heading("Corrections and their effect", level=2)
    yield from table(
        ["No.", "*Track", "Method", "Status", "*Effect, from approval to the date of this report"],
        record.corrections,
        _correction_cells,
        rest_in="manifest.json",
    ) or [paragraph("No correction was proposed or in force.")]
    yield heading("Gaps in monitoring", level=2)
    yield from _gaps(report)


def _alerts(report: ReportContent) -> list[Block]:
    def cells(alert: AlertEntry) -> list[str]:
        return [
            f"{alert.id}, {alert.kind}",
            alert.name + (f" ({alert.slice})" if alert.slice else ""),
            alert.fired_on + (f" to {alert.resolved_on}" if alert.resolved_on else ", still open"),
            f"{alert.summary} Recorded {report.when(alert.recorded_at)}"
            + (f"; {alert.resolution}." if alert.resolution else "."),
        ]

    header = ["Alert", "*On", "Days of the data", "*Finding"]
    return table(header, report.record.alerts, cells, most=40, rest_in="manifest.json")


def _correction_cells(correction: CorrectionEntry) -> list[str]:
    number = f"{correction.id}" + (f", for alert {correction.alert}" if correction.alert else "")
    effect = "None: it was not approved."
    if correction.basis:
        effect = f"{_BASES[correction.basis]}: {correction.effect}."
    return [number, correction.track, correction.method, correction.status, effect]


def _gaps(report: ReportContent) -> Iterator[Block]:
    def cells(gap: MonitoringGap) -> list[str]:
        return [report.when(gap.from_), report.when(gap.to), f"{(gap.to - gap.from_) / DAY:,.1f}"]

    checks, gaps = report.record.checks, report.record.gaps
    if not checks:
        yield paragraph("No check ran during the period. Any alert on it was raised afterwards.")
        return
    yield paragraph(
        f"{counted(checks, 'check')} ran during the period, with "
        f"{counted(len(gaps), 'gap')} of over {LONGEST_PAUSE // HOUR} hours."
    )
    yield from table(["*No check ran from", "*To", ">Days"], gaps, cells, rest_in="manifest.json")
