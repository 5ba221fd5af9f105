"""Headings, sentences and messages, as HTML in which every plain string is escaped.

Streamlit reads Markdown in nearly every label and message. Users' names and notes go through here
instead, so that they stay text.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import streamlit as st
from markupsafe import Markup, escape

from covaudit.charts import palette
from covaudit.errors import CovauditError

from .box_names import error_text

Tone = Literal["info", "good", "warning", "bad"]
_COLOURS = {
    "info": palette.BLUE,
    "good": palette.GREEN,
    "warning": palette.AMBER,
    "bad": palette.VERMILION,
}


def tag(name: str, *content: object, kind: str = "", **attributes: object) -> Markup:
    """An element. `kind` names classes of style.css, and `tone=` sets the colour that they use."""
    if tone := attributes.pop("tone", None):
        attributes["style"] = f"--tone: {tone}"
    attributes["class"] = " ".join(f"cv-{word}" for word in kind.split()) or None
    pairs = "".join(
        f' {key.replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{pairs}>{''.join(map(escape, content))}</{name}>")


def draw(*parts: object) -> None:
    st.html(f'<div class="cv">{Markup().join(map(escape, parts))}</div>')


def quiet(*content: object) -> Markup:
    """Smaller, paler words within a line."""
    return tag("span", *content, kind="quiet")


def badge(state: str, *, stale: bool = False) -> Markup:
    """A state by word, shape and colour. A stale track is never shown green."""
    badges = Markup()
    for word in [state, "stale"] if stale else [state]:
        style = palette.STATE_LOOKS[word]
        if not (stale and word == "ok"):
            content = shape(word), " ", word
            badges += tag("span", *content, kind="badge", tone=style.colour, title=style.meaning)
    return badges


def shape(state: str) -> Markup:
    style = palette.STATE_LOOKS[state]
    return tag("span", style.shape, kind="shape", tone=style.colour, aria_hidden="true")


def headline(*answer: object, detail: object = None) -> None:
    """The top of a page: its answer, and a line under it."""
    draw(tag("h1", *answer), tag("p", detail) if detail else "")


def section(*title: object, detail: object = None) -> None:
    draw(tag("h2", *title), tag("p", detail, kind="quiet") if detail else "")


def say(*sentence: object) -> None:
    draw(tag("p", *sentence))


def aside(*sentence: object) -> None:
    draw(tag("p", *sentence, kind="quiet"))


def notice(*paragraphs: object, tone: Tone = "info") -> None:
    role = "alert" if tone == "bad" else "status"
    lines = (tag("p", paragraph) for paragraph in paragraphs)
    draw(tag("div", *lines, kind="notice", tone=_COLOURS[tone], role=role))


def outcome(message: str, *, tone: Tone) -> None:
    """How an action went. It stays in view for a while, however far the page is scrolled."""
    role = "alert" if tone == "bad" else "status"
    draw(tag("div", tag("p", message), kind="notice outcome", tone=_COLOURS[tone], role=role))


@contextmanager
def errors_shown() -> Iterator[None]:
    """An error that a user can act on ends the block with its message. The page carries on."""
    try:
        yield
    except CovauditError as error:
        notice(error_text(error), tone="warning")
