"""Checks, silences and messages as the rows that every interface shows."""

from collections.abc import Sequence

import pandas as pd

from ..legacy.selection import Where
from ..settings.routes import Route
from ..store.alerts import Silence
from ..store.monitors import Check
from ..store.outbox import Message
from .status import frame, time_text


def check_table(checks: Sequence[Check]) -> pd.DataFrame:
    rows = [
        vars(check)
        | {name: time_text(getattr(check, name)) for name in ("started_at", "finished_at")}
        | {"problems": "\n".join(check.problems) or None}
        for check in checks
    ]
    names = ("id", "started_at", "finished_at", "seq", "tracks", "problems")
    return frame(rows, names, dict.fromkeys(("id", "seq", "tracks"), "int64"))


def silence_table(silences: Sequence[Silence], now: int) -> pd.DataFrame:
    rows = [
        vars(silence)
        | {name: time_text(getattr(silence, name)) for name in ("starts_at", "ends_at")}
        | {"matcher": str(Where(silence.matcher)), "in_force": silence.ends_at > now}
        for silence in silences
    ]
    names = ("id", "matcher", "starts_at", "ends_at", "in_force", "author", "reason")
    return frame(rows, names, {"id": "int64", "in_force": "bool"})


def message_table(messages: Sequence[Message], routes: Sequence[Route]) -> pd.DataFrame:
    known = {route.key for route in routes}

    def status(message: Message) -> str:
        if message.delivered_at is not None:
            return "delivered"
        if known and message.route not in known:
            return "route removed"
        return "failing" if message.attempts else "waiting"

    rows = [
        vars(message)
        | {name: time_text(getattr(message, name)) for name in ("at", "delivered_at")}
        | {
            "status": status(message),
            "retry_at": time_text(message.retry_at) if message.error else None,
        }
        for message in messages
    ]
    names = ("id", "route", "type", "at", "status", "attempts", "delivered_at", "retry_at")
    return frame(rows, (*names, "error", "title"), {"attempts": "int64"})
