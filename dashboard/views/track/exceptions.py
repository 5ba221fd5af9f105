"""A track's backtest, and its exception register."""

from functools import partial
from typing import Any

import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts.backtests import zones_chart
from covaudit.text.dates import clock_time
from covaudit.text.exceptions import basel_words, register_summary, size_texts
from covaudit.text.export import records
from covaudit.text.numbers import UNKNOWN

from ... import forms, links, widgets, words
from ...parts import part
from .date_range import DateRange

_OBSERVATIONS = ("60", "125", "250", "500", "1000")
_PAGE = 10


def render(days: DateRange) -> None:
    _backtest(days)
    _register(days)


@part
def _backtest(days: DateRange) -> None:
    track = days.track
    words.section("Backtest", detail=f"The newest observations up to {days.last}.")
    last = links.select_box("Observations", "observations", _OBSERVATIONS, "250", width=170)
    (tests,) = records(days.cached(Audit.backtest, last, since=None))
    if not tests["n"]:
        words.aside("No forecast with a band of some width has been scored.")
        return
    zone = basel_words(tests["zone"], tests["exceptions"], tests["n"], track.level)
    rate, runs = (_p_value(tests[f"{name}_p"]) for name in ("kupiec", "christoffersen"))
    words.say(words.tag("b", zone), f" Kupiec's p-value is {rate}, and Christoffersen's {runs}.")
    rows = days.cached(Audit.backtest_rows, last, since=None)
    widgets.chart(zones_chart, rows, alt="The exceptions so far, against the Basel zones")
    words.aside("These tests assume independent rows. Misses in runs make them too harsh.")


def _p_value(value: float | None) -> str:
    return UNKNOWN if value is None else "under 0.001" if value < 0.001 else f"{value:.3f}"


@part
def _register(days: DateRange) -> None:
    table = days.cached(Audit.exceptions)
    if table.empty:
        words.section("Exception register", detail=f"There was no miss {days.words}.")
        return
    detail = f"{register_summary(table)} Those {days.words}, newest first."
    widgets.section_with_download(
        "Exception register", detail, table, f"{days.track.name} exceptions"
    )
    if links.switch("Only those still to explain", "unexplained"):
        table = table[table["status"] != "explained"]
    shown = links.paged(table[::-1], _PAGE, "exceptions")
    for exception, size in zip(records(shown), size_texts(shown), strict=True):
        _line(exception, size)


def _line(exception: dict[str, Any], size: str) -> None:
    id_, note = exception["id"], exception["explanation"]
    first, last = (clock_time(exception[end]) for end in ("first", "last"))
    facts = f" · {exception['misses']:,} {exception['side'] or 'missed'}"
    facts += f", by {size} in all" if exception["side"] else ""
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        with st.container(gap=None):
            words.say(words.tag("b", first if first == last else f"{first} to {last}"), facts)
            grown = " The run has grown since." * (exception["status"] == "partly explained")
            words.aside(f"{exception['explained_by']}: {note}{grown}" if note else "Unexplained")
        subject, label = forms.Subject("exception", id=id_), "Amend" if note else "Explain"
        with forms.form(f"explain.{id_}", subject, opens=label) as form:
            form.box("note", st.text_area, "What happened?")
            explain = partial(_explain, id_, exception["misses"])
            form.button("Record the explanation", explain, type="primary")


def _explain(id_: str, misses: int, audit: Audit, note: str) -> str:
    audit.explain(id_, note=note, misses=misses)
    return "The explanation is recorded. Reports will show it with your name."
