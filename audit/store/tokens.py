"""The table of API tokens. Each change is logged as an event."""

from dataclasses import replace

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..actors import Actor
from ..errors import InputError
from ..tokens import Token, digest_of, new_secret
from . import events
from .records import Records

tokens = Records("tokens", Token)

_TIMES = ("created_at", "expires_at", "revoked_at")


def create(
    connection: sa.Connection,
    name: str,
    scopes: list[str],
    lifetime: int | None,
    *,
    actor: Actor,
    now: int,
) -> str:
    """Add a token that lasts `lifetime` seconds, or for ever, and return its secret."""
    secret, token_id = new_secret(), tokens.next_id(connection)
    expires_at = None if lifetime is None else now + lifetime
    token = Token(token_id, name, digest_of(secret), scopes, now, actor.name, expires_at)
    tokens.save(connection, [token])
    facts = {"id": token_id, "name": name, "scopes": scopes, "expires_at": expires_at}
    events.append(connection, "token.created", facts, actor=actor, now=now)
    return secret


def revoke(connection: sa.Connection, id_or_name: str, *, actor: Actor, now: int) -> None:
    active = (token for token in tokens.read(connection) if token.status(now) == "active")
    matches = [token for token in active if id_or_name in (str(token.id), token.name)]
    if len(matches) != 1:
        raise InputError(
            f"{len(matches) or 'No'} active tokens are called {id_or_name}. "
            "Give an id from `covaudit tokens list`."
        )
    (token,) = matches
    tokens.save(connection, [replace(token, revoked_at=now)])
    facts = {"id": token.id, "name": token.name}
    events.append(connection, "token.revoked", facts, actor=actor, now=now)


def find_active(connection: sa.Connection, secret: str, now: int) -> Token | None:
    matches = tokens.read(connection, tokens.c.digest == digest_of(secret))
    return next((token for token in matches if token.status(now) == "active"), None)


def token_table(connection: sa.Connection, now: int) -> pd.DataFrame:
    """What `covaudit tokens list` prints."""
    rows = [
        vars(token)
        | {"scopes": ",".join(token.scopes), "status": token.status(now)}
        | {name: (at := getattr(token, name)) and times.instant_text(at) for name in _TIMES}
        for token in tokens.read(connection)
    ]
    return pd.DataFrame(rows, columns=["id", "name", "scopes", "status", "created_by", *_TIMES])
