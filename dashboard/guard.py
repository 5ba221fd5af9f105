"""What every request passes before Streamlit or the API sees it."""

import json
import time
from typing import Any
from urllib.parse import urlsplit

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


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self.access = settings.access
        names = (urlsplit(settings.dashboard_url).hostname or "", *self.access.hosts)
        self.hosts = {name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        handler = self.app
        if refusal := self._refusal(HTTPConnection(scope)):
            status, text = refusal
            is_http = scope["type"] == "http"
            handler = JSONResponse({"error": text}, status) if is_http else WebSocketClose(1008)
        return await handler(scope, receive, send_with_headers)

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


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _claims(request: HTTPConnection) -> dict[str, Any]:
    """What `st.user` would hold. Streamlit has no public way to read it outside a page."""
    cookie = _get_signed_cookie_with_chunks(request.cookies, USER_COOKIE_NAME)
    return dict(json.loads(cookie)) if cookie else {}
