"""The Alerts page: what is open, what came before, what is muted and what was delivered."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actors import Role
from covaudit.charts.alerts import alert_timeline

from ... import links, session, widgets, words
from . import cards, delivery

_MONITORS_DRAWN = 12
_HISTORY_LABELS = {
    "id": "Alert",
    "name": "Monitor",
    "kind": "Kind",
    "slice": "Slices",
    "fired_on": "Fired",
    "resolved_on": "Resolved",
    "status": "Status",
    "resolution": "How it ended",
    "acknowledged_by": "Acknowledged by",
    "note": "Note",
    "summary": "Diagnosis",
}


def render() -> None:
    audit = session.audit()
    alerts, runs = audit.alerts(all=True), audit.checks(limit=1)
    if runs.empty:
        words.headline("No check has run yet")
        words.say("Alerts come from the command covaudit check. Run it now, then on a schedule.")
        return
    detail = f"Last checked {widgets.utc_minutes(runs['started_at'])[0]}."
    words.headline(_summary(alerts["status"]), detail=detail)
    if problems := runs["problems"].dropna().tolist():
        words.notice("The last check had problems.", *problems, tone="bad")

    if not alerts.empty:
        search = links.text_box(
            "Search",
            "q",
            placeholder="Search by series, model, hour or group",
            label_visibility="collapsed",
        )
        text = alerts["name"] + " " + alerts["summary"] + " " + alerts["slice"].fillna("")
        alerts = alerts[text.str.contains(search, case=False, regex=False)]
    parts: dict[str, Callable[[], None]] = {
        "Open": lambda: cards.render(alerts[alerts["status"] != "resolved"]),
        "History": lambda: _history(alerts),
        "Silences": lambda: _silences(audit),
        "Delivery": delivery.render,
    }
    requested = st.query_params.get("tab")
    tabs = st.tabs(
        list(parts),
        default=requested if requested in parts else None,
        key="alerts.tab",
        on_change=lambda: links.set_parameter("tab", st.session_state["alerts.tab"]),
    )
    for tab, draw in zip(tabs, parts.values(), strict=True):
        if tab.open:
            with tab:
                draw()


def _summary(statuses: "pd.Series[str]") -> str:
    counts = statuses.value_counts()
    firing = counts.get("firing", 0)
    others = [f"{counts[s]:,} {s}" for s in ("acknowledged", "silenced") if s in counts]
    if not firing and not others:
        return "No alert is open"
    lead = {0: "No alert needs", 1: "1 alert needs"}.get(firing, f"{firing:,} alerts need")
    return "; ".join([f"{lead} attention", *others])


def _history(alerts: pd.DataFrame) -> None:
    if alerts.empty:
        words.say("There is no alert to show.")
        return
    today = session.cached(Audit.newest_day) or ""
    drawn = alert_timeline(alerts, today=today, monitors=_MONITORS_DRAWN)
    widgets.chart(drawn, alt="When the latest monitors were in alert")
    if (monitors := alerts["name"].nunique()) > _MONITORS_DRAWN:
        words.say(f"The latest {_MONITORS_DRAWN} of {monitors:,} monitors are drawn.", quiet=True)
    widgets.table(alerts, labels=_HISTORY_LABELS)
    widgets.download(alerts, "alerts")


def _silences(audit: Audit) -> None:
    silences = audit.silences()
    if silences.empty:
        words.say("No silence is in force. Each open alert has a button to add one.")
    silences["ends_at"] = widgets.utc_minutes(silences["ends_at"])
    disabled = not session.has_role(Role.OPERATOR)
    for silence in silences.to_dict("records"):
        with st.container(border=True), words.errors_shown():
            words.say(f"{silence['matcher']}, until {silence['ends_at']}")
            words.say(f"{silence['author']}: {silence['reason']}", quiet=True)
            if st.button("End it", key=f"end.{silence['id']}", disabled=disabled):
                audit.unsilence(silence["id"])
                words.rerun_with("The silence has ended.")
