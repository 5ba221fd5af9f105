"""The Recalibrate page: what to do about a track, and the replay that says so."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts import corrections as charts
from covaudit.text.export import records
from covaudit.text.metrics import figure_text
from covaudit.text.numbers import UNKNOWN, percent

from ... import links, picker, widgets, words
from ...picker import ChosenTrack
from ...session import audit, cached, one_at_a_time
from ...widgets import KeyFigure
from . import lifecycle
from .lifecycle import Row

_MOST_ROWS_COMPARED_AT_ONCE = 30_000  # since that takes eight more replays
_HEADLINES = {
    "restores": "Apply {method}: it wins back lost coverage",
    "sharper": "Apply {method}: it gives a sharper forecast",
    "no change": "No change is recommended",
    "needs fixing": "A correction by {method} would not mend this",
    "thin": "Too little data to judge a correction",
}
_COVERAGES = {"picp_active": "Coverage", "picp_recent": "Last 7", "picp_worst_hour": "Worst hour"}
_REFUSALS = {"needs fixing": "does not mend it", "thin": "too little data"}


def render() -> None:
    top = st.container()
    track = picker.pick_track()
    history = records(audit().corrections(where=track.where))
    recipe, keys = _pick_recipe(track, history)
    with st.spinner("Replaying the log"):
        study = cached(one_at_a_time(Audit.replay_study), where=track.where, **recipe)
    headline = _HEADLINES[study.summary["verdict"]]
    if "approved" in lifecycle.standing_as(recipe, history):
        headline = "A correction by {method} is in force"
    with top:
        words.headline(headline.format(**recipe), detail=study.summary["reason"])

    lifecycle.next_step(track, study.summary, recipe, history)
    lifecycle.receipt(track, history)
    if study.daily.empty:
        return
    _effect(track, study.summary, study.daily, study.extent_label)
    if not track.sets:
        label = "Download every row" if study.whole else f"Download the rows of {study.extent}"
        _band(track, recipe, study.rows, download_label=label)
    switch = "Compare the methods and the groups"
    compare = track.replay_wanted(switch, above=_MOST_ROWS_COMPARED_AT_ONCE)
    if compare:
        _compare_methods(track, recipe, study.extent)
    _workings(track, study)
    if compare and keys:
        _compare_groups(track, recipe, keys)
    lifecycle.history_table(history)
    links.page_link("Back to the track", "track", track.where)


def _pick_recipe(track: ChosenTrack, history: list[Row]) -> tuple[Row, list[str]]:
    """The options to replay, and the keys that the track's corrections can go by."""
    # A link from an alert opens on what was proposed for it.
    standing = lifecycle.standing(history)
    default = standing[-1] if standing else vars(cached(Audit.usual_recipe, track.id))
    methods = audit().correction_methods(track.sets)
    keys = cached(Audit.correction_keys, where=track.where)
    keys = list(dict.fromkeys(filter(None, [*keys, default["by"]])))
    left, middle, right = st.columns([3, 2, 3.2], vertical_alignment="bottom")
    with left:
        method = links.lenient_select_box("Method", "method", list(methods), default["method"])
    with middle:
        by = links.lenient_select_box("Mondrian by", "by", ["none", *keys], default["by"] or "none")
    aci = methods[method].takes_aci_switch and right.toggle(
        "Steer the level with ACI", value=default["aci"]
    )
    return {"method": method, "by": by, "aci": aci}, keys


def _effect(track: ChosenTrack, summary: Row, daily: pd.DataFrame, extent: str) -> None:
    periods = "days" if track.period.days == 1 else "periods"
    words.section(
        "What it would have done",
        detail=f"A replay: each forecast saw only the actuals known by then "
        f"({summary['feedback']}). Lines show coverage over the trailing 7 {periods}.",
    )
    tiles = {
        "picp_recent": (f"Coverage, last 7 {periods}", f"n = {daily['n'].tail(7).sum():,}"),
        "picp_active": (f"Coverage, {extent}", f"n = {summary['n_active']:,}"),
    }
    for name, label in track.replayed_labels(summary).items():
        tiles[name] = label, f"{extent}; lower is better" if name == "interval_score" else extent
    figures = []
    for name, (label, detail) in tiles.items():
        if (before := summary[f"{name}_before"]) is not None:
            after = track.text(name, summary[f"{name}_after"])
            figures.append(KeyFigure(label, f"{figure_text(name, before)} → {after}", detail))
    widgets.key_figures(*figures)
    chart = charts.coverage_chart(daily, track.level)
    widgets.chart(chart, alt="Rolling coverage of the raw and the corrected forecast")


