"""The Recalibrate page: what to do about a track, and the replay that says so."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts import corrections as charts
from covaudit.text.export import records
from covaudit.text.metrics import figure_text
from covaudit.text.numbers import percent

from ... import links, picker, widgets, words
from ...parts import tabs
from ...picker import ChosenTrack
from ...session import audit, cached, one_at_a_time
from ...widgets import KeyFigure
from . import cards, comparisons, history
from .cards import Row

_replay = one_at_a_time(Audit.replay_study)
_HEADLINES = {
    "restores": "Apply {method}: it wins back lost coverage",
    "sharper": "Apply {method}: it gives a sharper forecast",
    "no change": "No change is recommended",
    "needs fixing": "A correction by {method} would not mend this",
    "thin": "Too little data to judge a correction",
    "lead unknown": "Say how far ahead these forecasts are issued",
}


def render() -> None:
    top = st.container()
    track = picker.pick_track()
    corrections = records(audit().corrections(where=track.where))
    standing = cards.standing(corrections)
    recipe, shown, keys = _pick_recipe(track, standing)
    for row in standing:  # before the replay, so that one that fails leaves them in reach
        cards.standing_card(track, row)
    # A standing correction is replayed with every option that it was made with.
    chosen = {"where": track.where} | ({"correction": shown["id"]} if shown else recipe)
    with st.spinner("Replaying the log"):
        study = cached(_replay, **chosen)
    headline = _HEADLINES[study.summary["verdict"]]
    if shown and shown["status"] == "approved":
        headline = "A correction by {method} is in force"
    with top:
        words.headline(headline.format(**recipe), detail=study.summary["reason"])

    if not shown:
        cards.suggestion_card(track, study.summary, recipe, corrections)
    history.receipts(track, corrections)
    if not study.daily.empty:
        _effect(track, study.summary, study.daily, study.extent_label)
        if shown:
            recipe = audit().correction_options(shown["id"]) | {"only": None}
        contents: dict[str, Callable[[], None]] = {}
        if not track.sets:
            contents["Band"] = partial(_band, track, chosen, study)
        contents["Workings"] = partial(_workings, track, study)
        if study.summary["series"] is not None:  # a pool's members are too short to compare on
            contents["Methods"] = partial(comparisons.methods, track, recipe, study.extent)
            if keys:
                contents["Groups"] = partial(comparisons.groups, track, recipe, keys)
        tabs(contents)
    history.ended(track, corrections)
    links.page_link("Back to the track", "track", track.where)


def _pick_recipe(track: ChosenTrack, standing: list[Row]) -> tuple[Row, Row | None, list[str]]:
    """The options to replay, the correction that they are of, and the keys that it can go by."""
    # A link from an alert opens on what was proposed for it.
    default = standing[-1] if standing else vars(cached(Audit.usual_recipe, track.id))
    methods = audit().correction_methods(track.sets)
    keys = cached(Audit.correction_keys, where=track.where)
    keys = list(dict.fromkeys(filter(None, [*keys, *(row["by"] for row in [default, *standing])])))
    left, middle, right, last = st.columns([3, 2, 2, 1.2], vertical_alignment="bottom")
    with left:
        method = links.lenient_select_box("Method", "method", list(methods), default["method"])
    with middle:
        by = links.lenient_select_box("Mondrian by", "by", ["none", *keys], default["by"] or "none")
    switches = {}
    if methods[method].takes_aci_switch:
        switches["aci"] = "Steer the level with ACI"
    always_apart = getattr(methods[method], "separate_tails", False)
    if not (track.sets or track.one_sided or always_apart):
        switches["separate_tails"] = "A margin for each tail"
    if default.get("pool") or cached(Audit.can_pool, track.id):
        switches["pooled"] = "Pool with the other short series"
    recipe: Row = {"method": method, "by": by}
    for name, label in switches.items():
        recipe[name] = right.toggle(label, _recipe_of(default)[name])
    with last:
        hint = "For forecasts without an issue time: how long before their period they go out."
        lead = links.text_box("Lead", "lead", placeholder="36h", help=hint)
    same = [row for row in standing if recipe.items() <= _recipe_of(row).items() and not lead]
    return recipe | {"lead": lead or None}, same[-1] if same else None, keys


def _recipe_of(row: Row) -> Row:
    """A listed correction, or a recipe, as the boxes spell it."""
    return row | {"by": row["by"] or "none", "pooled": bool(row.get("pool"))}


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
    widgets.chart(
        charts.coverage_chart,
        daily,
        track.level,
        alt="Rolling coverage of the raw and the corrected forecast",
    )


def _band(track: ChosenTrack, chosen: Row, study: Any) -> None:
    title, box = st.columns([5, 1.3], vertical_alignment="bottom")
    with title:
        detail = "Past the newest actual, the corrected band is the one that would be served."
        words.section("The band, before and after", detail=f"Times are {track.clock}. {detail}")
    with box:
        day = links.date_box("Up to", "day")
    rows = cached(_replay, **chosen, until=day).rows if day else study.rows
    if rows.empty:
        words.say(f"This track starts on {track.first_day}.")
    else:
        widgets.chart(
            charts.band_chart, rows, track.unit, alt="Raw and corrected bands with the actuals"
        )
    label = "Download every row" if study.whole else f"Download the rows of {study.extent}"
    every_row = partial(one_at_a_time(Audit.replay_rows), audit(), **chosen)
    widgets.download(every_row, f"{track.name} {study.summary['method']}", label=label)


def _workings(track: ChosenTrack, study: Any) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        detail = "The miss rate aimed at. Misses push it down, which widens the band."
        words.section("α over time", detail=detail)
        if study.steered:
            widgets.chart(
                charts.alpha_chart, study.daily, track.level, alt="The steered miss rate by day"
            )
        else:
            words.say(f"This method holds α at {percent(1 - track.level)}.")
    with right:
        detail = f"The newest {len(study.scores):,}, and the margin q that is in use now."
        words.section("Scores", detail=detail)
        if len(study.scores):
            widgets.chart(
                charts.score_chart,
                study.scores,
                study.thresholds,
                title=study.score_title,
                alt="A histogram of conformity scores with the margin marked",
            )
