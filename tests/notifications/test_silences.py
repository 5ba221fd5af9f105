"""Silences, as a webhook and a mail server on loopback see them."""

import pandas as pd
import pytest
from drifting import load_log
from logs import only
from mail import ROUTE
from timelines import BROKEN, HEALTHY, check_on, configure, fleet_of, live, log_of

FAULT = log_of((30, HEALTHY), (5, BROKEN), (35, 1))
BOTH = pd.concat([FAULT, FAULT.assign(series="south")])
QUIET = "[corrections]\npropose_on = []\n"


@pytest.fixture
def heard(receiver, mail):
    """What the webhook has taken since the last call, once it is clear that mail had the same."""

    def heard():
        bodies = [one.json for one in receiver.requests if one.status == 200]
        receiver.requests.clear()
        subjects = [subject for _, subject in mail.taken()]
        assert len(subjects) == len(bodies)
        for subject, body in zip(subjects, bodies, strict=True):
            assert body["type"].partition(".")[2].replace("reminder", "still open") in subject
        return [(body["type"], body["data"]["series"]) for body in bodies]

    return heard


def mute(audit, lasts="90d", **where):
    return audit.silence(where=where or {"series": "north"}, lasts=lasts, reason="meter swap")


def test_a_queued_alert_is_held_and_the_rest_of_its_message_goes(audit, receiver, mail, heard):
    configure(audit, receiver.route() + ROUTE + QUIET)
    receiver.status, mail.refusals = 503, {"ops@example.org": "451 Try later"}
    live(audit, BOTH, 0, 35)
    silence = mute(audit)
    receiver.status, mail.refusals = 200, {}
    assert audit.run_check() == []
    assert heard() == [("alert.fired", "south")]
    assert sorted(audit.deliveries()["status"]) == ["delivered"] * 2 + ["silenced"] * 2
    assert audit.deliveries(failed=True).empty
    audit.unsilence(silence)
    audit.check()
    assert heard() == [("alert.fired", "north")]


def test_a_resolution_waits_for_the_end_of_the_silence(sqlite_audit, receiver, heard):
    configure(sqlite_audit, receiver.route() + ROUTE + QUIET)
    live(sqlite_audit, FAULT, 0, 35)
    assert heard() == [("alert.fired", "north")]
    mute(sqlite_audit, "841h")
    assert only(live(sqlite_audit, FAULT, 35, 70)).state != "alert"
    assert heard() == []
    check_on(sqlite_audit, 70, "07:00")
    assert heard() == [("alert.resolved", "north")]


def test_what_began_and_ended_unheard_is_never_told(sqlite_audit, receiver):
    configure(sqlite_audit, receiver.route() + QUIET)
    receiver.status = 503
    live(sqlite_audit, FAULT, 0, 35)
    mute(sqlite_audit)
    live(sqlite_audit, FAULT, 35, 70)
    assert sqlite_audit.deliveries().empty


@pytest.mark.parametrize("where", [{"series": "north"}, {"incident": 1}])
def test_a_proposal_is_held_and_what_a_service_needs_goes(sqlite_audit, receiver, heard, where):
    audit, log = sqlite_audit, load_log(100, fall_from=80)
    configure(audit, QUIET)
    live(audit, log, 0, 100)
    silence = mute(audit, **where)
    configure(audit, receiver.route() + ROUTE)
    audit.check()
    assert (only(audit.corrections()).status, heard()) == ("proposed", [])
    audit.approve(1)
    assert "/recalibrate?series=north&model=gbm" in receiver.requests[0].json["data"]["url"]
    audit.revoke(1)
    assert heard() == [("correction.approved", "north"), ("correction.revoked", "north")]
    audit.unsilence(silence)
    audit.deliver()
    assert heard() == []


@pytest.mark.parametrize(("others", "told"), [(HEALTHY, []), (BROKEN, ["alert.fired"])])
def test_a_pool_is_muted_if_only_silenced_series_drag_it_down(
    sqlite_audit, receiver, heard, others, told
):
    configure(sqlite_audit, receiver.route() + ROUTE + QUIET)
    north = log_of((30, HEALTHY), (8, 22))
    log = pd.concat([north, fleet_of(2, (30, HEALTHY), (8, others))])
    live(sqlite_audit, log, 0, 30)
    silence = mute(sqlite_audit)
    live(sqlite_audit, log, 30, 38)
    assert [kind for kind, _ in heard()] == told
    pool = only(sqlite_audit.alerts().dropna(subset="pool"))
    assert pool.status == ("firing" if told else "silenced")
    assert told or pool.silence == silence


@pytest.mark.parametrize(("others", "told"), [(2, []), (5, [["site 0", "site 1", None]])])
def test_a_pools_slip_is_muted_through_the_series_that_cause_it(
    sqlite_audit, receiver, others, told
):
    configure(sqlite_audit, receiver.route(extra='states = ["slip"]') + QUIET)
    north = log_of((30, 2), (3, 12))
    log = pd.concat([north, fleet_of(2, (30, 2), (3, others))])
    sqlite_audit.ingest(log)
    mute(sqlite_audit)
    sqlite_audit.check()
    assert only(sqlite_audit.status(pooled=True)).state == "slip"
    bodies = receiver.taken()
    assert [[state["series"] for state in body["data"]["states"]] for body in bodies] == told


def test_an_incidents_silence_covers_what_joins_it_and_takes_the_lead(sqlite_audit, receiver):
    configure(sqlite_audit, receiver.route() + QUIET)
    late = log_of((35, HEALTHY), (5, BROKEN))
    log = pd.concat(
        [log_of((30, HEALTHY), (10, 9)), late.assign(series="a"), late.assign(series="b")]
    )
    live(sqlite_audit, log, 0, 35)
    mute(sqlite_audit, incident=only(sqlite_audit.alerts()).id)
    receiver.taken()
    live(sqlite_audit, log, 35, 40)
    joined = sqlite_audit.alerts()
    assert 1 not in set(joined["incident"])
    assert (list(joined["status"]), receiver.types()) == (["silenced"] * 4, [])


def test_a_silence_is_listed_with_its_series(sqlite_audit):
    live(sqlite_audit, BOTH, 0, 35)
    for where in ({"id": 2}, {"level": 0.9}, {"kind": "data"}):
        mute(sqlite_audit, **where)
    assert list(sqlite_audit.silences()["series"]) == ["south", *["north, south"] * 2]
