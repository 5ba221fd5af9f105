"""The Loads tab: each load with its rejected rows, and undoing one."""

from functools import partial

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.text.dates import clock_time
from covaudit.text.numbers import counted

from ... import forms, links, session, widgets, words

_MOST_REJECTED_SHOWN = 1000
_MOST_LOADS_SHOWN = 1000
_LABELS = {
    "id": "Load",
    "source": "Source",
    "loaded_at": "Loaded (UTC)",
    "actor": "By",
    **{name: name.title() for name in ("loaded", "duplicate", "rejected", "revised", "status")},
}


def render(loads: pd.DataFrame, uploads: int) -> None:
    """It opens on the newest load, and stays there until this visitor `uploads` another."""
    newest = loads[::-1].head(_MOST_LOADS_SHOWN)
    times = newest["loaded_at"].map(clock_time)
    widgets.table(newest.assign(loaded_at=times), labels=_LABELS)
    if len(newest) < len(loads):
        words.aside(f"The newest {len(newest):,} are listed; the download has all.")
    widgets.download(loads, "loads")
    by_id = {str(load["id"]): load for load in loads[::-1].to_dict("records")}
    titles = {number: f"{number}: {load['source']}" for number, load in by_id.items()}
    opened_on = links.pinned(f"load.{uploads}", next(iter(by_id)))
    chosen = links.select_box("Load", "load", list(titles), opened_on, format_func=titles.get)
    load = by_id[str(chosen)]
    number, source = int(load["id"]), str(load["source"])
    _rejected(number, int(load["rejected"]))
    if load["status"] == "standing":
        with forms.form(f"undo.{number}", forms.Subject("load", id=number)) as form:
            form.box("reason", st.text_input, "Reason for undoing", max_chars=500)
            ask = partial(_ask_undo, number, source)
            form.button(f"Undo load {number}", partial(_undo, number), ask=ask)


def _rejected(load: int, count: int) -> None:
    if not count:
        words.aside("This load rejected no rows.")
        return
    audit = session.audit()
    rows = session.cached(Audit.rejected_rows, load, limit=_MOST_REJECTED_SHOWN)
    detail = "Each reason gives its cure. Loading the file again then adds only these rows."
    if len(rows) < count:
        detail += f" The first {len(rows):,} are listed; the download has all."
    words.section(f"{counted(count, 'row')} rejected", detail=detail)
    for reason, times in rows["reason"].value_counts().head(3).items():
        words.say(f"{counted(times, 'row')}: {reason}")
    widgets.table(rows, labels={"line": "Line", "reason": "Reason", "text": "As it was read"})
    widgets.download(lambda: audit.rejected_rows(load), f"rejected in load {load}")


def _ask_undo(load: int, source: str, audit: Audit, reason: str) -> str:
    forecasts, actuals = audit.undo_reach(load)
    return (
        f"Undo load {load}, {source}? {counted(forecasts, 'forecast')} and "
        f"{counted(actuals, 'actual')} leave every figure; what another load supplied too stays. "
        "Only loading the source again brings them back."
    )


def _undo(load: int, audit: Audit, reason: str) -> str:
    audit.undo(load, reason=reason)
    return f"Load {load} is undone."
