from datetime import date

import pytest
from logs import hourly_log, only
from pages import labelled, press, run_page, text_of

from covaudit.actors import Actor, Role


def upload(app, content, name="log.csv"):
    return app.file_uploader[0].set_value((name, content, "text/csv")).run()


def test_an_upload_is_rehearsed_then_loaded_with_its_rejected_rows(open_page, sqlite_audit):
    log = hourly_log(2).astype({"upper": object})
    log.loc[3, "upper"] = "high"
    app = upload(open_page(sqlite_audit.store.path, "data"), log.to_csv(index=False).encode())
    assert "Would be loaded 47" in text_of(app)
    assert not sqlite_audit.store.exists()
    labelled(app.button, "Load").click().run()
    assert "47 rows loaded, 0 duplicate, 1 rejected" in text_of(app)
    app = open_page(sqlite_audit.store.path, "data", tab="Loads")
    assert only(app.dataframe[1].value)["line"] == 5


@pytest.mark.parametrize("content", [b"\n", b"\x00\x01\x02" * 99, b"a,b\n1,2\n", b"PAR1 cut short"])
def test_a_bad_upload_gets_a_message_and_no_button(open_page, tmp_path, content):
    app = upload(open_page(tmp_path / "new.db", "data"), content)
    assert not app.exception
    assert "log.csv " in text_of(app)
    assert not app.button


def test_an_upload_named_after_a_file_on_the_server_is_still_the_upload(open_page, tmp_path):
    hourly_log(5).to_csv(tmp_path / "server.csv", index=False)
    own = hourly_log(1).to_csv(index=False).encode()
    app = upload(open_page(tmp_path / "new.db", "data"), own, str(tmp_path / "server.csv"))
    assert "Would be loaded 24" in text_of(app)


def test_an_upload_and_its_mapping_outlast_a_visit_to_another_page(open_page, tmp_path):
    log = hourly_log(1).drop(columns="level").rename(columns={"actual": "meter"})
    app = upload(open_page(tmp_path / "new.db", "data"), log.to_csv(index=False).encode())
    assert "under “Level of all rows”" in text_of(app)
    assert "--" not in text_of(app)
    labelled(app.text_input, "Level of all rows").set_value("0.8").run()
    assert "No column is taken as the actual" in text_of(app)
    assert "rows that repeat others in the file Rejected" in text_of(app)
    assert "--" not in text_of(app)
    labelled(app.multiselect, "Actual column").select("meter").run()
    assert "Verify a report" in text_of(run_page("reports", app))
    shown = text_of(run_page("data", app))
    assert "log.csv is still here" in shown
    assert "actual: meter" in shown
    assert "No column is taken" not in shown
    assert "24 rows loaded" in press(app, "Load")


def test_a_load_is_refused_if_it_would_no_longer_do_what_the_dry_run_said(open_page, sqlite_audit):
    app = upload(open_page(sqlite_audit.store.path, "data"), hourly_log(2).to_csv().encode())
    sqlite_audit.ingest(hourly_log(1))
    assert "would now give 24 rows loaded, 24 duplicate" in press(app, "Load")
    assert len(sqlite_audit.loads()) == 1


def test_a_box_that_changes_with_the_click_stops_the_load(open_page, sqlite_audit):
    app = upload(open_page(sqlite_audit.store.path, "data"), hourly_log(1).to_csv().encode())
    labelled(app.text_input, "Unit").set_value("MW")
    assert "A box has changed since the dry run" in press(app, "Load")
    press(app, "Load")
    assert only(sqlite_audit.tracks())["unit"] == "MW"


def test_a_row_that_contradicts_a_stored_one_points_to_the_undo(open_page, sqlite_audit):
    sqlite_audit.ingest(hourly_log(1))
    sqlite_audit.ingest(hourly_log(1).head(1).assign(upper=999))
    shown = text_of(open_page(sqlite_audit.store.path, "data", tab="Loads"))
    assert "if the earlier load was wrong, undo it." in shown
    assert "--map" not in shown
    assert "Mend" not in shown


def test_an_undo_stays_on_its_load_and_counts_the_rows_that_would_go(open_page, sqlite_audit):
    sqlite_audit.ingest(hourly_log(1, series="south"))
    sqlite_audit.ingest(hourly_log(3))
    app = open_page(sqlite_audit.store.path, "data", tab="Loads")
    sqlite_audit.ingest(hourly_log(1))  # it supplies the first of the three days too
    assert "48 forecasts and 48 actuals leave" in press(app.run(), "Undo load 2")
    assert set(sqlite_audit.loads()["status"]) == {"standing"}
    assert "Load 2 is undone" in press(app, "Confirm")
    assert sqlite_audit.coverage()["n"].tolist() == [24, 24]


def test_an_exclusion_keeps_its_series_when_a_load_adds_one(open_page, sqlite_audit):
    sqlite_audit.ingest(hourly_log(misses=[5, 30, 31, 60]))
    sqlite_audit.exclude(since="2024-01-03", until="2024-01-03", reason="an earlier one")
    app = open_page(sqlite_audit.store.path, "data", tab="Exclusions")
    assert "Give the first day and the last day" in press(app, "Exclude")
    app.multiselect("exclude.0.series").select("north")
    labelled(app.date_input, "First day").set_value(date(2024, 1, 2))
    labelled(app.date_input, "Last day").set_value(date(2024, 1, 3))
    labelled(app.text_input, "Reason for excluding").set_value("meter outage")
    sqlite_audit.ingest(hourly_log(series="south"))
    assert "24 scored forecasts on 1 track, with 2 misses" in press(app, "Exclude")
    press(app, "Confirm")
    assert sqlite_audit.coverage()["excluded"].tolist() == [
        48,
        24,
    ]  # south has the earlier one only
    assert "Choose the exclusion" in press(app, "Revoke")
    labelled(app.selectbox, "Exclusion").select(2)
    assert "brings back 24 scored forecasts" in press(app, "Revoke")
    press(app, "Confirm")
    assert sqlite_audit.coverage()["excluded"].tolist() == [24, 24]


def test_a_viewer_is_offered_no_change(open_page, sqlite_audit, monkeypatch):
    sqlite_audit.ingest(hourly_log())
    viewer = Actor("regulator", Role.VIEWER, verified=True)
    monkeypatch.setattr("covaudit.dashboard.signin.current_actor", lambda audit, **_: viewer)
    app = open_page(sqlite_audit.store.path, "data")
    assert not app.file_uploader
    for tab in ("Loads", "Series", "Tracks", "Exclusions"):
        app = open_page(sqlite_audit.store.path, "data", tab=tab)
        assert {button.disabled for button in app.button} == {True}


def test_a_fact_is_previewed_and_then_declared_for_the_chosen_series_alone(open_page, sqlite_audit):
    for series in ("north", "south"):
        sqlite_audit.ingest(hourly_log(2, series=series))
    app = open_page(sqlite_audit.store.path, "data", tab="Series")
    assert "Choose a series, and fill in" in press(app, "Preview")
    app.multiselect(key="declare.0.series").select("south")
    app.text_input(key="declare.0.unit").set_value("MW")
    assert "south: unit goes from none to MW" in press(app, "Preview")
    assert sqlite_audit.series()["unit"].isna().all()
    press(app, "Confirm")
    assert sqlite_audit.series().dropna(subset="unit")["series"].tolist() == ["south"]
