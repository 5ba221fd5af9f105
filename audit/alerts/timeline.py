"""Each step of an alert, with who took it, when, and their note. The event log keeps them all."""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..store import events
from ..text.listings import typed_table

_SILENCE = "silence.added"
_STEP_WORDS = {"alert.dismissed": "resolved by hand", _SILENCE: "silenced"}


class Step(NamedTuple):
    alert: int
    at: str
    step: str
    actor: str
    note: str | None


def timeline(connection: sa.Connection, alert_ids: Collection[int]) -> pd.DataFrame:
    """Oldest first. A silence is listed if it names the alert, or the incident that it leads."""
    steps = []
    for event in events.read(connection, kinds=["alert.", _SILENCE]):
        data = event.data
        named = [data["id"]]
        if event.type == _SILENCE:
            named = data["matcher"].get("id") or data["matcher"].get("incident", ())
        step = _STEP_WORDS.get(event.type, event.type.removeprefix("alert."))
        note = data.get("note") or data.get("reason") or None
        steps += [
            Step(int(alert), times.instant_text(event.at), step, event.actor, note)
            for alert in named
            if str(alert).isdecimal() and int(alert) in alert_ids
        ]
    return typed_table(Step, steps)
