"""Testing the routes, and what they have or have not taken."""

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.errors import InputError
from covaudit.text.numbers import counted

from ... import forms, links, session, widgets, words

_MOST_LISTED = 500
_LABELS = {
    "at": "Written",
    "route": "Route",
    "title": "Message",
    "status": "Status",
    "attempts": "Attempts",
    "error": "Last error",
    "id": "Id",
}


def banner() -> None:
    """On every page, for as long as a route is failing, whatever it was that wrote to it."""
    if failures := session.audit().delivery_failures():
        link = links.link("See the deliveries", "alerts", {"tab": "Delivery"})
        words.notice(*failures, link, tone="bad")


def render() -> None:
    audit = session.audit()
    waiting, latest = audit.deliveries(failed=True), audit.deliveries(limit=_MOST_LISTED)
    if not audit.settings.routes:
        words.notice("Nobody is notified: the settings have no [[routes]].", tone="warning")
    with st.container(horizontal=True):
        if audit.settings.routes:
            with st.container(width="content"), forms.form("test") as form:
                form.button("Send a test to each route", _test)
        if audit.settings.routes and not waiting.empty:
            shown = forms.Subject("message", id=waiting["id"].tolist())
            with st.container(width="content"), forms.form("retry", shown) as form:
                form.button("Send the waiting ones now", _retry)
        if not waiting.empty:
            _offer_discard(waiting)
    messages = pd.concat([waiting, latest], ignore_index=True).drop_duplicates("id")
    if not messages.empty:
        widgets.table(messages.assign(at=widgets.utc_minutes(messages["at"])), labels=_LABELS)
    if len(latest) == _MOST_LISTED:
        words.aside(f"Those that wait and the newest {_MOST_LISTED} are listed.")


def _test(audit: Audit) -> forms.Outcome:
    sent = audit.send_test()
    lines = sent["route"] + ": " + sent["error"].fillna("It took the test.")
    return forms.Outcome("\n".join(lines), "good" if sent["delivered"].all() else "bad")


def _retry(audit: Audit) -> str | forms.Outcome:
    if left := audit.deliver(at_once=True):
        return forms.Outcome(f"{counted(left, 'notification')} could still not be sent.", "bad")
    return "Every notification is delivered."


def _offer_discard(waiting: pd.DataFrame) -> None:
    names = widgets.utc_minutes(waiting["at"]) + ", " + waiting["route"] + ": " + waiting["title"]
    by_id = dict(zip(waiting["id"], names + " (" + waiting["id"].str[:10] + ")", strict=True))
    subject = forms.Subject("message", id=list(by_id))
    with forms.form("discard", subject, opens="Discard…") as form:
        oldest_first = [*reversed(by_id)]
        form.box("chosen", st.multiselect, "Notifications", oldest_first, format_func=by_id.get)
        form.button("Discard them", _discard, ask=_ask)


def _ask(audit: Audit, chosen: list[str]) -> str:
    if not chosen:
        raise InputError("Choose the notifications to discard.")
    return f"Discard {counted(len(chosen), 'notification')}? Their receiver will never get them."


def _discard(audit: Audit, chosen: list[str]) -> str:
    audit.discard(*chosen)
    return f"Discarded {counted(len(chosen), 'notification')}."
