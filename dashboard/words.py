"""Headings, sentences and messages. Every plain string given here is shown as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NoReturn

import streamlit as st

from covaudit.charts import palette
from covaudit.errors import CovauditError

from .markup import draw, tag

Tone = Literal["info", "good", "warning", "bad"]
_COLOURS = {
    "info": palette.BLUE,
    "good": palette.GREEN,
    "warning": palette.AMBER,
    "bad": palette.VERMILION,
}


def headline(*answer: object, detail: object = None) -> None:
    """The top of a page: its answer, and a line under it."""
    draw(tag("h1", *answer), tag("p", detail) if detail else "")


def section(*title: object, detail: object = None) -> None:
    draw(tag("h2", *title), tag("p", detail, kind="quiet") if detail else "")


def say(*sentence: object, quiet: bool = False) -> None:
    draw(tag("p", *sentence, kind="quiet" if quiet else ""))


def notice(*paragraphs: object, tone: Tone = "info") -> None:
    role = "alert" if tone == "bad" else "status"
    lines = (tag("p", paragraph) for paragraph in paragraphs)
    draw(tag("div", *lines, kind="notice", tone=_COLOURS[tone], role=role))


@contextmanager
def calmly() -> Iterator[None]:
    """A refusal ends the block with its message, and the rest of the page carries on."""
    try:
        yield
    except CovauditError as error:
        notice(str(error), tone="warning")


def done(message: str, *, tone: Tone = "good") -> NoReturn:
    """After an action: draw the page afresh, with this message at its top."""
    st.session_state["done"] = message, tone
    st.rerun()


def show_done() -> None:
    if "done" in st.session_state:
        message, tone = st.session_state.pop("done")
        notice(message, tone=tone)
