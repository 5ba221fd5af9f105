"""Parts of a page that their own boxes and tabs redraw, leaving the rest as it is."""

from collections.abc import Callable, Mapping
from functools import wraps
from itertools import count
from typing import ParamSpec

import streamlit as st

from . import forms, links, session, words

Arguments = ParamSpec("Arguments")


def part(draw: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """For a function whose boxes change nothing outside it. The session keeps its arguments.

    The whole page is drawn instead if the store has changed, so that it never shows two states of
    it, or if a form's button was clicked.
    """

    @wraps(draw)
    def place(*arguments: Arguments.args, **options: Arguments.kwargs) -> None:
        runs = count()

        @wraps(draw)
        def redraw() -> None:
            with words.errors_shown():
                if next(runs) and (forms.was_clicked() or session.has_changed()):
                    st.rerun()
                draw(*arguments, **options)

        st.fragment(redraw)()

    return place


@part
def tabs(contents: Mapping[str, Callable[[], None]]) -> None:
    """A page's one row of tabs, for `?tab=`. Only the open one is drawn."""
    for tab, draw in zip(links.tab_row(list(contents)), contents.values(), strict=True):
        if tab.open:
            with tab, words.errors_shown():
                draw()