def _band(track: ChosenTrack, recipe: Row, rows: pd.DataFrame, *, download_label: str) -> None:
    title, box = st.columns([5, 1.3], vertical_alignment="bottom")
    with title:
        words.section("The band, before and after", detail=f"Times are {track.clock}.")
    with box:
        day = links.date_box("Up to", "day")
    if day:
        rows = cached(
            one_at_a_time(Audit.replay_study), where=track.where, until=day, **recipe
        ).rows
    if rows.empty:
        words.say(f"This track starts on {track.first_day}.")
        return
    chart = charts.band_chart(rows, track.unit)
    widgets.chart(chart, alt="Raw and corrected bands with the actuals")
    every_row = partial(one_at_a_time(Audit.replay_rows), audit(), where=track.where, **recipe)
    widgets.download(every_row, f"{track.name} {recipe['method']}", label=download_label)


def _workings(track: ChosenTrack, study: Any) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        detail = "The miss rate aimed at. Misses push it down, which widens the band."
        words.section("α over time", detail=detail)
        if study.steered:
            chart = charts.alpha_chart(study.daily, track.level)
            widgets.chart(chart, alt="The steered miss rate by day")
        else:
            words.say(f"This method holds α at {percent(1 - track.level)}.")
    with right:
        detail = f"The newest {len(study.scores):,}, and the margin q that is in use now."
        words.section("Scores", detail=detail)
        if len(study.scores):
            chart = charts.score_chart(study.scores, study.thresholds, title=study.score_title)
            widgets.chart(chart, alt="A histogram of conformity scores with the margin marked")


def _compare_methods(track: ChosenTrack, recipe: Row, extent: str) -> None:
    words.section("The methods side by side", detail=f"Each on the same rows: {extent}.")
    with st.spinner("Replaying each method"):
        replay = one_at_a_time(Audit.compare_methods)
        rows = cached(replay, where=track.where, by=recipe["by"], aci=recipe["aci"])
    labels = {n: label for n, label in _COVERAGES.items() if rows[0][f"{n}_before"] is not None}
    labels |= track.replayed_labels(rows[0])

    def cells(row: Row, side: str) -> list[str]:
        return [track.text(name, row[f"{name}_{side}"]) for name in labels]

    lines: list[list[object]] = [["raw", *cells(rows[0], "before"), UNKNOWN, ""]]
    for row in rows:
        query = track.where | {"by": recipe["by"], "method": row["method"]}
        link = links.link(row["method"], "recalibrate", query)
        lines.append([link, *cells(row, "after"), percent(row["capped_share"]), _verdict(row)])
    numbers = [*labels.values(), "Capped"]
    widgets.plain_table(["Method", *numbers, "Verdict"], lines, numbers=numbers)
    known = audit().correction_methods(track.sets)
    with st.expander("What each method does, guarantees and assumes"):
        widgets.plain_table(
            ["Method", "Does", "Guarantees", "Assumes"],
            [[r["method"], known[r["method"]].does, r["guarantees"], r["assumes"]] for r in rows],
        )


def _verdict(row: Row) -> str:
    if row["recommended"]:
        return "recommended, best" if row["best"] else "recommended"
    return _REFUSALS.get(row["verdict"], "no change")


def _compare_groups(track: ChosenTrack, recipe: Row, keys: list[str]) -> None:
    title, box = st.columns([5, 1.3], vertical_alignment="bottom")
    with title:
        detail = "One margin for all can hide a group that fails. Mondrian gives each its own."
        words.section("Marginal against Mondrian", detail=detail)
    with box:
        default = recipe["by"] if recipe["by"] in keys else keys[0]
        key = links.lenient_select_box("Group", "group", keys, default)
    with st.spinner("Replaying by group"):
        replay = one_at_a_time(Audit.replay_by_group)
        tables = cached(replay, key, where=track.where, method=recipe["method"], aci=recipe["aci"])
    marginal = tables["Marginal"]
    if marginal.empty:
        words.say("No scored row has a value of this group.")
        return
    group_chart = partial(charts.group_chart, tables, key=key)
    left, right = st.columns(2, gap="large")
    with left:
        chart = group_chart("picp_active", title="Coverage", level=track.level)
        widgets.chart(chart, alt="Coverage by group: raw, marginal and Mondrian")
    with right:
        label = track.label(track.sharpness_metric)
        label += f" ({track.unit})" if track.unit and not track.sets else ""
        chart = group_chart(track.sharpness_metric, title=label)
        widgets.chart(chart, alt="Width by group")
    if marginal.attrs["cut"]:
        words.aside(f"The {len(marginal)} commonest values are drawn.")
