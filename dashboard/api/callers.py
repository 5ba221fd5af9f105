"""Who is calling. Loading always takes a token; reading takes one once sign-in is on."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from covaudit.actions.audit import Audit
from covaudit.actors import Actor, Role
from covaudit.errors import NoStoreError, UnreachableError
from covaudit.tokens import METRICS, READ, Token

_BEARER = HTTPBearer(auto_error=False, description="From `covaudit tokens create`.")
Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]
_ANYONE = Actor("anyone on this machine", Role.VIEWER)


def server_audit(request: Request) -> Audit:
    audit: Audit = request.app.state.audit
    return audit


def token_with(scope: str) -> Callable[[Request, Credentials], Token]:
    def identify(request: Request, credentials: Credentials) -> Token:
        audit = server_audit(request)
        try:
            token = audit.authenticate(credentials.credentials) if credentials else None
        except NoStoreError:
            token = None
        except UnreachableError:  # its message names the store, and the caller is still unknown
            raise HTTPException(503, "The store cannot be reached.") from None
        if token is None:
            fault = "This token is unknown, expired or revoked" if credentials else "No token came"
            raise HTTPException(
                401,
                f"{fault}. Make one with `covaudit tokens create NAME --scope {scope}`, "
                "and send it as `Authorization: Bearer TOKEN`.",
                {"WWW-Authenticate": "Bearer"},
            )
        token.require(scope)
        return token

    return identify


def _viewer(scope: str) -> Callable[[Request, Credentials], Audit]:
    identify = token_with(scope)

    def view(request: Request, credentials: Credentials) -> Audit:
        audit = server_audit(request)
        if credentials is None and audit.settings.access.oidc is None:
            return audit.acting_as(_ANYONE)
        return audit.acting_as(identify(request, credentials).actor)

    return view


Reader = Annotated[Audit, Depends(_viewer(READ))]
Scraper = Annotated[Audit, Depends(_viewer(METRICS))]
