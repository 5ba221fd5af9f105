"""Who is calling. Loading always takes a token; reading takes one once sign-in is on."""

from functools import partial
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


def token_with(scope: str, request: Request, credentials: Credentials) -> Token:
    try:
        token = server_audit(request).authenticate(credentials.credentials) if credentials else None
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


def _viewer(scope: str, request: Request, credentials: Credentials) -> Audit:
    audit = server_audit(request)
    if credentials is None and audit.settings.access.oidc is None:
        return audit.acting_as(_ANYONE)
    return audit.acting_as(token_with(scope, request, credentials).actor)


Reader = Annotated[Audit, Depends(partial(_viewer, READ))]
Scraper = Annotated[Audit, Depends(partial(_viewer, METRICS))]
