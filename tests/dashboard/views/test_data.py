from datetime import date

import pytest
from logs import hourly_log, only
from pages import labelled, text_of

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


def test_undoing_a_load(open_page, sqlite_audit):
    sqlite_audit.ingest(hourly_log())
    sqlite_audit.ingest(hourly_log(series="south"))
    app = open_page(sqlite_audit.store.path, "data")
    labelled(app.button, "Undo").click().run()
    assert list(sqlite_audit.tracks()["series"]) == ["north"]
    assert "Load 2 is undone" in text_of(app)


def test_adding_and_revoking_an_exclusion(open_page, sqlite_audit):
    sqlite_audit.ingest(hourly_log())
    app = open_page(sqlite_audit.store.path, "data")
    assert "needs its first day" in text_of(labelled(app.button, "Exclude").click().run())
    labelled(app.date_input, "First day").set_value(date(2024, 1, 2))
    labelled(app.date_input, "Last day").set_value(date(2024, 1, 3))
    labelled(app.text_input, "Reason for excluding").set_value("meter outage")
    labelled(app.button, "Exclude").click().run()
    assert only(sqlite_audit.coverage())["excluded"] == 48
    labelled(app.button, "Revoke").click().run()
    assert only(sqlite_audit.coverage())["excluded"] == 0


def test_a_viewer_is_offered_no_change(open_page, sqlite_audit, monkeypatch):
    sqlite_audit.ingest(hourly_log())
    viewer = Actor("regulator", Role.VIEWER, verified=True)
    monkeypatch.setattr("covaudit.dashboard.signin.current_actor", lambda settings: viewer)
    app = open_page(sqlite_audit.store.path, "data")
    assert not app.file_uploader
    assert [button.disabled for button in app.button] == [True, True]
