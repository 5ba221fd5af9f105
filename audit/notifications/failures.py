"""What became of an attempt that did not wholly succeed."""

from dataclasses import dataclass, field
from enum import Enum, auto


class Blame(Enum):
    ROUTE = auto()  # it cannot take any message now
    UNKNOWN = auto()
    MESSAGE = auto()  # the receiver is up, and objects to this one
    SIZE = auto()  # to this one's length
    ADDRESS = auto()  # some recipients will never take it, and all the others have it


@dataclass(frozen=True)
class Failure:
    """Its reason is stored and shown, so it never holds a URL or a secret."""

    reason: str
    blame: Blame = Blame.ROUTE
    wait: float = 0  # the seconds that the receiver asks for; infinite if it is gone
    taken_by: list[str] = field(default_factory=list)


def blame_for(status: int) -> Blame:
    """By an HTTP status."""
    if status == 413:
        return Blame.SIZE
    if status in (400, 409, 415, 422):
        return Blame.MESSAGE
    return Blame.ROUTE if status in (410, 429) else Blame.UNKNOWN
