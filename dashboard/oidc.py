"""Signing in and out at an OpenID Connect provider.

Authlib speaks the protocol. `st.login` is not used: its session is a cookie that the server cannot
end, and it keeps the reason of a failure from the visitor.
"""

import logging
import re
import warnings
from importlib.util import find_spec
from typing import Any
from urllib.parse import quote, urlsplit

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from covaudit.actions.audit import Audit
from covaudit.actions.sessions import COOKIE, REMEMBERED, Sessions
from covaudit.errors import CovauditError, InputError
from covaudit.settings.access import Provider, is_private
from covaudit.settings.file import Settings
from covaudit.settings.routes import from_environment

from .words import tag

LOGIN, LOGOUT, _CALLBACK = "/auth/login", "/auth/logout", "/oauth2callback"
_DISCOVERY = "/.well-known/openid-configuration"
_ANY_TENANT = re.compile(r"https://login\.microsoftonline\.[^/]+/(common|organizations)\b", re.I)
_SHORTEST_COOKIE_SECRET = 32
_MINUTES_TO_SIGN_IN = 30
_PAGE = (
    '<!doctype html><html lang="en"><title>covaudit</title>'
    '<meta name="viewport" content="width=device-width">'
    '<meta name="color-scheme" content="light dark">'
    '<body style="font: 1rem/1.5 sans-serif; max-width: 40rem; margin: 4rem auto; padding: 1rem">'
)
_ASK = "If it lasts, tell whoever runs covaudit."
_UNREACHABLE = f"Your sign-in provider does not answer as it should, and may be down. {_ASK}"
_log = logging.getLogger(__name__)


