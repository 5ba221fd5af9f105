"""What the server sends again when a filter or a tab changes, in a real browser."""

import os
import re

import pytest
from browser import choose, follow, served, settle, visit
from logs import hourly_log
from playwright.sync_api import expect

from covaudit.actions.audit import Audit

pytestmark = pytest.mark.slow


def sent_to(tab):
    frames = []
    tab.on("websocket", lambda socket: socket.on("framereceived", lambda one: frames.append(one)))
    return frames


def test_a_filter_redraws_its_own_part_until_the_store_changes(tab, tmp_path):
    frames = sent_to(tab)
    with Audit(tmp_path / "store.db", config=os.devnull) as audit:
        audit.ingest(hourly_log(2, misses=[3]))
        with served(audit.store.path) as address:
            visit(tab, f"{address}/track?tab=Rows")
            assert b"Coverage in this range" in b"".join(frames)
            frames.clear()
            choose(tab, "Outcome", "misses")
            expect(tab.get_by_text("1 row: 0 covered, 1 missed.")).to_be_visible()
            expect(settle(tab)).to_have_url(re.compile("outcome=misses"))
            assert b"Coverage in this range" not in b"".join(frames)

            tab.go_back()
            expect(tab.get_by_text("48 rows: 47 covered, 1 missed.")).to_be_visible()
            audit.ingest(hourly_log(3, misses=[3]))
            choose(tab, "Outcome", "hit")
            expect(tab.get_by_text("71 rows: 71 covered, 0 missed.")).to_be_visible()
            assert "of 72" in settle(tab).locator(".cv-tiles").first.inner_text()


def test_a_link_opens_its_tab_from_a_page_with_tabs_of_its_own(tab, demo_address):
    visit(tab, f"{demo_address}/track?tab=Rows")
    follow(tab, "alerts?tab=History")
    expect(tab.get_by_role("tab", selected=True)).to_have_text("History")


def open_tab(name):
    return lambda tab: tab.get_by_role("tab", name=name).click()


def enter(label, text):
    def gesture(tab):
        tab.get_by_role("textbox", name=label).fill(text)
        tab.keyboard.press("Enter")

    return gesture


@pytest.mark.parametrize(
    ("page", "gesture", "redrawn", "kept"),
    [
        ("alerts", open_tab("History"), "latest monitors", "Last checked"),
        ("alerts", enter("Search", "Suburbs"), "Suburbs", "Last checked"),
        ("track", open_tab("Over time"), "Rolling coverage", "Coverage in this range"),
        ("track", lambda tab: choose(tab, "Show", "Everything"), "Coverage in this", "What to do"),
        ("recalibrate", open_tab("Workings"), "Scores", "What it would have done"),
        ("planner?series=Metro", enter("A drop to", "70%"), "70%", "Coverage against calibration"),
    ],
)
def test_a_tab_or_a_box_redraws_its_own_part(tab, demo_address, page, gesture, redrawn, kept):
    frames = sent_to(tab)
    visit(tab, f"{demo_address}/{page}")
    assert kept.encode() in b"".join(frames)
    before = tab.url
    frames.clear()
    gesture(tab)
    expect(tab).not_to_have_url(before)
    settle(tab)
    assert redrawn.encode() in b"".join(frames)
    assert kept.encode() not in b"".join(frames)
