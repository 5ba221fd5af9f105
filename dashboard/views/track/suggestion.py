"""The Track page's suggestion: adaptive conformal inference, replayed on the track's own log."""

from datetime import date
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts.corrections import coverage_chart
from covaudit.corrections.backtest import RECENT_PERIODS
from covaudit.text.numbers import amount, percent
from covaudit.text.states import period_words

from ... import links, replays, session, widgets, words
from ...markup import tag
from ...picker import Picked
from .date_range import Range

_FLAGGED = ("alert", "slip", "narrow", "wide")
_MOST_ROWS_REPLAYED_UNASKED = 200_000
_WHAT_TO_DO = tag("b", "What to do.") + " "


def advise(track: Picked, status: Any, day: date | None) -> None:
    """What to do, right under what is wrong."""
    if status["state"] not in _FLAGGED:
        if status["stale"]:
            words.notice(
                _WHAT_TO_DO + "Mend the feed, or load the newer rows. Until then the figures "
                "below end where the data does."
            )
        return
    summary = session.cached(replays.suggestion, track, day).summary
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        words.notice(_WHAT_TO_DO + _advice(track, summary) + ("" if day else _under_way(track)))
        if st.button("Recalibrate", type="primary", icon=":material/tune:"):
            st.switch_page(links.page("recalibrate"), query_params=track.where)


def render(shown: Range, status: Any, day: date | None) -> None:
    track = shown.track
    if status["state"] not in _FLAGGED and not replays.asked_for(
        track, "Replay a correction", above=_MOST_ROWS_REPLAYED_UNASKED
    ):
        return
    with st.spinner("Replaying the log"):
        found = session.cached(replays.suggestion, track, day)
    summary, daily = found.summary, found.daily
    method = summary["method"].upper()
    words.section(
        f"The {method} suggestion, before and after",
        detail=f"Replayed on {found.extent} without look-ahead; {summary['feedback']}.",
    )
    left, right = st.columns([2, 3], gap="large")
    with left:
        if summary["recommended"]:
            words.say(tag("b", summary["suggestion"]), " ", summary["reason"])
        else:
            words.say(summary["reason"])
            words.say("What was replayed: ", summary["suggestion"], quiet=True)
        widgets.plain_table(
            ["", "Before", "After"], _effect(shown, summary), numbers=["Before", "After"]
        )
        links.page_link("Compare methods and propose a correction →", "recalibrate", track.where)
    if not daily.empty:
        with right:
            since = daily["day"].iloc[-1] - pd.Timedelta(days=90 * track.period.days)
            recent = daily[daily["day"] >= min(since, pd.Timestamp(shown.first))]
            drawn = coverage_chart(recent, track.level, after=f"With {method}")
            widgets.chart(drawn, alt="Rolling coverage before and after the correction")


def _recent(track: Picked) -> str:
    return period_words(RECENT_PERIODS, track.period.days)


def _advice(track: Picked, summary: dict[str, Any]) -> str:
    method = summary["method"].upper()
    if summary["verdict"] == "needs fixing":
        return str(summary["reason"])
    if not summary["recommended"]:
        return (
            f"One {method} correction for the whole track does not earn a recommendation. "
            "Recalibrate compares the other methods, also by hour or group."
        )
    before, after = (percent(summary[f"picp_recent_{side}"]) for side in ("before", "after"))
    effect = f"With {method}, the last {_recent(track)} would have covered {after}, not {before}."
    return f"{summary['suggestion']} {effect}"


def _under_way(track: Picked) -> str:
    corrections = session.cached(Audit.corrections, where=track.where)
    stages = {"approved": "is in force", "proposed": "is waiting for approval"}
    return "".join(
        f" Correction {one['id']} ({one['method']}) {stages[one['status']]}."
        for one in corrections[corrections["status"].isin(stages)].to_dict("records")
    )


def _effect(shown: Range, summary: dict[str, Any]) -> list[list[str]]:
    track = shown.track
    names = {
        "picp_recent": f"Coverage of the last {_recent(track)}",
        "picp_active": f"Coverage of all {summary['n_active']:,} rows",
        "picp_worst_hour": "Coverage of the worst hour",
        "mpiw": "Mean set size" if track.sets else "Mean width",
        "interval_score": "Pinball loss" if track.one_sided else "Interval score",
    }
    return [
        [label, *(percent(v) if "picp" in name else amount(v, track.unit) for v in pair)]
        for name, label in names.items()
        if (pair := [summary[f"{name}_before"], summary[f"{name}_after"]])[0] is not None
    ]
