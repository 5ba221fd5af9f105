import shutil
import signal
import socket
from pathlib import Path

import httpx
import pytest
from browser import follow, served, visit
from serving import ELSEWHERE, SECRETS, bearer, fill, sign_in_settings
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from covaudit.actions.audit import Audit
from covaudit.dashboard import server

# Loaded into the server: it records and stops any step towards another machine.
WATCHMAN = """
import sys

def watch(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto", "socket.bind"):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", "::1", "localhost"):
        print("Traceback: it reached for", host, file=sys.stderr)
        raise OSError("not on this machine")

sys.addaudithook(watch)
open({mark!r}, "w").close()
"""
UNSAFE = """
[browser]
gatherUsageStats = true
[client]
showErrorDetails = "full"
[server]
enableAgentApi = true
"""


@pytest.fixture
def start(monkeypatch, cli):
    """Runs the program until it is refused, and gives its exit code and message."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # pytest keeps its own handlers

    def start(*arguments):
        ran = cli("serve", *arguments)
        return ran.code, ran.err

    return start


@pytest.fixture
def never_listening(monkeypatch):
    monkeypatch.setattr(server, "_listen", lambda *_: pytest.fail("It went on to listen."))


@pytest.mark.usefixtures("never_listening")
@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_only_loopback_is_served_without_sign_in(start, host):
    code, message = start("--host", host)
    assert code == 2
    assert "Configure sign-in" in message


@pytest.mark.usefixtures("never_listening")
@pytest.mark.parametrize(
    ("url", "secrets", "cure"),
    [
        ("http://covaudit.example", SECRETS, "https://"),
        ("https://covaudit.example", SECRETS | {"COOKIE_SECRET": "guessable"}, "openssl rand"),
        ("https://covaudit.example", SECRETS | {"OIDC_SECRET": ""}, "OIDC_SECRET is not set"),
        ("https://example.org/covaudit", SECRETS, "name of its own"),
    ],
)
def test_sign_in_that_would_not_work_or_protect_is_refused(start, monkeypatch, url, secrets, cure):
    for name, value in (secrets | {"COVAUDIT_CONFIG": str(sign_in_settings(url))}).items():
        monkeypatch.setenv(name, value)
    code, message = start()
    assert code == 2
    assert cure in message


def test_a_busy_port_and_a_broken_store_end_as_commands_do(start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        code, message = start("--port", port)
        assert (code, "Choose another with --port" in message) == (2, True)
        Path("covaudit.db").write_text("no database" * 100)
        code, message = start("--port", port)
        assert (code, "Check --store" in message) == (3, True)


@pytest.fixture
def address(sqlite_audit, tmp_path, monkeypatch):
    """A watched server, started in a folder whose Streamlit settings are unsafe."""
    Path(".streamlit").mkdir()
    Path(".streamlit/config.toml").write_text(UNSAFE)
    Path("sitecustomize.py").write_text(WATCHMAN.format(mark=str(tmp_path / "watched")))
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path))
        with served(fill(sqlite_audit).store.path) as address:
            assert Path("watched").exists()
            yield address


@pytest.mark.slow
def test_the_running_server_is_safe_whatever_streamlit_is_told(address):
    for path in ("/", "/healthz", "/metrics", "/api/v1/status", "/_stcore/health"):
        own, other = (
            httpx.get(address + path, headers=headers, trust_env=False).status_code
            for headers in ({}, {"Host": "other.example"})
        )
        assert (own, other) == (200, 400)
    stream = f"{address.replace('http', 'ws')}/_stcore/stream"
    with pytest.raises(InvalidStatus):  # Streamlit alone would let another local site in
        connect(stream, origin="http://localhost:9", proxy=None)
    with connect(stream, origin=address, proxy=None) as websocket:
        websocket.send(BackMsg(rerun_script={}).SerializeToString())
        while not (message := ForwardMsg.FromString(websocket.recv(90))).HasField("new_session"):
            pass
    assert not message.new_session.config.gather_usage_stats


@pytest.mark.slow
def test_a_stopped_server_leaves_the_whole_store_in_its_file(sqlite_audit):
    token, path = (
        fill(sqlite_audit).create_token("meter", scopes="actuals"),
        sqlite_audit.store.path,
    )
    sqlite_audit.close()
    row = {"series": "north", "target_time": "2024-04-10T05:00Z", "actual": 1}
    with served(path) as address:
        with connect(f"{address.replace('http', 'ws')}/_stcore/stream", proxy=None) as page:
            page.send(BackMsg(rerun_script={}).SerializeToString())
            while not ForwardMsg.FromString(page.recv(90)).HasField("script_finished"):
                pass
        (load,) = httpx.post(
            f"{address}/api/v1/actuals", json=[row], headers=bearer(token), trust_env=False
        ).json()
    with Audit(shutil.copy(path, "moved.db")) as moved:
        assert load["load"] in moved.loads()["id"].tolist()


@pytest.mark.slow
def test_the_screen_shows_the_apis_figures_and_asks_no_other_host(address, tab):
    def stop(route):
        outside.append(route.request.url)
        route.abort()

    outside, refused = [], []
    tab.route(ELSEWHERE, stop)
    tab.on("console", lambda note: "Security Policy" in note.text and refused.append(note.text))
    visit(tab, address)
    for page in ("alerts", "recalibrate", "compare", "review", "planner", "reports", "data"):
        follow(tab, page)
    follow(tab, "track?series=north&since=2024-03-01")
    shown = tab.locator(".cv-tiles").first.inner_text()
    (status,) = tab.request.get(f"{address}/api/v1/status?series=north").json()
    assert f"{status['picp_recent']:.1%} of {status['n_recent']}" in " ".join(shown.split())
    (row,) = tab.request.get(f"{address}/api/v1/coverage?series=north&since=2024-03-01").json()
    assert f"{row['picp_active']:.1%} of {row['n_active']:,}" in " ".join(shown.split())
    assert (outside, refused) == ([], [])
