"""The Recalibrate page's cards: what stands or is suggested, and the buttons that act on it."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actors import Role
from covaudit.text.numbers import counted
from covaudit.text.suggestions import MOVING, correction_name

from ... import forms, widgets, words
from ...parts import part
from ...picker import ChosenTrack
from ...session import audit, cached

Row = dict[str, Any]

_PENDING = {
    "target_time": "Target",
    "lower": "Raw lower",
    "upper": "Raw upper",
    "served_lower": "Served lower",
    "served_upper": "Served upper",
    "correction": "Correction",
}


def standing(history: Sequence[Row]) -> list[Row]:
    return [row for row in history if row["status"] in ("proposed", "approved")]


def standing_card(track: ChosenTrack, row: Row) -> None:
    with st.container(border=True):
        (_waiting if row["status"] == "proposed" else _in_force)(track, row)
        widgets.timeline(cached(Audit.correction_timeline, row["id"]))


def suggestion_card(track: ChosenTrack, summary: Row, recipe: Row, history: Sequence[Row]) -> None:
    """The replay on screen, which is no correction yet."""

    def propose(audit: Audit, note: str) -> str:
        proposed = audit.propose(where=track.where, note=note.strip() or None, **recipe)
        return f"Correction {proposed['id'].iloc[0]} is proposed, and waits for approval."

    # A pooled correction's events name no track.
    subject = forms.Subject("correction", track_id=[track.id, None], status="proposed")
    with st.container(border=True):
        lead = "Suggested" if summary["recommended"] else "Not recommended"
        words.say(f"{lead}: {summary['suggestion']}")
        for row in standing(history):
            if row["status"] == "proposed" and bool(row["pool"]) == bool(recipe.get("pooled")):
                words.aside(f"Proposing it replaces correction {row['id']}, which waits.")
        with forms.form(f"propose.{track.id}", subject) as form, _row_of(form):
            form.button(
                "Propose", propose, type="primary" if summary["recommended"] else "secondary"
            )


def _row_of(form: forms.ActionForm) -> Any:
    """A row for the form's buttons, which begins with its note."""
    row = st.container(horizontal=True, vertical_alignment="bottom")
    hint = "A note for the record (optional)"
    form.box(
        "note",
        row.text_input,
        "Note",
        placeholder=hint,
        label_visibility="collapsed",
        max_chars=500,
    )
    return row


def _waiting(track: ChosenTrack, row: Row) -> None:
    number, revision = row["id"], row["revision"]

    def decide(action: Any, outcome: str, audit: Audit, note: str) -> str:
        action(audit, number, revision=revision, note=note.strip() or None)
        return f"Correction {number} is {outcome}."

    source = {"alert": f"for alert {row['alert_id']}", "slip": "for a slip"}
    origin = source.get(row["origin"], f"by {row['proposed_by']}")
    words.say(
        f"{correction_name(row)} was proposed {origin}. Revision {revision} waits for approval."
    )
    _what_it_does(track, row)
    if not row["recommended"]:
        words.notice(f"Its replay does not earn it. {row['reason']}", tone="warning")
    with forms.form(f"decide.{number}", role=Role.APPROVER) as form, _row_of(form):
        form.button("Approve", partial(decide, Audit.approve, "approved"), type="primary")
        form.button("Turn down", partial(decide, Audit.decline, "declined"))


def _in_force(track: ChosenTrack, row: Row) -> None:
    number = row["id"]

    def ask(audit: Audit, note: str) -> str:
        return (
            f"Revoke correction {number} for good? Services are told to stop applying it to "
            f"{counted(row['tracks'], 'track')}. No logged row or figure changes."
        )

    def revoke(audit: Audit, note: str) -> str:
        audit.revoke(number, note=note.strip() or None)
        return f"Correction {number} is revoked."

    words.say(f"{correction_name(row)} is in force at revision {row['revision']}.")
    _what_it_does(track, row)
    # No subject: a check's new revision must not stand in the way, and an ended one is refused.
    with forms.form(f"revoke.{number}", role=Role.APPROVER) as form:
        _row_of(form)  # the question needs the whole width, so its buttons stand below
        form.button("Revoke", revoke, ask=ask)
    st.download_button(
        "Download the rule",
        json.dumps(audit().correction(number, revision=row["revision"])),
        file_name=f"correction-{row['tag']}.json",
        mime="application/json",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


def _what_it_does(track: ChosenTrack, row: Row) -> None:
    words.notice(row["suggestion"])
    words.aside(MOVING)
    _pending(track, row)


@part
def _pending(track: ChosenTrack, row: Row) -> None:
    key, shown = f"pending.{row['id']}", {"correction": row["id"], "revision": row["revision"]}
    expander = st.expander("The bounds of the pending forecasts", key=key, on_change="rerun")
    if not expander.open:
        return
    with expander:
        if len(pending := cached(Audit.pending_bounds, where=track.where, **shown)):
            widgets.table(pending, _PENDING)
        else:
            words.say("No forecast awaits its actual.")
