"""Who is acting, and what their role allows."""

import getpass
from dataclasses import dataclass
from enum import IntEnum


class Role(IntEnum):
    """Each role may do all that the ones before it may."""

    VIEWER = 1
    OPERATOR = 2
    APPROVER = 3


@dataclass(frozen=True)
class Actor:
    """`verified` is true for a signed-in person or a token; any other name is self-declared."""

    name: str
    role: Role = Role.APPROVER
    verified: bool = False

    @staticmethod
    def local() -> "Actor":
        """Whoever runs this process. They can open the store directly, so they hold every role."""
        try:
            return Actor(getpass.getuser())
        except (KeyError, OSError):  # a container's user may have no name
            return Actor("unnamed")
