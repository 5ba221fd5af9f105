"""Sessions, and the paths of signing in, without a browser."""

import json
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from receivers import Receiver
from serving import SECRETS, sign_in_settings
from starlette.testclient import TestClient

from covaudit.actions.audit import Audit
from covaudit.actions.sessions import COOKIE, Sessions
from covaudit.dashboard.oidc import SignIn, check_settings
from covaudit.errors import InputError
from covaudit.settings.file import read_settings

SITE = "https://covaudit.example"
PERSON = {"sub": "1", "groups": ["operations"]}


@pytest.fixture(autouse=True)
def secrets(monkeypatch):
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def provider():
    with Receiver() as receiver:
        metadata = {"issuer": receiver.url, "authorization_endpoint": f"{receiver.url}/authorize"}
        receiver.body = json.dumps(metadata).encode()
        yield receiver


def client_for(provider, more=""):
    config = sign_in_settings(SITE, provider.url)
    config.write_text(config.read_text() + more)
    audit = Audit(config=config)
    app = SignIn(None, audit, audit.settings.access.oidc)
    return TestClient(app, SITE, follow_redirects=False), Sessions(audit)


def test_a_session_ends_by_signing_out_by_age_or_with_the_secret(audit, clock, monkeypatch):
    audit.settings = read_settings(sign_in_settings())
    sessions = Sessions(audit)
    here, at_home, colleague = map(sessions.start, (PERSON, PERSON, PERSON | {"sub": "2"}))
    sessions.end(here)
    assert "signed out" in sessions.visitor(here).refusal == sessions.visitor(at_home).refusal
    with monkeypatch.context() as changed:
        changed.setenv("COOKIE_SECRET", "another")
        assert not sessions.visitor(colleague).actor
    clock.now += 12 * 3600 - 1
    assert sessions.visitor(colleague).actor
    clock.now += 1
    assert sessions.visitor(colleague)[:2] == (
        None,
        "Your session has expired after 12 hours. Sign in again.",
    )
    assert not any(colleague.encode() in path.read_bytes() for path in Path().glob("*.db*"))


@pytest.mark.parametrize(("setting", "prompt"), [("", None), ("prompt = 'login'", ["login"])])
def test_a_prompt_is_sent_only_if_it_is_set(provider, setting, prompt):
    onward = client_for(provider, setting)[0].post("/auth/login").headers["location"]
    asked = parse_qs(urlsplit(onward).query)
    assert (asked.get("prompt"), asked["code_challenge_method"]) == (prompt, ["S256"])


@pytest.mark.parametrize(
    ("left", "back"),
    [
        (f"{SITE}/track?series=a%26b+c&level=0.9", f"{SITE}/track?series=a%26b+c&amp;level=0.9"),
        ("https://other.example//other.example/x", f"{SITE}/other.example/x"),
    ],
)
def test_a_provider_that_is_down_is_explained_with_a_link_to_this_site(provider, left, back):
    client, _ = client_for(provider)
    provider.status = 503
    answer = client.post("/auth/login", headers={"Referer": left})
    assert (answer.status_code, "may be down" in answer.text) == (502, True)
    assert f'href="{back}"' in answer.text


def test_a_refusal_is_quoted_as_text_and_only_during_a_sign_in(provider):
    client, _ = client_for(provider)
    denied = "/oauth2callback?error=access_denied&error_description=<b>Not assigned</b>"
    assert "assigned" not in client.get(denied).text
    client.post("/auth/login")
    assert "(access_denied: &lt;b&gt;Not assigned" in client.get(denied).text
    forged = client.get("/oauth2callback?code=1&state=2")
    assert (forged.status_code, COOKIE in client.cookies) == (403, False)


def test_signing_out_needs_no_provider(provider):
    client, sessions = client_for(provider)
    cookie, provider.status = sessions.start(PERSON, "token"), 503
    answer = client.post("/auth/logout", headers={"Cookie": f"{COOKIE}={cookie}"})
    assert (answer.headers["location"], sessions.visitor(cookie).actor) == ("/", None)


def test_an_issuer_for_every_tenant_is_refused():
    settings = read_settings(
        sign_in_settings(SITE, "https://login.microsoftonline.com/common/v2.0")
    )
    with pytest.raises(InputError, match="TENANT_ID"):
        check_settings(settings, settings.access.oidc)
