"""What every request passes before Streamlit or the API sees it."""

from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from covaudit.actions.audit import Audit
from covaudit.actions.sessions import COOKIE, Sessions
from covaudit.errors import CovauditError
from covaudit.settings.access import is_loopback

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
    def __init__(self, app: ASGIApp, audit: Audit) -> None:
        self.app, self.audit, self.access = app, audit, audit.settings.access
        names = (urlsplit(audit.settings.dashboard_url).hostname or "", *self.access.hosts)
        self.hosts = {name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        handler = self.app
        if refusal := await self._refusal(HTTPConnection(scope)):
            status, text = refusal
            is_http = scope["type"] == "http"
            handler = JSONResponse({"error": text}, status) if is_http else WebSocketClose(1008)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        return await handler(scope, receive, send_with_headers)

    async def _refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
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
        if self.access.oidc and path.startswith(_PRIVATE) and path not in _NEEDED_TO_SIGN_IN:
            cookie = request.cookies.get(COOKIE)
            try:
                visitor = await run_in_threadpool(Sessions(self.audit).visitor, cookie)
            except CovauditError:  # its message names the store, and the caller is still unknown
                return 503, "The store cannot be reached."
            if visitor.actor is None:
                return 403, visitor.refusal
        return None

    def _answers_to(self, name: str | None, server_address: str) -> bool:
        """Any other name may be a hostile page's own, pointed at this machine."""
        return is_loopback(name) or bool(self.access.oidc and name in {*self.hosts, server_address})


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
