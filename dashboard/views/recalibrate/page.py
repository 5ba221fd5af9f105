"""The Recalibrate page: what to do about a track, and the replay that says so."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts import corrections as charts
from covaudit.text.export import records
from covaudit.text.metrics import figure_text
from covaudit.text.numbers import percent

from ... import links, picker, replays, widgets, words
from ...picker import ChosenTrack
from ...session import audit, cached
from ...widgets import KeyFigure
from . import comparisons, lifecycle
from .lifecycle import Row

_MOST_ROWS_COMPARED_AT_ONCE = 30_000  # since that takes eight more replays
_HEADLINES = {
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
    recipe, keys = _pick_recipe(track, history)
    with st.spinner("Replaying the log"):
        study = cached(replays.study, where=track.where, **recipe)
    headline = _HEADLINES[study.summary["verdict"]]
    if "approved" in lifecycle.standing_as(recipe, history):
        headline = "A correction by {method} is in force"
    with top:
        words.headline(headline.format(**recipe), detail=study.summary["reason"])

    lifecycle.next_step(track, study.summary, recipe, history)
    lifecycle.receipt(track, history)
    if study.daily.empty:
        return
    _effect(track, study.summary, study.daily, study.extent.removeprefix("the "))
    if not track.sets:
        label = "Download every row" if study.whole else f"Download the rows of {study.extent}"
        _band(track, recipe, study.rows, download_label=label)
    compare = replays.wanted(
        track, "Compare the methods and the groups", above=_MOST_ROWS_COMPARED_AT_ONCE
    )
    if compare:
        comparisons.methods(track, recipe, study.extent)
    _workings(track, study)
    if compare and keys:
        comparisons.groups(track, recipe, keys)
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
        rows = cached(replays.study, where=track.where, until=day, **recipe).rows
    if rows.empty:
        words.say(f"This track starts on {track.first_day}.")
        return
    chart = charts.band_chart(rows, track.unit)
    widgets.chart(chart, alt="Raw and corrected bands with the actuals")
    every_row = partial(replays.every_row, audit(), where=track.where, **recipe)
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
