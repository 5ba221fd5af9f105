"""The signed-in person's view of the store, and cached answers from it."""

import os
from collections.abc import Callable
from datetime import date
from functools import wraps
from threading import Lock
from typing import Any, Concatenate, ParamSpec, TypeVar

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actions.views import Fleet
from covaudit.actors import Actor, Role

from . import signin, words

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
_REFRESH_SECONDS = 20
_REPLAYING = Lock()


@st.cache_resource(show_spinner=False, on_release=Audit.close)
def _open_audit(store: str | None, config: str | None) -> Audit:
    return Audit(store, config=config)


def shared_audit() -> Audit:
    """One pool and one catalog for all visitors and routes. `audit()` knows who is acting."""
    return _open_audit(os.environ.get("COVAUDIT_STORE"), os.environ.get("COVAUDIT_CONFIG"))


def act_as(actor: Actor) -> None:
    st.session_state["audit"] = shared_audit().acting_as(actor)


def audit() -> Audit:
    """The store as this visitor may use it."""
    for_visitor: Audit = st.session_state["audit"]
    signin.check_session(for_visitor)  # fragments and callbacks do not pass the gate
    return for_visitor


def has_role(role: Role) -> bool:
    """For greying out a button. The action itself is what enforces the role."""
    return audit().actor.role >= role


def _newest_revision() -> str:
    """Changes with every event and every check."""
    return repr((audit().store.name, audit().version() and audit().revision()))


def note_drawn() -> None:
    """Each run of the whole page tells when it starts to draw."""
    st.session_state["drawn"] = _newest_revision()
    _clear_older_than(revision())


def revision() -> str:
    """That of the store at that moment."""
    return str(st.session_state["drawn"])


def has_changed() -> bool:
    """Whether the store has changed since then."""
    return revision() != _newest_revision()


def cached(
    action: Callable[Concatenate[Audit, Arguments], Answer],
    *arguments: Arguments.args,
    **options: Arguments.kwargs,
) -> Answer:
    """`action(audit(), ...)`, cached until the store changes.

    The answer is shared between visitors, so it must not be changed in place. Arguments are told
    apart by their repr.
    """
    name = f"{action.__module__}.{action.__qualname__}"
    key = repr((revision(), audit().actor.role, name, arguments, options))
    answer: Answer = _small_answers(key, lambda: action(audit(), *arguments, **options))
    return answer


@st.cache_resource(show_spinner=False, max_entries=192, ttl="1h")
def _small_answers(key: str, _compute: Callable[[], Any]) -> Any:
    return _compute()


@st.cache_resource(show_spinner=False, max_entries=3, ttl="1h")
def _large_answers(key: str, _compute: Callable[[], Any]) -> Any:
    """A cache for the few answers that are the size of the fleet."""
    return _compute()


@st.cache_resource(show_spinner=False, max_entries=1, ttl="10m")
def _last_rows(key: str, _read: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    return _read()


@st.cache_resource(show_spinner=False, max_entries=1)
def _clear_older_than(revision: str) -> None:
    """Runs once for each revision. Answers about the earlier ones would only fill the memory."""
    _small_answers.clear()
    _large_answers.clear()
    _last_rows.clear()


def rows(**selection: Any) -> pd.DataFrame:
    """`Audit.rows`, of which only the last answer is kept, since it may be 100 MB."""
    return _last_rows(repr((revision(), selection)), lambda: audit().rows(**selection))


def fleet(day: date | None = None) -> Fleet:
    """The state of every track, now or on a past day."""
    key = repr((revision(), day or audit().freshness_period()))
    with st.spinner("Working out each track's state… A recent check spares this wait."):
        states: Fleet = _large_answers(key, lambda: audit().fleet(day))
    return states


def keep_fresh() -> None:
    """Redraw the page when there is something new, and only then."""
    drawn = audit().freshness_period()

    @st.fragment(run_every=_REFRESH_SECONDS)
    def watch() -> None:
        with words.errors_shown():
            if has_changed() or audit().freshness_period() != drawn:
                st.rerun()

    watch()


def one_at_a_time(replay: Callable[..., Answer]) -> Callable[..., Answer]:
    """Makes visitors take turns at a replay, which can hold hundreds of MB."""

    @wraps(replay)
    def locked(*arguments: object, **options: object) -> Answer:
        with _REPLAYING:
            return replay(*arguments, **options)

    return locked
