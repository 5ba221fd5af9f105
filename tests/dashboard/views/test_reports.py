from datetime import date
from pathlib import Path
from zipfile import ZipFile

import pytest
from browser import served, settle, visit
from bundles import Bundle, daily_log
from pages import labelled, press, text_of

from covaudit.report.verification import verify


def test_without_a_store_the_page_still_verifies(open_page, tmp_path):
    text = text_of(open_page(tmp_path / "absent.db", "reports"))
    assert "Verify a report" in text
    assert "Issue a report" not in text


@pytest.mark.parametrize("last", [date(2024, 1, 31), date(2042, 2, 28), date(9024, 2, 28)])
def test_a_date_out_of_range_issues_nothing(open_page, sqlite_audit, last):
    sqlite_audit.ingest(daily_log(70))
    app = open_page(sqlite_audit.store.path, "reports")
    labelled(app.date_input, "Last day").set_value(last)
    press(app, "Issue report")
    assert 'role="alert"' in "".join(element.proto.body for element in app.get("html"))
    assert "Confirm" not in [button.label for button in app.button]
    assert sqlite_audit.reports().empty


@pytest.mark.slow
def test_the_form_issues_the_last_whole_month_of_the_selection(open_page, sqlite_audit, tmp_path):
    for series in ("north", "south"):
        sqlite_audit.ingest(daily_log(70, series=series))
    app = open_page(tmp_path / "store.db", "reports")
    labelled(app.multiselect, "Series").select("south")
    sqlite_audit.ingest(daily_log(100, series="east"))  # a new choice, and a later month
    assert "29 scored forecasts on 1 track" in press(app, "Issue report")
    press(app, "Confirm")
    assert "Report 1: 1 delivered, 0 fell short" in text_of(app)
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
        tab.get_by_role("button", name="Confirm").click()
        with tab.expect_download() as download:
            tab.get_by_role("button", name="Download zip").click()
        assert download.value.suggested_filename == "coverage-report-1_2024-02-01_2024-02-29.zip"
        download.value.save_as("got.zip")
        assert verify("got.zip", public_key="key.pub").authentic
        for label, name in (("PDF alone", "got.pdf"), ("Public key", "got.pub")):
            with tab.expect_download() as download:
                tab.get_by_role("button", name=label).first.click()
            download.value.save_as(name)
        assert Path("got.pdf").read_bytes() == ZipFile("got.zip").read("report.pdf")
        assert Path("got.pub").read_bytes() == Path("key.pub").read_bytes()

        verify_upload("got.zip")
        expect(tab.get_by_text("The report is authentic")).to_be_visible()
        expect(tab.get_by_text("got.zip says: Report 1, prepared by")).to_contain_text(
            "covering 2024-02-01 to 2024-02-29 for all tracks"
        )
        visit(tab, f"{address}/reports")
        verify_upload(Bundle("got.zip").replace("rows.csv", b"110,120", b"110,100").save())
        expect(tab.get_by_text("rows.csv was changed")).to_be_visible()
