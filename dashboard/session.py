"""The signed-in person's view of the store, and cached answers from it."""

import os
from collections.abc import Callable
from datetime import date
from typing import Any, Concatenate, ParamSpec, TypeVar

import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actions.views import Fleet
from covaudit.actors import Actor, Role

from . import signin

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


@st.cache_resource(show_spinner=False, on_release=Audit.close)
def _opened(store: str | None, config: str | None) -> Audit:
    return Audit(store, config=config)


def shared_audit() -> Audit:
    """One pool and one catalog for all visitors and routes. `audit()` knows who is acting."""
    return _opened(os.environ.get("COVAUDIT_STORE"), os.environ.get("COVAUDIT_CONFIG"))


def act_as(actor: Actor) -> None:
    st.session_state["audit"] = shared_audit().acting_as(actor)


def audit() -> Audit:
    opened: Audit = st.session_state["audit"]
    signin.check_session(opened.settings)  # fragments and callbacks do not pass the gate
    return opened


def may(role: Role) -> bool:
    """For greying out a button. The action itself is what enforces the role."""
    return audit().actor.role >= role


def revision() -> str:
    """Changes with every event, and with every check, which logs none if it finds nothing new."""
    own = audit()
    return repr((own.store.name, own.version() and own.revision()))


def cached(
    question: Callable[Concatenate[Audit, Arguments], Answer],
    *arguments: Arguments.args,
    **options: Arguments.kwargs,
) -> Answer:
    """`question(audit(), ...)`, remembered until the store changes.

    The answer is shared between visitors, so it must not be changed in place. Arguments are told
    apart by their repr.
    """
    own, present = audit(), revision()
    _forget_all_before(present)
    name = f"{question.__module__}.{question.__qualname__}"
    key = repr((present, own.actor.role, name, arguments, options))
    answer: Answer = _remembered(key, lambda: question(own, *arguments, **options))
    return answer


@st.cache_resource(show_spinner=False, max_entries=96, ttl="1h")
def _remembered(key: str, _compute: Callable[[], Any]) -> Any:
    return _compute()


@st.cache_resource(show_spinner=False, max_entries=3, ttl="1h")
def kept_fleet(revision: str, day: date | None, slot: int | None) -> Fleet:
    """Apart from the other answers, since few of this size can be kept."""
    return audit().fleet(day)


@st.cache_resource(show_spinner=False, max_entries=1)
def _forget_all_before(revision: str) -> None:
    """Runs once for each revision. Answers about the earlier ones would only fill the memory."""
    _remembered.clear()
    kept_fleet.clear()


ask = cached  # COMPAT
