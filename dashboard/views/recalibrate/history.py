"""What became of a track's corrections: their receipts, and who did what."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts import corrections as charts
from covaudit.text.reviews import misses_change
from covaudit.text.suggestions import correction_name

from ... import widgets, words
from ...picker import ChosenTrack
from ...session import cached
from .cards import Row, standing

_MOST_SHOWN = 20


def receipts(track: ChosenTrack, history: Sequence[Row]) -> None:
    """Of every correction that was approved, newest first. The first with rows gets a chart."""
    approved = [row for row in reversed(history) if row["approved_at"]]
    charted = False
    for row in approved[:_MOST_SHOWN]:
        for impact in cached(Audit.receipt_details, row["id"]):
            if impact.summary["n_active"]:
                _receipt(track, row, impact, with_chart=not charted)
                charted = True
            elif row["status"] == "approved":
                words.aside(
                    f"No forecast since the approval of correction {row['id']} has been scored, "
                    "so it has no receipt yet."
                )


def _receipt(track: ChosenTrack, row: Row, impact: Any, *, with_chart: bool) -> None:
    summary, served = impact.summary, impact.basis == "served"
    span = "since its approval" if row["status"] == "approved" else "while it was in force"
    words.section(
        f"Did correction {row['id']} help?",
        detail=f"Raw against what was served {span}."
        if served
        else f"A replay, not a record: the log holds no served bounds {span}.",
    )
    words.say(f"{impact.effect[0].upper()}{impact.effect[1:]}. {misses_change(summary)}")
    if served and summary["applied_share"] < 1:
        words.notice(
            f"Only {summary['applied_share']:.1%} of these forecasts were logged as "
            "corrected; the rest count as served raw.",
            tone="warning",
        )
    if with_chart:
        widgets.chart(
            charts.coverage_chart,
            impact.daily,
            track.level,
            after=impact.basis.capitalize(),
            alt="Rolling coverage since the approval, raw and corrected",
        )


def ended(track: ChosenTrack, history: Sequence[Row]) -> None:
    """The corrections that no longer stand, each with its steps and their notes."""
    rows = [row for row in reversed(history) if row not in standing(history)]
    if not rows:
        return
    steps = cached(Audit.correction_timeline, where=track.where)
    words.section("This track's earlier corrections")
    for row in rows[:_MOST_SHOWN]:
        with st.container(border=True):
            state = f"{row['status']} at revision {row['revision']}"
            words.say(correction_name(row), " ", words.quiet(state))
            widgets.timeline(steps[steps["id"] == row["id"]])
    if len(rows) > _MOST_SHOWN:
        words.aside(f"And {len(rows) - _MOST_SHOWN:,} before them.")
