"""A served store, and Chromium to look at it."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import httpx
import pytest
from machine import unavailable
from playwright.sync_api import TimeoutError as TimedOut
from playwright.sync_api import expect

PATIENCE = 90  # seconds; generous, for a busy machine
# Without a graphics card, drawing frames and animations would take most of the tests' time.
_THRIFT = ["--disable-gpu", "--disable-software-rasterizer", "--force-prefers-reduced-motion"]
_STILL = """const sheet = new CSSStyleSheet();
sheet.replaceSync("* { animation: none !important; transition: none !important }");
document.adoptedStyleSheets.push(sheet);"""
_IDLE = '[data-testid="stApp"][data-test-script-state="notRunning"]'


@contextmanager
def served(store, *, config=os.devnull):
    """Runs `covaudit serve` on a free loopback port, and gives its address."""
    with serving(store, config=config) as (_, address):
        yield address


@contextmanager
def serving(store, *, config=os.devnull):
    """As `served`, but gives the process too."""
    command = ["serve", "--port", "0", "--store", str(store), "--config", str(config)]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with log.open("w") as output:
            server = subprocess.Popen([sys.executable, "-m", "covaudit", *command], stderr=output)
        try:
            yield server, address_of(server, log)
        finally:
            server.terminate()
            server.wait(PATIENCE)
        assert "Traceback" not in log.read_text(), log.read_text()


def address_of(server, log):
    deadline = time.monotonic() + PATIENCE
    while not (found := re.search(r" at (http://\S+) \(", log.read_text())):
        assert server.poll() is None, log.read_text()
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.1)
    httpx.get(f"{found[1]}/healthz", timeout=PATIENCE, trust_env=False).raise_for_status()
    return found[1]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        unavailable("Chromium is not installed")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_THRIFT)
        yield browser
        browser.close()


def new_tab(browser, *, dark=False, width=1440, height=1000, zone="Pacific/Honolulu"):
    """In a zone that no test's series has, so that a time shifted by the browser would show."""
    tab = browser.new_page(
        viewport={"width": width, "height": height},
        color_scheme="dark" if dark else "light",
        timezone_id=zone,
        reduced_motion="reduce",
    )
    tab.add_init_script(_STILL)
    tab.set_default_timeout(PATIENCE * 1000)
    return tab


def settle(tab, *, begun=False):
    """Wait until the page's script has run and its charts are drawn.

    Unless the run is known to have `begun`, the last gesture is given time to start one.
    """
    tab.locator(".cv:visible").first.wait_for()
    if not begun:
        tab.wait_for_timeout(300)
    tab.locator(_IDLE).wait_for()
    tab.wait_for_function(
        """() => !document.querySelector('[data-testid="stSkeleton"]')
        && [...document.querySelectorAll('[data-testid="stVegaLiteChart"]')]
            .every(chart => !chart.checkVisibility() || chart.querySelector('svg.marks, canvas'))"""
    )
    assert not tab.get_by_test_id("stException").count()
    return tab


def choose(tab, name, option):
    """Pick from a list, which closes by itself if the page scrolls while it is opening."""
    box = settle(tab).get_by_role("combobox", name=name).first
    box.scroll_into_view_if_needed()
    for tries_left in (2, 1, 0):
        settle(tab)
        box.click()
        try:
            tab.get_by_role("option", name=option).click(timeout=10_000)
            break
        except TimedOut:
            if not tries_left:
                raise
            tab.keyboard.press("Escape")


def each_tab(tab):
    """Opens the page's other tabs in turn, and gives the name of each."""
    for name in tab.get_by_role("tab", selected=False).all_inner_texts():
        tab.get_by_role("tab", name=name, exact=True).click()
        tab.get_by_role("tabpanel").locator(".cv:visible").first.wait_for()
        settle(tab)
        yield name


def visit(tab, address):
    tab.goto(address)
    return settle(tab)


def follow(tab, address):
    """To another page, such as "alerts?alert=1", as our links do: without loading the app."""
    page = address.removeprefix("./").partition("?")[0]
    title = f"{(page or 'overview').title()} · covaudit"
    assert tab.title() != title, "only its title tells when the page has begun to be drawn"
    step = "to => { history.replaceState({}, '', to); dispatchEvent(new Event('popstate')) }"
    tab.evaluate(step, f"/{address}")
    expect(tab).to_have_title(title)
    return settle(tab, begun=True)


def copy_store(source, target):
    """Between SQLite files or connections, which a server may have open."""
    with ExitStack() as stack:
        source, target = (
            stack.enter_context(closing(sqlite3.connect(one, timeout=60)))
            if isinstance(one, Path)
            else one
            for one in (source, target)
        )
        source.backup(target)


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def tab(browser):
    opened = new_tab(browser)
    yield opened
    opened.context.close()


@pytest.fixture(scope="session")
def demo_store(tmp_path_factory):
    """Shared by every test, so only to be read. `own_demo_store` may be changed."""
    from covaudit.actions.audit import Audit
    from covaudit.demo.filling import fill

    path = tmp_path_factory.mktemp("demo") / "demo.db"
    with Audit(path, config=os.devnull) as audit:
        fill(audit)
    return path


@pytest.fixture
def own_demo_store(demo_store, tmp_path):
    return Path(shutil.copy(demo_store, tmp_path / "demo.db"))


@pytest.fixture(scope="session")
def demo_address(demo_store):
    with served(demo_store) as address:
        yield address
