"""The Alerts page: what is open, what came before, what is muted and what was delivered."""

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts.alerts import alert_timeline
from covaudit.text.numbers import counted

from ... import links, session, widgets, words
from ...parts import part, tabs
from . import cards, delivery, silences

_MONITORS_DRAWN = 12
_ALERTS_PER_PAGE = 20


def render() -> None:
    audit = session.audit()
    alerts, runs = audit.alerts(all=True), audit.checks(limit=1)
    if runs.empty:
        words.headline("No check has run yet")
        words.say("Alerts come from the command covaudit check. Run it now, then on a schedule.")
        return
    detail = f"Last checked {widgets.utc_minutes(runs['started_at'])[0]}."
    words.headline(_summary(alerts), detail=detail)
    if problems := audit.check_problems():
        words.notice("The last check had problems.", *problems, tone="bad")
    _searched(alerts)


@part
def _searched(every_alert: pd.DataFrame) -> None:
    alerts = every_alert
    if not alerts.empty:
        hint = "Search by series, model, hour or group"
        search = links.text_box("Search", "q", placeholder=hint, label_visibility="collapsed")
        text = alerts["name"] + " " + alerts["summary"] + " " + alerts["slice"].fillna("")
        alerts = alerts[text.str.contains(search, case=False, regex=False)]
    if only := st.query_params.get("alert"):
        alerts = alerts[(alerts[["id", "incident"]].astype(str) == only).any(axis=1)]
        words.say(f"Only alert {only} and any that follow it. ", links.link("Show all", "alerts"))
    is_open = alerts["status"] != "resolved"
    # A message's link still shows its alert once that has resolved.
    is_past = only and len(alerts) and not is_open.any()
    tabs(
        {
            "Open": lambda: _past_cards(alerts) if is_past else cards.render(alerts[is_open]),
            "History": lambda: _history(alerts),
            "Silences": lambda: silences.render(every_alert),
            "Delivery": delivery.render,
        }
    )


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
    widgets.chart(
        alert_timeline,
        alerts,
        today=today,
        monitors=_MONITORS_DRAWN,
        alt="When the latest monitors were in alert",
    )
    if (monitors := alerts["name"].nunique()) > _MONITORS_DRAWN:
        words.aside(f"The latest {_MONITORS_DRAWN} of {monitors:,} monitors are drawn.")
    _past_cards(alerts)
    widgets.download(alerts, "alerts")


def _past_cards(alerts: pd.DataFrame) -> None:
    body, shown = st.container(), links.paged(alerts, _ALERTS_PER_PAGE, "page")
    steps = session.cached(Audit.alert_timeline, where={"id": shown["id"].tolist()})
    for alert in shown.to_dict("records"):
        with body.container(border=True):
            cards.describe(alert, steps[steps["alert"] == alert["id"]])
