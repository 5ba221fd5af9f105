"""What every request passes before Streamlit or the API sees it."""

import json
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME
from streamlit.web.server.starlette.starlette_websocket import _get_signed_cookie_with_chunks

from covaudit.settings.access import is_loopback
from covaudit.settings.file import Settings

# Streamlit serves downloads and takes uploads here, without asking who is signed in.
_PRIVATE = ("/media", "/component", "/_stcore")
_NEEDED_TO_SIGN_IN = ("/_stcore/stream", "/_stcore/health", "/_stcore/host-config")
_HEADERS = {
    # The browser itself then refuses any request to another host, and any framing by one.
    "Content-Security-Policy": (
        "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_LOGIN_PATH, _CALLBACK_PATH = "/auth/login", "/oauth2callback"
_COOKIE, _COOKIE_SECONDS = "covaudit_return", 600
_URL_MARKS = "/?&=%+"


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self.access = settings.access
        names = (urlsplit(settings.dashboard_url).hostname or "", *self.access.hosts)
        self.hosts = {name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        handler = self.app
        if refusal := self._refusal(HTTPConnection(scope)):
            status, text = refusal
            is_http = scope["type"] == "http"
            handler = JSONResponse({"error": text}, status) if is_http else WebSocketClose(1008)
        send = _editing_headers(send, lambda headers: headers.update(_HEADERS))
        return await handler(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        if not self._answers_to(_host_name(host), request.scope["server"][0]):
            return 400, (
                "This server does not answer to that host name. Use localhost, or configure "
                "sign-in and give the name in dashboard_url or under [access] hosts."
            )
        # Streamlit would ask an outside service for this machine's address to judge an origin.
        origin = request.headers.get("origin")
        if origin is not None and origin.partition("://")[2] != host:
            return 403, "Other sites' pages may not call this server. A proxy must pass Host on."
        private = path.startswith(_PRIVATE) and path not in _NEEDED_TO_SIGN_IN
        if self.access.oidc and private and not self.access.actor(_claims(request), time.time()):
            return 403, "Sign in with an account that has a role."
        return None

    def _answers_to(self, name: str | None, server_address: str) -> bool:
        """Any other name may be a hostile page's own, pointed at this machine."""
        return is_loopback(name) or bool(self.access.oidc and name in {*self.hosts, server_address})


def _editing_headers(send: Send, edit: Callable[[MutableHeaders], None]) -> Send:
    async def send_edited(message: Message) -> None:
        if message["type"] == "http.response.start":
            edit(MutableHeaders(scope=message))
        await send(message)

    return send_edited


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _claims(request: HTTPConnection) -> dict[str, Any]:
    """What `st.user` would hold. Streamlit has no public way to read it outside a page."""
    cookie = _get_signed_cookie_with_chunks(request.cookies, USER_COOKIE_NAME)
    return dict(json.loads(cookie)) if cookie else {}


class SigninRedirect:
    """Leads back to the link that was opened, which waits in a cookie during the sign-in.

    Streamlit alone ends every sign-in on the first page.
    """

    def __init__(self, app: ASGIApp, address: str) -> None:
        self.app, self.address = app, address.rstrip("/")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") in (_LOGIN_PATH, _CALLBACK_PATH):
            send = _editing_headers(send, partial(self._adjust, HTTPConnection(scope)))
        await self.app(scope, receive, send)

    def _adjust(self, request: HTTPConnection, headers: MutableHeaders) -> None:
        """Only a path and a query are kept, and put after our own address: never another site."""
        return_to, seconds = "", 0
        if request.scope["path"] == _LOGIN_PATH:
            referer = urlsplit(request.headers.get("referer", ""))
            return_to = quote(f"{referer.path}?{referer.query}".rstrip("?"), safe="")
            seconds = _COOKIE_SECONDS
        elif page := unquote(request.cookies.get(_COOKIE, "")):
            headers["location"] = f"{self.address}/{quote(page.lstrip('/'), safe=_URL_MARKS)}"
        attributes = f"Max-Age={seconds}; Path={_CALLBACK_PATH}; HttpOnly; SameSite=lax"
        headers.append("set-cookie", f"{_COOKIE}={return_to}; {attributes}")
