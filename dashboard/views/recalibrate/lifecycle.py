"""The Recalibrate page's lifecycle: propose, approve, revoke, and the receipt."""

import json
from collections.abc import Sequence
from typing import Any

import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actors import Role
from covaudit.charts import corrections as charts
from covaudit.text.numbers import UNKNOWN

from ... import widgets, words
from ...picker import ChosenTrack
from ...session import audit, cached, has_role

Row = dict[str, Any]


def _name(correction: Row) -> str:
    by = f" by {correction['by']}" if correction["by"] else ""
    return f"Correction {correction['id']} ({correction['method']}{by})"


def standing(history: Sequence[Row]) -> list[Row]:
    return [row for row in history if row["status"] in ("proposed", "approved")]


def standing_as(recipe: Row, history: Sequence[Row]) -> list[str]:
    """The statuses of the standing corrections that follow this recipe."""
    return [
        row["status"]
        for row in standing(history)
        if recipe == {"method": row["method"], "by": row["by"] or "none", "aci": row["aci"]}
    ]


def next_step(track: ChosenTrack, summary: Row, recipe: Row, history: Sequence[Row]) -> None:
    """The corrections that stand, and the one on screen if it is not among them."""
    for row in standing(history):
        with st.container(border=True):
            (_waiting if row["status"] == "proposed" else _in_force)(row)
    if standing_as(recipe, history):
        return
    with st.container(border=True):
        lead = "Suggested" if summary["recommended"] else "Not recommended"
        words.say(f"{lead}: {summary['suggestion']}")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            note = _note("new")
            kind: Any = "primary" if summary["recommended"] else "secondary"
            pressed = st.button("Propose", type=kind, disabled=not has_role(Role.OPERATOR))
        if pressed:
            with words.errors_shown():
                number = audit().propose(where=track.where, note=note, **recipe)["id"].iloc[0]
                words.rerun_with(f"Correction {number} is proposed, and waits for approval.")


def _note(key: object) -> str | None:
    text = st.text_input(
        "Note",
        key=f"note.{key}",
        placeholder="A note for the record (optional)",
        label_visibility="collapsed",
        max_chars=500,
    )
    return text.strip() or None


def _waiting(row: Row) -> None:
    source = {"alert": f"for alert {row['alert_id']}", "slip": "for a slip"}
    origin = source.get(row["origin"], f"by {row['proposed_by']}")
    words.say(f"{_name(row)} was proposed {origin}, and waits for approval. {row['suggestion']}")
    if not row["recommended"]:
        words.notice(f"Its replay did not earn it. {row['reason']}", tone="warning")
    disabled = not has_role(Role.APPROVER)
    # Keyed by id, so that a click cannot land on a proposal that replaced the one on screen.
    with st.container(horizontal=True, vertical_alignment="bottom"):
        note = _note(row["id"])
        approve = st.button(
            "Approve", key=f"approve.{row['id']}", type="primary", disabled=disabled
        )
        refuse = st.button("Turn down", key=f"refuse.{row['id']}", disabled=disabled)
    with words.errors_shown():
        if approve:
            audit().approve(row["id"], note=note)
            words.rerun_with(f"Correction {row['id']} is approved.")
        if refuse:
            audit().revoke(row["id"], note=note)
            words.rerun_with(f"Correction {row['id']} is turned down.")


def _in_force(row: Row) -> None:
    words.say(
        f"{_name(row)} is in force at revision {row['revision']}, approved by "
        f"{row['approved_by']} on {row['approved_at'][:10]}. {row['suggestion']}"
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        note = _note(row["id"])
        revoke = st.button(
            "Revoke", key=f"revoke.{row['id']}", disabled=not has_role(Role.APPROVER)
        )
        st.download_button(
            "Download the rule",
            json.dumps(audit().correction(row["id"])),
            file_name=f"correction-{row['tag']}.json",
            mime="application/json",
            on_click="ignore",
        )
    if revoke:
        with words.errors_shown():
            audit().revoke(row["id"], note=note)
            words.rerun_with(f"Correction {row['id']} is revoked.")


def receipt(track: ChosenTrack, history: Sequence[Row]) -> None:
    """For the correction that was approved last."""
    if not (approved := [row["id"] for row in history if row["approved_at"]]):
        return
    (impact,) = cached(Audit.receipt_details, approved[-1])
    summary, served = impact.summary, impact.summary["basis"] == "served"
    if not summary["n_active"]:
        waiting = "No forecast since the approval has been scored, so there is no receipt yet."
        words.aside(waiting)
        return
    words.section(
        f"Did correction {approved[-1]} help?",
        detail="Raw against what was served since its approval."
        if served
        else "A replay, not a record: the log holds no served bounds since its approval.",
    )
    words.say(f"{summary['effect'][0].upper()}{summary['effect'][1:]}.")
    if served and summary["applied_share"] < 1:
        words.notice(
            f"Only {summary['applied_share']:.1%} of these forecasts were logged as "
            "corrected; the rest count as served raw.",
            tone="warning",
        )
    basis = "Served" if served else "Replayed"
    chart = charts.coverage_chart(impact.daily, track.level, after=basis)
    widgets.chart(chart, alt="Rolling coverage since the approval, raw and corrected")


def history_table(history: Sequence[Row]) -> None:
    if not history:
        return
    lines = []
    for row in reversed(history):
        steps = [
            f"{row[f'{step}_at'][:10]}, {row[f'{step}_by']}" if row[f"{step}_at"] else UNKNOWN
            for step in ("proposed", "approved", "closed")
        ]
        lines.append([_name(row), row["status"], row["revision"], *steps, row["note"] or ""])
    words.section("This track's corrections")
    header = ["Correction", "Status", "Revisions", "Proposed", "Approved", "Ended", "Note"]
    widgets.plain_table(header, lines)
