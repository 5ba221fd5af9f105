"""What holds even if a browser ignores what the page has greyed out."""

import time

import pytest
import streamlit as st
from pages import labelled, text_of
from serving import fill, sign_in_settings

from covaudit.dashboard import signin
from covaudit.errors import ForbiddenError
from covaudit.settings.file import read_settings


class User(dict):
    def to_dict(self):
        return dict(self)


@pytest.fixture
def user(monkeypatch):
    claims = User(is_logged_in=True, iat=time.time(), email_verified=True)
    monkeypatch.setattr(st, "user", claims)
    monkeypatch.setenv("COVAUDIT_CONFIG", str(sign_in_settings()))
    return claims


def test_a_viewers_click_on_a_live_button_changes_nothing(
    sqlite_audit, open_page, user, monkeypatch
):
    before = fill(sqlite_audit).version()
    user["email"] = "viewer@regulator.example"
    monkeypatch.setattr("covaudit.dashboard.session.has_role", lambda role: True)
    app = open_page(sqlite_audit.store.name, "alerts")
    labelled(app.button, "Close it now").click().run()
    assert "has the viewer role and may not resolve an alert" in text_of(app)
    assert sqlite_audit.version() == before


def test_an_open_tab_does_not_outlive_its_session(sqlite_audit, open_page, user):
    user["email"] = "approver@utility.example"
    app = open_page(fill(sqlite_audit).store.name, "alerts")
    assert "north" in text_of(app)
    user["iat"] -= 12 * 3600
    with pytest.raises(ForbiddenError, match="session has ended"):
        signin.check_session(read_settings(sign_in_settings()))
    app.run()
    assert [button.label for button in app.button] == ["Sign in"]
    assert "north" not in text_of(app)
