"""API tokens. Only a digest is kept, so a copy of the store opens nothing."""

import hashlib
import secrets
from dataclasses import dataclass

import sqlalchemy as sa

from ..actors import Actor, Role
from ..errors import ForbiddenError
from .records import Records

READ, METRICS, FORECASTS, ACTUALS = SCOPES = ("read", "metrics", "forecasts", "actuals")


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
        if scope not in self.scopes and not (scope == METRICS and READ in self.scopes):
            raise ForbiddenError(
                f"The token {self.name} lacks the scope {scope}. "
                f"Make one with `covaudit tokens create NAME --scope {scope}`."
            )


tokens = Records("tokens", Token)


def new_secret() -> str:
    """The prefix lets a scanner find one that has leaked."""
    return f"covaudit_{secrets.token_hex(32)}"


def digest_of(secret: str) -> str:
    """A plain hash will do: 256 random bits cannot be guessed, however fast the guessing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def find(connection: sa.Connection, secret: str) -> Token | None:
    return next(iter(tokens.read(connection, tokens.c.digest == digest_of(secret))), None)
