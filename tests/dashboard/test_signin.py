"""Signing in with a real browser, through the example's TLS proxy, at a real provider."""

import re
import time
from contextlib import ExitStack
from pathlib import Path

import oidc
import pytest
from browser import follow, served, visit
from drifting import load_log
from machine import free_port
from playwright.sync_api import expect
from serving import APPROVER_OID, ELSEWHERE, SECRETS, bearer, fill, sign_in_settings

from covaudit.actions.audit import Audit

pytestmark = pytest.mark.slow
PAGES = ("track?series=north", "data")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The dashboard's address, and its store."""
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.chdir(tmp_path_factory.mktemp("site"))
        for name, value in SECRETS.items():
            patch.setenv(name, value)
        address = f"https://127.0.0.1:{(port := free_port())}"
        config = sign_in_settings(address, stack.enter_context(oidc.provider()))
        audit = fill(stack.enter_context(Audit(config.with_name("store.db"))))
        audit.clock = time.time  # by the server's clock, the first proposal has expired
        audit.propose(where={"series": "north"})
        behind = stack.enter_context(served(audit.store.path, config=config))
        stack.enter_context(oidc.proxy(port, behind))
        yield address, audit


@pytest.fixture
def visitor(browser, site):
    """`visitor("viewer")` is a tab in which that person has signed in; None has not."""
    contexts = []

    def visitor(person, page="", *, by_button=False):
        contexts.append(context := browser.new_context(ignore_https_errors=True))
        # The provider's own page asks a CDN for its style sheet.
        context.route(ELSEWHERE, lambda r: r.abort())
        tab = context.new_page()
        tab.set_default_timeout(90_000)
        if by_button or not person:
            tab.goto(f"{site[0]}/{page}")
        else:  # where the button leads, which spares loading the app twice
            tab.goto(f"{site[0]}/auth/login", referer=f"{site[0]}/{page}")
        if by_button:
            tab.get_by_role("button", name="Sign in").click()
        if person:
            tab.get_by_role("button", name=person, exact=True).first.click()
            tab.get_by_role("button", name="Sign out").wait_for()
        return tab

    yield visitor
    for context in contexts:
        context.close()


def download_address(tab):
    """From the Alerts page."""
    tab.get_by_role("tab", name="History").click()
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Download CSV").first.click()
    assert "north" in download.value.path().read_text()
    return download.value.url


@pytest.mark.parametrize(("person", "told"), [(None, "Sign in with"), ("stranger", "has no role")])
def test_a_stranger_sees_nothing(site, visitor, person, told):
    address, _ = site
    tab, frames = visitor(person), []
    tab.on("websocket", lambda socket: socket.on("framereceived", lambda data: frames.append(data)))
    for page in PAGES:
        tab.goto(f"{address}/{page}")
        expect(tab.get_by_text(told)).to_be_visible()
        expect(tab.locator("input[type=file]")).to_have_count(0)
    sent = b"".join(frames)
    assert told.encode() in sent
    assert b"gbm" not in sent
    assert b"south" not in sent

    insider = visitor("viewer", "alerts")
    file = download_address(insider)
    assert [one.request.get(file).status for one in (insider, tab)] == [200, 403]
    upload = tab.request.put(f"{address}/_stcore/upload_file/session/file", data="rows")
    assert (upload.status, told in upload.json()["error"]) == (403, True)
    assert tab.request.get(f"{address}/api/v1/status").status == 401


def test_a_viewer_sees_the_pages_and_can_act_on_nothing(visitor):
    tab = visitor("viewer")
    expect(tab.get_by_text("viewer@regulator.example (viewer)")).to_be_visible()
    for page, action in (("alerts", "Acknowledge"), ("recalibrate?series=north", "Approve")):
        follow(tab, page)
        expect(tab.get_by_role("button", name=action).first).to_be_disabled()
    (session,) = (one for one in tab.context.cookies() if one["name"] == "covaudit_session")
    assert (session["secure"], session["httpOnly"], session["sameSite"]) == (True, True, "Lax")


