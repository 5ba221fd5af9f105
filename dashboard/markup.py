"""HTML in which every plain string is escaped, so that users' text stays text.

Streamlit reads Markdown in nearly every label and message. Names and notes go through here instead.
"""

from collections.abc import Iterable

import streamlit as st
from markupsafe import Markup, escape

from covaudit.charts.palette import STATE_LOOKS


def _joined(parts: Iterable[object]) -> Markup:
    return Markup().join(map(escape, parts))


def tag(name: str, *content: object, kind: str = "", **attributes: object) -> Markup:
    """An element. `kind` names classes of style.css, and `tone=` sets the colour that they use."""
    if tone := attributes.pop("tone", None):
        attributes["style"] = f"--tone: {tone}"
    attributes["class"] = " ".join(f"cv-{word}" for word in kind.split()) or None
    pairs = Markup().join(
        Markup(' {}="{}"').format(key.replace("_", "-"), value)
        for key, value in attributes.items()
        if value is not None
    )
    return Markup("<{0}{1}>{2}</{0}>").format(name, pairs, _joined(content))


def draw(*parts: object) -> None:
    st.html(str(Markup('<div class="cv">{}</div>').format(_joined(parts))))


def badge(state: str, *, stale: bool = False) -> Markup:
    """A state by word, shape and colour. A stale track is never shown green."""
    words = [state, "stale"] if stale else [state]
    return Markup().join(
        tag("span", shape(word), " ", word, kind="badge", tone=style.colour, title=style.meaning)
        for word in words
        if (style := STATE_LOOKS[word]) and not (stale and word == "ok")
    )


def shape(state: str) -> Markup:
    style = STATE_LOOKS[state]
    return tag("span", style.shape, kind="shape", tone=style.colour, aria_hidden="true")
