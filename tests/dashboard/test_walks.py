"""The dashboard in a real browser."""

import re

import pandas as pd
import pytest
from browser import choose, copy_store, each_tab, follow, served, settle, visit
from logs import hourly_log
from playwright.sync_api import expect

from covaudit.dashboard.links import ICONS, address

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    """`show(audit)` gives an address with that store as it now is. One server shows them all."""
    path = tmp_path_factory.mktemp("walks") / "shown.db"

    def show(audit):
        copy_store(audit.store.path, path)
        return server

    with served(path) as server:
        yield show


def heading(tab):
    return tab.get_by_role("heading", level=1)


def test_the_analyst_gets_from_the_heatwave_flag_to_what_to_do_in_two_clicks(tab, demo_address):
    visit(tab, demo_address)
    expect(tab.get_by_text("Simulated data")).to_be_visible()
    expect(heading(tab)).to_contain_text("Coverage has dropped on 4 of 17 tracks")
    banner = tab.get_by_role("alert")
    expect(banner).to_contain_text("weather=hot")

    banner.get_by_role("link", name="Inland").click()
    expect(heading(tab)).to_contain_text(re.compile("Inland.*alert"))
    for answer in (
        "against 90%",
        "misses were above the band",
        "Under target where weather=hot",
    ):
        expect(tab.get_by_text(answer).first).to_be_visible()
    expect(tab.get_by_text(re.compile(r"What to do\. .*\d+ MW"))).to_be_visible()

    settle(tab).get_by_role("button", name="Recalibrate").click()
    expect(tab).to_have_url(re.compile(r"/recalibrate\?.*series=Inland"))
    expect(tab.get_by_role("button", name="Approve").first).to_be_visible()


def test_a_count_lists_its_tracks_and_back_undoes_it(tab, demo_address):
    visit(tab, demo_address).get_by_role("link", name="1 slip").click()
    rows = tab.get_by_role("table").first.locator("tbody tr")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("Metro")
    tab.go_back()
    expect(rows).to_have_count(17)


def test_an_upload_becomes_a_chart_and_its_rows_come_back(tab, tmp_path):
    log = hourly_log(misses=[30, 31]).drop(columns="level").rename(columns={"actual": "meter"})
    log.to_csv(tmp_path / "north.csv", index=False)
    with served(tmp_path / "new.db") as server:
        visit(tab, server).locator("input[type=file]").set_input_files(tmp_path / "north.csv")
        expect(tab.get_by_text("under “Level of all rows”")).to_be_visible()
        tab.get_by_role("textbox", name="Level of all rows").fill("90%")
        tab.keyboard.press("Enter")
        expect(tab.get_by_text("not used: meter")).to_be_visible()
        choose(tab, "Actual column", re.compile("^meter"))
        tab.keyboard.press("Escape")
        expect(tab.get_by_text("actual: meter")).to_be_visible()
        settle(tab).get_by_role("button", name="Load", exact=True).click()
        expect(tab.get_by_text("240 rows loaded")).to_be_visible()

        tab.get_by_role("link", name="See the coverage").click()
        tab.get_by_role("table").get_by_role("link", name="north").click()
        expect(tab.get_by_text("2 above, 0 below")).to_be_visible()
        marks = settle(tab).locator(
            '[aria-label*="side: Above the band"][aria-roledescription=point]'
        )
        expect(marks).to_have_count(2)
        tab.get_by_role("tab", name="Rows").click()
        with tab.expect_download() as download:
            tab.get_by_role("button", name="Download CSV").click()
        rows = pd.read_csv(download.value.path())
        assert rows["outcome"].value_counts().to_dict() == {"hit": 238, "above": 2}


