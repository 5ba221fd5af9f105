"""Back to the link that was opened. Streamlit alone ends every sign-in on the first page."""

from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOGIN_PATH, _CALLBACK_PATH = "/auth/login", "/oauth2callback"
_COOKIE, _COOKIE_SECONDS = "covaudit_return", 600
_URL_MARKS = "/?&=%+"


class SigninRedirect:
    """Middleware that keeps the page in a cookie while the visitor is at the provider."""

    def __init__(self, app: ASGIApp, address: str) -> None:
        self.app, self.address = app, address.rstrip("/")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") not in (_LOGIN_PATH, _CALLBACK_PATH):
            return await self.app(scope, receive, send)

        async def send_adjusted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._adjust(HTTPConnection(scope), MutableHeaders(scope=message))
            await send(message)

        return await self.app(scope, receive, send_adjusted)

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
