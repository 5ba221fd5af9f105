"""The middle sections: the reconciliation, the slices across tracks, and the backtests."""

import math
from collections.abc import Iterator
from itertools import groupby

from ...text.loads import counted
from ...text.numbers import UNKNOWN, level_words
from ..data.results import PARTS_OF_DUE
from ..data.slices import Row
from ..data.terms import title_of
from .charts import reliability_chart
from .document import MOST_ROWS, PAGE_WIDTH, Block, charts, heading, note, paragraph, table
from .track_page import date_labels
from .wording import Material, Subject, count, interval, p_value, share

_MONTHS_ACROSS, _CURVES_ACROSS = 6, 3
_POOLED = (">Tracks", ">Rows", ">Coverage", ">95% interval", "Finding")


def reconciliation(material: Material) -> Iterator[Block]:
    totals, parts = material.results["totals"], ("due", *PARTS_OF_DUE)
    yield heading("4. Reconciliation")
    yield paragraph(
        "{due:,} due = {n:,} scored + {pending:,} pending + {missing:,} missing + {late:,} late + "
        "{excluded:,} excluded. Each is one row of rows.csv.".format_map(totals)
    )
    tracks = sorted(material.tracks, key=lambda track: track["n"] / track["due"])
    if len(tracks) > MOST_ROWS:
        tracks = [track for track in tracks if track["n"] < track["due"]]
    yield from table(
        [
            "*Track, least complete first",
            ">Due",
            ">Scored",
            ">Pending",
            ">Missing",
            ">Late",
            ">Excluded",
        ],
        tracks,
        lambda track: [track.terms.title, *(count(track[name]) for name in parts)],
    )
    yield note(
        "Pending: forecast, but no actual has come. Missing: the track's own schedule called for a "
        "forecast and none was logged, also after its last one. Late: issued after its period had "
        "ended. Excluded: inside a declared exclusion."
    )
    yield from _rejected(material)
    yield from _exclusions(material)


def _rejected(material: Material) -> Iterator[Block]:
    counts = material.record.input_rows
    yield heading("Rejected input", level=2)
    yield paragraph(
        f"The store's {counted(counts['loads'], 'standing load')} brought "
        f"{counted(counts['loaded'], 'row')}; {counts['duplicate']:,} more were duplicates and "
        f"{counts['rejected']:,} were rejected. A rejected row may have no readable series or "
        "time, so these counts are for the whole store."
    )
    yield from table(
        ["Load", "*Source", "Loaded at", ">Loaded", ">Rejected", "*First reason"],
        [
            [
                *(
                    f"{one['id']}{' (undone)' * one['undone']}",
                    one["source"],
                    material.when(one["loaded_at"]),
                ),
                *(count(one["loaded"]), count(one["rejected"]), one["first_reason"] or UNKNOWN),
            ]
            for one in material.record.loads
        ],
        most=15,
        rest_in="manifest.json",
    )


def _exclusions(material: Material) -> Iterator[Block]:
    yield heading("Exclusion register", level=2)
    if not material.record.exclusions:
        yield paragraph("No exclusion bears on these tracks in this period.")
        return
    effects = {one["id"]: one for one in material.results["exclusions"]}
    rows = []
    for one in material.record.exclusions:
        effect = effects.get(one["id"], {})
        made = f"{one['author']}, {material.when(one['created_at'])}"
        if (known := effect.get("first_outcome_at")) is not None:
            made += f", {'AFTER' if one['created_at'] >= known else 'before'} the outcome was known"
        rows.append(
            [
                f"{one['id']}{' (revoked)' * one['revoked']}",
                f"{one['scope'] or 'Every track'}, {one['starts']} to {one['ends']}",
                *(one["reason"], made, *(count(effect.get(n)) for n in ("rows", "hits", "misses"))),
            ]
        )
    header = ["No.", "*Covers", "*Reason", "*Made by", ">Rows", ">Hits", ">Misses"]
    yield from table(header, rows, rest_in="manifest.json")
    yield note("An outcome counts as known once its period has ended. Exclusions may overlap.")
    yield from table(
        ["*Track", ">Rows, as reported", ">Coverage", ">Rows, with the excluded", ">Coverage"],
        [
            [
                t.terms.title,
                count(t["n_active"]),
                t.share(t["picp_active"]),
                count(whole["n_active"]),
                t.share(whole["picp_active"]),
            ]
            for t in material.tracks
            if (whole := t["without_exclusions"])
        ],
    )


def slices(material: Material) -> Iterator[Block]:
    results = material.results
    yield heading("5. Trend, groups and reliability")
    yield paragraph(
        "Each track's page in section 2 has its trend, hours, groups and worst episodes. "
        "This section sets the tracks side by side."
    )
    yield heading("Coverage by month, with its rows", level=2)
    yield from _months(material)
    yield from _groups(results["groups"])
    yield heading("Reliability across levels", level=2)
    yield from _reliability(results["reliability"])


