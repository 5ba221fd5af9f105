import re
import time

import browser
import numpy as np
import pandas as pd
import pytest
from drifting import load_log, on_days, set_log
from logs import hourly_log, only
from pages import labelled, text_of

from covaudit.actors import Actor, Role


@pytest.fixture
def fallen(sqlite_audit):
    sqlite_audit.ingest(on_days(load_log(90, fall_from=60), 0, 80), unit="MW", group="weather")
    return sqlite_audit


@pytest.mark.slow
def test_propose_approve_and_revoke(fallen, open_page):
    app = open_page(fallen.store.path, "recalibrate", method="aci")
    expected = only(fallen.recalibrate("aci"))
    assert "Apply aci: it wins back lost coverage" in text_of(app)
    assert expected.suggestion in text_of(app)
    assert f"{expected.picp_before:.1%} → {expected.picp_after:.1%}" in text_of(app)

    app.text_input("note.new").set_value("<b>hot</b> **week**")
    labelled(app.button, "Propose").click().run()
    labelled(app.button, "Approve").click().run()
    assert "is in force at revision 1" in text_of(app)
    assert "<b>hot</b> **week**" in text_of(app)

    fallen.ingest(on_days(load_log(90, fall_from=60), 80, 90))
    assert "A replay, not a record" in text_of(app.run())
    labelled(app.button, "Revoke").click().run()
    assert not app.exception
    assert only(fallen.corrections()).status == "revoked"


@pytest.mark.slow
def test_a_viewer_cannot_act(fallen, open_page, monkeypatch):
    fallen.check()
    monkeypatch.setattr(Actor, "local", staticmethod(lambda: Actor("regulator", Role.VIEWER)))
    app = open_page(fallen.store.path, "recalibrate", method="cqr")
    assert all(labelled(app.button, name).disabled for name in ("Propose", "Approve", "Turn down"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("log", "options", "answer"),
    [
        (set_log(60), {}, "Mean set size"),
        (set_log(20).drop(columns="probabilities"), {}, "log those"),
        (load_log(40).drop(columns="lower"), {"set": {"upper_quantile": 0.9}}, "Pinball loss"),
        (hourly_log(1), {}, "Too little data"),
        (hourly_log(2).drop(columns="actual"), {}, "No correction yet"),
    ],
)
def test_other_kinds_of_track(sqlite_audit, open_page, log, options, answer):
    sqlite_audit.ingest(log, **options)
    assert answer in text_of(open_page(sqlite_audit.store.path, "recalibrate"))


@pytest.mark.slow
def test_an_alerts_proposal_is_approved_in_the_browser(fallen, tab):
    fallen.clock = time.time
    fallen.check()
    with browser.served(fallen.store.path) as address:
        browser.visit(tab, f"{address}/recalibrate?series=north")
        tab.get_by_role("button", name="Approve").click()
        tab.get_by_text("Correction 1 is approved.").wait_for()
    assert only(fallen.corrections()).status == "approved"


@pytest.mark.slow
def test_a_long_log_gets_the_commands_verdict_from_its_newest_part(sqlite_audit, open_page):
    stamps = pd.date_range("2022", periods=900_000, freq="min")
    actual = np.random.default_rng(0).normal(size=len(stamps)) * np.linspace(1, 1.5, len(stamps))
    log = {"target_time": stamps, "level": 0.9, "lower": -1.645, "upper": 1.645, "actual": actual}
    sqlite_audit.ingest(pd.DataFrame(log))
    app = open_page(sqlite_audit.store.path, "recalibrate", method="aci")
    text, whole = text_of(app), only(sqlite_audit.recalibrate("aci"))
    assert whole.reason in text
    assert whole.suggestion in text
    assert "whole log" not in text

    since, rows = re.search(r"Coverage, log since (\S+) \S+ → \S+ n = (\S+)", text).groups()
    assert int(rows.replace(",", "")) == pytest.approx((stamps >= since).sum(), abs=1440)
    assert "side by side" not in text
    assert "side by side" in text_of(app.toggle[0].set_value(True).run())
