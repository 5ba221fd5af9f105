"""The Series tab: each series' facts, and declaring them."""

from datetime import date

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actions.series import INFER
from covaudit.errors import InputError
from covaudit.schedules.calendar import parse_calendar
from covaudit.text.loads import change_words

from ... import forms, picker, session, widgets, words

_TYPED = {
    "timezone": ("Time zone", "Europe/Brussels"),
    "period": ("Period", "15m"),
    "unit": ("Unit", "MW"),
    "calendar": ("Calendar", "BE or NYSE"),
    "gate": ("Gate", "D-1 12:00"),
    "missing": ("Code for no value", "-9999"),
}
_CHOSEN = {
    "stamps": ("Stamps label the period's", ["start", "end"]),
    "utc": ("Stamps without an offset are", ["local", "UTC"]),
    "resample": ("Finer actuals add up by", ["mean", "sum"]),
    "horizons": ("Horizons count", ["days", "periods"]),
}
_LABELS = {name: name.title() for name in ("series", *_TYPED, *_CHOSEN, "declared")} | {
    "timezone": "Time zone",
    "utc": "UTC",
}
_MOST_LISTED, _MOST_CHANGES = 1000, 12


def render() -> None:
    series = session.cached(Audit.series)
    words.say("A fact that is not declared is inferred from all of the series' rows.")
    shown = (
        series.astype({"utc": "str"})
        .replace({"False": None, "True": "yes", "": None})
        .dropna(axis=1, how="all")
    )
    widgets.table(
        shown.head(_MOST_LISTED), labels={n: label for n, label in _LABELS.items() if n in shown}
    )
    if len(series) > _MOST_LISTED:
        words.say(f"These are the first {_MOST_LISTED:,} of {len(series):,} series.")
    with forms.form("declare", forms.Subject("series"), border=True) as form:
        detail = (
            f"For the stored rows and all later ones. An empty box changes nothing, and “{INFER}” "
            "takes a declaration back."
        )
        words.section("Declare facts", detail=detail)
        form.box("series", picker.pick_several, series, "series", empty="Choose one or more")
        with st.container(horizontal=True):
            for name, (label, example) in _TYPED.items():
                hint = f"e.g. {example}"
                form.box(name, st.text_input, label, placeholder=hint, max_chars=200, width=190)
            form.box("period_from", widgets.day_box, "Period from", help="Empty for all rows.")
        with st.container(horizontal=True):
            for name, (label, choices) in _CHOSEN.items():
                form.box(name, st.selectbox, label, [*choices, INFER], index=None, width=230)
        form.button("Preview", _declare, ask=_preview)


def _changes(
    audit: Audit, series: list[str], boxes: dict[str, str | date | None], *, dry_run: bool
) -> pd.DataFrame:
    facts: dict[str, object] = {name: value for name, value in boxes.items() if value}
    if not (series and facts):
        raise InputError("Choose a series, and fill in at least one of the boxes under it.")
    if facts.get("utc", INFER) != INFER:
        facts["utc"] = facts["utc"] == "UTC"
    if facts.get("calendar", INFER) != INFER:  # a visitor may not name a file on the server
        facts["calendar"] = parse_calendar(str(facts["calendar"]), files=False)
    return audit.set_series(series, dry_run=dry_run, reason="", **facts)


def _in_words(changes: pd.DataFrame) -> str:
    listed = [change_words(*row) for row in changes.head(_MOST_CHANGES).itertuples(index=False)]
    more = [f"And {len(changes) - _MOST_CHANGES:,} more."] * (len(changes) > _MOST_CHANGES)
    return " ".join([*listed, *more]) or "No fact or figure changes."


def _preview(audit: Audit, series: list[str], **boxes: str | date | None) -> str:
    return f"Declare this? {_in_words(_changes(audit, series, boxes, dry_run=True))}"


def _declare(audit: Audit, series: list[str], **boxes: str | date | None) -> str:
    return f"Declared. {_in_words(_changes(audit, series, boxes, dry_run=False))}"
