"""The Track page's one piece of advice: the correction that stands, or else a replay of ACI."""

from datetime import date
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts.corrections import coverage_chart
from covaudit.text.dates import period_words
from covaudit.text.export import records
from covaudit.text.numbers import percent
from covaudit.text.suggestions import MOVING, correction_name

from ... import links, session, widgets, words
from ...picker import ChosenTrack
from ...words import tag
from .date_range import DateRange

Row = dict[str, Any]

_FLAGGED = ("alert", "slip", "narrow", "wide")
_replay = session.one_at_a_time(Audit.replay_overview)
_WHAT_TO_DO = tag("b", "What to do.") + " "


def advise(track: ChosenTrack, status: Any, day: date | None) -> None:
    """What to do, right under what is wrong."""
    standing = _standing(track, day)
    if status["state"] not in _FLAGGED and not (standing and standing["status"] == "proposed"):
        if status["stale"]:
            words.notice(
                _WHAT_TO_DO + "Mend the feed, or load the newer rows. Until then the figures "
                "below end where the data does."
            )
        return
    replay = _replayed(track, standing, day)
    advice = _of_correction(standing) if standing else _of_replay(track, replay)
    if replay.bias and replay.side:
        way = "low" if replay.side > 0 else "high"
        advice += f" The lasting cure is in the model, which runs too {way}."
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        words.notice(_WHAT_TO_DO + advice)
        if st.button("Recalibrate", type="primary", icon=":material/tune:"):
            st.switch_page(links.page("recalibrate"), query_params=track.where)


def _standing(track: ChosenTrack, day: date | None) -> Row | None:
    """The newest correction that waits or is in force, if the page is of today."""
    corrections = session.audit().corrections(where=track.where)
    listed = records(corrections[corrections["status"].isin(["proposed", "approved"])])
    return listed[-1] if listed and not day else None


def _replayed(track: ChosenTrack, standing: Row | None, day: date | None) -> Any:
    number = standing and standing["id"]
    return session.cached(_replay, where=track.where, until=day, correction=number)


def _of_correction(row: Row) -> str:
    state = "is in force" if row["status"] == "approved" else "is waiting for approval"
    if row["status"] == "proposed" and not row["recommended"]:
        return f"{correction_name(row)} {state}, but its replay does not earn it. {row['reason']}"
    return f"{correction_name(row)} {state}: {row['suggestion']} {MOVING}"


def _of_replay(track: ChosenTrack, replay: Any) -> str:
    summary, method = replay.summary, replay.summary["method"].upper()
    if summary["verdict"] == "needs fixing":
        return str(summary["reason"])
    if not summary["recommended"]:
        return (
            f"One {method} correction for the whole track does not earn a recommendation. "
            "Recalibrate compares the other methods, also by hour or group."
        )
    before, after = (percent(summary[f"picp_recent_{side}"]) for side in ("before", "after"))
    recent = period_words(replay.recent_periods, track.period.days)
    method += " on each tail" if replay.side else ""
    effect = f"With {method}, the last {recent} would have covered {after}, not {before}."
    return f"{summary['suggestion']} {MOVING} {effect}"


def render(days: DateRange, day: date | None) -> None:
    track = days.track
    standing = _standing(track, day)
    with st.spinner("Replaying the log"):
        replay = _replayed(track, standing, day)
    summary, daily = replay.summary, replay.daily
    method = summary["method"] if standing else summary["method"].upper()
    name = correction_name(standing) if standing else f"The {method} suggestion"
    words.section(
        f"{name}, before and after",
        detail=f"Replayed on {replay.extent} without look-ahead; {summary['feedback']}.",
    )
    left, right = st.columns([2, 3], gap="large")
    with left:
        # A standing correction's own sentence counts. The replay's may be newer.
        sentence = (standing or summary)["suggestion"]
        if summary["recommended"]:
            words.say(tag("b", sentence), " ", summary["reason"])
        else:
            words.say(summary["reason"])
            words.aside("What was replayed: ", sentence)
        rows = _effect(track, summary, period_words(replay.recent_periods, track.period.days))
        widgets.plain_table(["", "Before", "After"], rows, numbers=["Before", "After"])
        links.page_link("Compare methods and propose a correction →", "recalibrate", track.where)
    if not daily.empty:
        with right:
            since = daily["day"].iloc[-1] - pd.Timedelta(days=90 * track.period.days)
            recent = daily[daily["day"] >= min(since, pd.Timestamp(days.first))]
            widgets.chart(
                coverage_chart,
                recent,
                track.level,
                after=f"With {method}",
                alt="Rolling coverage before and after the correction",
            )


def _effect(track: ChosenTrack, summary: Row, recent: str) -> list[list[str]]:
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