def _months(material: Material) -> Iterator[Block]:
    lines = [(t.terms.title, t.terms.level, t["months"]) for t in material.paged]
    for one in material.results["levels"]:
        if one["tracks"] > 1:
            months = [m for m in material.results["months"] if m["level"] == one["level"]]
            lines.append(
                (
                    f"All {one['tracks']:,} tracks at {level_words(one['level'])}",
                    one["level"],
                    months,
                )
            )
    starts = sorted({month["from"] for *_, months in lines for month in months})
    across = math.ceil(len(starts) / math.ceil(len(starts) / _MONTHS_ACROSS)) if starts else 1
    for first in range(0, len(starts), across):
        shown, rows = starts[first : first + across], []
        for title, level, months in lines:
            cells = {
                m["from"]: f"{share(m['picp_active'], level)} ({m['n_active']:,})" for m in months
            }
            if cells.keys() & shown:
                rows.append([title, *(cells.get(start, UNKNOWN) for start in shown)])
        labels = date_labels([{"from": start} for start in shown], weeks=False)
        yield from table(["*Track", *(f">{label}" for label in labels)], rows, most=len(rows))


def _groups(groups: dict[str, list[Row]]) -> Iterator[Block]:
    """Only groups that tell something which no track's own page does."""
    rows = [
        [f"{key} = {cell['value']}", *_pooled(cell)]
        for key, cells in groups.items()
        if len({cell["value"] for cell in cells}) > 1
        and any(cell["tracks"] > 1 for cell in cells if cell["value"])
        for cell in cells
        if cell["value"]
    ]
    if rows:
        yield heading("Coverage by group, across tracks", level=2)
        yield from table(["*Group", ">Level", *_POOLED], sorted(rows, key=lambda row: not row[-1]))
        yield note("These intervals rest on the period's own days, without its history.")


def _pooled(cell: Row) -> list[str]:
    level = cell["level"]
    return [
        *(level_words(level), count(cell["tracks"]), count(cell["n_active"])),
        *(share(cell["picp_active"], level), interval(cell, level), "under target" * cell["under"]),
    ]


def _reliability(cells: list[Row]) -> Iterator[Block]:
    def name(cell: Row) -> str:
        series, model, horizon = (cell.get(key, "") for key in ("series", "model", "horizon"))
        return title_of((series or "All series", model, horizon, 1)).rpartition(", ")[0]

    curves = [(title, [c for c in own if c["n_active"]]) for title, own in groupby(cells, name)]
    drawn = [
        (title, reliability_chart(curve, width=PAGE_WIDTH // _CURVES_ACROSS))
        for title, curve in curves
        if len(curve) > 1
    ]
    for first in range(0, len(drawn), _CURVES_ACROSS):
        yield charts(drawn[first : first + _CURVES_ACROSS], width=PAGE_WIDTH // _CURVES_ACROSS)
    if drawn:
        yield note("Coverage (up) against the promised level (across). On the diagonal they agree.")
    else:
        yield paragraph(
            "No forecast was scored at more than one level, so there is no curve to draw."
        )
    if drawn or (len(cells) > 1 and any(cell["tracks"] > 1 for cell in cells)):
        yield from table(["*Forecast", ">Level", *_POOLED], [[name(c), *_pooled(c)] for c in cells])


def backtests(material: Material) -> Iterator[Block]:
    yield heading("6. Classical backtests")
    yield paragraph(
        "Kupiec's test asks whether the miss rate is the promised one, and Christoffersen's "
        "whether a miss makes the next one likelier; the joint test asks both. The zone is "
        "green, yellow or red as the binomial probability of at most this many misses passes "
        "95% and 99.99%, in the manner of the Basel traffic light."
    )
    yield paragraph(
        "Forecast errors mostly come in runs, and these tests then reject a correct band far more "
        "often than their p-values say. They are given because validators expect them. No verdict "
        "rests on them.",
        lead="All of them assume independent rows.",
    )
    tracks, most = material.tracks, max(25, len(material.paged))
    yield from _tests(tracks, "backtests", "*Every row", most)
    yield from _tests(
        [track for track in tracks if track.tested_at_hour],
        "backtests_at_hour",
        f"*One row a day, at {material.terms.backtest_hour:02}:00",
        most,
    )
    yield note(
        "Each test gives its likelihood ratio and, in brackets, its p-value. No transition is "
        "counted across a gap, between tracks, or between rows that share a target."
    )


def _tests(tracks: list[Subject], name: str, title: str, most: int) -> list[Block]:
    def test(found: Row, test: str) -> str:
        ratio = found[f"{test}_lr"]
        return UNKNOWN if ratio is None else f"{ratio:,.2f} ({p_value(found[f'{test}_p'])})"

    def cells(track: Subject) -> list[str]:
        found = track[name]
        return [
            *(track.terms.title, count(found["n"]), count(found["misses"])),
            *(test(found, one) for one in ("kupiec", "independence", "conditional_coverage")),
            found["zone"] or UNKNOWN,
        ]

    header = [title, ">Rows", ">Misses", ">Kupiec", ">Independence", ">Joint", "Zone"]
    return table(header, tracks, cells, most=most)