class SignIn:
    """Middleware that answers the three paths of signing in and out."""

    def __init__(self, app: ASGIApp, audit: Audit, provider: Provider) -> None:
        with warnings.catch_warnings(record=True):  # Authlib's remarks on its own dependencies
            from authlib.integrations import starlette_client

        self.authlib, self.app, self.provider = starlette_client, app, provider
        self.sessions, self.address = Sessions(audit), audit.settings.dashboard_url.rstrip("/")
        self.secure = self.address.startswith("https")
        # A signed cookie holds the state, nonce and verifier while the visitor is at the provider.
        under_way = Middleware(
            SessionMiddleware,
            from_environment(provider.cookie_secret_env, "serve"),
            session_cookie="covaudit_signing_in",
            max_age=60 * _MINUTES_TO_SIGN_IN,
            https_only=self.secure,
        )
        routes = [
            Route(LOGIN, self._login, methods=["GET", "POST"]),
            Route(_CALLBACK, self._callback),
            Route(LOGOUT, self._logout, methods=["POST"]),  # the guard checks a POST's origin
        ]
        handlers = {CovauditError: _store_failed}
        self.flow = Starlette(routes=routes, middleware=[under_way], exception_handlers=handlers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        ours = scope["type"] == "http" and scope["path"] in (LOGIN, _CALLBACK, LOGOUT)
        await (self.flow if ours else self.app)(scope, receive, send)

    def _client(self) -> Any:
        """A new one asks for the provider's settings, so nobody is sent to one that is down."""
        issuer = self.provider.issuer.removesuffix(_DISCOVERY).rstrip("/")
        return self.authlib.OAuth().register(
            "provider",
            client_id=self.provider.client_id,
            client_secret=from_environment(self.provider.client_secret_env, "serve"),
            server_metadata_url=issuer + _DISCOVERY,
            client_kwargs={"scope": self.provider.scope, "code_challenge_method": "S256"},
        )

    async def _login(self, request: Request) -> Response:
        # Only a path and a query are kept, and put after our own address: never another site.
        _, _, path, query, _ = urlsplit(request.headers.get("referer", ""))
        link = quote(f"{path.lstrip('/')}?{query}".rstrip("?"), safe="/?&=%+")
        request.session["page"] = page = f"{self.address}/{link}"
        prompt = {"prompt": self.provider.prompt} if self.provider.prompt else {}
        try:
            client, back = self._client(), self.address + _CALLBACK
            onward: Response = await client.authorize_redirect(request, back, **prompt)
        except Exception as error:  # Authlib passes on those of its HTTP client and JSON parser
            _log.warning("The sign-in provider could not be used: %r", error)
            return _explained(502, _UNREACHABLE, page)
        return onward

    async def _callback(self, request: Request) -> Response:
        if not request.query_params.keys() & {"code", "error"}:  # back from signing out
            return RedirectResponse("/", 303)
        if (page := request.session.get("page")) is None:
            reason = f"This sign-in took over {_MINUTES_TO_SIGN_IN} minutes, or cookies are off."
            return _explained(400, reason, "/")
        try:
            token = await self._client().authorize_access_token(request)
            claims = token["userinfo"]
        except self.authlib.OAuthError as error:
            _log.warning("A sign-in was refused: %r %r", error.error, error.description)
            said = ": ".join(filter(None, (error.error, error.description)))[:400].rstrip(".")
            return _explained(403, f"The sign-in was refused ({said}). {_ASK}", page)
        except Exception as error:
            _log.warning("The sign-in provider could not be used: %r", error)
            return _explained(502, _UNREACHABLE, page)
        cookie = await run_in_threadpool(self.sessions.start, claims, token["id_token"])
        response = RedirectResponse(page, 303)
        response.set_cookie(COOKIE, cookie, REMEMBERED, secure=self.secure, httponly=True)
        return response

    async def _logout(self, request: Request) -> Response:
        """Our session ends first, whatever becomes of the provider's."""
        id_token = await run_in_threadpool(self.sessions.end, request.cookies.get(COOKIE))
        onward = "/"
        if id_token:
            try:
                client, back = self._client(), self.address + _CALLBACK
                if (await client.load_server_metadata()).get("end_session_endpoint"):
                    who = {"id_token_hint": id_token, "client_id": self.provider.client_id}
                    onward = (await client.create_logout_url(back, **who))["url"]
            except Exception as error:
                _log.warning("The provider's own session could not be ended: %r", error)
        response = RedirectResponse(onward, 303)
        response.delete_cookie(COOKIE, secure=self.secure, httponly=True)
        return response


def _explained(
    status: int, reason: str, page: str, title: str = "You are not signed in"
) -> Response:
    parts = tag("h1", title), tag("p", reason), tag("a", "Try again", href=page)
    return HTMLResponse(_PAGE + "".join(parts), status)


async def _store_failed(request: Request, error: Exception) -> Response:
    _log.warning("%s", error)
    title = "You are still signed in" if request.url.path == LOGOUT else "You are not signed in"
    return _explained(503, f"The store, which keeps sessions, cannot be used. {_ASK}", "/", title)


def check_settings(settings: Settings, provider: Provider) -> None:
    """Refuses settings with which signing in would fail or be unsafe."""
    if find_spec("authlib") is None:
        raise InputError("Sign-in needs Authlib. Install covaudit with the `auth` extra.")
    if "dashboard_url" not in settings.model_fields_set:
        raise InputError(
            "The provider must know where to send people back to. Set dashboard_url, at the top "
            "of the settings, to the address that they open."
        )
    if not is_private(settings.dashboard_url):
        raise InputError(
            "dashboard_url starts with http://, so sign-in cookies would cross the network "
            "unencrypted. Put a proxy with TLS in front, and give its https:// address."
        )
    if urlsplit(settings.dashboard_url).path.strip("/"):
        raise InputError(
            "dashboard_url has a path, and the other sites of that host would be sent the sign-in "
            "cookies. Give covaudit a host name of its own."
        )
    if _ANY_TENANT.match(provider.issuer):
        raise InputError(
            "This issuer admits every Entra ID tenant, each of which could give its people your "
            "roles. Name your own: https://login.microsoftonline.com/TENANT_ID/v2.0."
        )
    if "openid" not in provider.scope.split():
        raise InputError("Without openid in its scope, the provider names nobody. Add it.")
    from_environment(provider.client_secret_env, "serve")
    if len(from_environment(provider.cookie_secret_env, "serve")) < _SHORTEST_COOKIE_SECRET:
        raise InputError(
            f"{provider.cookie_secret_env} is short enough to guess, and it guards the sign-in. "
            f"Give it {_SHORTEST_COOKIE_SECRET} random characters or more: `openssl rand -hex 32`."
        )
