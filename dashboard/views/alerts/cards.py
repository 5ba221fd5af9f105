"""The open alerts, each with its diagnosis and what a person can do about it."""

from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit

from ... import links, session, widgets, words
from ...words import badge, tag

_MOST_CARDS = 15
_SILENCE_LENGTHS = {"4 hours": "4h", "1 day": "1d", "1 week": "7d", "30 days": "30d"}
_CORRECTABLE_CAUSES = ("bias", "width")


def render(alerts: pd.DataFrame) -> None:
    firing = alerts["status"] == "firing"
    if alerts.empty:
        words.say("There is no open alert to show.")
        return
    if firing.sum() > 1:
        _acknowledge(f"Acknowledge all {firing.sum():,}", alerts["id"][firing].tolist(), "all")
    for alert in _worst_first(alerts)[:_MOST_CARDS].to_dict("records"):
        with st.container(border=True):
            _card(alert)
    if len(alerts) > _MOST_CARDS:
        words.say(f"{len(alerts) - _MOST_CARDS:,} more are open. Search for one, or see History.")


def _worst_first(alerts: pd.DataFrame) -> pd.DataFrame:
    """Firing ones lead: data, then tracks, then pools. A pool's reason names its failing series."""
    states = session.cached(Audit.alerting).astype({"alert_id": int}).set_index("alert_id")
    pooled = alerts["pool"].notna()
    return alerts.assign(
        handled=alerts["status"] != "firing",
        pooled=pooled,
        rank=alerts["id"].map(states["rank"]).fillna(0),
        summary=alerts["id"].map(states["reason"]).where(pooled).fillna(alerts["summary"]),
    ).sort_values(["handled", "pooled", "rank"])


def _card(alert: dict[Any, Any]) -> None:
    alert_id = alert["id"]
    track = None if pd.isna(alert["track_id"]) else links.track_query(alert)
    name = links.link(alert["name"], "track", track) if track else tag("b", alert["name"])
    facts = [f"alert {alert_id}", alert["status"], f"since {alert['fired_on']}"]
    if alert["firings"] > 1:
        facts.append(f"fired {alert['firings']} times, last on {alert['last_fired_on']}")
    shape = badge("stale" if alert["kind"] == "data" else "alert")
    words.say(shape, " ", name, words.quiet(" · ".join(["", *facts])))
    words.say(alert["summary"])
    if pd.notna(alert["acknowledged_by"]):
        note = f": {alert['note']}" if pd.notna(alert["note"]) else "."
        words.aside(f"Acknowledged by {alert['acknowledged_by']}{note}")
    with st.container(horizontal=True, vertical_alignment="center"):
        if pd.isna(alert["acknowledged_by"]):
            _acknowledge("Acknowledge", [alert_id], alert_id)
        if alert["status"] != "silenced":
            _silence(alert_id)
        _resolve(alert_id)
        correctable = pd.isna(alert["cause"]) or alert["cause"] in _CORRECTABLE_CAUSES
        if track and alert["kind"] == "coverage" and correctable:
            links.page_link("Recalibrate", "recalibrate", track)


def _acknowledge(label: str, alert_ids: list[int], key: object) -> None:
    with widgets.operator_form(label, f"ack.{key}"):
        note = st.text_input("Note", key=f"ack.note.{key}")
        if st.form_submit_button("Stop the reminders", key=f"ack.submit.{key}"):
            session.audit().acknowledge(*alert_ids, note=note)
            words.rerun_with("Acknowledged.")


def _silence(alert_id: int) -> None:
    key = f"silence.{alert_id}"
    with widgets.operator_form("Silence", key):
        length = st.selectbox("For", _SILENCE_LENGTHS, index=1, key=f"{key}.length")
        reason = st.text_input("Reason", key=f"{key}.reason")
        if st.form_submit_button("Mute this alert", key=f"{key}.submit"):
            session.audit().silence(alert_id, reason=reason, lasts=_SILENCE_LENGTHS[length])
            words.rerun_with(f"Alert {alert_id} is silenced for {length}.")


def _resolve(alert_id: int) -> None:
    key = f"resolve.{alert_id}"
    with widgets.operator_form("Resolve", key):
        words.aside("An alert resolves by itself once the data is sound again.")
        note = st.text_input("Note", key=f"{key}.note")
        if st.form_submit_button("Close it now", key=f"{key}.submit"):
            session.audit().resolve(alert_id, note=note)
            words.rerun_with(
                f"Alert {alert_id} is resolved. The track's state follows at the next check."
            )
