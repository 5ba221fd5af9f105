"""The one way in which a page changes the store: on what was shown, once, or refused aloud.

    with forms.form(f"ack.{id}", Subject("alert", id=id), opens="Acknowledge") as form:
        form.box("note", st.text_input, "Note")
        form.button("Stop the reminders", partial(_acknowledge, id))

A click queues the function that was drawn with the button, and the boxes' values. The next run
performs it after the sign-in gate and before it draws anything, so no newer id or default can take
the place of one that was on screen. Inside a fragment, that takes `parts.part`.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from time import monotonic
from typing import Any, NamedTuple

import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actions.base import Subject
from covaudit.actors import Role
from covaudit.errors import ChangedError, CovauditError

from . import session, words
from .box_names import error_text

__all__ = [
    "ActionForm",
    "Outcome",
    "Subject",
    "drop_clicks",
    "form",
    "perform_clicked",
    "was_clicked",
]

_OUTCOME_SECONDS = 3  # it outlasts the redraw that a second click causes
_CLICK_SECONDS = 30  # a click that the gate held up must not act when the gate opens again
_OUTDATED = "The page changed as you clicked, so nothing was done. Look again, and repeat it."
_ANSWER_CHANGED = "This has changed since you were asked, so nothing was done. Look again."


class Outcome(NamedTuple):
    message: str
    tone: words.Tone = "good"


# Each is called with an `Audit` and the boxes' values by name, and may not use `st`.
Act = Callable[..., str | Outcome]
Ask = Callable[..., str]


class _Question(NamedTuple):
    button: str
    text: str
    values: Mapping[str, Any]
    version: int


@dataclass(frozen=True)
class _Offer:
    """A button as it was drawn."""

    form: str
    turn: int
    version: int
    subjects: tuple[Subject, ...]
    boxes: Mapping[str, str]
    label: str
    act: Act | None  # None cancels the question
    ask: Ask | None = None
    asked: _Question | None = None


@dataclass
class _Desk:
    """One tab's forms. A new run starts while the last may still be acting, hence the lock."""

    lock: Lock = field(default_factory=Lock)
    version: int = 0
    page: str = ""
    offers: dict[str, _Offer] = field(default_factory=dict)
    earlier_offers: dict[str, _Offer] = field(default_factory=dict)
    clicks: list[tuple[_Offer, dict[str, Any], float]] = field(default_factory=list)
    turns: Counter[str] = field(default_factory=Counter)  # each is good for one click
    completed: Counter[str] = field(default_factory=Counter)
    questions: dict[str, _Question] = field(default_factory=dict)
    outcome: Outcome | None = None
    shown_at: float | None = None
    clicked: bool = False

    def click(self, key: str, form: str, turn: int) -> None:
        # Any other read of the session's state lets a later click interrupt this one.
        state, self.clicked = st.session_state.to_dict(), True
        if offer := self.offers.get(key) or self.earlier_offers.get(key):
            values = {name: state.get(box) for name, box in offer.boxes.items()}
            self.clicks.append((offer, values, monotonic()))
        elif turn == self.turns[form]:
            self.tell(Outcome(_OUTDATED, "bad"))

    def tell(self, outcome: Outcome | None) -> None:
        self.outcome, self.shown_at = outcome, None

    def perform(self, audit: Audit) -> None:
        with self.lock:
            while self.clicks:
                offer, values, clicked_at = self.clicks.pop(0)
                if offer.turn != self.turns[offer.form]:
                    continue
                self.turns[offer.form] += 1
                self.questions.pop(offer.form, None)
                try:
                    if monotonic() - clicked_at > _CLICK_SECONDS:
                        raise ChangedError(_OUTDATED)
                    self.tell(self._attempt(audit, offer, values))
                except CovauditError as error:
                    self.tell(Outcome(error_text(error), "bad"))

    def _attempt(self, audit: Audit, offer: _Offer, values: dict[str, Any]) -> Outcome | None:
        if offer.act is None:
            return None
        guarded = partial(audit.unless_changed, offer.version, *offer.subjects)
        asked, version = offer.asked, audit.version()
        if offer.ask and not (asked and (asked.version, asked.values) == (version, values)):
            text = offer.ask(guarded(), **values)
            if not asked or text != asked.text:
                self.questions[offer.form] = _Question(offer.label, text, values, version)
                if asked:
                    raise ChangedError(_ANSWER_CHANGED)
                return None
        done = offer.act(guarded(), **values)
        self.completed[offer.form] += 1
        return done if isinstance(done, Outcome) else Outcome(done)