def test_hours_are_the_series_own_whatever_the_browsers_zone(tab, show, sqlite_audit):
    sqlite_audit.ingest(hourly_log(2, misses=[20]), timezone="Asia/Tokyo")
    server = show(sqlite_audit)
    visit(tab, f"{server}/track?since=2024-01-02&until=2024-01-02")
    band = tab.get_by_test_id("stVegaLiteChart").first
    miss = band.locator('[aria-label*="side: Above the band"]').bounding_box()
    tick = band.get_by_text("06:00").bounding_box()
    noon = band.get_by_text("12:00").bounding_box()
    middle = [box["x"] + box["width"] / 2 for box in (miss, tick, noon)]
    hour = 6 + 6 * (middle[0] - middle[1]) / (middle[2] - middle[1])
    assert hour == pytest.approx(5, abs=0.1)  # 20:00 UTC is 05:00 in Tokyo


def test_an_open_overview_shows_a_new_load_by_itself(tab, show, sqlite_audit):
    sqlite_audit.ingest(hourly_log())
    server = show(sqlite_audit)
    expect(heading(visit(tab, server))).to_contain_text("1 of 1 track")
    sqlite_audit.ingest(hourly_log(series="south"))
    show(sqlite_audit)
    expect(heading(tab)).to_contain_text("2 of 2 tracks")


def test_markdown_and_html_in_names_stay_text_on_every_page(tab, show, sqlite_audit, tmp_path):
    name = "**b** <i id=x>i</i> [l](#x) ![p](x.png) :red[r] $m$ `c` \"'\\"
    for model in (name, "plain"):
        log = hourly_log(60, series=name, model=model, horizon=name, misses=range(1200, 1440))
        log["**b** <u>"] = [name, "other"] * (len(log) // 2)
        log.to_csv(tmp_path / "**f** <i id=x>.csv", index=False)
        sqlite_audit.ingest(tmp_path / "**f** <i id=x>.csv", group="**b** <u>", unit=name)
    sqlite_audit.exclude(since="2024-01-02", until="2024-01-02", reason=name)
    sqlite_audit.check()
    sqlite_audit.acknowledge(sqlite_audit.alerts()["id"][0], note=name)
    rendered = (
        '#x, u, a[href$="#x"], img[src$="x.png"], .katex, strong:text-is("b"), code:text-is("c")'
    )
    visits = [(page, {}) for page in ICONS]
    visits += [("track", {"series": f"{name}?"}), ("overview", {"model": f"{name}?"})]
    for name_of_tab in ("Loads", "Exclusions", "Series"):
        visits += [("data", {"tab": name_of_tab}), ("planner", {})]
    visit(tab, f"{show(sqlite_audit)}/planner")
    for page, query in visits:
        follow(tab, address(page, query))
        assert not tab.locator(rendered).count(), page
        if page in ("overview", "track", "alerts", "recalibrate", "compare"):
            # A refusal quotes the name, which escapes its last characters.
            shown = name[:-2] if query else name
            assert shown in tab.get_by_test_id("stMain").inner_text(), (page, query)
        for name_of_tab in each_tab(tab) if page in ("track", "recalibrate") else ():
            assert not tab.locator(rendered).count(), name_of_tab


def test_victorias_heatwave_is_flagged_after_ingest_alone(tab, show, sqlite_audit, real_data):
    log = pd.read_csv(real_data / "victoria_load" / "day_ahead.csv")
    sqlite_audit.ingest(log[log["target_time"] < "2014-01-20"], group="weather")
    server = show(sqlite_audit)
    expect(heading(visit(tab, server))).to_contain_text("Coverage has dropped on 2 of 2")
    tab.get_by_role("alert").get_by_role("link", name="cqr").click()
    expect(tab.get_by_text("Lowest where weather=hot: 41.0% of 61")).to_be_visible()
    visit(tab, f"{server}/track?model=split")
    expect(
        tab.get_by_text(re.compile("Under target where weather=hot.*11.5% of 61"))
    ).to_be_visible()
    assert tab.request.get(f"{server}/api/v1/alerts").json() == []  # looking recorded nothing
