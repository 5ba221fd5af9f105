"""The fleet's states as every page sees them, and keeping an open page up to date."""

from datetime import date

import streamlit as st

from covaudit.actions.views import FRESH_SECONDS, Fleet

from . import session
from .words import calmly

REFRESH_SECONDS = 20


def current(day: date | None = None) -> Fleet:
    with st.spinner("Working out each track's state… A recent check spares this wait."):
        return session.kept_fleet(session.revision(), day, None if day else _slot())


def _slot() -> int:
    """Counted from the last check, whose own states serve for the first."""
    audit = session.audit()
    check = audit.last_check()
    return (audit.now() - (check.started_at if check else 0)) // FRESH_SECONDS


def keep_fresh() -> None:
    """Redraw the page when there is something new, and only then."""
    drawn = session.revision(), _slot()

    @st.fragment(run_every=REFRESH_SECONDS)
    def watch() -> None:
        with calmly():
            if (session.revision(), _slot()) != drawn:
                st.rerun()

    watch()
