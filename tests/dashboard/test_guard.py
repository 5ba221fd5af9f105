"""The guard in front of a stand-in that lets everyone in."""

import pytest
from serving import SECRETS, sign_in_settings
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocket, WebSocketDisconnect

from covaudit.actions.audit import Audit
from covaudit.dashboard.guard import Guard
from covaudit.settings.file import Settings, read_settings

STREAM = "ws://127.0.0.1:8501/_stcore/stream"


async def welcoming(scope, receive, send):
    if scope["type"] == "websocket":
        await WebSocket(scope, receive, send).accept()
    else:
        await PlainTextResponse("secret")(scope, receive, send)


def guarded(settings=None):
    audit = Audit()
    audit.settings = settings or Settings()
    return TestClient(Guard(welcoming, audit), "http://127.0.0.1:8501")


@pytest.mark.parametrize("host", ["localhost:8501", "LOCALHOST", "127.0.0.1:9000", "[::1]:8501"])
def test_loopback_names_are_answered(host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert guarded().get("/", headers=headers).text == "secret"
    with guarded().websocket_connect(STREAM, headers=headers):
        pass


@pytest.mark.parametrize(
    "headers",
    [
        *({"Host": h} for h in ("other.example", "localhost.other.example", "[", "", "0.0.0.0")),
        {"Host": "other.example", "Origin": "http://other.example"},
        *({"Origin": o} for o in ("http://other.example", "http://127.0.0.1:9", "null")),
    ],
)
def test_other_hosts_and_origins_are_refused_on_every_route(headers):
    for path in ("/", "/healthz", "/metrics", "/api/v1/status", "/media/x.csv", "/static/x.js"):
        answer = guarded().get(path, headers=headers)
        assert answer.status_code in (400, 403)
        assert list(answer.json()) == ["error"]
    with pytest.raises(WebSocketDisconnect), guarded().websocket_connect(STREAM, headers=headers):
        pass


def test_a_public_name_is_answered_only_with_sign_in():
    url, headers = "https://covaudit.example", {"Host": "covaudit.example"}
    assert guarded(Settings(dashboard_url=url)).get("/", headers=headers).status_code == 400
    client = guarded(read_settings(sign_in_settings(url)))
    assert client.get("/", headers=headers).text == "secret"
    assert client.get("/", headers={"Host": "other.example"}).status_code == 400


@pytest.mark.parametrize("cookie", ["", "covaudit_session=guess", "covaudit_session=é"])
def test_downloads_and_uploads_need_a_session(cookie, monkeypatch):
    monkeypatch.setenv("COOKIE_SECRET", SECRETS["COOKIE_SECRET"])
    client = guarded(read_settings(sign_in_settings()))
    headers = {"Cookie": cookie.encode("latin-1")}
    for path in ("/media/x.csv", "/%6dedia/x.csv", "/_stcore/upload_file/a/b", "/_stcore/metrics"):
        assert client.get(path, headers=headers).status_code == 403
