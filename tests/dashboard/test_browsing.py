"""Back and reload on every page, and every page on a phone, in a real browser."""

import os
import re
import shutil

import pandas as pd
import pytest
from browser import choose, each_tab, follow, new_tab, served, settle, visit
from logs import hourly_log
from playwright.sync_api import expect

from covaudit.actions.audit import Audit
from covaudit.dashboard.links import ICONS

pytestmark = pytest.mark.slow
INLAND = "series=Inland&model=regression&horizon=day-ahead&level=0.9"


@pytest.fixture(scope="module")
def site(demo_store, tmp_path_factory):
    """The demo, with a second page of tracks and two reports."""
    folder = tmp_path_factory.mktemp("browsing")
    with Audit(shutil.copy(demo_store, folder), config=os.devnull) as audit:
        audit.ingest(pd.concat(hourly_log(2, series=f"site {n}") for n in range(5)))
        for n in range(2):
            audit.report(folder / f"{n}.zip", where={"series": f"site {n}"})
        audit.check()
    with served(audit.store.path) as address:
        yield address


@pytest.fixture(scope="module")
def tab(browser):
    """One for all, which loads the app quicker each time than a new one."""
    opened = new_tab(browser)
    yield opened
    opened.context.close()


def typing(label, text):
    def gesture(tab):
        tab.get_by_role("textbox", name=label).fill(text)
        tab.keyboard.press("Enter")

    return gesture


def choosing(label, option):
    return lambda tab: choose(tab, label, option)


def typing_a_day(tab):
    tab.get_by_test_id("stDateInput").first.get_by_role("spinbutton").first.click()
    tab.keyboard.type("20240102")
    tab.keyboard.press("Enter")


def turning_the_page(tab):
    tab.get_by_test_id("stPagination").first.get_by_text("2", exact=True).click()


def switching_the_track_on(tab):
    tab.get_by_text("Use a track's own history").click()


# A page, where it is opened, what is done there, and what the address then has.
VIEWS = [
    ("overview", "?horizon=hour-ahead", choosing("Model", "regression"), "model=regression"),
    ("overview", "", turning_the_page, "page=2"),
    ("track", "track?series=site+1&model=default&horizon=&level=0.9", typing_a_day, "since=2024"),
    ("alerts", "alerts?tab=History", typing("Search", "Suburbs"), "q=Suburbs"),
    ("recalibrate", f"recalibrate?{INLAND}", choosing("Horizon", "hour-ahead"), "=hour-ahead"),
    ("compare", "compare", choosing("Targets", "Each model's own"), "targets=own"),
    ("review", "review", choosing("Length", "Month"), "length=month"),
    ("planner", "planner?tolerance=3%25", switching_the_track_on, "series="),
    ("reports", "reports", choosing("Report", re.compile("^1: ")), "report=1"),
    ("data", "data?tab=Loads", choosing("Load", re.compile("^1: ")), "load=1"),
]


def view(tab):
    """The address, the title, the open tab, what the boxes hold, and the headings."""
    return settle(tab).evaluate(
        """() => [location.pathname + location.search, document.title, ...[
            ...document.querySelectorAll(`[data-testid=stMain] :is(input:not([type=file]), h1, h2,
                [role=tab][aria-selected=true], [role=spinbutton])`)
        ].filter(e => e.checkVisibility()).map(e => e.type == "checkbox" ? e.checked
            : e.value ?? e.innerText)]"""
    )


def assert_shows(tab, expected):
    for _ in range(20):  # the run that a step of the history starts may not have begun
        if view(tab) == expected:
            return
    assert view(tab) == expected


def test_every_page_is_in_the_table():
    assert {page for page, *_ in VIEWS} == set(ICONS)


@pytest.mark.parametrize(("page", "start", "gesture", "added"), VIEWS, ids=[v[0] for v in VIEWS])
def test_back_and_reload_restore_the_view(tab, site, page, start, gesture, added):
    before = view(visit(tab, f"{site}/{start}"))
    gesture(tab)
    expect(tab).to_have_url(re.compile(added))
    after = view(tab)
    assert after[2:] != before[2:]

    # Track writes a track of its own into the address as it opens.
    other, arrived = ("Track", r"/track\?series=") if page == "overview" else ("Overview", r"\d/$")
    tab.get_by_test_id("stHeader").get_by_role("link", name=other).click()
    expect(tab).to_have_url(re.compile(arrived))
    settle(tab).go_back()
    assert_shows(tab, after)
    tab.go_back()
    assert_shows(tab, before)
    tab.go_forward()
    assert_shows(tab, after)
    tab.reload()
    assert_shows(tab, after)


_CRAMPED = """() => {
    const shown = selector => [...document.querySelectorAll(selector)]
        .filter(e => e.checkVisibility());
    const box = e => e.getBoundingClientRect(), faults = [];
    for (const chart of shown("[data-testid=stVegaLiteChart]")) {
        const plot = box(chart.querySelector(".role-frame > g > path.background")).width;
        if (plot < 150) faults.push(`a plot of ${plot} px`);
        for (const label of chart.querySelectorAll(".role-legend-label text"))
            if (box(label).right > box(chart).right + 1) faults.push(label.textContent);
    }
    for (const e of shown(".cv td, .cv p, .cv h1, [data-testid=stDataFrame]"))
        if (box(e).right > innerWidth) faults.push(e.innerText.slice(0, 40));
    return [shown("[data-testid=stVegaLiteChart], .cv table, [data-testid=stDataFrame]").length,
        faults];
}"""


@pytest.fixture(scope="module")
def phone(browser, site):
    opened = new_tab(browser, dark=True, width=390)
    yield visit(opened, f"{site}/compare?series=none")
    opened.context.close()


@pytest.mark.parametrize("start", {page: start for page, start, *_ in VIEWS}.values())
def test_charts_and_tables_fit_a_phone(phone, start):
    start = f"track?{INLAND}" if start.startswith("track") else start
    drawn, faults = follow(phone, start).evaluate(_CRAMPED)
    assert drawn
    assert not faults
    for name in each_tab(phone) if start.startswith(("track", "recalibrate")) else ():
        assert not phone.evaluate(_CRAMPED)[1], name


def test_the_rows_table_shows_numbers_as_they_were_logged(tab, site):
    cells = visit(tab, f"{site}/track?{INLAND}&tab=Rows").locator("[data-testid=stDataFrame] td")
    tab.get_by_test_id("stDataFrame").last.scroll_into_view_if_needed()
    cells.first.wait_for(state="attached")
    numbers = [text for text in cells.all_text_contents() if re.fullmatch(r"[\d.]+", text)]
    assert len(numbers) > 20
    assert max(map(len, numbers)) == len("3042.1")
