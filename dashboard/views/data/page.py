"""The Data page: loading a file, the loads so far, and exclusions."""

from datetime import time
from functools import partial

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actors import Role
from covaudit.errors import InputError
from covaudit.text.numbers import counted

from ... import picker, session, widgets, words
from ...words import tag
from . import upload

_MOST_REJECTED_SHOWN = 1000
_MOST_LOADS_SHOWN = 1000
_LOAD_LABELS = {
    "id": "Load",
    "source": "Source",
    "loaded_at": "Loaded (UTC)",
    "actor": "By",
    **{name: name.title() for name in ("loaded", "duplicate", "rejected", "status")},
}
_EXCLUSION_LABELS = {
    "id": "Exclusion",
    "scope": "Scope",
    "since": "From",
    "until": "To",
    "reason": "Reason",
    "author": "By",
    "status": "Status",
}


def render() -> None:
    exists = session.audit().store.exists()
    loads = session.cached(Audit.loads) if exists else pd.DataFrame()
    if loads.empty:
        words.headline(
            "Load a forecast log to begin",
            detail="It needs a time, the bounds, their level and the actual. The actuals may come "
            "in a file of their own. To look around first, run "
            + tag("code", "covaudit demo")
            + ".",
        )
        upload.render()
        return
    tracks, standing = session.cached(picker.track_names), loads[loads["status"] == "standing"]
    rejected = int(standing["rejected"].sum())
    words.headline(
        f"{counted(int(tracks['forecasts'].sum()), 'forecast')} on {counted(len(tracks), 'track')}",
        detail=f"From {counted(len(standing), 'standing load')}, "
        f"which rejected {counted(rejected, 'row') if rejected else 'no rows'}.",
    )
    upload_tab, loads_tab, exclusions_tab = st.tabs(
        ["Upload", "Loads", "Exclusions"], key="tab", bind="query-params"
    )
    with upload_tab, words.errors_shown():
        upload.render()
    with loads_tab, words.errors_shown():
        _loads(loads[::-1])
    with exclusions_tab, words.errors_shown():
        _exclusions(tracks)


def _loads(loads: pd.DataFrame) -> None:
    newest = loads.head(_MOST_LOADS_SHOWN)
    times = newest["loaded_at"].str[:16].str.replace("T", " ")
    widgets.table(newest.assign(loaded_at=times), labels=_LOAD_LABELS)
    if len(newest) < len(loads):
        words.aside(f"The newest {len(newest):,} are listed; the download has all.")
    widgets.download(loads, "loads")
    sources = dict(zip(newest["id"].tolist(), newest["source"], strict=True))
    load_id = st.selectbox("Load", list(sources), format_func=lambda n: f"{n}: {sources[n]}")
    load = loads[loads["id"] == load_id].iloc[0]
    _rejected(load_id, int(load["rejected"]))
    if load["status"] == "standing":
        _undo(load_id, load["source"])


def _rejected(load: int, count: int) -> None:
    if not count:
        words.aside("This load rejected no rows.")
        return
    audit = session.audit()
    rows = session.cached(Audit.rejected_rows, load, limit=_MOST_REJECTED_SHOWN)
    detail = "Mend them and load the file again."
    if len(rows) < count:
        detail += f" The first {len(rows):,} are listed; the download has all."
    words.section(f"{counted(count, 'row')} rejected", detail=detail)
    widgets.table(rows, labels={"line": "Line", "reason": "Reason", "text": "As it was read"})
    widgets.download(lambda: audit.rejected_rows(load), f"rejected in load {load}")


def _undo(load_id: int, source: str) -> None:
    disabled = not session.has_role(Role.OPERATOR)
    with widgets.operator_form("Undo this load…", f"undo.{load_id}"):
        words.say(
            f"The rows of {source} leave every figure, unless another load supplied them "
            "too. The load stays on record."
        )
        reason = st.text_input("Reason", max_chars=500)
        if st.form_submit_button("Undo", type="primary", disabled=disabled):
            session.audit().undo(load_id, reason=reason)
            words.rerun_with(f"Load {load_id} is undone.")


def _exclusions(tracks: pd.DataFrame) -> None:
    words.say(
        "An exclusion leaves an outage or a curtailment out of every figure, hits and misses "
        "alike. Reports list each one, and give the figures without it too."
    )
    exclusions = session.cached(Audit.exclusions)
    if not exclusions.empty:
        widgets.table(exclusions.fillna({"scope": "everything"}), labels=_EXCLUSION_LABELS)
        widgets.download(exclusions, "exclusions")
    with words.errors_shown():
        _add_exclusion(tracks)
    if not (standing := exclusions[exclusions["status"] == "standing"]).empty:
        _revoke_exclusion(standing)


def _add_exclusion(tracks: pd.DataFrame) -> None:
    with st.form("exclude"):
        words.section("Add an exclusion", detail="Times are local to each series, ends included.")
        with st.container(horizontal=True):
            keys = ("series", "model", "horizon")
            where = {key: picker.pick_several(tracks, key) for key in keys}
        with st.container(horizontal=True):
            day_box = partial(st.date_input, min_value="1970-01-02", max_value="2199-12-31")
            first = day_box("First day", None, format="YYYY-MM-DD")
            start = st.time_input("From", time(0, 0))
            last = day_box("Last day", None, format="YYYY-MM-DD")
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


def _revoke_exclusion(standing: pd.DataFrame) -> None:
    reasons = dict(zip(standing["id"].tolist(), standing["reason"], strict=True))
    with st.form("revoke"), st.container(horizontal=True, vertical_alignment="bottom"):
        exclusion_id = st.selectbox(
            "Exclusion", list(reasons), format_func=lambda n: f"{n}: {reasons[n]}"
        )
        reason = st.text_input("Reason for revoking", max_chars=500)
        if st.form_submit_button("Revoke", disabled=not session.has_role(Role.OPERATOR)):
            session.audit().revoke_exclusion(exclusion_id, reason=reason)
            words.rerun_with(f"Exclusion {exclusion_id} is revoked.")
