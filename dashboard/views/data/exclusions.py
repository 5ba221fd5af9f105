"""Declared outages: the register, adding one and revoking one."""

from datetime import time

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actors import Role
from covaudit.errors import InputError

from ... import picker, session, widgets, words

_LABELS = {
    "id": "Exclusion",
    "scope": "Scope",
    "since": "From",
    "until": "To",
    "reason": "Reason",
    "author": "By",
    "status": "Status",
}


def render(tracks: pd.DataFrame) -> None:
    words.say(
        "An exclusion leaves an outage or a curtailment out of every figure, hits and misses "
        "alike. Reports list each one, and give the figures without it too."
    )
    exclusions = session.cached(Audit.exclusions)
    if not exclusions.empty:
        widgets.table(exclusions.fillna({"scope": "everything"}), labels=_LABELS)
        widgets.download(exclusions, "exclusions")
    with words.errors_shown():
        _add(tracks)
    if not (standing := exclusions[exclusions["status"] == "standing"]).empty:
        _revoke(standing)


def _add(tracks: pd.DataFrame) -> None:
    with st.form("exclude"):
        words.section("Add an exclusion", detail="Times are local to each series, ends included.")
        with st.container(horizontal=True):
            where = {
                key: picker.pick_several(tracks, key) for key in ("series", "model", "horizon")
            }
        with st.container(horizontal=True):
            first = st.date_input(
                "First day", None, "1970-01-02", "2199-12-31", format="YYYY-MM-DD"
            )
            start = st.time_input("From", time(0, 0))
            last = st.date_input("Last day", None, "1970-01-02", "2199-12-31", format="YYYY-MM-DD")
            end = st.time_input("Until", None, help="Leave empty for the whole last day.")
        reason = st.text_input("Reason for excluding", max_chars=500)
        if st.form_submit_button("Exclude", disabled=not session.has_role(Role.OPERATOR)):
            if first is None or last is None or not reason.strip():
                raise InputError("An exclusion needs its first day, its last day and a reason.")
            exclusion_id = session.audit().exclude(
                since=f"{first}T{start:%H:%M}",
                until=last if end is None else f"{last}T{end:%H:%M}",
                reason=reason,
                where={key: names for key, names in where.items() if names},
            )
            words.rerun_with(f"Exclusion {exclusion_id} is in force.")


def _revoke(standing: pd.DataFrame) -> None:
    reasons = dict(zip(standing["id"].tolist(), standing["reason"], strict=True))
    with st.form("revoke"), st.container(horizontal=True, vertical_alignment="bottom"):
        exclusion_id = st.selectbox(
            "Exclusion", list(reasons), format_func=lambda n: f"{n}: {reasons[n]}"
        )
        reason = st.text_input("Reason for revoking", max_chars=500)
        if st.form_submit_button("Revoke", disabled=not session.has_role(Role.OPERATOR)):
            session.audit().revoke_exclusion(exclusion_id, reason=reason)
            words.rerun_with(f"Exclusion {exclusion_id} is revoked.")
