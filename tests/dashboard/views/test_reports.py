from pathlib import Path

import pytest
from browser import served, settle, visit
from bundles import Bundle, daily_log
from pages import labelled, text_of

from covaudit.report.verification import verify


def test_without_a_store_the_page_still_verifies(open_page, tmp_path):
    text = text_of(open_page(tmp_path / "absent.db", "reports"))
    assert "Verify a report" in text
    assert "Issue a report" not in text


@pytest.mark.slow
def test_the_form_issues_the_last_whole_month_of_the_selection(open_page, sqlite_audit, tmp_path):
    for series in ("north", "south"):
        sqlite_audit.ingest(daily_log(70, series=series))
    app = open_page(tmp_path / "store.db", "reports")
    labelled(app.multiselect, "Series").select("south")
    labelled(app.button, "Issue report").click().run()
    assert "Report 1: 0 met, 0 not met, 1 inconclusive" in text_of(app)
    issued = sqlite_audit.reports()[["since", "until", "selection"]]
    assert issued.to_numpy().tolist() == [["2024-02-01", "2024-02-29", "series=south"]]


@pytest.mark.slow
def test_a_report_is_issued_downloaded_and_verified_in_a_browser(tab, sqlite_audit, cli, tmp_path):
    from playwright.sync_api import expect

    def verify_upload(path):
        for place, file in enumerate((path, "key.pub")):
            tab.locator("input[type=file]").nth(place).set_input_files(file)
            expect(tab.get_by_text(file)).to_be_visible()
            settle(tab)
        tab.get_by_role("button", name="Verify", exact=True).click()

    sqlite_audit.ingest(daily_log(70, misses=[40]))
    cli("keygen", "key")
    Path("covaudit.toml").write_text('[reports]\nkey_file = "key"')
    with served(tmp_path / "store.db", config=tmp_path / "covaudit.toml") as address:
        visit(tab, f"{address}/reports").get_by_role("button", name="Issue report").click()
        with tab.expect_download() as download:
            tab.get_by_role("button", name="Download zip").click()
        assert download.value.suggested_filename == "coverage-report-1_2024-02-01_2024-02-29.zip"
        download.value.save_as("got.zip")
        assert verify("got.zip", public_key="key.pub").authentic

        verify_upload("got.zip")
        expect(tab.get_by_text("The report is authentic")).to_be_visible()
        visit(tab, f"{address}/reports")
        verify_upload(Bundle("got.zip").replace("rows.csv", b"110,120", b"110,100").save())
        expect(tab.get_by_text("rows.csv was changed")).to_be_visible()
