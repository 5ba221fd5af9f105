"""The Planner page: how much calibration data a promise needs, and what is normal for a track."""

from typing import Any

import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actions.plans import CONFIDENCE
from covaudit.charts import planner as charts
from covaudit.errors import InputError
from covaudit.labels import TRACK_KEYS
from covaudit.text import planner as sentences
from covaudit.text.numbers import level_words

from ... import links, picker, widgets, words
from ...parts import part
from ...session import audit, cached

_DEFAULT_LEVEL = "90%"
_MOST_GROUPS = 30


def _simulation(_: Audit, inputs: dict[str, Any], method: str, *arguments: object) -> Any:
    """That method of a track's plan, in the form that `cached` takes."""
    return getattr(cached(Audit.plan_track, **inputs), method)(*arguments)


def render() -> None:
    top = st.container()
    track = picker.pick_track() if _wants_track() else None
    first, second, third, fourth = st.columns(4)
    with first:
        if track:
            hint = "Leave it empty to judge the newest week and month."
            coverage = links.text_box("Coverage to judge", "observed", placeholder="87%", help=hint)
        else:
            coverage = links.text_box("Promised coverage", "promise", placeholder=_DEFAULT_LEVEL)
    with second:
        tolerance = links.text_box("Tolerance", "tolerance", placeholder="a tenth of the miss rate")
    with third:
        confidence = links.text_box("Confidence", "confidence", placeholder=level_words(CONFIDENCE))
    with fourth:
        size = _size(links.text_box("Calibration scores", "size", placeholder="as many as needed"))
    level = track.level if track else coverage or _DEFAULT_LEVEL
    inputs: dict[str, Any] = {
        "tolerance": tolerance or None,
        "confidence": confidence or CONFIDENCE,
    }
    promise = audit().promise(level, **inputs)
    if track is None:
        needs = f"{promise.needed:,} calibration scores"
        answer = f"A {level_words(promise.level)} promise needs {needs}"
        with top:
            words.headline(answer, detail=sentences.INDEPENDENCE_NOTE)
    else:
        inputs["where"] = track.where
        with words.errors_shown():
            _normal(inputs, coverage or None, top)
            _drops(inputs)
        with words.errors_shown():
            _splits(inputs, size)
    _sizes(promise, size)


def _wants_track() -> bool:
    """The address alone says so, which lets Back turn the switch too."""

    def switch() -> None:
        view = {k: v for k, v in st.query_params.items() if k not in (*TRACK_KEYS, "by")}
        if st.session_state["planner.track"]:
            view |= picker.default_track(cached(picker.track_names))
        st.query_params.from_dict(view)

    if not (audit().version() and cached(Audit.has_tracks)):
        return False
    st.session_state["planner.track"] = bool(links.parameters(*TRACK_KEYS))
    return st.toggle("Use a track's own history", key="planner.track", on_change=switch)


def _size(text: str) -> int | None:
    digits = text.replace(",", "").replace(" ", "")
    if text and not (digits.isdecimal() and len(digits) < 20):
        raise InputError(f"{text!r} is not a number of scores. Write it as 1000.")
    return int(digits) if text else None


def _sizes(promise: Any, size: int | None) -> None:
    size = promise.needed if size is None else size
    needed, gives = sentences.size_words(promise.table([size]))
    left, right = st.columns([3, 2], gap="large")
    with left:
        words.section("Coverage against calibration size", detail=needed)
        curve = promise.curve()
        widgets.chart(charts.size_chart, curve, alt="The range of coverage by calibration size")
        widgets.download(curve, "calibration-sizes")
    with right:
        words.section(f"What {size:,} scores give", detail=gives)
        if len(distribution := promise.distribution(size)):
            widgets.chart(
                charts.distribution_chart,
                distribution,
                promise.level,
                promise.tolerance,
                alt="The distribution of coverage over calibration sets",
            )


def _normal(inputs: dict[str, Any], observed: str | None, top: Any) -> None:
    plan = cached(Audit.plan_track, **inputs)
    try:
        table = cached(_simulation, inputs, "normal", observed)
    except InputError:
        with top:
            words.headline(plan.name)
        raise
    level = plan.promise.level
    (verdict, detail), month = sentences.normal_sentences(table, level, plan.span)
    with top:
        words.headline(verdict, detail=f"{plan.name}. {detail}")
    names = sentences.window_names(table, plan.span)
    widgets.chart(charts.normal_chart, table, names, level, alt="The normal range of coverage")
    words.say(". ".join(month))


@part
def _drops(inputs: dict[str, Any]) -> None:
    detail = "The alert's own detector, run on futures made from this track's history."
    words.section("How long a drop takes to show", detail=detail)
    left, right = st.columns([1, 3], gap="large")
    with left:
        drop = links.text_box("A drop to", "drop", placeholder="such as 80%")
    with right:
        table = cached(_simulation, inputs, "drops", [drop] if drop else [])
        plan = cached(Audit.plan_track, **inputs)
        for line in sentences.drop_words(table, plan.span, plan.patience):
            words.say(line)


def _splits(inputs: dict[str, Any], size: int | None) -> None:
    plan = cached(Audit.plan_track, **inputs)
    level, table = plan.promise.level, cached(_simulation, inputs, "splits", size)
    words.section("What the guarantee is worth here", detail=sentences.split_words(table, level))
    coverages = cached(_simulation, inputs, "split_coverages", size)
    widgets.chart(
        charts.splits_chart,
        coverages,
        int(table["n_tested"].iloc[0]),
        level,
        alt="Coverage over shuffled and time-ordered splits",
    )
    if keys := cached(_simulation, inputs, "keys"):
        _groups(inputs, keys, size)


@part
def _groups(inputs: dict[str, Any], keys: list[str], size: int | None) -> None:
    plan, heading = cached(Audit.plan_track, **inputs), st.container()
    key = links.select_box("Groups", "by", keys, default=keys[0], width=260)
    groups = cached(_simulation, inputs, "groups", key, size)
    with heading:
        words.section("On average, and in each group", detail=sentences.group_words(groups))
    drawn = groups.nsmallest(_MOST_GROUPS, "coverage_marginal").sort_index()
    widgets.chart(charts.groups_chart, drawn, plan.promise.level, alt="Coverage in each group")
    if len(groups) > _MOST_GROUPS:
        cut = f"The {_MOST_GROUPS} least covered of {len(groups):,} are drawn."
        words.aside(f"{cut} The download has all.")
    widgets.download(groups, f"groups-{plan.name}")
