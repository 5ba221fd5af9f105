"""Tokens for the HTTP API."""

from collections.abc import Iterable

import pandas as pd

from ..actors import Role
from ..store import tokens
from ..tokens import READ, Token, parse_lifetime, parse_name, parse_scopes
from .base import Actions


class AccessActions(Actions):
    def create_token(
        self, name: str, *, scopes: str | Iterable[str] = READ, lasts: str | None = None
    ) -> str:
        """Returns the token, which cannot be shown again. `lasts` is such as "90d"."""
        self._require(Role.APPROVER, "create a token")
        name, scopes = parse_name(name), parse_scopes(scopes)
        lifetime = None if lasts is None else parse_lifetime(lasts)
        with self.store.write() as connection:
            return tokens.create(
                connection, name, scopes, lifetime, actor=self.actor, now=self.now()
            )

    def revoke_token(self, token: int | str) -> None:
        """By id, or by a name that only one active token has. It fails from its next request."""
        self._require(Role.APPROVER, "revoke a token")
        with self._changing() as (connection, _):
            tokens.revoke(connection, str(token), actor=self.actor, now=self.now())

    def tokens(self) -> pd.DataFrame:
        """Every token's name, scopes and status, without the token itself."""
        with self.store.read() as connection:
            return tokens.token_table(connection, self.now())

    def authenticate(self, secret: str) -> Token | None:
        """The active token with this secret, if there is one."""
        with self.store.read() as connection:
            return tokens.find_active(connection, secret, self.now())
