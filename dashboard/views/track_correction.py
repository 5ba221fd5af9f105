"""The Track page's suggestion: adaptive conformal inference, replayed on the track's own log."""

from datetime import date
from typing import Any

import pandas as pd
import streamlit as st
from markupsafe import Markup
from streamlit.delta_generator import DeltaGenerator

from covaudit.actions.audit import Audit
from covaudit.explain.correction_charts import coverage_chart
from covaudit.explain.figures import amount, percent

from .. import links, session, widgets, words
from .track_range import Range

_FLAGGED = ("alert", "slip", "narrow", "wide")


def _replay(
    audit: Audit, where: dict[str, str], sets: bool, day: date | None
) -> tuple[dict[str, Any], pd.DataFrame]:
    (trial,) = audit.trials(None if sets else "aci", where=where, until=day)
    return trial.summary(), trial.daily()


def render(shown: Range, status: Any, day: date | None, advice: DeltaGenerator) -> None:
    """`advice` is the place under the headline for what to do."""
    track = shown.track
    summary, daily = session.ask(_replay, track.where, track.sets, day)
    method = summary["method"].upper()
    if status["state"] in _FLAGGED:
        with advice, st.container(horizontal=True, vertical_alignment="center"):
            words.notice(Markup("<b>What to do.</b> ") + _advice(summary, method))
            if st.button("Recalibrate", type="primary", icon=":material/tune:"):
                st.switch_page(links.page("recalibrate"), query_params=track.where)
    words.section(
        f"The {method} suggestion, before and after",
        detail=f"Replayed on the whole log without look-ahead; {summary['feedback']}.",
    )
    left, right = st.columns([2, 3], gap="large")
    with left:
        words.say(Markup("<b>{}</b> {}").format(summary["suggestion"], summary["reason"]))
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


def _advice(summary: dict[str, Any], method: str) -> str:
    if not summary["recommended"]:
        return (
            f"One {method} correction for the whole track does not earn a recommendation here. "
            "Recalibrate compares the other methods, also by hour or group."
        )
    before, after = (percent(summary[f"picp_recent_{side}"]) for side in ("before", "after"))
    return f"{summary['suggestion']} With {method}, recent coverage would have been {after}, not {before}."


def _effect(shown: Range, summary: dict[str, Any]) -> list[list[str]]:
    track = shown.track
    names = {
        "picp_recent": "Recent coverage",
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
