"""Every type of notification. A new one is a line here, and a `Notice` posted to the outbox."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class NoticeType:
    words: str  # what happened, for a title: "3 alerts fired"
    page: str = "track"  # where its link leads, if it is about one track
    # A silence drops it, or holds it until the end. What a service needs is sent, and singly.
    silenced: Literal["dropped", "held", "sent"] = "dropped"
    # Earlier notices about the same id that would mislead if they came after this one.
    outdates: tuple[str, ...] = ()
    for_people: bool = True  # by default
    tone: Literal["info", "failure", "success"] = "info"

    @property
    def for_services(self) -> bool:
        return self.silenced == "sent"


_ALERT_OPEN = ("alert.fired", "alert.escalated", "alert.reminder")
_PROPOSED, _APPROVED, _UPDATED = (f"correction.{s}" for s in ("proposed", "approved", "updated"))

NOTICE_TYPES = {
    "alert.fired": NoticeType("fired", "track", "held", ("alert.resolved",), tone="failure"),
    "alert.escalated": NoticeType("escalated"),
    "alert.reminder": NoticeType("still open"),
    "alert.resolved": NoticeType("resolved", "track", "held", _ALERT_OPEN, tone="success"),
    "state.entered": NoticeType("now {state}"),
    "outlook.at_risk": NoticeType("at risk"),
    _PROPOSED: NoticeType("proposed", "recalibrate", "held"),
    _APPROVED: NoticeType("approved", "recalibrate", "sent", (_PROPOSED,)),
    _UPDATED: NoticeType("updated", "recalibrate", "sent", (_UPDATED,), for_people=False),
    "correction.revoked": NoticeType(
        "revoked", "recalibrate", "sent", (_PROPOSED, _APPROVED, _UPDATED)
    ),
}
TEST = "test"


def notice_type(name: str) -> NoticeType:
    return NoticeType("", silenced="sent") if name == TEST else NOTICE_TYPES[name]
