"""The first sections: what the report is, what it concludes, and by which policy."""

from collections import Counter
from collections.abc import Iterator

from ...legacy.selection import Where
from ...text.loads import counted
from ...text.numbers import level_words, percent
from ...text.states import slice_words
from ..data.verdicts import INCONCLUSIVE, MET, NOT_MET
from ..seal import signing
from .document import Block, facts, finding, heading, note, paragraph, table
from .track_page import track_page
from .wording import Material, Subject, count, interval, share, some, who, zone_words

_MOST_ZONES = 6
_MOST_FAILED, _MOST_OTHERS = 250, 20


def headline(material: Material) -> Block:
    verdicts, total = material.results["verdicts"], len(material.tracks)
    worst = next(verdict for verdict in (NOT_MET, INCONCLUSIVE, MET) if verdicts[verdict])
    title = (
        f"Of {counted(total, 'track')}, {verdicts[MET]:,} met the coverage target, "
        f"{verdicts[NOT_MET]:,} did not, and {verdicts[INCONCLUSIVE]:,} "
        f"{'is' if verdicts[INCONCLUSIVE] == 1 else 'are'} inconclusive."
    )
    totals = material.results["totals"]
    uneven = sum(bool(track.weak_parts) for track in material.paged if track["verdict"] == MET)
    alerts = len(material.record.alerts)
    caveats = f" Of those that met it, {uneven:,} fell short in some hours or groups." * bool(
        uneven
    )
    caveats += _hindsight(material)
    caveats += f" Section 7 lists {counted(alerts, 'alert')}." * bool(alerts)
    return finding(
        INCONCLUSIVE if worst == MET and uneven else worst,
        title,
        "A track is one forecast of one series at one promised level. It has met its target only "
        "where the evidence shows coverage at or above its floor, which is that level less a "
        "tolerance. Inconclusive means that the data cannot tell. "
        f"The report scores {totals['n']:,} of {counted(totals['due'], 'forecast')} due.{caveats}",
    )


def _hindsight(material: Material) -> str:
    """Excluding known misses is the easiest way to a good verdict, so the headline owns up."""
    made = {one["id"]: one["created_at"] for one in material.record.exclusions}
    late = sum(
        one["first_outcome_at"] is not None and made[one["id"]] >= one["first_outcome_at"]
        for one in material.results["exclusions"]
    )
    return (
        f" The verdicts leave out {counted(material.results['totals']['excluded'], 'row')}, with "
        f"{counted(late, 'exclusion')} made after the outcome was known: see section 4."
    ) * bool(late)


def identity(material: Material) -> Iterator[Block]:
    record, zones = material.record, [*map(zone_words, material.zones)]
    earlier = record.restatement
    yield heading("1. Identity")
    yield facts(
        [
            ("Period", f"{material.period}, both days included"),
            (
                "Time zone",
                some(zones[:_MOST_ZONES], len(zones))
                + (
                    ". Days and hours are local to each series; other times are in UTC."
                    if len(zones) > 1
                    else ""
                ),
            ),
            ("Selection", str(Where.parse(material.terms.where)) or "Every track in the store"),
            ("Left out", _left_out(material)),
            ("Store loaded from", some(record.source_examples, record.sources)),
            (
                "Data as of",
                f"{material.when(record.issued_at)} ({zone_words(material.clock_zone)})",
            ),
            ("Status", _status(material)),
            (
                "Supersedes",
                f"Report {earlier.report} of {material.when(earlier.issued_at)}; see section 8"
                if earlier
                else "No earlier report",
            ),
            (
                "Prepared by",
                record.preparer
                + (" (signed in)" if record.preparer_verified else " (name self-declared)"),
            ),
            ("Software", f"covaudit {record.software['covaudit']}"),
            (
                "Signature",
                f"Ed25519 key {signing.fingerprint(record.public_key)}"
                if record.public_key
                else "None. Nothing shows who issued this report.",
            ),
            ("Event log", f"Event {record.seq:,}, hash {record.event_head}"),
            ("Rows", f"SHA-256 {material.results['rows_sha256']}"),
        ]
    )


def _status(material: Material) -> str:
    record, pending = material.record, material.results["totals"]["pending"]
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


def _left_out(material: Material) -> str:
    record, parts = material.record, []
    if record.unselected:
        names = some(record.unselected_examples, record.unselected)
        parts.append(
            f"{counted(record.unselected, 'track')} that the selection does not match: {names}."
        )
    if record.filtered_out:
        parts.append(f"{counted(record.filtered_out, 'row')} that do not meet its conditions.")
    if record.idle:
        names = some(record.idle_examples, record.idle)
        parts.append(f"{counted(record.idle, 'track')} with nothing due in the period: {names}.")
    return " ".join(parts) or "Nothing"


