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


def test_a_tab_redraws_its_own_part(tab, demo_address):
    frames = sent_to(tab)
    visit(tab, f"{demo_address}/alerts")
    assert b"Last checked" in b"".join(frames)
    frames.clear()
    tab.get_by_role("tab", name="History").click()
    expect(tab.get_by_test_id("stVegaLiteChart")).to_be_visible()
    expect(settle(tab)).to_have_url(re.compile("tab=History"))
    assert b"Last checked" not in b"".join(frames)
