import re
from datetime import date, timedelta
from pathlib import Path

import pytest
from logs import only
from machine import free_port
from pages import labelled, press, text_of
from receivers import Receiver
from timelines import BROKEN, HEALTHY, configure, fleet_of, live, log_of

from covaudit.actors import Actor, Role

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


def test_an_incident_is_one_card_and_is_acknowledged_whole(open_page, sqlite_audit):
    live(sqlite_audit, fleet_of(3, (30, HEALTHY), (5, BROKEN)), 0, 35)
    app = open_page(sqlite_audit.store.path, "alerts")
    assert "4 alerts need attention, in 1 incident" in text_of(app)
    assert "With it: 3 tracks (site 0, site 1, site 2)." in text_of(app)
    _, on_the_card = (button for button in app.button if button.label == "Stop the reminders")
    on_the_card.click().run()
    assert set(sqlite_audit.alerts()["status"]) == {"acknowledged"}


def test_acknowledge_silence_and_resolve(open_page, alerting):
    app = open_page(alerting.store.path, "alerts")
    assert "1 alert needs attention" in text_of(app)
    assert NAME in text_of(app)
    app.text_input("ack.1.0.note").set_value("<i>on it</i>")
    labelled(app.button, "Stop the reminders").click().run()
    assert "No alert needs attention; 1 acknowledged" in text_of(app)
    assert ": <i>on it</i>" in text_of(app)

    labelled(app.button, "Mute it").click().run()
    assert "needs a reason" in text_of(app)
    app.text_input("silence.1.0.reason").set_value("retraining")
    labelled(app.button, "Mute it").click().run()
    assert "1 silenced" in text_of(app)
    assert "Silenced until" in text_of(app)
    labelled(
        open_page(alerting.store.path, "alerts", tab="Silences").button, "End it"
    ).click().run()
    assert "silenced" not in text_of(open_page(alerting.store.path, "alerts"))
    assert "No alert is open" in press(app, "Close it now")


def test_a_silence_has_a_scope_and_a_free_end(open_page, alerting):
    app, end = open_page(alerting.store.path, "alerts", tab="Silences"), date.today() + timedelta(9)
    assert "Say what to mute" in press(app, "Mute what matches")
    labelled(app.multiselect, "Series").select(NAME)
    labelled(app.text_input, "For how long, or until when").set_value(f"{end} 17:30")
    labelled(app.text_input, "Reason").set_value("meter swap")
    shown = press(app, "Mute what matches")
    assert f"{NAME} · silence 1" in shown
    assert "mutes 1 open alert" in shown
    assert f"until {end} 17:30 UTC by {alerting.actor.name}: meter swap" in shown


def test_a_messages_link_shows_its_alert_after_it_has_resolved(open_page, alerting):
    alerting.resolve(1)
    assert NAME in text_of(open_page(alerting.store.path, "alerts", alert="1"))


def test_every_note_stays_under_its_authors_name(open_page, alerting):
    ana, ben = (alerting.acting_as(Actor(name)) for name in ("ana", "ben"))
    ana.acknowledge(1, note="retraining")
    ben.silence(1, reason="noisy", lasts="1d")
    ben.resolve(1, note="deployed")
    alert = only(alerting.alerts(all=True))
    assert (alert.acknowledged_by, alert.note) == ("ana", "retraining")
    shown = text_of(open_page(alerting.store.path, "alerts", tab="History"))
    assert alert.summary in shown
    for step in ("Acknowledged (ana): retraining", "Silenced (ben): noisy", "hand (ben): deployed"):
        assert step in shown
    steps = alerting.alert_timeline(where={"id": 1})
    assert steps["step"].tolist() == ["fired", "acknowledged", "silenced", "resolved by hand"]
    assert alerting.alert_timeline(where={"id": 2}).empty


def test_an_alert_that_a_colleague_has_taken_is_refused_aloud(open_page, alerting):
    app = open_page(alerting.store.path, "alerts")
    alerting.acting_as(Actor("ana")).acknowledge(1, note="mine")
    assert "Alert 1 has changed since you looked (acknowledged: ana" in press(app, "Close it now")
    assert only(alerting.alerts()).status == "acknowledged"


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


@pytest.fixture
def receiver(alerting, monkeypatch):
    """It is down, and one notification waits for it."""
    with Receiver() as receiver:
        receiver.status = 503
        configure(alerting, f"[[routes]]\nwebhook = '{receiver.url}'\ntypes = ['alert.fired']")
        alerting.check()
        monkeypatch.setenv("COVAUDIT_CONFIG", str(Path("settings.toml").absolute()))
        yield receiver


def test_a_waiting_notification_is_sent_again(open_page, alerting, receiver):
    assert "1 notification not delivered" in text_of(open_page(alerting.store.path, "planner"))
    app = open_page(alerting.store.path, "alerts", tab="Delivery")
    labelled(app.button, "Send the waiting ones now").click().run()
    assert "1 notification could still not be sent" in text_of(app)
    receiver.status = 200
    labelled(app.button, "Send the waiting ones now").click().run()
    assert "Every notification is delivered" in text_of(app)
    assert not re.search("not (be )?delivered|had problems", text_of(app))
    assert [request.status for request in receiver.requests] == [503, 503, 200]


def test_only_an_operator_discards_a_notification(open_page, alerting, receiver, monkeypatch):
    def discard():
        app = open_page(alerting.store.path, "alerts", tab="Delivery")
        app.multiselect[0].select(only(alerting.deliveries(failed=True)).id)
        return press(app, "Discard them", "Confirm")

    with monkeypatch.context() as viewer:
        viewer.setattr(Actor, "local", staticmethod(lambda: Actor("regulator", Role.VIEWER)))
        viewer.setattr("covaudit.dashboard.session.has_role", lambda role: True)
        assert "may not discard a message" in discard()
    assert "Discarded 1 notification" in discard()
    assert alerting.deliveries().empty
