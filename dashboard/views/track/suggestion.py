"""The Track page's suggestion: adaptive conformal inference, replayed on the track's own log."""

from datetime import date
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts.corrections import coverage_chart
from covaudit.text.numbers import percent
from covaudit.text.states import period_words

from ... import links, session, widgets, words
from ...picker import ChosenTrack
from ...words import tag
from .date_range import DateRange

_FLAGGED = ("alert", "slip", "narrow", "wide")
_MOST_ROWS_REPLAYED_AT_ONCE = 200_000
_replay = session.one_at_a_time(Audit.replay_overview)
_WHAT_TO_DO = tag("b", "What to do.") + " "


def advise(track: ChosenTrack, status: Any, day: date | None) -> None:
    """What to do, right under what is wrong."""
    if status["state"] not in _FLAGGED:
        if status["stale"]:
            words.notice(
                _WHAT_TO_DO + "Mend the feed, or load the newer rows. Until then the figures "
                "below end where the data does."
            )
        return
    replay = session.cached(_replay, where=track.where, until=day)
    advice = _advice(replay.summary, period_words(replay.recent_periods, track.period.days))
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        words.notice(_WHAT_TO_DO + advice + ("" if day else _under_way(track)))
        if st.button("Recalibrate", type="primary", icon=":material/tune:"):
            st.switch_page(links.page("recalibrate"), query_params=track.where)


def render(days: DateRange, status: Any, day: date | None) -> None:
    track = days.track
    if status["state"] not in _FLAGGED and not track.replay_wanted(
        "Replay a correction", above=_MOST_ROWS_REPLAYED_AT_ONCE
    ):
        return
    with st.spinner("Replaying the log"):
        replay = session.cached(_replay, where=track.where, until=day)
    summary, daily = replay.summary, replay.daily
    method = summary["method"].upper()
    words.section(
        f"The {method} suggestion, before and after",
        detail=f"Replayed on {replay.extent} without look-ahead; {summary['feedback']}.",
    )
    left, right = st.columns([2, 3], gap="large")
    with left:
        if summary["recommended"]:
            words.say(tag("b", summary["suggestion"]), " ", summary["reason"])
        else:
            words.say(summary["reason"])
            words.aside("What was replayed: ", summary["suggestion"])
        rows = _effect(track, summary, period_words(replay.recent_periods, track.period.days))
        widgets.plain_table(["", "Before", "After"], rows, numbers=["Before", "After"])
        links.page_link("Compare methods and propose a correction →", "recalibrate", track.where)
    if not daily.empty:
        with right:
            since = daily["day"].iloc[-1] - pd.Timedelta(days=90 * track.period.days)
            recent = daily[daily["day"] >= min(since, pd.Timestamp(days.first))]
            chart = coverage_chart(recent, track.level, after=f"With {method}")
            widgets.chart(chart, alt="Rolling coverage before and after the correction")


def _advice(summary: dict[str, Any], recent: str) -> str:
    method = summary["method"].upper()
    if summary["verdict"] == "needs fixing":
        return str(summary["reason"])
    if not summary["recommended"]:
        return (
            f"One {method} correction for the whole track does not earn a recommendation. "
            "Recalibrate compares the other methods, also by hour or group."
        )
    before, after = (percent(summary[f"picp_recent_{side}"]) for side in ("before", "after"))
    effect = f"With {method}, the last {recent} would have covered {after}, not {before}."
    return f"{summary['suggestion']} {effect}"


def _under_way(track: ChosenTrack) -> str:
    corrections = session.cached(Audit.corrections, where=track.where)
    stages = {"approved": "is in force", "proposed": "is waiting for approval"}
    return "".join(
        f" Correction {correction['id']} ({correction['method']}) {stages[correction['status']]}."
        for correction in corrections[corrections["status"].isin(stages)].to_dict("records")
    )


def _effect(track: ChosenTrack, summary: dict[str, Any], recent: str) -> list[list[str]]:
    labels = {
        "picp_recent": f"Coverage of the last {recent}",
        "picp_active": f"Coverage of all {summary['n_active']:,} rows",
        "picp_worst_hour": "Coverage of the worst hour",
        **track.replayed_labels(summary),
    }
    return [
        [label, *(track.text(name, summary[f"{name}_{side}"]) for side in ("before", "after"))]
        for name, label in labels.items()
        if summary[f"{name}_before"] is not None
    ]
