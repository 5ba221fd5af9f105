"""The Exclusions tab: declaring an outage, and revoking the declaration."""

from datetime import date, time
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actions.reach import Reach
from covaudit.errors import InputError
from covaudit.text.numbers import counted

from ... import forms, picker, session, widgets, words

_LABELS = {
    "id": "Exclusion",
    "scope": "Scope",
    "since": "From",
    "until": "To",
    "reason": "Reason",
    "author": "By",
    "status": "Status",
    "rows": "Rows covered",
}
_ANY_EXCLUSION = forms.Subject("exclusion")


def render(tracks: pd.DataFrame) -> None:
    words.say(
        "An exclusion leaves an outage or a curtailment out of every figure, hits and misses "
        "alike. Reports list each one, and give the figures without it too."
    )
    exclusions = session.cached(Audit.exclusions)
    if not exclusions.empty:
        widgets.table(exclusions.fillna({"scope": "everything"}), labels=_LABELS)
        widgets.download(exclusions, "exclusions")
    with forms.form("exclude", _ANY_EXCLUSION, border=True) as form:
        words.section("Add an exclusion", detail="Times are local to each series, ends included.")
        with st.container(horizontal=True):
            for key in ("series", "model", "horizon"):
                form.box(key, picker.pick_several, tracks, key)
        with st.container(horizontal=True):
            form.box("first", widgets.day_box, "First day")
            form.box("start", st.time_input, "From", time(0, 0))
            form.box("last", widgets.day_box, "Last day")
            form.box("end", st.time_input, "Until", None, help="Empty for the whole last day.")
        form.box("reason", st.text_input, "Reason for excluding", max_chars=500)
        form.button("Exclude", _exclude, ask=_ask_exclude)
    if not (standing := exclusions[exclusions["status"] == "standing"]).empty:
        titles = {row["id"]: f"{row['id']}: {row['reason']}" for row in standing.to_dict("records")}
        with forms.form("revoke", _ANY_EXCLUSION, border=True) as form:
            words.section("Revoke an exclusion")
            with st.container(horizontal=True):
                form.box("number", st.selectbox, "Exclusion", titles, None, format_func=titles.get)
                form.box("reason", st.text_input, "Reason for revoking", max_chars=500)
            form.button("Revoke", _revoke, ask=_ask_revoke)


def _terms(
    first: date | None, start: time | None, last: date | None, end: time | None, **names: list[str]
) -> dict[str, Any]:
    first, last = widgets.checked_days(first, last)
    since = f"{first}T{start or time(0, 0):%H:%M}"
    until = str(last) if end is None else f"{last}T{end:%H:%M}"
    if end is not None and until < since:
        raise InputError("“Until” is before “From” on the same day. Swap them.")
    return {"since": since, "until": until, "where": {k: v for k, v in names.items() if v}}


def _reach_words(reach: Reach) -> str:
    return (
        f"{counted(reach.scored, 'scored forecast')} on {counted(reach.tracks, 'track')}, "
        f"with {counted(reach.misses, 'miss', 'misses')}"
    )


def _ask_exclude(audit: Audit, reason: str, **boxes: Any) -> str:
    terms = _terms(**boxes)
    if not reason.strip():
        raise InputError("An exclusion needs a reason, which every report will show. Give one.")
    span = f"from {terms['since']} to {terms['until']}".replace("T", " ")
    return (
        f"Exclude {picker.selection_words(terms['where'])} {span}? That takes out "
        f"{_reach_words(audit.exclusion_reach(**terms))}. It stays on record even if revoked."
    )


def _exclude(audit: Audit, reason: str, **boxes: Any) -> forms.Outcome:
    number = audit.exclude(**_terms(**boxes), reason=reason)
    if rows := int(audit.exclusions().set_index("id")["rows"][number]):
        return forms.Outcome(f"Exclusion {number} is in force, and covers {counted(rows, 'row')}.")
    cure = "Unless they are still to come, check its days and revoke it."
    return forms.Outcome(f"Exclusion {number} covers no rows so far. {cure}", "warning")


def _ask_revoke(audit: Audit, number: int | None, reason: str) -> str:
    if number is None:
        raise InputError("Choose the exclusion to revoke.")
    reach = audit.revocation_reach(number)
    return f"Revoke exclusion {number} for good? That brings back {_reach_words(reach)}."


def _revoke(audit: Audit, number: int, reason: str) -> str:
    audit.revoke_exclusion(number, reason=reason)
    return f"Exclusion {number} is revoked."