def conclusions(material: Material) -> Iterator[Block]:
    tracks, paged = material.tracks, len(material.paged)
    yield heading("2. Conclusions")
    if paged < len(tracks):
        yield from _fleet(material)
        tracks = [track for track in tracks if track["verdict"] != MET]
        if not tracks:
            yield paragraph("There are no exceptions. Every track's figures are in results.json.")
            return
        yield heading("Exceptions", level=2)
        yield paragraph(
            f"These {counted(len(tracks), 'track')} did not show that they met their target. The "
            f"first {paged:,} have a page each. Every track's figures are in results.json."
        )
    yield from table(
        [
            "*Track, worst first",
            "Verdict",
            ">Rows",
            ">Coverage",
            ">95% interval",
            ">Floor",
            ">Width",
        ],
        tracks,
        lambda t: [
            *(t.terms.title, t["verdict"], count(t["n_active"]), t.share(t["picp_active"])),
            *(interval(t.figures, t.terms.level), t.share(t["floor"]), t.width(t["mpiw"])),
        ],
        most=min(material.results["verdicts"][NOT_MET], _MOST_FAILED) + max(paged, _MOST_OTHERS),
    )
    yield note(
        "The floor is the promised level less the tolerance. Rows and coverage leave out bands of "
        "zero width. Width is the mean"
        + (", or the mean size of a set." if material.terms.sets else ".")
    )
    yield from table(
        ["*Track", "*Clearly under its target"],
        [[t.terms.title, slice_words(t.weak_parts)] for t in material.paged if t.weak_parts],
    )
    for track in material.paged:
        yield from track_page(track)


def _fleet(material: Material) -> Iterator[Block]:
    tally = Counter((track["level"], track["verdict"]) for track in material.tracks)
    yield from table(
        [
            "*Level",
            ">Tracks",
            ">Met",
            ">Not met",
            ">Inconclusive",
            ">Rows",
            ">Coverage",
            ">95% interval",
        ],
        [
            [
                *(level_words(one["level"]), count(one["tracks"])),
                *(count(tally[one["level"], verdict]) for verdict in (MET, NOT_MET, INCONCLUSIVE)),
                *(
                    count(one["n_active"]),
                    share(one["picp_active"], one["level"]),
                    interval(one, one["level"]),
                ),
            ]
            for one in material.results["levels"]
        ],
    )
    yield note(
        "Coverage is of all the level's tracks together. Hours and groups are examined only for "
        "the tracks that have a page; a report on a narrower selection gives a page to each."
    )


def policy(material: Material) -> Iterator[Block]:
    terms, record = material.terms, material.record
    yield heading("3. Policy", new_page=bool(material.paged))
    yield paragraph(
        "A track has met its target if the whole 95% interval of its coverage is at or above the "
        f"floor, and at least {percent(terms.least_scored)} of the forecasts that were due and not "
        "excluded were scored. It has not met it if the whole interval is under the floor. "
        "Anything else is inconclusive."
    )
    floors: dict[tuple[float, float], list[Subject]] = {}
    for track in material.tracks:
        floors.setdefault((track["level"], track["floor"]), []).append(track)
    yield from table(
        [">Level", ">Tolerance", ">Floor", "*Applies to"],
        [
            [
                level_words(level),
                share(level - floor, level).replace("%", " points"),
                share(floor, level),
                some([track.terms.title for track in tracks[:3]], len(tracks)),
            ]
            for (level, floor), tracks in sorted(floors.items())
        ],
    )
    if record.policy["tolerance"] is None:
        yield note("The default is a third of the promised miss rate, up to 5 points.")
    yield heading("When it was set or changed", level=2)
    yield from table(
        ["Recorded", "Policy", "By", "*What"],
        [
            [
                material.when(one["at"]),
                one["policy"],
                who(one["actor"], verified=one["verified"]),
                one["what"],
            ]
            for one in reversed(record.policy_changes)
        ],
        rest_in="manifest.json",
    )
    latest = [one for one in record.policy_changes if one["policy"] == "Verdicts"][-1]
    if latest["at"] >= record.period_ends_at:
        yield note(
            "The policy for verdicts was recorded after the period had ended, so its outcomes may "
            "have been known."
        )
