"""API tokens and their scopes. Only a digest is kept, so a copy of the store opens nothing."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass

from . import times
from .actors import Actor, Role
from .errors import ForbiddenError, InputError

READ, METRICS, FORECASTS, ACTUALS = SCOPES = ("read", "metrics", "forecasts", "actuals")

_NAME = re.compile(r"[^\W\d_][\w .@-]{0,63}")
_LONGEST_LIFE_DAYS = 3650


@dataclass(frozen=True)
class Token:
    id: int
    name: str
    digest: str
    scopes: list[str]
    created_at: int
    created_by: str
    expires_at: int | None = None
    revoked_at: int | None = None

    @property
    def actor(self) -> Actor:
        role = Role.OPERATOR if {FORECASTS, ACTUALS} & {*self.scopes} else Role.VIEWER
        return Actor(f"token {self.id} ({self.name})", role, verified=True)

    def status(self, now: int) -> str:
        if self.revoked_at is not None:
            return "revoked"
        return "active" if self.expires_at is None or now < self.expires_at else "expired"

    def require(self, scope: str) -> None:
        """Refuse a token without that scope. `read` includes `metrics`."""
        if scope not in self.scopes and not (scope == METRICS and READ in self.scopes):
            raise ForbiddenError(
                f"The token {self.name} lacks the scope {scope}. "
                f"Make one with `covaudit tokens create NAME --scope {scope}`."
            )


def new_secret() -> str:
    """The prefix lets a scanner find a secret that has leaked."""
    return f"covaudit_{secrets.token_hex(32)}"


def digest_of(secret: str) -> str:
    """A plain hash will do: 256 random bits cannot be guessed, however fast the guessing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def parse_name(name: str) -> str:
    if not _NAME.fullmatch(name := name.strip()):
        raise InputError(
            "A token's name starts with a letter, and has up to 64 letters, digits, spaces "
            "and . _ @ -. Name it after the service that will use it."
        )
    return name


def parse_scopes(scopes: str | Iterable[str]) -> list[str]:
    """Scopes that are listed or joined by commas, in the order of SCOPES."""
    given = (scopes if isinstance(scopes, str) else ",".join(scopes)).split(",")
    if unknown := [scope for scope in given if scope.strip() not in SCOPES]:
        raise InputError(f"{unknown[0]!r} is not a scope. Choose from {', '.join(SCOPES)}.")
    return [scope for scope in SCOPES if scope in map(str.strip, given)]


def parse_lifetime(lasts: str) -> int:
    """A duration such as "90d", in seconds."""
    seconds = times.parse_duration(lasts)
    if not 0 < seconds <= _LONGEST_LIFE_DAYS * times.DAY:
        raise InputError(f"A token lasts from 1s to {_LONGEST_LIFE_DAYS}d, or has no end.")
    return seconds
