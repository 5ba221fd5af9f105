import pandas as pd
from logs import hourly_log, only
from pages import labelled, press, run_page, text_of


def test_a_replaced_model_is_retired_from_the_overview_and_keeps_its_page(open_page, sqlite_audit):
    sqlite_audit.ingest(pd.concat([hourly_log(10, model="v1"), hourly_log(20, model="v2")]))
    app = open_page(sqlite_audit.store.path)
    assert "v1 stopped on north after 10 January 2024, and v2 carries on" in text_of(app)
    assert "1 retired track" in press(app, "Retire 1 track", "Confirm")
    assert sqlite_audit.tracks()["retired_on"].fillna("").tolist() == ["2024-01-10", ""]
    page = text_of(run_page("track", series="north", model="v1"))
    assert "retired Nothing is due after 10 January 2024" in page
    assert "The band and what happened" in page


def test_the_tab_retires_reinstates_and_renames(open_page, sqlite_audit):
    sqlite_audit.ingest(hourly_log(3))
    app = open_page(sqlite_audit.store.path, "data", tab="Tracks")
    assert "Choose a series" in press(app, "Retire")
    next(box for box in app.multiselect if box.key == "retire.0.series").select("north")
    assert "Retired 1 track" in press(app, "Retire", "Confirm")
    assert "No track to show" in text_of(run_page())
    next(box for box in app.multiselect if box.key == "reinstate.0.series").select("north")
    assert "Reinstated 1 track" in press(app, "Reinstate")
    labelled(app.text_input, "Present name").set_value("north")
    labelled(app.text_input, "New name").set_value("<b>North")
    assert "north is now called <b>North" in press(app, "Rename")
    assert only(sqlite_audit.tracks())["series"] == "<b>North"
