from pathlib import Path

import pytest
from logs import only
from machine import free_port
from pages import labelled, text_of
from timelines import BROKEN, HEALTHY, configure, live, log_of

NAME = "<b>**north**</b> [x](y)"


@pytest.fixture
def alerting(sqlite_audit):
    live(sqlite_audit, log_of((30, HEALTHY), (5, BROKEN), series=NAME), 0, 35)
    return sqlite_audit


def test_before_any_check_it_says_what_to_run(open_page, sqlite_audit):
    sqlite_audit.ingest(log_of((3, HEALTHY)))
    assert "No check has run yet" in text_of(open_page(sqlite_audit.store.path, "alerts"))
    live(sqlite_audit, log_of((3, HEALTHY)), 0, 3)
    assert "No alert is open" in text_of(open_page(sqlite_audit.store.path, "alerts"))


def test_acknowledge_silence_and_resolve(open_page, alerting):
    app = open_page(alerting.store.path, "alerts")
    assert "1 alert needs attention" in text_of(app)
    assert NAME in text_of(app)
    app.text_input("ack.note.1").set_value("<i>on it</i>")
    labelled(app.button, "Stop the reminders").click().run()
    assert "No alert needs attention; 1 acknowledged" in text_of(app)
    assert ": <i>on it</i>" in text_of(app)

    labelled(app.button, "Mute this alert").click().run()
    assert "needs a reason" in text_of(app)
    app.text_input("silence.1.reason").set_value("retraining")
    labelled(app.button, "Mute this alert").click().run()
    assert "1 silenced" in text_of(app)
    labelled(
        open_page(alerting.store.path, "alerts", tab="Silences").button, "End it"
    ).click().run()
    assert "silenced" not in text_of(open_page(alerting.store.path, "alerts"))
    labelled(app.button, "Close it now").click().run()
    assert "No alert is open" in text_of(app)
    history = open_page(alerting.store.path, "alerts", tab="History").dataframe[0].value
    assert only(history).status == "resolved"


def test_a_search_narrows_the_alerts(open_page, alerting):
    assert NAME not in text_of(open_page(alerting.store.path, "alerts", q="south"))


def test_a_failed_delivery_shows(open_page, alerting, monkeypatch):
    configure(alerting, f"[[routes]]\nwebhook = 'http://127.0.0.1:{free_port()}/s3cret'")
    alerting.check()
    monkeypatch.setenv("COVAUDIT_CONFIG", str(Path("settings.toml").absolute()))
    app = open_page(alerting.store.path, "alerts", tab="Delivery")
    assert "could not be reached" in text_of(app)
    messages = app.dataframe[-1].value
    assert "failing" in set(messages["status"])
    assert "s3cret" not in messages.to_csv()
