"""The Alerts page: what is open, what came before, what is muted and what was delivered."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actors import Role
from covaudit.charts.alerts import alert_timeline
from covaudit.text.numbers import counted

from ... import links, session, widgets, words
from . import cards

_MONITORS_DRAWN = 12
_ALERTS_PER_PAGE = 20
_MOST_LISTED = 500
_DELIVERY_LABELS = {
    "at": "Written",
    "route": "Route",
    "title": "Message",
    "status": "Status",
    "attempts": "Attempts",
    "id": "Id",
}


def render() -> None:
    audit = session.audit()
    alerts, runs = audit.alerts(all=True), audit.checks(limit=1)
    if runs.empty:
        words.headline("No check has run yet")
        words.say("Alerts come from the command covaudit check. Run it now, then on a schedule.")
        return
    detail = f"Last checked {widgets.utc_minutes(runs['started_at'])[0]}."
    words.headline(_summary(alerts), detail=detail)
    if problems := runs["problems"].dropna().tolist():
        words.notice("The last check had problems.", *problems, tone="bad")

    if not alerts.empty:
        hint = "Search by series, model, hour or group"
        search = links.text_box("Search", "q", placeholder=hint, label_visibility="collapsed")
        text = alerts["name"] + " " + alerts["summary"] + " " + alerts["slice"].fillna("")
        alerts = alerts[text.str.contains(search, case=False, regex=False)]
    if only := st.query_params.get("alert"):
        alerts = alerts[alerts["id"].astype(str) == only]
        words.say(f"Only alert {only} is shown. ", links.link("Show all", "alerts"))
    parts: dict[str, Callable[[], None]] = {
        "Open": lambda: cards.render(alerts[alerts["status"] != "resolved"]),
        "History": lambda: _history(alerts),
        "Silences": lambda: _silences(audit),
        "Delivery": _delivery,
    }
    tabs = st.tabs(list(parts), key="tab", bind="query-params", on_change="rerun")
    for tab, draw in zip(tabs, parts.values(), strict=True):
        if tab.open:
            with tab:
                draw()


def _summary(alerts: pd.DataFrame) -> str:
    counts = alerts["status"].value_counts()
    firing = counts.get("firing", 0)
    others = [f"{counts[s]:,} {s}" for s in ("acknowledged", "silenced") if s in counts]
    if not firing and not others:
        return "No alert is open"
    lead = {0: "No alert needs", 1: "1 alert needs"}.get(firing, f"{firing:,} alerts need")
    causes = alerts["incident"].fillna(alerts["id"])[alerts["status"] == "firing"].nunique()
    grouped = f", in {counted(causes, 'incident')}" if causes < firing else ""
    return "; ".join([f"{lead} attention{grouped}", *others])


def _history(alerts: pd.DataFrame) -> None:
    if alerts.empty:
        words.say("There is no alert to show.")
        return
    today = session.cached(Audit.newest_day) or ""
    drawn = alert_timeline(alerts, today=today, monitors=_MONITORS_DRAWN)
    widgets.chart(drawn, alt="When the latest monitors were in alert")
    if (monitors := alerts["name"].nunique()) > _MONITORS_DRAWN:
        words.aside(f"The latest {_MONITORS_DRAWN} of {monitors:,} monitors are drawn.")
    body, shown = st.container(), links.paged(alerts, _ALERTS_PER_PAGE, "page")
    steps = session.cached(Audit.alert_timeline, where={"id": shown["id"].tolist()})
    for alert in shown.to_dict("records"):
        with body.container(border=True):
            cards.describe(alert, steps[steps["alert"] == alert["id"]])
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
            words.aside(f"{silence['author']}: {silence['reason']}")
            if st.button("End it", key=f"end.{silence['id']}", disabled=disabled):
                audit.unsilence(silence["id"])
                words.rerun_with("The silence has ended.")


def _delivery() -> None:
    """Testing the routes, and what they have or have not taken."""
    audit = session.audit()
    waiting, latest = audit.deliveries(failed=True), audit.deliveries(limit=_MOST_LISTED)
    errors = waiting.dropna(subset="error").drop_duplicates("route")
    for message in errors.assign(at=widgets.utc_minutes(errors["retry_at"])).to_dict("records"):
        retry = f"The first check after {message['at']} tries again."
        words.notice(f"{message['route']}: {message['error']} {retry}", tone="bad")
    if not audit.settings.routes:
        words.notice("Nobody is notified: the settings have no [[routes]].", tone="warning")
    with words.errors_shown():
        _delivery_buttons(waiting)
    messages = pd.concat([waiting, latest], ignore_index=True).drop_duplicates("id")
    if not messages.empty:
        widgets.table(
            messages.assign(at=widgets.utc_minutes(messages["at"])), labels=_DELIVERY_LABELS
        )
    if len(latest) == _MOST_LISTED:
        words.aside(f"Those that wait and the newest {_MOST_LISTED} are listed.")


def _delivery_buttons(waiting: pd.DataFrame) -> None:
    audit, disabled = session.audit(), not session.has_role(Role.OPERATOR)
    routed = bool(audit.settings.routes)
    with st.container(horizontal=True):
        test = routed and st.button("Send a test to each route", disabled=disabled)
        can_retry = routed and not waiting.empty
        retry = can_retry and st.button("Send the waiting ones now", disabled=disabled)
        discarded = _chosen_to_discard(waiting, disabled=disabled) if len(waiting) else []
    if test:
        for sent in audit.send_test().to_dict("records"):
            outcome = "It took the test." if sent["delivered"] else sent["error"]
            words.notice(f"{sent['route']}: {outcome}", tone="good" if sent["delivered"] else "bad")
    if retry:
        with st.spinner("Sending…"):
            left = audit.deliver(at_once=True)
        if left:
            unsent = counted(left, "notification")
            words.rerun_with(f"{unsent} could still not be sent.", tone="bad")
        words.rerun_with("Every notification is delivered.")
    if discarded:
        audit.discard(*discarded)
        words.rerun_with(f"Discarded {counted(len(discarded), 'notification')}.")


def _chosen_to_discard(waiting: pd.DataFrame, *, disabled: bool) -> list[str]:
    """Oldest first, since it is the oldest that holds up its route."""
    names = widgets.utc_minutes(waiting["at"]) + ", " + waiting["route"] + ": " + waiting["title"]
    by_id = dict(zip(waiting["id"], names + " (" + waiting["id"].str[:10] + ")", strict=True))
    with st.popover("Discard…", disabled=disabled), st.form("discard", border=False):
        words.say("Their receiver will never get them. The event log records who gave up.")
        chosen = st.multiselect("Notifications", [*reversed(by_id)], format_func=by_id.__getitem__)
        return chosen if st.form_submit_button("Discard them", disabled=disabled) else []
