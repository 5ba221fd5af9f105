"""The fleet's states as every page sees them, and keeping an open page up to date."""

from datetime import date

import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actions.views import Fleet

from . import session
from .api.memory import FRESH_SECONDS
from .words import calmly

REFRESH_SECONDS = 20


def current(day: date | None = None) -> Fleet:
    with st.spinner("Working out each track's state…"):
        return session.ask(_fleet, day, None if day else _slot())


def _fleet(audit: Audit, day: date | None, slot: int | None) -> Fleet:
    return audit.fleet(day)


def _slot() -> int:
    return session.audit().now() // FRESH_SECONDS


def keep_fresh() -> None:
    """Redraw the page when there is something new, and only then."""
    drawn = session.revision(), _slot()

    @st.fragment(run_every=REFRESH_SECONDS)
    def watch() -> None:
        with calmly():
            if (session.revision(), _slot()) != drawn:
                st.rerun()

    watch()
