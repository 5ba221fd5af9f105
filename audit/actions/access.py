"""API tokens, and what the server needs to know of the store."""

import re
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from .. import times
from ..actors import Role
from ..errors import InputError
from ..store import events, monitors
from ..store.tokens import READ, SCOPES, Token, digest_of, find, new_secret, tokens
from .base import Actions

_NAME = re.compile(r"[^\W\d_][\w .@-]{0,63}")
_LONGEST_LIFE_DAYS = 3650
_TIMES = ("created_at", "expires_at", "revoked_at")


class AccessActions(Actions):
    def create_token(
        self, name: str, *, scopes: str | Iterable[str] = READ, lasts: str | None = None
    ) -> str:
        """Returns the token, which cannot be shown again. `lasts` is such as "90d"."""
        self._require(Role.APPROVER, "create a token")
        if not _NAME.fullmatch(name := name.strip()):
            raise InputError(
                "A token's name starts with a letter, and has up to 64 letters, digits, spaces "
                "and . _ @ -. Name it after the service that will use it."
            )
        given = (scopes if isinstance(scopes, str) else ",".join(scopes)).split(",")
        chosen = [scope for scope in SCOPES if scope in map(str.strip, given)]
        if unknown := [scope for scope in given if scope.strip() not in SCOPES]:
            raise InputError(f"{unknown[0]!r} is not a scope. Choose from {', '.join(SCOPES)}.")
        life = None if lasts is None else times.parse_duration(lasts)
        if life is not None and not 0 < life <= _LONGEST_LIFE_DAYS * times.DAY:
            raise InputError(f"A token lasts from 1s to {_LONGEST_LIFE_DAYS}d, or has no end.")
        secret, now = new_secret(), self.now()
        with self.store.write() as connection:
            number, ends = tokens.next_id(connection), life and now + life
            token = Token(number, name, digest_of(secret), chosen, now, self.actor.name, ends)
            tokens.save(connection, [token])
            facts = {"id": number, "name": name, "scopes": chosen, "expires_at": ends}
            events.append(connection, "token.created", facts, actor=self.actor, now=now)
        return secret

    def revoke_token(self, token: int | str) -> None:
        """By id, or by a name that only one active token has. It fails from its next request."""
        self._require(Role.APPROVER, "revoke a token")
        with self._changing() as (connection, _):
            now = self.now()
            active = (one for one in tokens.read(connection) if one.status(now) == "active")
            found = [one for one in active if str(token) in (str(one.id), one.name)]
            if len(found) != 1:
                raise InputError(
                    f"{len(found) or 'No'} active tokens are called {token}. "
                    "Give an id from `covaudit tokens list`."
                )
            tokens.save(connection, [replace(found[0], revoked_at=now)])
            facts = {"id": found[0].id, "name": found[0].name}
            events.append(connection, "token.revoked", facts, actor=self.actor, now=now)

    def tokens(self) -> pd.DataFrame:
        """Every token's name, scopes and status, without the token itself."""
        with self.store.read() as connection:
            rows = [
                (
                    *(one.id, one.name, ",".join(one.scopes), one.status(self.now())),
                    one.created_by,
                    *((at := getattr(one, name)) and times.instant_text(at) for name in _TIMES),
                )
                for one in tokens.read(connection)
            ]
        return pd.DataFrame(rows, columns=["id", "name", "scopes", "status", "created_by", *_TIMES])

    def authenticate(self, secret: str) -> Token | None:
        """The active token that this is, if any."""
        with self.store.read() as connection:
            token = find(connection, secret)
        return token if token and token.status(self.now()) == "active" else None

    def revision(self) -> tuple[object, ...]:
        """A key for caches. It changes with every event, and with every check, which logs none
        if it finds nothing new."""
        with self.store.read() as connection:
            check = monitors.last_check(connection)
            return (*events.head(connection), check and (check.id, check.finished_at))

    def last_check(self, *, finished: bool = False) -> monitors.Check | None:
        checks = monitors.checks
        with self.store.read() as connection:
            conditions = [checks.c.finished_at.is_not(None)] * finished
            found = checks.read(connection, *conditions, order=checks.c.id.desc(), limit=1)
        return next(iter(found), None)
