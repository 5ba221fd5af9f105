"""The Recalibrate page's lifecycle: propose, approve, revoke, and the receipt."""

import json
from collections.abc import Sequence
from typing import Any

import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actors import Role
from covaudit.charts import corrections as charts
from covaudit.store.corrections import STANDING
from covaudit.text.numbers import UNKNOWN

from ... import widgets, words
from ...picker import Picked
from ...session import audit, cached, may

Row = dict[str, Any]


def _name(correction: Row) -> str:
    by = f" by {correction['by']}" if correction["by"] else ""
    return f"Correction {correction['id']} ({correction['method']}{by})"


def standing_as(recipe: Row, history: Sequence[Row]) -> list[str]:
    """The statuses of the standing corrections that follow this recipe."""
    return [
        one["status"]
        for one in history
        if one["status"] in STANDING
        and recipe == {"method": one["method"], "by": one["by"] or "none", "aci": one["aci"]}
    ]


def next_step(track: Picked, summary: Row, recipe: Row, history: Sequence[Row]) -> None:
    """The corrections that stand, and the one on screen if it is not among them."""
    standing = [one for one in history if one["status"] in STANDING]
    for one in standing:
        with st.container(border=True):
            (_waiting if one["status"] == "proposed" else _in_force)(one)
    if standing_as(recipe, history):
        return
    with st.container(border=True):
        lead = "Suggested" if summary["recommended"] else "Not recommended"
        words.say(f"{lead}: {summary['suggestion']}")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            note = _note("new")
            kind: Any = "primary" if summary["recommended"] else "secondary"
            pressed = st.button("Propose", type=kind, disabled=not may(Role.OPERATOR))
        if pressed:
            with words.calmly():
                made = audit().propose(where=track.where, note=note, **recipe)
                words.done(f"Correction {made['id'].iloc[0]} is proposed, and waits for approval.")


def _note(key: object) -> str | None:
    text = st.text_input(
        "Note",
        key=f"note.{key}",
        placeholder="A note for the record (optional)",
        label_visibility="collapsed",
        max_chars=500,
    )
    return text.strip() or None


def _waiting(one: Row) -> None:
    source = {"alert": f"for alert {one['alert_id']}", "slip": "for a slip"}
    origin = source.get(one["origin"], f"by {one['proposed_by']}")
    words.say(f"{_name(one)} was proposed {origin}, and waits for approval. {one['suggestion']}")
    if not one["recommended"]:
        words.notice(f"Its replay did not earn it. {one['reason']}", tone="warning")
    barred = not may(Role.APPROVER)
    # Keyed by id, so that a click cannot land on a proposal that replaced the one on screen.
    with st.container(horizontal=True, vertical_alignment="bottom"):
        note = _note(one["id"])
        approve = st.button("Approve", key=f"approve.{one['id']}", type="primary", disabled=barred)
        refuse = st.button("Turn down", key=f"refuse.{one['id']}", disabled=barred)
    with words.calmly():
        if approve:
            audit().approve(one["id"], note=note)
            words.done(f"Correction {one['id']} is approved.")
        if refuse:
            audit().revoke(one["id"], note=note)
            words.done(f"Correction {one['id']} is turned down.")


def _in_force(one: Row) -> None:
    words.say(
        f"{_name(one)} is in force at revision {one['revision']}, approved by "
        f"{one['approved_by']} on {one['approved_at'][:10]}. {one['suggestion']}"
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        note = _note(one["id"])
        revoke = st.button("Revoke", key=f"revoke.{one['id']}", disabled=not may(Role.APPROVER))
        st.download_button(
            "Download the rule",
            json.dumps(audit().correction(one["id"])),
            file_name=f"correction-{one['tag']}.json",
            mime="application/json",
            on_click="ignore",
        )
    if revoke:
        with words.calmly():
            audit().revoke(one["id"], note=note)
            words.done(f"Correction {one['id']} is revoked.")


def receipt(track: Picked, history: Sequence[Row]) -> None:
    """For the correction that was approved last."""
    for one in [one for one in history if one["approved_at"]][-1:]:
        (found,) = cached(Audit.receipt_details, one["id"])
        summary, served = found.summary, found.summary["basis"] == "served"
        if not summary["n_active"]:
            words.say(
                "No forecast since the approval has been scored, so there is no receipt yet.",
                quiet=True,
            )
            return
        words.section(
            f"Did correction {one['id']} help?",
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
        chart = charts.coverage_chart(
            found.daily, track.level, after="Served" if served else "Replayed"
        )
        widgets.chart(chart, alt="Rolling coverage since the approval, raw and corrected")


def history_table(history: Sequence[Row]) -> None:
    if not history:
        return

    def step(one: Row, name: str) -> str:
        return f"{one[f'{name}_at'][:10]}, {one[f'{name}_by']}" if one[f"{name}_at"] else UNKNOWN

    words.section("This track's corrections")
    widgets.plain_table(
        ["Correction", "Status", "Revisions", "Proposed", "Approved", "Ended", "Note"],
        [
            [
                *(_name(one), one["status"], one["revision"]),
                *(step(one, name) for name in ("proposed", "approved", "closed")),
                one["note"] or "",
            ]
            for one in reversed(history)
        ],
    )
