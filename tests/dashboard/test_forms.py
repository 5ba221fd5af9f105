"""The form helper on a page of its own. `test_actions.py` tries the real pages in a browser."""

import time

import pytest
import streamlit as st
from logs import hourly_log
from pages import labelled, text_of
from streamlit.testing.v1 import AppTest

from covaudit.actions.base import Subject
from covaudit.errors import ChangedError


def undo_page():
    from functools import partial

    import streamlit

    from covaudit.actors import Actor
    from covaudit.dashboard import forms, session

    def undo(load, audit, reason):
        audit.undo(load, reason=reason)
        return f"Undid {load}."

    def ask(audit, reason):
        return f"One of {len(audit.loads())} loads?"

    session.act_as(Actor("ana"))
    forms.perform_clicked("page")
    newest = int(session.audit().loads().query("status == 'standing'")["id"].max())
    with forms.form("undo", forms.Subject("load", id=newest)) as form:
        form.box("reason", streamlit.text_input, "Reason")
        form.button("Undo", partial(undo, newest))
        form.button("Undo…", partial(undo, newest), ask=ask)


@pytest.fixture
def audit(sqlite_audit):
    for series in ("north", "south"):
        sqlite_audit.ingest(hourly_log(1, series=series))
    return sqlite_audit


@pytest.fixture
def app(audit, open_page, monkeypatch):
    monkeypatch.setenv("COVAUDIT_STORE", str(audit.store.path))
    return AppTest.from_function(undo_page, default_timeout=60).run()


def undone(audit):
    return audit.loads().query("status == 'undone'")["id"].tolist()


def test_a_click_acts_on_what_was_drawn_and_empties_the_form(app, audit):
    audit.ingest(hourly_log(1, series="east"))
    app.text_input[0].set_value("wrong file")
    assert "Undid 2." in text_of(labelled(app.button, "Undo").click().run())
    assert undone(audit) == [2]
    assert "wrong file" in str(audit.events().iloc[-1].to_dict())
    assert app.text_input[0].value == ""


def test_the_same_click_sent_twice_acts_once(app, audit):
    labelled(app.button, "Undo").click()
    click = app._tree.get_widget_states()
    app._run(click)
    assert "Undid 2." in text_of(app._run(click))
    assert undone(audit) == [2]


def test_a_change_by_someone_else_is_refused_aloud_and_keeps_the_boxes(app, audit):
    audit.undo(2)
    app.text_input[0].set_value("mine")
    assert "Load 2 has changed" in text_of(labelled(app.button, "Undo").click().run())
    assert undone(audit) == [2]
    assert app.text_input[0].value == "mine"


def test_a_question_waits_for_an_answer_and_must_still_hold(app, audit):
    assert "One of 2 loads?" in text_of(labelled(app.button, "Undo…").click().run())
    assert "One of" not in text_of(labelled(app.button, "Cancel").click().run())
    labelled(app.button, "Undo…").click().run()
    audit.ingest(hourly_log(1, series="east"))
    shown = text_of(labelled(app.button, "Confirm").click().run())
    assert "changed since you were asked" in shown
    assert "One of 3 loads?" in shown
    assert undone(audit) == []
    labelled(app.button, "Confirm").click().run()
    assert undone(audit) == [3]


def test_a_change_just_before_the_write_is_caught_in_its_transaction(audit):
    guarded = audit.unless_changed(audit.version(), Subject("load", id=[1]))
    unrelated = audit.unless_changed(audit.version(), Subject("load", id=2))
    audit.undo(1)
    with pytest.raises(ChangedError, match="Load 1 has changed"):
        guarded.exclude(since="2024-01-01", until="2024-01-01", reason="outage")
    assert audit.exclusions().empty
    assert unrelated.exclude(since="2024-01-01", until="2024-01-01", reason="outage") == 1


def test_a_click_that_was_held_up_does_not_act_later(app, audit, monkeypatch):
    with monkeypatch.context() as gate:
        gate.setattr("covaudit.dashboard.forms.perform_clicked", lambda page: st.stop())
        labelled(app.button, "Undo").click().run()
    monkeypatch.setattr("covaudit.dashboard.forms.monotonic", lambda: time.monotonic() + 60)
    assert "nothing was done" in text_of(app.run())
    assert undone(audit) == []
