"""One track's conclusion, on one page."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from ....metrics.aggregate import form_of
from ....metrics.definitions import METRICS, Format
from ....periods import period_at
from ....text.metrics import TOTALS
from ....text.numbers import amount, counted, level_words, percent
from ....text.states import slice_words
from ....times import HOUR
from ...data.results import MissRun, SliceFigures, TrackDetails
from ...data.verdicts import INCONCLUSIVE, MET, NOT_MET
from ..charts import bounds_chart, coverage_chart
from ..document import PAGE_WIDTH, Block, charts, facts, finding, heading, note, paragraph, table
from ..track import ReportedTrack
from ..words import COVERAGE_HEADER, count, coverage_cells, date_label, points, zone_words

_MOST_GROUPS = 6


def track_page(track: ReportedTrack) -> Iterator[Block]:
    result, page = track.result, track.result.page
    if page is None:
        return
    title = f"{track.delivery.capitalize()}: {track.against_floor}"
    if result.delivered and track.weak_slices:
        title = f"Delivered overall, but not everywhere: {track.against_floor}"
    tone = {True: MET, False: NOT_MET, None: INCONCLUSIVE}[result.delivered]
    yield heading(track.terms.title, level=2, new_page=True)
    yield finding(tone, title, " ".join(_reasons(track)))
    yield facts(_figures(track), across=2)
    yield paragraph(_detectable_shortfall(track), lead="What the data could have shown.")
    if raw := result.raw_bounds:
        width = "" if raw.mpiw is None else f", with a mean width of {track.width(raw.mpiw)}"
        yield paragraph(
            "The figures are for the bounds as served. Before correction, the model's own bounds "
            f"covered {track.share(raw.picp_active)} of {raw.n_active:,}{width}.",
            lead="Served and raw.",
        )
    if result.n_active:
        yield from _charts(track, page)
    yield from _groups(track, page)
    yield from _runs_of_misses(track, page)


def _reasons(track: ReportedTrack) -> Iterator[str]:
    result = track.result
    level, ground, floor = result.level, result.ground, track.share(result.floor)
    low = result.chance_low  # None without an active row
    if track.basel_zone:
        yield track.basel_words
    if low is not None:
        banded = " with a band of some width" if result.zero_width else ""
        side = "includes" if low < result.floor else "lies at or above"
        yield (
            f"Coverage was {track.share(result.picp_active)} of "
            f"{counted(result.n_active, 'forecast')}{banded}, against a target of "
            f"{level_words(level)}. Its 95% interval, {track.chance_interval}, "
            f"{'lies under' if ground == 'under' else side} the floor of {floor}."
        )
    if ground in ("zero_width_under", "zero_width_straddles"):
        yield (
            f"With the {result.zero_width:,} bands of zero width, coverage was "
            f"{track.share(result.picp)} ({track.share(result.all_rows_low)} to "
            f"{track.share(result.all_rows_high)}), which "
            f"{'is' if ground == 'zero_width_under' else 'may be'} under the floor of {floor}."
        )
    elif ground == "incomplete":
        yield f"But only {percent(result.scored_share)} of the forecasts due were scored."
    if low is not None and ground != "incomplete":
        yield track.chance_words
    yield from track.target_words()
    if weak := track.weak_slices:
        opening = "But it" if result.delivered else "It"
        yield f"{opening} was clearly under the target {slice_words(weak)}."
    elif low is not None and low > (1 + level) / 2:
        yield "It missed less than half as often as promised, so it may be needlessly cautious."
    if whole := result.without_exclusions:
        coverage = track.share(whole.picp_active)
        yield f"With the excluded rows counted, coverage was {coverage} of {whole.n_active:,}."


def _figures(track: ReportedTrack) -> Iterator[tuple[str, str]]:
    """The declared figures, then later ones as the table of metrics has them."""
    result = track.result
    yield "Scored (n)", f"{result.n:,} of {result.due:,} due"
    yield "Covered (PICP)", f"{result.covered:,} ({track.share(result.picp)})"
    if track.is_set:
        yield "Missed", count(result.n - result.covered)
        yield "Mean set size", track.width(result.mpiw)
    else:
        yield from _band_figures(track)
    low, high = track.terms.lower_quantile, track.terms.upper_quantile
    open_side = "surplus" if low == 0 else "shortfall" if high == 1 else None
    for name, value in result.later_metrics.items():
        metric = METRICS[name]
        # `total` gives the energy
        if value is None or metric.format is Format.ENERGY or name == open_side:
            continue
        words = {Format.COUNT: count, Format.SHARE: track.share}.get(metric.format, track.width)
        label = metric.label_for(form_of(track.stored))
        yield label, track.total(name) if name in TOTALS else words(value)


def _band_figures(track: ReportedTrack) -> Iterator[tuple[str, str]]:
    terms, result, rows = track.terms, track.result, track.result.n_active
    lower_tail, upper_tail = terms.lower_quantile or 0, 1 - (terms.upper_quantile or 1)
    for label, promised, misses in (
        ("Below the band", lower_tail, result.below_active or 0),
        ("Above the band", upper_tail, result.above_active or 0),
    ):
        if promised:
            seen = track.share(misses / rows if rows else None)
            seen += f" of {rows:,}" if result.zero_width else ""
            yield label, f"{misses:,} ({seen}; target {level_words(promised)})"
    if two_sided := lower_tail and upper_tail:
        yield "Mean width (MPIW)", track.width(result.mpiw)
    score = amount(result.interval_score, terms.unit)
    yield "Interval score" if two_sided else "Pinball loss", score
    for name in ("zero_width", "crossed", "unbounded"):
        if bands := getattr(result, name):
            yield name.replace("_", " ").capitalize(), count(bands)


def _detectable_shortfall(track: ReportedTrack) -> str:
    result = track.result
    if not result.n_active:
        return "Nothing, since there are no rows to judge."
    level, smallest, likely = result.level, result.smallest_shortfall, result.likely_shortfall
    worth, observations = "", result.chance_observations or result.n_active
    if result.n_active > 1.05 * observations:
        basis = (
            "Going by the runs of misses in its healthy past"
            if result.past_periods
            else "Without enough of a past to tell how misses cluster"
        )
        worth = (
            f"{basis}, the {result.n_active:,} rows count as "
            f"{counted(max(round(observations), 1), 'independent one')}. "
        )
    if smallest is None or likely is None:
        return f"{worth}No shortfall, however large, could have been shown with so few rows."
    return (
        f"{worth}The smallest shortfall that would have been found “not met” is "
        f"{points(smallest, level)}, a coverage under {track.share(level - smallest)}. A true "
        f"coverage of {track.share(level - likely)} would be caught four times in five."
    )


def _charts(track: ReportedTrack, page: TrackDetails) -> Iterator[Block]:
    def chart(caption: str, slices: Sequence[SliceFigures | None], labels: list[str]) -> Block:
        level, floor = track.result.level, track.result.floor
        svg = coverage_chart(slices, labels, level, floor, width=PAGE_WIDTH)
        return charts([(caption, svg)], width=PAGE_WIDTH)

    if drawn := page.observations:
        caption = "Actuals (dots) against the bounds, with each exception as a triangle"
        labels = [date_label(row.day) for row in drawn]
        yield charts([(caption, bounds_chart(drawn, labels, width=PAGE_WIDTH))], width=PAGE_WIDTH)
        return  # a month has too few such rows for a coverage
    trend, step = (page.weeks, "week") if page.weeks else (track.result.by_month, "month")
    yield chart(f"By {step}", trend, [date_label(s.from_, week=step == "week") for s in trend])
    if page.hours:
        by_hour = {hour.value: hour for hour in page.hours}
        yield chart(
            f"By hour of the day ({zone_words(track.terms.zone)})",
            [by_hour.get(str(hour)) for hour in range(24)],
            [f"{hour:02}:00" for hour in range(24)],
        )
    yield note(
        "Coverage with its 95% interval. The solid line is the target and the dashed one the "
        f"floor. A triangle marks a {step} whose whole interval is under the floor"
        + (", or an hour that is under the target beyond chance." if page.hours else ".")
    )


def _groups(track: ReportedTrack, page: TrackDetails) -> list[Block]:
    def cells(row: tuple[str, SliceFigures]) -> list[str]:
        key, group = row
        name, width = f"{key} = {group.value or '(none)'}", track.width(group.mpiw)
        coverage = coverage_cells(group, track.terms.level)
        return [name, *coverage, width, "under target" if group.under else ""]

    rows, title = [(key, g) for key, groups in page.groups.items() for g in groups], "*Group"
    if len(rows) > _MOST_GROUPS:
        rows.sort(key=lambda row: (not row[1].under, round(row[1].picp_high or 2, 6)))
        title += ", worst first"
    header = [title, *COVERAGE_HEADER, ">Set size" if track.is_set else ">Width", "Finding"]
    return table(header, rows, cells, most=_MOST_GROUPS)


def _runs_of_misses(track: ReportedTrack, page: TrackDetails) -> list[Block]:
    def cells(run: MissRun) -> list[str]:
        row = [track.dates(run), _duration(track, run), count(run.misses)]
        if track.is_set:
            return row
        return [*row, run.side, amount(run.largest, track.terms.unit), track.size(run)]

    sizes = () if track.is_set else ("Side", ">Furthest out", ">In all")
    header = ["*Longest and largest runs of misses", ">Lasted", ">Misses", *sizes]
    return table(header, page.episodes, cells)


def _duration(track: ReportedTrack, run: MissRun) -> str:
    """From the start of the first target's period to the end of the last one's."""
    calendar = track.catalog.owner(track.stored).calendar
    first, last = (datetime.fromisoformat(iso) for iso in (run.first, run.last))
    period = period_at(calendar.timeline, int(last.replace(tzinfo=UTC).timestamp()))
    if period.months:
        months = 12 * (last.year - first.year) + last.month - first.month
        return counted(months + period.months, "month")
    if period.sub_daily:
        return f"{((last - first).total_seconds() + period.seconds) / HOUR:.4g} h"
    return counted((period.last_date(last.date()) - first.date()).days + 1, "day")
