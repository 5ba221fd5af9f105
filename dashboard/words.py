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
def errors_shown() -> Iterator[None]:
    """An error that a user can act on ends the block with its message. The page carries on."""
    try:
        yield
    except CovauditError as error:
        notice(str(error), tone="warning")


def rerun_with(message: str, *, tone: Tone = "good") -> NoReturn:
    """After an action: draw the page afresh, with this message at its top."""
    st.session_state["message"] = message, tone
    st.rerun()


def show_message() -> None:
    """The message of `rerun_with`, once."""
    if "message" in st.session_state:
        message, tone = st.session_state.pop("message")
        notice(message, tone=tone)


calmly, done = errors_shown, rerun_with  # COMPAT
