"""Section 3: the floors and prices, how each series is counted, and when the policy was set."""

from collections import defaultdict
from collections.abc import Iterator

from ....labels import Where
from ....schedules.calendar import calendar_name
from ....settings.costs import Cost
from ....text.numbers import level_words, percent
from ....times import DAY, date_of
from ...data.record import LogEntry
from ...data.terms import TrackTerms
from ..content import ReportContent
from ..document import Block, heading, note, paragraph, table
from ..words import listed, points, share, who


def policy(report: ReportContent) -> Iterator[Block]:
    record, least_scored = report.record, report.results.terms.least_scored
    yield heading("3. Policy", new_page=bool(report.paged_tracks))
    yield paragraph(
        "A track has delivered if the share of its rows that were covered is at or above its "
        "floor, and has fallen short if it is under. The verdict allows for chance. "
        "A track has met its target if the whole 95% interval of its coverage is at or above the "
        f"floor, and at least {percent(least_scored)} of the forecasts that were due and not "
        "excluded were scored. It has not met it if the whole interval is under the floor. "
        "Anything else is inconclusive."
    )
    yield from _floors(report)
    if record.policy["tolerance"] is None:
        yield note("The default is a third of the promised miss rate, up to 5 points.")

    yield from _prices(report)
    yield from _series(report)

    def cells(change: LogEntry) -> list[str]:
        author = who(change.actor, verified=change.verified)
        return [report.when(change.at), str(change.policy), author, change.what]

    yield heading("When it was set or changed", level=2)
    changes = record.policy_changes[::-1]
    yield from table(["Recorded", "Policy", "By", "*What"], changes, cells, rest_in="manifest.json")
    latest = [change for change in record.policy_changes if change.policy == "Verdicts"][-1]
    if latest.at >= record.period_ends_at:
        yield note(
            "The policy for verdicts was recorded after the period had ended, so its outcomes may "
            "have been known."
        )


def _prices(report: ReportContent) -> Iterator[Block]:
    def cells(cost: Cost) -> list[str]:
        prices = (p if isinstance(p, str) else f"{p:,.10g}" for p in cost.prices.values())
        return [str(Where.parse(cost.match)) or "Every track", *prices, cost.currency]

    if costs := report.results.terms.costs:
        yield heading("Prices", level=2)
        yield from table(["*Applies to", ">Above", ">Below", ">Width", "Currency"], costs, cells)
        yield note(
            "Per unit, and for a rate such as MW per unit and hour. The last line that matches "
            "applies. A name is that of a logged feature, whose values are in rows.csv."
        )


def _series(report: ReportContent) -> Iterator[Block]:
    """Series that are counted alike share a line."""
    alike: dict[str, dict[str, None]] = defaultdict(dict)
    for track in report.results.terms.tracks:
        alike[" ".join(_counting_rules(track))][track.series] = None

    def cells(rules: str) -> list[str]:
        return [listed([*alike[rules]][:3], len(alike[rules])), rules]

    yield heading("How each series is counted", level=2)
    yield from table(["*Series", "*Rules"], [*alike], cells)


def _counting_rules(track: TrackTerms) -> Iterator[str]:
    periods = track.periods or []
    changes = (f", then {p.period} from {date_of(p.start // DAY)}" for p in periods[1:])
    yield f"A forecast is for {periods[0].period if periods else track.period}{''.join(changes)}."
    if track.gate:
        yield f"The last one issued by {track.gate} local time counts. With none, it is late."
    if track.resample:
        yield f"Its actual is the {track.resample} of finer readings, once all have come."
    if track.calendar:
        yield f"Holidays follow the calendar {calendar_name(track.calendar)}."


def _floors(report: ReportContent) -> list[Block]:
    tracks = defaultdict(list)
    for track in report.tracks:
        tracks[track.result.level, track.result.floor].append(track.terms)

    def cells(key: tuple[float, float]) -> list[str]:
        level, floor = key
        applies_to = listed([track.title for track in tracks[key][:3]], len(tracks[key]))
        return [level_words(level), points(level - floor, level), share(floor, level), applies_to]

    return table([">Level", ">Tolerance", ">Floor", "*Applies to"], sorted(tracks), cells)
