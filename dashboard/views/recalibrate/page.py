"""The Recalibrate page: what to do about a track, and the replay that says so."""

from typing import Any

import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts import corrections as charts
from covaudit.conformal.methods import INTERVAL_METHODS, METHODS, SET_METHODS
from covaudit.corrections.backtest import MOST_VALUES
from covaudit.legacy.keys import WEEKDAYS
from covaudit.store.corrections import APPROVED, STANDING
from covaudit.text.export import records
from covaudit.text.numbers import UNKNOWN, amount, percent

from ... import links, picker, replays, widgets, words
from ...picker import Picked
from ...replays import Study
from ...session import audit, cached
from . import lifecycle

_MOST_ROWS_COMPARED_UNASKED = 30_000  # since that takes eight more replays
_ANSWERS = {
    "restores": "Apply {method}: it wins back lost coverage",
    "sharper": "Apply {method}: it gives a sharper forecast",
    "no change": "No change is recommended",
    "needs fixing": "A correction by {method} would not mend this",
    "thin": "Too little data to judge a correction",
}


def render() -> None:
    top = st.container()
    track = picker.pick_track()
    history = records(audit().corrections(where=track.where))
    # A link from an alert opens on what was proposed for it.
    standing = [one for one in history if one["status"] in STANDING][-1:]
    methods = SET_METHODS if track.sets else INTERVAL_METHODS
    usual = standing[0] if standing else vars(cached(Audit.usual_recipe, track.id))
    keys = cached(Audit.correction_keys, where=track.where)
    keys = list(dict.fromkeys(filter(None, [*keys, usual["by"]])))
    left, middle, right = st.columns([3, 2, 3.2], vertical_alignment="bottom")
    _forget_unless("method", methods)
    _forget_unless("by", ["none", *keys])
    with left:
        method = str(links.choice("Method", "method", methods, default=usual["method"]))
    with middle:
        by = links.choice("Mondrian by", "by", ["none", *keys], default=usual["by"] or "none")
    aci = track.sets and right.toggle("Steer the level with ACI", value=usual["aci"])
    recipe = {"method": method, "by": by, "aci": aci}
    with st.spinner("Replaying the log"):
        found = cached(replays.study, track, None, **recipe)
    summary = found.summary
    answer = _ANSWERS[summary["verdict"]]
    if APPROVED in lifecycle.standing_as(recipe, history):
        answer = "A correction by {method} is in force"
    with top:
        words.headline(answer.format(method=method), detail=summary["reason"])

    lifecycle.next_step(track, summary, recipe, history)
    lifecycle.receipt(track, history)
    if found.daily.empty:
        return
    _effect(track, found)
    if not track.sets:
        _band(track, recipe, found)
    compared = replays.asked_for(
        track, "Compare the methods and the groups", above=_MOST_ROWS_COMPARED_UNASKED
    )
    if compared:
        _methods(track, recipe, found.extent)
    _workings(track, found)
    if compared and keys:
        _groups(track, recipe, keys)
    lifecycle.history_table(history)
    links.page_link("Back to the track", "track", track.where)


def _forget_unless(parameter: str, options: Any) -> None:
    """A choice that was made for one track may not fit the next."""
    if st.query_params.get(parameter) not in options:
        links.set_parameter(parameter, None)


def _cost_name(track: Picked) -> str:
    return "Pinball loss" if track.one_sided else "Interval score"


def _effect(track: Picked, found: Study) -> None:
    summary, unit = found.summary, None if track.sets else track.unit
    periods = "days" if track.period.days == 1 else "periods"
    words.section(
        "What it would have done",
        detail=f"A replay: each forecast saw only the actuals known by then "
        f"({summary['feedback']}). Lines show coverage over the trailing 7 {periods}.",
    )

    def figure(
        label: str, name: str, detail: str, *, share: bool = False
    ) -> list[widgets.KeyFigure]:
        before, after = summary[f"{name}_before"], summary[f"{name}_after"]
        text = (
            f"{percent(before)} → {percent(after)}"
            if share
            else f"{amount(before)} → {amount(after, unit)}"
        )
        return [] if before is None else [widgets.KeyFigure(label, text, detail)]

    newest, extent = found.daily["n"].tail(7).sum(), found.extent.removeprefix("the ")
    widgets.key_figures(
        *figure(f"Coverage, last 7 {periods}", "picp_recent", f"n = {newest:,}", share=True),
        *figure(f"Coverage, {extent}", "picp_active", f"n = {summary['n_active']:,}", share=True),
        *figure("Mean set size" if track.sets else "Mean width", "mpiw", extent),
        *figure(_cost_name(track), "interval_score", f"{extent}; lower is better"),
    )
    chart = charts.coverage_chart(found.daily, track.level)
    widgets.chart(chart, alt="Rolling coverage of the raw and the corrected forecast")


