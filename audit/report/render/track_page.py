"""One track's conclusion, on one page."""

from collections.abc import Iterator
from datetime import date

from ...periods import Period
from ...text.loads import counted
from ...text.numbers import amount, level_words, percent
from ...text.states import slice_words
from ...times import DAY, HOUR
from ..data.slices import Row
from ..data.verdicts import MET
from .charts import coverage_chart
from .document import PAGE_WIDTH, Block, charts, facts, finding, heading, note, paragraph, table
from .wording import Subject, clock_time, count, interval, zone_words

_MOST_GROUPS = 8
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def track_page(track: Subject) -> Iterator[Block]:
    yield heading(track.terms.title, level=2, new_page=True)
    yield finding(track["verdict"], _title(track), " ".join(_reasons(track)))
    yield facts(_figures(track), across=2)
    yield paragraph(_reach(track), lead="What the data could have shown.")
    if raw := track["raw_bounds"]:
        yield paragraph(
            "The figures are for the bounds as served. Before correction, the model's own bounds "
            f"covered {track.share(raw['picp_active'])} of {raw['n_active']:,}"
            + (
                f", with a mean width of {track.width(raw['mpiw'])}."
                if raw["mpiw"] is not None
                else "."
            ),
            lead="Served and raw.",
        )
    if track["n_active"]:
        yield from _charts(track)
    yield from _groups(track)
    yield from _episodes(track)


def _title(track: Subject) -> str:
    uneven = track["verdict"] == MET and track.weak_parts
    return "Met overall, but not everywhere" if uneven else str(track["verdict"]).capitalize()


def _reasons(track: Subject) -> Iterator[str]:
    level, ground, floor = track.terms.level, track["ground"], track.share(track["floor"])
    if track["n_active"]:
        banded = " with a band of some width" if track["zero_width"] else ""
        side = (
            "lies under"
            if ground == "under"
            else "includes"
            if track["picp_low"] < track["floor"]
            else "lies at or above"
        )
        yield (
            f"Coverage was {track.share(track['picp_active'])} of "
            f"{counted(track['n_active'], 'forecast')}{banded}, "
            f"against a target of {level_words(level)}. Its 95% interval, "
            f"{interval(track.figures, level)}, {side} the floor of {floor}."
        )
    else:
        yield "No forecast with a band of some width was scored."
    if ground.startswith("zero_width"):
        yield (
            f"With the {track['zero_width']:,} bands of zero width, coverage was "
            f"{track.share(track['picp'])} ({track.share(track['all_rows_low'])} to "
            f"{track.share(track['all_rows_high'])}), which "
            f"{'is under' if ground.endswith('under') else 'may be under'} the floor of {floor}."
        )
    if ground == "incomplete":
        yield f"But only {percent(track['scored_share'])} of the forecasts due were scored."
    elif ground == "straddles":
        yield "The data cannot tell whether coverage was within the tolerance."
    if ground != "under" and track["n_active"] and track["picp_high"] < level:
        yield "It does show that coverage was under the target itself."
    if weak := track.weak_parts:
        opening = "But it" if track["verdict"] == MET else "It"
        yield f"{opening} was clearly under the target {slice_words(weak)}."
    elif track["n_active"] and track["picp_low"] > (1 + level) / 2:
        yield "It missed less than half as often as promised, so it may be needlessly cautious."
    if track["excluded"]:
        kept = track["without_exclusions"]
        coverage = track.share(kept["picp_active"])
        yield f"With the excluded rows counted, coverage was {coverage} of {kept['n_active']:,}."


def _figures(track: Subject) -> Iterator[tuple[str, str]]:
    terms = track.terms
    yield "Scored (n)", f"{track['n']:,} of {track['due']:,} due"
    yield "Covered (PICP)", f"{track['covered']:,} ({track.share(track['picp'])})"
    if track.sets:
        yield "Missed", count(track["n"] - track["covered"])
        yield "Mean set size", track.width(track["mpiw"])
        return
    tails = {"below": terms.lower_quantile or 0, "above": 1 - (terms.upper_quantile or 1)}
    for side, promised in tails.items():
        if promised:
            misses, rows = track[f"{side}_active"], track["n_active"]
            seen = track.share(misses / rows if rows else None) + (
                f" of {rows:,}" if track["zero_width"] else ""
            )
            yield f"{side.title()} the band", f"{misses:,} ({seen}; target {level_words(promised)})"
    if all(tails.values()):
        yield "Mean width (MPIW)", track.width(track["mpiw"])
    yield (
        "Interval score" if all(tails.values()) else "Pinball loss",
        amount(track["interval_score"], terms.unit),
    )
    for name in ("zero_width", "crossed", "unbounded"):
        if track[name]:
            yield name.replace("_", " ").capitalize(), count(track[name])


