"""The one gate before every page."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actions.sessions import COOKIE, Sessions, Visitor
from covaudit.actors import Actor
from covaudit.errors import ForbiddenError, UnreachableError

from . import words
from .oidc import LOGIN, LOGOUT
from .words import tag

_WATCH_SECONDS = 10


def current_actor(audit: Audit, *, on_refusal: Callable[[], None]) -> Actor:
    """Who is looking. For anyone without a role this shows the sign-in page and ends the run."""
    if audit.settings.access.oidc is None:
        return Actor.local()
    st.html(Path(__file__).with_name("signin.css"))
    visitor = _visitor(audit)
    if visitor.actor is None:
        on_refusal()
        words.headline("covaudit", detail=visitor.refusal)
        if "audit" in st.session_state:  # this tab has shown pages
            words.say("No click since then has changed anything.")
        _button(*(("Sign out", LOGOUT) if visitor.signed_in else ("Sign in", LOGIN)))
        st.stop()
    with st.sidebar:
        words.say(f"{visitor.actor.name} ({visitor.actor.role.name.lower()})")
        _button("Sign out", LOGOUT)
        _leave_with_the_session(audit)
    return visitor.actor


def check_session(audit: Audit) -> None:
    """For fragments and callbacks, which run without passing the gate again."""
    if audit.settings.access.oidc and (visitor := _visitor(audit)).actor is None:
        raise ForbiddenError(visitor.refusal)


def _visitor(audit: Audit) -> Visitor:
    """The cookie is the one that the tab connected with. Only the store knows if it still holds."""
    try:
        return Sessions(audit).visitor(st.context.cookies.get(COOKIE))
    except UnreachableError:  # its message names the store, and the visitor is still unknown
        raise UnreachableError("The store cannot be reached. Reload to try again.") from None


@st.fragment(run_every=_WATCH_SECONDS)
def _leave_with_the_session(audit: Audit) -> None:
    """A tab that is left open stops showing its figures."""
    with words.errors_shown():
        if _visitor(audit).actor is None:
            st.rerun()


def _button(label: str, path: str) -> None:
    """A plain form, which works even when the tab has lost its connection."""
    words.draw(tag("form", tag("button", label), kind="signin", action=path, method="post"))
