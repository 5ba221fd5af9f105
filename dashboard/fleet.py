"""The fleet's states as every page sees them, and keeping an open page up to date."""

from datetime import date

import streamlit as st

from covaudit.actions.views import Fleet

from . import session
from .words import errors_shown

REFRESH_SECONDS = 20


def current(day: date | None = None) -> Fleet:
    audit = session.audit()
    key = repr((session.revision(), day or audit.freshness_period()))
    with st.spinner("Working out each track's state… A recent check spares this wait."):
        fleet: Fleet = session.large_answers(key, lambda: audit.fleet(day))
    return fleet


def keep_fresh() -> None:
    """Redraw the page when there is something new, and only then."""
    drawn = session.revision(), session.audit().freshness_period()

    @st.fragment(run_every=REFRESH_SECONDS)
    def watch() -> None:
        with errors_shown():
            if (session.revision(), session.audit().freshness_period()) != drawn:
                st.rerun()

    watch()