def _reach(track: Subject) -> str:
    if not track["n_active"]:
        return "Nothing, since there are no rows to judge."
    level, worth = track.terms.level, ""
    if track["design_effect"] > 1.05:
        worth = (
            f"Allowing for runs of misses, the {track['n_active']:,} rows are worth about "
            f"{counted(max(round(track['observations']), 1), 'independent one')}. "
        )
    if (smallest := track["smallest_shortfall"]) is None:
        return f"{worth}No shortfall, however large, could have been shown with so few rows."
    return (
        f"{worth}The smallest shortfall that would have been found “not met” is "
        f"{track.points(smallest)}, a coverage under {track.share(level - smallest)}. A true "
        f"coverage of {track.share(level - track['likely_shortfall'])} would be caught "
        "four times in five."
    )


def _charts(track: Subject) -> Iterator[Block]:
    page = track["page"]
    trend = page["weeks"] or track["months"]
    drawn = [
        (
            f"By {'week' if page['weeks'] else 'month'}",
            trend,
            date_labels(trend, weeks=bool(page["weeks"])),
        )
    ]
    if page["hours"]:
        known = {int(cell["value"]): cell for cell in page["hours"]}
        hours = [known.get(hour, {"n_active": 0}) for hour in range(24)]
        drawn.append(
            (
                f"By hour of the day ({zone_words(track.terms.zone)})",
                hours,
                [f"{h:02}:00" for h in range(24)],
            )
        )
    for caption, cells, labels in drawn:
        svg = coverage_chart(cells, labels, track.terms.level, track["floor"], width=PAGE_WIDTH)
        yield charts([(caption, svg)], width=PAGE_WIDTH)
    yield note(
        "Coverage with its 95% interval. The solid line is the target and the dashed one the "
        f"floor. A triangle marks a {'week' if page['weeks'] else 'month'} whose whole "
        "interval is under the floor"
        + (", or an hour that is under the target beyond chance." if page["hours"] else ".")
    )


def date_labels(cells: list[Row], *, weeks: bool) -> list[str]:
    days = [date.fromisoformat(cell["from"]) for cell in cells]
    return [
        f"{d.day} {_MONTHS[d.month - 1]}" if weeks else f"{_MONTHS[d.month - 1]} {d.year}"
        for d in days
    ]


def _groups(track: Subject) -> Iterator[Block]:
    cells = [(key, cell) for key, found in track["page"]["groups"].items() for cell in found]
    if len(cells) > _MOST_GROUPS:
        cells.sort(key=lambda pair: (not pair[1]["under"], round(pair[1]["picp_high"] or 2, 6)))
    yield from table(
        [
            "*Group, worst first" if len(cells) > _MOST_GROUPS else "*Group",
            *(
                ">Rows",
                ">Coverage",
                ">95% interval",
                ">Set size" if track.sets else ">Width",
                "Finding",
            ),
        ],
        [
            [
                *(
                    f"{key} = {cell['value'] or '(none)'}",
                    count(cell["n_active"]),
                    track.share(cell["picp_active"]),
                ),
                *(
                    interval(cell, track.terms.level),
                    track.width(cell["mpiw"]),
                    "under target" * cell["under"],
                ),
            ]
            for key, cell in cells
        ],
        most=_MOST_GROUPS,
    )


def _episodes(track: Subject) -> Iterator[Block]:
    unit, timed = track.terms.unit, track["page"]["hours"] is not None
    header = ["*Longest and largest runs of misses", ">Lasted", ">Misses"]
    rows = []
    for run in track["page"]["episodes"]:
        first, last = (
            clock_time(run[end]) if timed else run[end][:10] for end in ("first", "last")
        )
        row = [
            first if first == last else f"{first} to {last}",
            _duration(track, run["targets"]),
            count(run["misses"]),
        ]
        if not track.sets:
            side = {0: "below", run["misses"]: "above"}.get(run["above"], "both")
            row += [side, amount(run["largest"], unit), amount(run["size"], unit)]
        rows.append(row)
    yield from table(header if track.sets else [*header, "Side", ">Furthest out", ">Summed"], rows)


def _duration(track: Subject, targets: int) -> str:
    """From the start of the first target's period to the end of the last one's."""
    period = Period.parse(track.terms.period)
    periods = (targets - 1) * track.terms.step + 1
    if period.months:
        return counted(periods * period.months, "month")
    seconds = periods * period.seconds
    return f"{seconds / HOUR:.4g} h" if period.sub_daily else counted(seconds // DAY, "day")