def test_each_role_does_its_part_and_the_log_names_the_person(site, visitor):
    _, audit = site
    # Each opens a link before signing in, and must come back to it.
    operator, approver = (
        visitor("operator", "data", by_button=True),
        visitor("approver", "recalibrate?series=north", by_button=True),
    )
    before = audit.version()
    load_log(2, series="east").to_csv("east.csv", index=False)
    operator.locator("input[type=file]").set_input_files(Path("east.csv").absolute())
    operator.get_by_role("button").get_by_text("Load", exact=True).click()
    expect(operator.get_by_text("48 rows loaded").first).to_be_visible()
    follow(operator, "alerts")
    operator.get_by_role("button", name="Acknowledge").first.click()
    operator.get_by_role("button", name="Stop the reminders").first.click()
    expect(operator.get_by_text("Acknowledged (operator@utility.example)")).to_be_visible()
    follow(operator, "recalibrate?series=north")
    expect(operator.get_by_role("button", name="Approve")).to_be_disabled()
    approver.get_by_role("button", name="Approve").click()
    expect(approver.get_by_role("button", name="Revoke")).to_be_visible()

    events = audit.events(
        kinds=["load.", "alert.acknowledged", "correction.approved"], after=before
    )
    assert events[["actor", "identity"]].to_numpy().tolist() == [
        ["operator@utility.example", "signed in"],
        ["operator@utility.example", "signed in"],
        ["approver@utility.example", "signed in"],
    ]


def test_signing_out_ends_the_session_in_every_tab_and_browser(site, visitor):
    address, audit = site
    tab, elsewhere = visitor("operator", "alerts"), visitor("operator", "alerts")
    file, cookies = download_address(tab), tab.context.cookies()
    second = visit(tab.context.new_page(), f"{address}/alerts")
    second.get_by_role("button", name="Resolve").first.click()
    close = second.get_by_role("button", name="Close it now").first.element_handle()
    before = audit.version()

    assert tab.request.post(f"{address}/auth/logout", max_redirects=0).status == 303
    close.evaluate("button => button.click()")
    for left_open in (second, elsewhere):
        expect(left_open.get_by_text("You have been signed out")).to_be_visible()
        expect(left_open.get_by_text("north")).to_have_count(0)
    assert audit.version() == before

    fresh = visitor(None)
    fresh.context.add_cookies(cookies)
    fresh.reload()
    expect(fresh.get_by_text("You have been signed out")).to_be_visible()
    assert fresh.request.get(file).status == 403


def test_the_sign_out_button_also_ends_the_providers_session(visitor):
    tab = visitor("viewer", "alerts")
    tab.get_by_role("button", name="Sign out").click()
    tab.get_by_role("button", name="End session").click()
    expect(tab.get_by_role("button", name="Sign in")).to_be_visible()


@pytest.mark.parametrize(
    ("person", "shown"),
    [
        (
            "entra-role",
            "employee@utility.example [cccccccc-0000-1111-2222-dddddddddddd] (operator)",
        ),
        ("entra-id", f"[{APPROVER_OID}] (approver)"),
        ("entra-overage", "in too many; an app role would work. Ask whoever runs covaudit to list"),
        ("keycloak-group", "kc [keycloak-group] (operator)"),
        ("keycloak-subgroup", "has no role here"),
    ],
)
def test_the_claims_of_entra_id_and_keycloak(visitor, person, shown):
    expect(visitor(person, "planner").get_by_text(shown)).to_be_visible()


def test_a_denial_is_explained_and_leads_back_to_the_link(site, visitor):
    tab = visitor(None, "track?series=north")
    tab.get_by_role("button", name="Sign in").click()
    deny = tab.get_by_role("button", name="Deny")
    deny.wait_for()
    assert "prompt=" not in tab.url
    deny.click()
    expect(tab.get_by_text("The sign-in was refused (access_denied")).to_be_visible()
    tab.get_by_role("link", name="Try again").click()
    expect(tab).to_have_url(f"{site[0]}/track?series=north")


def test_the_api_works_through_the_proxy(site, visitor):
    address, audit = site
    headers, client = bearer(audit.create_token("reader")), visitor(None).request
    first = client.get(f"{address}/api/v1/status?limit=1", headers=headers)
    following = re.fullmatch(r'<(.*)>; rel="next"', first.headers["link"])[1]
    assert following.startswith(address)
    rows = first.json() + client.get(following, headers=headers).json()
    assert [row["series"] for row in rows] == audit.status()["series"].tolist()