def _band(track: Picked, recipe: dict[str, Any], found: Study) -> None:
    title, box = st.columns([5, 1.3], vertical_alignment="bottom")
    with title:
        words.section("The band, before and after", detail=f"Times are {track.clock}.")
    with box:
        day = links.day("Up to", "day")
    rows = cached(replays.study, track, day, **recipe).rows if day else found.rows
    if rows.empty:
        words.say(f"This track starts on {track.first_day}.")
        return
    widgets.chart(
        charts.band_chart(rows, track.unit), alt="Raw and corrected bands with the actuals"
    )
    opened = audit()
    widgets.download(
        lambda: replays.every_row(opened, track, **recipe),
        f"{track.name} {recipe['method']}",
        label="Download every row" if found.whole else f"Download the rows of {found.extent}",
    )


def _methods(track: Picked, recipe: dict[str, Any], extent: str) -> None:
    words.section("The methods side by side", detail=f"Each on the same rows: {extent}.")
    with st.spinner("Replaying each method"):
        found = cached(replays.every_method, track, recipe["by"], recipe["aci"])
    columns = {
        "Coverage": ("picp_active", percent),
        "Last 7": ("picp_recent", percent),
        "Worst hour": ("picp_worst_hour", percent),
        "Set size" if track.sets else "Width": (
            "mpiw",
            amount if track.sets else lambda v: amount(v, track.unit),
        ),
        _cost_name(track): ("interval_score", lambda value: amount(value, track.unit)),
    }
    columns = {label: c for label, c in columns.items() if found[0][f"{c[0]}_before"] is not None}

    def cells(row: dict[str, Any], side: str) -> list[str]:
        return [text(row[f"{name}_{side}"]) for name, text in columns.values()]

    def verdict(row: dict[str, Any]) -> str:
        if row["recommended"]:
            return "recommended, best" if row["best"] else "recommended"
        return {"needs fixing": "does not mend it", "thin": "too little data"}.get(
            row["verdict"], "no change"
        )

    query = {**track.where, "by": recipe["by"]}
    widgets.plain_table(
        ["Method", *columns, "Capped", "Verdict"],
        [
            ["raw", *cells(found[0], "before"), UNKNOWN, ""],
            *(
                [
                    links.link(row["method"], "recalibrate", query | {"method": row["method"]}),
                    *cells(row, "after"),
                    percent(row["capped_share"]),
                    verdict(row),
                ]
                for row in found
            ),
        ],
        numbers=[*columns, "Capped"],
    )
    with st.expander("What each method does, guarantees and assumes"):
        widgets.plain_table(
            ["Method", "Does", "Guarantees", "Assumes"],
            [
                [r["method"], METHODS[r["method"]].does, r["guarantees"], r["assumes"]]
                for r in found
            ],
        )


def _workings(track: Picked, found: Study) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        words.section(
            "α over time",
            detail="The miss rate aimed at. Misses push it down, which widens the band.",
        )
        if found.steered:
            widgets.chart(
                charts.alpha_chart(found.daily, track.level), alt="The steered miss rate by day"
            )
        else:
            words.say(f"This method holds α at {percent(1 - track.level)}.")
    with right:
        words.section(
            "Scores",
            detail=f"The newest {len(found.scores):,}, and the margin q that is in use now.",
        )
        if len(found.scores):
            chart = charts.score_chart(found.scores, found.thresholds, title=found.score_title)
            widgets.chart(chart, alt="A histogram of conformity scores with the margin marked")


def _groups(track: Picked, recipe: dict[str, Any], keys: list[str]) -> None:
    title, box = st.columns([5, 1.3], vertical_alignment="bottom")
    with title:
        words.section(
            "Marginal against Mondrian",
            detail="One margin for all can hide a group that fails. Mondrian gives each its own.",
        )
    _forget_unless("group", keys)
    with box:
        key = str(
            links.choice(
                "Group", "group", keys, default=recipe["by"] if recipe["by"] in keys else keys[0]
            )
        )
    with st.spinner("Replaying by group"):
        tables = cached(replays.by_group, track, recipe["method"], key, recipe["aci"])
    if tables["Marginal"].empty:
        words.say("No scored row has a value of this group.")
        return
    if key == "weekday":
        tables = {
            n: t.assign(value=[WEEKDAYS[int(day)] for day in t["value"]]) for n, t in tables.items()
        }
    left, right = st.columns(2, gap="large")
    with left:
        chart = charts.group_chart(
            tables, "picp_active", key=key, title="Coverage", level=track.level
        )
        widgets.chart(chart, alt="Coverage by group: raw, marginal and Mondrian")
    with right:
        figure, name = (
            ("interval_score", "Pinball loss") if track.one_sided else ("mpiw", "Mean width")
        )
        name = "Mean set size" if track.sets else f"{name} ({track.unit})" if track.unit else name
        widgets.chart(charts.group_chart(tables, figure, key=key, title=name), alt="Width by group")
    if len(tables["Marginal"]) == MOST_VALUES:
        words.say(f"The {MOST_VALUES} commonest values are drawn.", quiet=True)
