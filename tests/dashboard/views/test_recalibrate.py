import re
import time

import browser
import numpy as np
import pandas as pd
import pytest
from drifting import load_log, on_days, set_log
from logs import hourly_log, only
from pages import labelled, press, text_of, text_of_every_tab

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

    labelled(app.text_input, "Note").set_value("<b>hot</b> **week**")
    text = press(app, "Propose", "Approve")
    assert "is in force at revision 1" in text
    assert "<b>hot</b> **week**" in text

    fallen.ingest(on_days(load_log(90, fall_from=60), 80, 90))
    assert "A replay, not a record" in text_of(app.run())
    assert "Revoke correction 1 for good?" in press(app, "Revoke")
    assert "Did correction 1 help?" in press(app, "Confirm")
    assert (only(fallen.corrections()).status, only(fallen.corrections()).note) == ("revoked", None)


@pytest.mark.slow
def test_a_proposal_is_replayed_with_its_own_options(fallen, open_page):
    card = only(fallen.propose("cqr", window=48))
    assert card.reason != only(fallen.recalibrate("cqr")).reason
    text = text_of(open_page(fallen.store.path, "recalibrate"))
    assert "Correction 1 (cqr, window=48)" in text
    assert text.startswith(f"Apply cqr: it wins back lost coverage {card.reason}")


@pytest.mark.slow
def test_a_card_that_has_changed_is_not_acted_on(fallen, open_page):
    fallen.clock = time.time
    fallen.propose("aci")
    app = open_page(fallen.store.path, "recalibrate")
    fallen.ingest(on_days(load_log(90, fall_from=60), 80, 82))
    fallen.check()
    assert "has changed since revision 1, so nothing was done" in press(app, "Approve")
    fallen.acting_as(Actor("kim", Role.APPROVER)).approve(1, note="agreed")
    text = press(app, "Turn down")
    assert "Correction 1 is approved (by kim)" in text
    assert "Approved (kim): agreed" in text
    assert only(fallen.corrections()).status == "approved"


@pytest.mark.slow
def test_replaced_and_declined_corrections_stay_on_the_page(fallen, open_page):
    fallen.clock, log = time.time, load_log(90, fall_from=60)
    for method, days in (("aci", (80, 85)), ("cqr", (85, 90))):
        fallen.approve(only(fallen.propose(method)).id)
        fallen.ingest(on_days(log, *days))
    fallen.propose("split")
    text = press(open_page(fallen.store.path, "recalibrate"), "Turn down")
    assert all(f"Did correction {number} help?" in text for number in (1, 2))
    assert "Correction 3 (split) declined" in text


@pytest.mark.slow
def test_the_track_page_gives_one_piece_of_advice_that_fits_a_bias(sqlite_audit, open_page):
    log = load_log(70)
    log.loc[24 * 60 :, "actual"] += 120
    sqlite_audit.clock = time.time
    sqlite_audit.ingest(log, unit="MW")
    advice = only(sqlite_audit.recalibrate("aci", separate_tails=True)).suggestion
    assert advice.startswith("Move the upper bound up by")
    text = text_of(open_page(sqlite_audit.store.path, "track"))
    assert f"What to do. {advice} The move is today's value" in text

    sqlite_audit.check()
    card = only(sqlite_audit.corrections())
    text = text_of_every_tab(open_page(sqlite_audit.store.path, "track"))
    assert f"is waiting for approval: {card.suggestion}" in text
    assert "The lasting cure is in the model, which runs too low." in text
    assert "ACI" not in text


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
    assert answer in text_of_every_tab(open_page(sqlite_audit.store.path, "recalibrate"))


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
    sqlite_audit.ingest(pd.DataFrame(log).assign(horizon="D+1"))
    app = open_page(sqlite_audit.store.path, "recalibrate", method="aci")
    text, whole = text_of(app), only(sqlite_audit.recalibrate("aci"))
    assert whole.reason in text
    assert whole.suggestion in text
    assert "whole log" not in text

    since, rows = re.search(r"Coverage, log since (\S+) \S+ → \S+ n = (\S+)", text).groups()
    assert int(rows.replace(",", "")) == pytest.approx((stamps >= since).sum(), abs=1440)
    assert "side by side" not in text
    app = open_page(sqlite_audit.store.path, "recalibrate", method="aci", tab="Methods")
    assert "side by side" in text_of(app)
