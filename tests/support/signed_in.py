"""A served store with sign-in, whose sessions are started without a provider."""

from contextlib import contextmanager

import pytest
from browser import new_tab, served, visit
from serving import SECRETS, sign_in_settings

from covaudit.actions.audit import Audit
from covaudit.actions.sessions import COOKIE, Sessions

APPROVER = {"sub": "approver", "email": "approver@utility.example", "email_verified": True}


class Site:
    def __init__(self, address, audit):
        self.address, self.audit = address, audit

    def tab(self, browser, page="", claims=APPROVER):
        """A tab on that page, such as "alerts", in a new browser that is signed in."""
        tab, cookie = new_tab(browser), Sessions(self.audit).start(claims)
        tab.context.add_cookies([{"name": COOKIE, "value": cookie, "url": self.address}])
        return visit(tab, f"{self.address}/{page}")

    def sign_out_elsewhere(self, tab):
        """As the Sign out button of another tab does. Within ten seconds this tab notices."""
        answer = tab.request.post(f"{self.address}/auth/logout", max_redirects=0)
        assert answer.status == 303


@contextmanager
def signed_in_site(store, more_settings=""):
    """`more_settings` are tables, such as [[routes]]. The file is written in the present folder."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in SECRETS.items():
            patch.setenv(name, value)
        config = sign_in_settings()
        config.write_text(config.read_text() + more_settings)
        with Audit(store, config=config) as audit, served(store, config=config) as address:
            yield Site(address, audit)
