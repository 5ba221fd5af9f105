"""Section 1: what the report covers, who issued it and when."""

from collections.abc import Iterator

from ....labels import Where
from ....text.numbers import counted
from ...data.record import ReportRecord
from ...seal.signing import fingerprint
from ..content import ReportContent
from ..document import Block, facts, heading
from ..words import listed, zone_words

_MOST_ZONES = 6


def identity(report: ReportContent) -> Iterator[Block]:
    record, results = report.record, report.results
    used = sorted({track.zone for track in results.terms.tracks})
    zones = listed([*map(zone_words, used[:_MOST_ZONES])], len(used))
    if len(used) > 1:
        zones += ". Days and hours are local to each series; other times are in UTC."
    supersedes, signature = "No earlier report", "None. Nothing shows who issued this report."
    if earlier := record.restatement:
        supersedes = f"Report {earlier.report} of {report.when(earlier.issued_at)}; see section 8"
    if record.public_key:
        signature = f"Ed25519 key {fingerprint(record.public_key)}"
    name_basis = "signed in" if record.preparer_verified else "name self-declared"
    as_of = f"{report.when(record.issued_at)} ({zone_words(results.terms.clock_zone)})"
    yield heading("1. Identity")
    yield facts(
        [
            ("Period", f"{report.period}, both days included"),
            ("Time zone", zones),
            ("Selection", str(Where.parse(results.terms.where)) or "Every track in the store"),
            ("Left out", " ".join(_left_out(record)) or "Nothing"),
            ("Store loaded from", listed(record.source_examples, record.sources)),
            ("Data as of", as_of),
            ("Status", _status(record, results.totals.pending)),
            ("Supersedes", supersedes),
            ("Prepared by", f"{record.preparer} ({name_basis})"),
            ("Software", f"covaudit {record.software['covaudit']}"),
            ("Signature", signature),
            ("Event log", f"Event {record.seq:,}, hash {record.event_head}"),
            ("Rows", f"SHA-256 {results.rows_sha256}"),
        ]
    )


def _status(record: ReportRecord, pending: int) -> str:
    if record.issued_at < record.period_ends_at:
        return "Provisional: the period has not ended."
    waiting, wait = f"no actual for {counted(pending, 'forecast')}", record.policy["final_after"]
    if not pending and record.final:
        return "Final: the period has ended, and no actual is awaited."
    if not pending:
        return f"Provisional: a log stops short. Its rows are awaited for {wait} after the period."
    if record.final:
        return f"Final: the wait of {wait} after the period is over, with {waiting}."
    return f"Provisional: there is {waiting} yet. Actuals are awaited for {wait} after the period."


def _left_out(record: ReportRecord) -> Iterator[str]:
    if record.unselected:
        yield f"{counted(record.unselected, 'track')} that the selection does not match."
    if record.filtered_out:
        yield f"{counted(record.filtered_out, 'row')} that do not meet its conditions."
    if record.idle:
        names = listed(record.idle_examples, record.idle)
        yield f"{counted(record.idle, 'track')} with nothing due in the period: {names}."
