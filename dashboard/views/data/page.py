"""The Data page: loading a file, the loads so far, and exclusions."""

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actors import Role
from covaudit.text.numbers import counted

from ... import picker, session, widgets, words
from ...markup import tag
from . import exclusions, upload

_MOST_REJECTED_SHOWN = 1000
_MOST_LOADS_SHOWN = 1000
_LOAD_LABELS = {
    "id": "Load",
    "source": "Source",
    "loaded_at": "Loaded (UTC)",
    "actor": "By",
    **{name: name.title() for name in ("loaded", "duplicate", "rejected", "status")},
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
        exclusions.render(tracks)


def _loads(loads: pd.DataFrame) -> None:
    newest = loads.head(_MOST_LOADS_SHOWN)
    times = newest["loaded_at"].str[:16].str.replace("T", " ")
    widgets.table(newest.assign(loaded_at=times), labels=_LOAD_LABELS)
    if len(newest) < len(loads):
        words.say(f"The newest {len(newest):,} are listed; the download has all.", quiet=True)
    widgets.download(loads, "loads")
    sources = dict(zip(newest["id"].tolist(), newest["source"], strict=True))
    load_id = st.selectbox("Load", list(sources), format_func=lambda n: f"{n}: {sources[n]}")
    load = loads[loads["id"] == load_id].iloc[0]
    _rejected(load_id, int(load["rejected"]))
    if load["status"] == "standing":
        _undo(load_id, load["source"])


def _rejected(load: int, count: int) -> None:
    if not count:
        words.say("This load rejected no rows.", quiet=True)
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
    with widgets.popover_form("Undo this load…", f"undo.{load_id}", disabled=disabled):
        words.say(
            f"The rows of {source} leave every figure, unless another load supplied them "
            "too. The load stays on record."
        )
        reason = st.text_input("Reason", max_chars=500)
        if st.form_submit_button("Undo", type="primary", disabled=disabled):
            session.audit().undo(load_id, reason=reason)
            words.rerun_with(f"Load {load_id} is undone.")
