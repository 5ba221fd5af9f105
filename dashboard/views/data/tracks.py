"""The Tracks tab: retiring and reinstating tracks, and renaming a series or a model."""

from datetime import date
from functools import partial

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.errors import InputError
from covaudit.text.numbers import counted

from ... import forms, picker, session, widgets, words

_LABELS = {
    "series": "Series",
    "model": "Model",
    "horizon": "Horizon",
    "level": "Level",
    "last_day": "Last forecast",
    "retired_on": "Due until",
}
_ANY_RETIREMENT, _ANY_NAME = forms.Subject("track"), forms.Subject("series")
_MOST_SUGGESTED = 5


def render(tracks: pd.DataFrame) -> None:
    words.say(
        "A retired track owes no forecasts, is never stale and leaves the overview. Its alerts and "
        "corrections end, and its history stays."
    )
    suggest()
    is_retired = tracks["retired_on"].notna()
    if is_retired.any():
        words.section(counted(int(is_retired.sum()), "retired track"))
        widgets.table(tracks[is_retired], labels=_LABELS)
        with forms.form("reinstate", _ANY_RETIREMENT, border=True) as form:
            words.section("Reinstate tracks")
            hint = "Empty if every day since their retirement was due."
            _boxes(form, tracks[is_retired], "Due again from", hint, "Reason for reinstating")
            form.button("Reinstate", _reinstate)
    if not is_retired.all():
        with forms.form("retire", _ANY_RETIREMENT, border=True) as form:
            words.section("Retire tracks")
            hint = "Empty for the day of each track's last forecast."
            _boxes(form, tracks[~is_retired], "Last day due", hint, "Reason for retiring")
            form.button("Retire", _retire, ask=_ask_retire)
    with forms.form("rename", _ANY_NAME, border=True) as form:
        words.section("Rename", detail="Rows that still come under the old name go to the new one.")
        with st.container(horizontal=True):
            form.box("kind", st.selectbox, "What", ["series", "model"], format_func=str.title)
            form.box("old", st.text_input, "Present name", max_chars=500)
            form.box("new", st.text_input, "New name", max_chars=500)
        form.button("Rename", _rename)


def suggest() -> None:
    """Each model that looks replaced, or back, with the button that says so."""
    suggested = session.cached(_suggestions, session.audit().freshness_period())
    for row in suggested.head(_MOST_SUGGESTED).to_dict("records"):
        names = {"model": [row["model"]], "series": row["series"]}
        key = f"suggested.{row['model']}.{row['successor']}"
        with forms.form(key, _ANY_RETIREMENT, border=True) as form:
            words.say(row["reason"])
            label = f"{row['action'].title()} {counted(row['tracks'], 'track')}"
            if row["action"] == "retire":
                terms = {"day": None, "reason": f"Replaced by {row['successor']}", **names}
                form.button(label, partial(_retire, **terms), ask=partial(_ask_retire, **terms))
            else:
                form.button(label, partial(_reinstate, day=None, reason="", **names))


def _suggestions(audit: Audit, freshness_period: int) -> pd.DataFrame:
    return audit.track_suggestions()


def _boxes(form: forms.ActionForm, tracks: pd.DataFrame, day: str, hint: str, reason: str) -> None:
    with st.container(horizontal=True):
        for key in ("series", "model", "horizon", "level"):
            form.box(key, picker.pick_several, tracks, key)
    with st.container(horizontal=True):
        form.box("day", widgets.day_box, day, help=hint)
        form.box("reason", st.text_input, reason, max_chars=500)


def _where(names: dict[str, list[str]]) -> dict[str, list[str]]:
    if not any(names.values()):
        raise InputError("Choose a series, a model, a horizon or a level.")
    return {key: values for key, values in names.items() if values}


def _ask_retire(audit: Audit, day: date | None, reason: str, **names: list[str]) -> str:
    count = len(audit.tracks(where=_where(names)))
    return (
        f"Retire {counted(count, 'track')} after {day or 'the last forecast'}? Any corrections "
        "end, and reinstating does not bring them back."
    )


def _retire(audit: Audit, day: date | None, reason: str, **names: list[str]) -> str:
    retired = audit.retire(where=_where(names), on=day, reason=reason)
    return f"Retired {counted(len(retired), 'track')}."


def _reinstate(audit: Audit, day: date | None, reason: str, **names: list[str]) -> str:
    reinstated = audit.reinstate(where=_where(names), on=day, reason=reason)
    return f"Reinstated {counted(len(reinstated), 'track')}."


def _rename(audit: Audit, kind: str, old: str, new: str) -> forms.Outcome:
    renamed = audit.rename(old, new, model=kind == "model")
    return forms.Outcome(renamed.words, "warning" if renamed.settings else "good")
