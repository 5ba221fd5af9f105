"""What holds even if a browser ignores what the page has greyed out."""

from types import SimpleNamespace

import pytest
import streamlit as st
from pages import labelled, text_of
from serving import SECRETS, fill, sign_in_settings

from covaudit.actions.audit import Audit
from covaudit.actions.sessions import COOKIE, Sessions
from covaudit.dashboard import signin
from covaudit.errors import ForbiddenError


@pytest.fixture
def server(sqlite_audit, monkeypatch):
    for name, value in (SECRETS | {"COVAUDIT_CONFIG": str(sign_in_settings())}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(st, "context", SimpleNamespace(cookies={}))
    with Audit(fill(sqlite_audit).store.name) as audit:
        yield audit


def sign_in(server, email):
    claims = {"sub": email, "email": email, "email_verified": True}
    st.context.cookies[COOKIE] = cookie = Sessions(server).start(claims)
    return cookie


def test_a_viewers_click_on_a_live_button_changes_nothing(server, open_page, monkeypatch):
    before = server.version()
    sign_in(server, "viewer@regulator.example")
    monkeypatch.setattr("covaudit.dashboard.session.has_role", lambda role: True)
    app = open_page(server.store.name, "alerts")
    labelled(app.button, "Close it now").click().run()
    assert "has the viewer role and may not resolve an alert" in text_of(app)
    assert server.version() == before


def test_an_open_tab_does_not_outlive_its_session(server, open_page):
    before, cookie = server.version(), sign_in(server, "approver@utility.example")
    app = open_page(server.store.name, "alerts")
    assert "north" in text_of(app)
    Sessions(server).end(cookie)
    with pytest.raises(ForbiddenError, match="signed out"):
        signin.check_session(server)
    labelled(app.button, "Close it now").click().run()
    assert "You have been signed out" in text_of(app)
    assert "north" not in text_of(app)
    assert server.version() == before
