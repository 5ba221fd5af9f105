"""Silences: the form on an alert's card, and the tab that lists, adds and ends them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.errors import InputError
from covaudit.labels import Where
from covaudit.text.numbers import counted

from ... import forms, links, picker, session, widgets, words
from ...words import tag

_KINDS = {"Every alert": [], "Alerts on coverage": ["coverage"], "Alerts on data": ["data"]}
_END_HELP = "A length, such as 4h, 3d or 2w; or a day or time in UTC, such as 2027-01-31 17:00."


def render(alerts: pd.DataFrame) -> None:
    silences = session.audit().silences()
    if silences.empty:
        words.say("No silence is in force.")
    muted = alerts["silence"].value_counts()
    for silence in silences.to_dict("records"):
        number = silence["id"]
        with st.container(border=True):
            scope = f" · silence {number} · {silence['matcher']}"
            count = f" · mutes {counted(muted.get(number, 0), 'open alert')}"
            series = silence["series"] if pd.notna(silence["series"]) else "No single series"
            words.say(tag("b", series), words.quiet(scope, count))
            words.say(_terms(silence))
            with forms.form(f"unsilence.{number}", forms.Subject("silence", id=number)) as form:
                form.button("End it", partial(_unsilence, number))
    words.section("Add a silence")
    with forms.form("silence.new", forms.Subject("silence"), border=True) as form:
        tracks = session.cached(picker.track_names)
        with st.container(horizontal=True):
            for key in ("series", "model", "horizon"):
                form.box(key, picker.pick_several, tracks, key)
        with st.container(horizontal=True):
            form.box("label", st.text_input, "Another label", placeholder="region=east")
            form.box("kind", st.selectbox, "Mute", _KINDS)
        _end_and_reason(form)
        form.button("Mute what matches", _silence_matching)


def on_card(alert: Mapping[Any, Any], *, leads: bool) -> None:
    """The form that mutes an alert, or more around it. `leads` says that others follow it."""
    number = alert["id"]
    scopes: dict[str, Mapping[str, object]] = {"This alert": {"id": number}}
    if leads:
        scopes = {"This incident, and what joins it": {"incident": alert["incident"]}, **scopes}
    if pd.notna(alert["track_id"]):
        scopes["This track"] = links.track_query(alert)
    if pd.notna(alert["series"]):
        scopes["Every track of this series"] = {"series": alert["series"]}

    def act(audit: Audit, scope: str, end: str, reason: str) -> str:
        return _silence(audit, Where.parse(scopes[scope]), end, reason)

    subjects = forms.Subject("alert", id=number), forms.Subject("silence")
    with forms.form(f"silence.{number}", *subjects, opens="Silence") as form:
        form.box("scope", st.radio, "Mute", list(scopes))
        _end_and_reason(form)
        form.button("Mute it", act)


def say_why(alert: Mapping[Any, Any], silences: pd.DataFrame) -> None:
    """On the card of a silenced alert."""
    for silence in silences[silences["id"].isin([alert["silence"]])].to_dict("records"):
        words.aside(_terms(silence))


def _terms(silence: Mapping[Any, Any]) -> str:
    return f"Silenced until {_end_of(silence)} by {silence['author']}: {silence['reason']}"


def _end_of(silence: Mapping[Any, Any]) -> str:
    return str(widgets.utc_minutes(pd.Series([silence["ends_at"]]))[0])


def _end_and_reason(form: forms.ActionForm) -> None:
    form.box("end", st.text_input, "For how long, or until when", "1d")
    words.aside(_END_HELP)
    form.box("reason", st.text_input, "Reason")


def _silence_matching(
    audit: Audit, label: str, kind: str, end: str, reason: str, **keys: list[str]
) -> str:
    chosen = {**Where.parse([label] if label.strip() else []).values}
    chosen |= {key: (*values,) for key, values in {**keys, "kind": _KINDS[kind]}.items() if values}
    if not chosen:
        raise InputError("Say what to mute: choose a series, model, horizon, label or kind.")
    return _silence(audit, Where(chosen), end, reason)


def _silence(audit: Audit, where: Where, end: str, reason: str) -> str:
    end = end.strip()
    is_time = "-" in end
    lasts, until = (None, end) if is_time else (end, None)
    number = audit.silence(where=where.values, reason=reason, lasts=lasts, until=until)
    silence = audit.silences(all=True).set_index("id").loc[number].to_dict()
    return f"Silence {number} mutes {where} until {_end_of(silence)}."


def _unsilence(number: int, audit: Audit) -> str:
    audit.unsilence(number)
    return f"Silence {number} has ended. What it held back goes out with the next check."
