"""Replays of corrections for the pages, for one visitor at a time."""

from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import TypeVar

import streamlit as st

from covaudit.actions.audit import Audit

from .picker import ChosenTrack

Answer = TypeVar("Answer")

_REPLAYING = Lock()  # a replay can hold hundreds of MB


def _one_at_a_time(action: Callable[..., Answer]) -> Callable[..., Answer]:
    @wraps(action)
    def locked(*arguments: object, **options: object) -> Answer:
        with _REPLAYING:
            return action(*arguments, **options)

    return locked


overview = _one_at_a_time(Audit.replay_overview)
study = _one_at_a_time(Audit.replay_study)
every_method = _one_at_a_time(Audit.compare_methods)
by_group = _one_at_a_time(Audit.replay_by_group)
every_row = _one_at_a_time(Audit.replay_rows)


def wanted(track: ChosenTrack, label: str, *, above: int) -> bool:
    """True for a short log. One with more rows than `above` gets a switch, since no click is
    answered while a replay runs."""
    hint = "This takes a while on a log of this length."
    return track.forecasts <= above or st.toggle(label, key=f"replay.{label}", help=hint)
