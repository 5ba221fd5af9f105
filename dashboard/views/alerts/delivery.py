"""The Alerts page's notifications: testing the routes, and what they have or have not taken."""

import pandas as pd
import streamlit as st

from covaudit.actors import Role
from covaudit.text.numbers import counted

from ... import session, widgets, words

_MOST_LISTED = 500
_LABELS = {
    "at": "Written",
    "route": "Route",
    "title": "Message",
    "status": "Status",
    "attempts": "Attempts",
    "id": "Id",
}


def render() -> None:
    audit = session.audit()
    waiting, latest = audit.deliveries(failed=True), audit.deliveries(limit=_MOST_LISTED)
    errors = waiting.assign(retry_at=widgets.utc_minutes(waiting["retry_at"])).dropna(
        subset="error"
    )
    for message in errors.drop_duplicates("route").to_dict("records"):
        retry = f"The first check after {message['retry_at']} tries again."
        words.notice(f"{message['route']}: {message['error']} {retry}", tone="bad")
    if not audit.settings.routes:
        words.notice("Nobody is notified: the settings have no [[routes]].", tone="warning")
    with words.errors_shown():
        _buttons(waiting)
    messages = pd.concat([waiting, latest], ignore_index=True).drop_duplicates("id")
    if not messages.empty:
        widgets.table(messages.assign(at=widgets.utc_minutes(messages["at"])), labels=_LABELS)
    if len(latest) == _MOST_LISTED:
        words.say(f"Those that wait and the newest {_MOST_LISTED} are listed.", quiet=True)


def _buttons(waiting: pd.DataFrame) -> None:
    audit, disabled = session.audit(), not session.has_role(Role.OPERATOR)
    routed = bool(audit.settings.routes)
    with st.container(horizontal=True):
        test = routed and st.button("Send a test to each route", disabled=disabled)
        retry = (
            routed and len(waiting) and st.button("Send the waiting ones now", disabled=disabled)
        )
        discarded = _chosen_to_discard(waiting, disabled=disabled) if len(waiting) else []
    if test:
        for sent in audit.send_test().to_dict("records"):
            outcome = "It took the test." if sent["delivered"] else sent["error"]
            words.notice(f"{sent['route']}: {outcome}", tone="good" if sent["delivered"] else "bad")
    if retry:
        with st.spinner("Sending…"):
            left = audit.deliver(at_once=True)
        if left:
            words.rerun_with(
                f"{counted(left, 'notification')} could still not be sent.", tone="bad"
            )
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
