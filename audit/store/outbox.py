"""The outbox: notices of what happened, and the messages made of them for each route."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from .records import Records

SILENCED, GIVEN_UP = "silenced", "given up"
NEVER = 2**62  # the `retry_at` of a message that waits for a person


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
class Delivery:
    """How a message has fared."""

    id: str
    position: int
    route: str
    type: str
    at: int
    title: str
    attempts: int = 0
    retry_at: int = 0
    refused: bool = False  # the route works and fails on this one, so others need not wait
    error: str | None = None
    delivered_at: int | None = None
    set_aside: str | None = None  # SILENCED or GIVEN_UP


@dataclass(frozen=True)
class OutboxMessage(Delivery):
    """What one route is sent. Every attempt with one id carries the same notices."""

    notices: list[dict[str, Any]] = field(default_factory=list)  # emptied once it is delivered
    taken_by: list[str] = field(default_factory=list)  # digests of the recipients who have it

    @property
    def content(self) -> list[Notice]:
        return [Notice(**notice) for notice in self.notices]


notices = Records("notices", PostedNotice)
messages = Records("outbox", OutboxMessage)
deliveries = Records("outbox", Delivery)  # for reading without the content


def post(connection: sa.Connection, new: Sequence[Notice], *, now: int) -> None:
    """Write notices in the transaction of what they tell, so that both happen or neither."""
    numbered = enumerate(new, start=notices.next_id(connection))
    posted = [PostedNotice(number, now, vars(notice)) for number, notice in numbered]
    notices.save(connection, posted)


def undelivered(connection: sa.Connection) -> list[OutboxMessage]:
    return messages.read(connection, messages.c.delivered_at.is_(None), order=messages.c.position)
