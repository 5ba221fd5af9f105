"""The open alerts, one card an incident, with its diagnosis and what a person can do about it."""

from itertools import islice
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.text.incidents import by_incident, followers_words
from covaudit.text.names import some_of

from ... import forms, links, session, widgets, words
from ...words import badge, tag
from . import silences

_MOST_CARDS = 15
_MOST_BENEATH = 10
_CORRECTABLE_CAUSES = ("bias", "width")


def render(alerts: pd.DataFrame) -> None:
    firing = alerts["status"] == "firing"
    if alerts.empty:
        words.say("There is no open alert to show.")
        return
    if firing.sum() > 1:
        _acknowledge(f"Acknowledge all {firing.sum():,}", alerts["id"][firing].tolist(), "all")
    shown = list(islice(by_incident(_worst_first(alerts), "id"), _MOST_CARDS))
    leaders = [incident[:1].to_dict("records")[0] for incident in shown]
    steps = session.cached(Audit.alert_timeline, where={"id": [alert["id"] for alert in leaders]})
    for alert, incident in zip(leaders, shown, strict=True):
        with st.container(border=True):
            describe(alert, steps[steps["alert"] == alert["id"]])
            if alert["status"] == "silenced":
                silences.say_why(alert, session.audit().silences())
            if len(incident) > 1:
                _followers(incident[1:])
            _buttons(alert, incident)
    if left := len(alerts) - sum(map(len, shown)):
        words.say(f"{left:,} more are open. Search for one, or see History.")


def _worst_first(alerts: pd.DataFrame) -> pd.DataFrame:
    """Firing ones lead: data, then pools, then tracks. A pool's reason names its failing series."""
    states = session.cached(Audit.alerting).astype({"alert_id": int}).set_index("alert_id")
    pooled = alerts["pool"].notna()
    return alerts.assign(
        handled=alerts["status"] != "firing",
        of_one_track=(alerts["kind"] == "coverage") & ~pooled,
        rank=alerts["id"].map(states["rank"]).fillna(0),
        summary=alerts["id"]
        .map(states["reason"])
        .astype("str")
        .where(pooled)
        .fillna(alerts["summary"]),
    ).sort_values(["handled", "of_one_track", "rank"])


def describe(alert: dict[Any, Any], steps: pd.DataFrame) -> None:
    """An open or a past alert: what it is on, its whole diagnosis, and what people did."""
    track = None if pd.isna(alert["track_id"]) else links.track_query(alert)
    name = links.link(alert["name"], "track", track) if track else tag("b", alert["name"])
    facts = [f"alert {alert['id']}", alert["status"], f"since {alert['fired_on']}"]
    if is_past := alert["status"] == "resolved":
        facts[1:] = f"{alert['fired_on']} to {alert['resolved_on']}", alert["resolution"]
    if alert["firings"] > 1:
        facts.append(f"fired {alert['firings']} times, last on {alert['last_fired_on']}")
    has_state = not is_past and pd.isna(alert["feed"])
    shape = badge("stale" if alert["kind"] == "data" else "alert") if has_state else ""
    words.say(shape, " ", name, words.quiet(" · ".join(["", *filter(pd.notna, facts)])))
    words.say(alert["summary"])
    if pd.notna(alert["rows"]):
        st.code(alert["rows"], language=None)
    widgets.timeline(steps[~steps["step"].isin(["fired", "resolved"])])


def _followers(alerts: pd.DataFrame) -> None:
    """The other alerts of an incident, worst tracks first. Each opens a card of its own."""
    words.aside(followers_words(alerts["series"]))
    worst = alerts.sort_values(["of_one_track", "rank"], ascending=[False, True])[:_MOST_BENEATH]
    with st.expander("The worst of them" if len(worst) < len(alerts) else "Their evidence"):
        lines = [
            [links.link(row["name"], "alerts", {"alert": row["id"]}), row["status"], row["summary"]]
            for row in worst.to_dict("records")
        ]
        widgets.plain_table(["Alert", "Status", "Why"], lines)


def _buttons(alert: dict[Any, Any], incident: pd.DataFrame) -> None:
    """Acknowledging takes in the whole incident. The others are for its leading alert."""
    alert_id = alert["id"]
    track = None if pd.isna(alert["track_id"]) else links.track_query(alert)
    with st.container(horizontal=True, vertical_alignment="center"):
        if unseen := incident["id"][incident["acknowledged_by"].isna()].tolist():
            label = f"Acknowledge these {len(unseen):,}" if len(unseen) > 1 else "Acknowledge"
            _acknowledge(label, unseen, alert_id)
        if alert["status"] != "silenced":
            silences.on_card(alert, leads=len(incident) > 1)
        _resolve(alert_id)
        correctable = pd.isna(alert["cause"]) or alert["cause"] in _CORRECTABLE_CAUSES
        if track and alert["kind"] == "coverage" and correctable:
            links.page_link("Recalibrate", "recalibrate", track)


def _acknowledge(label: str, alert_ids: list[int], key: object) -> None:
    def act(audit: Audit, note: str) -> str:
        audit.acknowledge(*alert_ids, note=note)
        return f"Acknowledged: alert{'s' * (len(alert_ids) > 1)} {some_of([*map(str, alert_ids)])}."

    with forms.form(f"ack.{key}", forms.Subject("alert", id=alert_ids), opens=label) as form:
        form.box("note", st.text_input, "Note")
        form.button("Stop the reminders", act)


def _resolve(alert_id: int) -> None:
    def act(audit: Audit, note: str) -> str:
        audit.resolve(alert_id, note=note)
        return f"Alert {alert_id} is resolved. The track's state follows at the next check."

    subject = forms.Subject("alert", id=alert_id)
    with forms.form(f"resolve.{alert_id}", subject, opens="Resolve") as form:
        words.say(f"Close alert {alert_id} for good? No row or figure changes.")
        words.aside("It resolves by itself once the data is sound again.")
        form.box("note", st.text_input, "Note")
        form.button("Close it now", act)
