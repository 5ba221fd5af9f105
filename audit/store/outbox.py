"""The outbox: notices of what happened, and the messages made of them for each route."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from .records import Records


@dataclass(frozen=True)
class Notice:
    """`data` becomes a webhook's data. A route gets it if it matches any set of `labels`."""

    type: str
    summary: str
    data: dict[str, Any]
    labels: list[dict[str, str]]
    state: str | None = None  # for routes that choose by state


@dataclass(frozen=True)
class PostedNotice:
    id: int
    at: int
    content: dict[str, Any]

    @property
    def notice(self) -> Notice:
        return Notice(**self.content)


@dataclass(frozen=True)
class Message:
    """What one route is sent. Every attempt carries the same id and content."""

    id: str
    position: int
    route: str
    type: str
    at: int
    title: str
    text: str
    data: dict[str, Any]
    attempts: int = 0
    retry_at: int = 0
    refused: bool = False
    error: str | None = None
    delivered_at: int | None = None


notices = Records("notices", PostedNotice)
messages = Records("outbox", Message)


def post(connection: sa.Connection, new: Sequence[Notice], *, now: int) -> None:
    """Write notices in the transaction of what they tell, so that both happen or neither."""
    numbered = enumerate(new, start=notices.next_id(connection))
    posted = [PostedNotice(number, now, vars(notice)) for number, notice in numbered]
    notices.save(connection, posted)


def undelivered(connection: sa.Connection) -> list[Message]:
    return messages.read(connection, messages.c.delivered_at.is_(None), order=messages.c.position)