def _desk() -> _Desk:
    desk: _Desk = st.session_state.setdefault("desk", _Desk())
    return desk


def drop_clicks() -> None:
    """Someone who is turned away is told that their clicks did nothing, so none may act later."""
    _desk().clicks.clear()


def was_clicked() -> bool:
    """Whether a click waits for `perform_clicked`."""
    return _desk().clicked


def perform_clicked(page: str) -> None:
    """Does what was clicked, says how it went, and notes the version that is about to be drawn."""
    desk, audit = _desk(), session.audit()
    desk.clicked = False
    seen = desk.shown_at is not None and monotonic() - desk.shown_at > _OUTCOME_SECONDS
    if seen or page != desk.page:
        desk.tell(None)
    if page != desk.page:
        desk.questions.clear()
    with st.empty():
        if desk.clicks or desk.lock.locked():
            with st.spinner("Working…"):
                desk.perform(audit)
        if desk.outcome:
            words.outcome(desk.outcome.message, tone=desk.outcome.tone)
            desk.shown_at = desk.shown_at or monotonic()
    desk.page, desk.version = page, audit.version()
    session.note_drawn()
    if desk.offers:  # a click may be on its way from the drawing that this run replaces
        desk.offers, desk.earlier_offers = {}, desk.offers


class ActionForm:
    """Boxes and buttons. The boxes keep their values until an action succeeds."""

    def __init__(self, key: str, subjects: tuple[Subject, ...], role: Role) -> None:
        self._desk, self._key, self._subjects, self._role = _desk(), key, subjects, role
        self._boxes: dict[str, str] = {}
        self.prefix = f"{key}.{self._desk.completed[key]}"
        self.disabled = not session.has_role(role)

    def box(self, name: str, widget: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        """Draws `widget(*arguments, **options)`. Its value reaches the action as `name`."""
        self._boxes[name] = f"{self.prefix}.{name}"
        widget(*arguments, key=self._boxes[name], **options)

    def button(self, label: str, act: Act, *, ask: Ask | None = None, **look: Any) -> None:
        """`act` does it and returns what to say. Bind the ids on screen to it with `partial`.

        `ask` is for what cannot be taken back: it returns a question that says what would be
        touched. `act` then waits for Confirm, at which the question must still read the same.
        """
        asked = self._desk.questions.get(self._key)
        if asked is None:
            self._submit(label, label, act, ask, None, look)
        elif asked.button == label:
            with st.container():
                words.notice(asked.text, tone="warning")
                with st.container(horizontal=True):
                    self._submit("Confirm", label, act, ask, asked, {"type": "primary"})
                    self._submit("Cancel", label, None, None, None, {})

    def _submit(
        self,
        text: str,
        label: str,
        act: Act | None,
        ask: Ask | None,
        asked: _Question | None,
        look: dict[str, Any],
    ) -> None:
        desk, form = self._desk, self._key
        turn, subjects = desk.turns[form], self._subjects
        drawn = hashlib.sha256(repr((text, turn, desk.version, subjects)).encode()).hexdigest()
        key = f"{form}.{drawn[:16]}"
        seen = asked.version if asked else desk.version
        desk.offers[key] = _Offer(form, turn, seen, subjects, self._boxes, label, act, ask, asked)
        hint = f"This takes the {self._role.name.lower()} role." if self.disabled else None
        st.form_submit_button(
            text, hint, desk.click, (key, form, turn), key=key, disabled=self.disabled, **look
        )


@contextmanager
def form(
    key: str,
    *subjects: Subject,
    role: Role = Role.OPERATOR,
    opens: str | None = None,
    border: bool = False,
) -> Iterator[ActionForm]:
    """`key` names the action and its ids. It is refused if one of the `subjects` has changed.

    With `opens`, the form is behind a button with that label.
    """
    drawn = ActionForm(key, subjects, role)
    menu = f"{drawn.prefix}.menu"
    with (
        st.popover(opens, key=menu, disabled=drawn.disabled) if opens else nullcontext(),
        st.form(drawn.prefix, border=border),
    ):
        yield drawn
