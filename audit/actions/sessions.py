"""Sessions. They are kept in the store, so that every server and tab sees a sign-out at once."""

import hmac
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from .. import times
from ..actors import Actor
from ..errors import NoStoreError
from ..settings.routes import from_environment
from ..store.sessions import Session, sessions
from .base import Actions

COOKIE = "covaudit_session"
# Longer than any session, so that its owner can be told that it has expired.
REMEMBERED = 60 * times.DAY


class Visitor(NamedTuple):
    """Someone with a role, or else the reason why they have none."""

    actor: Actor | None
    refusal: str = ""
    signed_in: bool = False


class Sessions:
    """For the server alone: it trusts the claims that it is given."""

    def __init__(self, audit: Actions) -> None:
        assert audit.settings.access.oidc
        self._store, self._now = audit.store, audit.now
        self._access, self._provider = audit.settings.access, audit.settings.access.oidc

    def start(self, claims: Mapping[str, Any], id_token: str = "") -> str:
        """For the claims of a verified ID token. Returns the cookie."""
        cookie, now = secrets.token_urlsafe(32), self._now()
        subject = self._provider.subject(claims)
        session = Session(self._digest(cookie), subject, dict(claims), id_token, now)
        with self._store.write() as connection:
            forgotten = sessions.c.started_at < now - REMEMBERED
            connection.execute(sessions.table.delete().where(forgotten))
            sessions.save(connection, [session])
        return cookie

    def end(self, cookie: str | None) -> str | None:
        """End this person's sessions in every browser. Returns this one's ID token."""
        if (session := self._find(cookie)) is None:
            return None
        with self._store.write() as connection:
            connection.execute(sessions.table.delete().where(sessions.c.subject == session.subject))
        return session.id_token

    def visitor(self, cookie: str | None) -> Visitor:
        if not cookie:
            return Visitor(None, "Sign in with your organisation's account to continue.")
        if (session := self._find(cookie)) is None:
            return Visitor(None, "You have been signed out, perhaps in another tab. Sign in again.")
        hours = self._provider.session_hours
        # Sessions end, so that a person whom the provider has removed loses access.
        if self._now() - session.started_at >= hours * times.HOUR:
            return Visitor(None, f"Your session has expired after {hours:g} hours. Sign in again.")
        actor = self._access.actor(session.claims)
        return Visitor(actor, "" if actor else self._provider.refusal(session.claims), True)

    def _find(self, cookie: str | None) -> Session | None:
        if cookie:
            with suppress(NoStoreError), self._store.read() as connection:
                return next(iter(sessions.get(connection, [self._digest(cookie)])), None)
        return None

    def _digest(self, cookie: str) -> str:
        """Keyed, so that changing the cookie secret signs everyone out."""
        secret = from_environment(self._provider.cookie_secret_env, "serve")
        return hmac.new(secret.encode(), cookie.encode(), "sha256").hexdigest()
