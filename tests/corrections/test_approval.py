"""What is approved is what was shown, and every step keeps its own note."""

import numpy as np
import pandas as pd
import pytest
from drifting import load_log, on_days
from logs import only

from covaudit.actors import Actor, Role
from covaudit.errors import ChangedError, InputError

LOG = load_log(90, fall_from=60)


def as_approver(audit, name):
    return audit.acting_as(Actor(name, Role.APPROVER))


def test_a_check_keeps_a_waiting_proposal_current(audit):
    audit.ingest(on_days(LOG, 0, 70))
    first = only(audit.propose("aci"))
    audit.ingest(on_days(LOG, 70, 80))
    audit.check()
    card, replay = only(audit.corrections()), only(audit.recalibrate("aci"))
    assert (card.status, card.revision) == ("proposed", 2)
    assert (card.suggestion, card.reason) == (replay.suggestion, replay.reason)
    assert card.picp_before == replay.picp_before < first.picp_before

    rule = audit.correction(1)["rule"]
    with pytest.raises(ChangedError, match=r"changed since revision 1.*Revision 2 says"):
        audit.approve(1, revision=1)
    assert audit.current_corrections() == []
    assert only(audit.approve(1, revision=2)).suggestion == card.suggestion
    assert audit.current_corrections()[0]["rule"] == rule


def test_rows_that_overturn_the_card_stop_an_approval_that_no_check_came_before(sqlite_audit):
    sqlite_audit.ingest(on_days(LOG, 0, 60))
    sqlite_audit.propose("aci")
    sqlite_audit.ingest(on_days(LOG, 60, 80))
    with pytest.raises(ChangedError, match=r"not approved.*Revision 2 waits"):
        sqlite_audit.approve(1)
    assert sqlite_audit.current_corrections() == []
    approved = only(sqlite_audit.approve(1))
    assert approved.suggestion == only(sqlite_audit.recalibrate("aci")).suggestion


def test_a_feed_that_never_rests_does_not_stop_the_approval_of_what_was_shown(sqlite_audit):
    sqlite_audit.ingest(LOG[:-3])
    sqlite_audit.propose("cqr")
    shown = sqlite_audit.correction(1)
    sqlite_audit.ingest(LOG[-3:])
    sqlite_audit.approve(1, revision=1)
    (served,) = sqlite_audit.current_corrections()
    assert (served["tag"], served["rule"]) == ("1r1", shown["rule"])


@pytest.mark.parametrize("noticed_by", ["check", "approve"])
def test_a_proposal_that_is_no_longer_earned_is_withdrawn(sqlite_audit, noticed_by):
    log = load_log(200)
    log.loc[24 * 60 : 24 * 68, "actual"] = LOG.actual  # a fault of eight days, long since over
    sqlite_audit.ingest(on_days(log, 0, 68))
    assert only(sqlite_audit.propose("aci")).recommended
    sqlite_audit.ingest(on_days(log, 68, 200))
    if noticed_by == "check":
        sqlite_audit.check()
    with pytest.raises(ChangedError, match="is withdrawn"):
        sqlite_audit.approve(1)
    card = only(sqlite_audit.corrections())
    assert (card.status, card.recommended) == ("withdrawn", False)
    assert card.note == only(sqlite_audit.recalibrate("aci")).reason


def test_what_a_person_proposed_against_the_verdict_stays(sqlite_audit):
    sqlite_audit.ingest(on_days(LOG, 0, 40))
    assert not only(sqlite_audit.propose("aci")).recommended
    sqlite_audit.ingest(on_days(LOG, 40, 50))
    sqlite_audit.check()
    card = only(sqlite_audit.corrections())
    assert (card.status, card.revision, card.recommended) == ("proposed", 2, False)


def test_each_step_keeps_its_own_note_and_a_colleagues_step_is_refused_aloud(audit, clock):
    kim, lee = as_approver(audit, "kim"), as_approver(audit, "lee")
    audit.ingest(on_days(LOG, 0, 20))
    kim.propose("aci", note="for the heatwave")
    clock.set("2030-01-02")
    kim.approve(1, note="agreed on the call")
    for act in (lee.approve, lee.decline):
        with pytest.raises(ChangedError, match=r"is approved \(by kim\)"):
            act(1)
    clock.set("2030-01-03")
    assert only(lee.revoke(1)).note is None
    with pytest.raises(ChangedError, match=r"is revoked \(by lee\)"):
        kim.revoke(1, note="too late")

    steps = audit.correction_timeline(1)
    assert steps[["step", "actor", "note"]].fillna("").to_numpy().tolist() == [
        ["proposed", "kim", "for the heatwave"],
        ["approved", "kim", "agreed on the call"],
        ["revoked", "lee", ""],
    ]
    assert pd.to_datetime(steps["at"]).dt.day.tolist() == [1, 2, 3]


def test_a_proposal_that_is_turned_down_is_declined_and_not_proposed_again(sqlite_audit):
    sqlite_audit.ingest(on_days(LOG, 0, 72))
    sqlite_audit.check()
    assert only(sqlite_audit.revoke(1)).status == "declined"
    sqlite_audit.ingest(on_days(LOG, 72, 75))
    sqlite_audit.check()
    assert only(sqlite_audit.corrections(status="declined")).id == len(sqlite_audit.corrections())


def test_a_replaced_correction_keeps_its_receipt(sqlite_audit):
    for first, stop, method in ((0, 70, "aci"), (70, 80, "cqr")):
        sqlite_audit.ingest(on_days(LOG, first, stop))
        sqlite_audit.approve(only(sqlite_audit.propose(method)).id)
    sqlite_audit.ingest(on_days(LOG, 80, 85))
    receipts = sqlite_audit.receipts()
    assert receipts.status.tolist() == ["superseded", "approved"]
    assert np.array_equal(receipts.n, [10 * 24, 5 * 24])


def test_a_retired_track_takes_no_correction(sqlite_audit):
    sqlite_audit.ingest(on_days(LOG, 0, 20))
    sqlite_audit.retire(where={"series": "north"}, on="2024-01-20")
    with pytest.raises(InputError, match="Reinstate it first"):
        sqlite_audit.propose("aci")
