import pandas as pd
import pytest
from logs import only
from timelines import BROKEN, HEALTHY, check_on, configure, date, fleet_of, live, log_of

from covaudit.actors import Actor, Role
from covaudit.errors import ForbiddenError, InputError
from covaudit.store import events

FAULT = log_of((30, HEALTHY), (40, BROKEN), (20, 1), (10, BROKEN))


def logged(audit, *kinds):
    with audit.store.read() as connection:
        return list(events.read(connection, kinds=kinds))


def test_fire_clear_fire_notifies_twice(audit, receiver):
    configure(audit, "dashboard_url = 'https://audit.example/'\n" + receiver.route())
    live(audit, FAULT, 0, 35)
    (fired,) = receiver.taken()
    assert (fired["type"], fired["timestamp"]) == ("alert.fired", f"{date(35)}T06:00:00+00:00")
    assert fired["data"]["url"].startswith("https://audit.example/track?series=north&model=")
    assert fired["data"]["diagnosis"]["began"] == date(30)
    audit.check()
    live(audit, FAULT, 35, 90)
    assert receiver.types() == ["alert.resolved"]
    live(audit, FAULT, 90, 100)
    (again,) = receiver.taken()
    assert (again["type"], again["data"]["id"]) == ("alert.fired", fired["data"]["id"] + 1)


def test_past_alerts_are_recorded_and_only_open_ones_are_sent(sqlite_audit, receiver):
    live(sqlite_audit, FAULT, 0, 100)
    configure(sqlite_audit, receiver.route())
    sqlite_audit.check()
    assert list(sqlite_audit.alerts(all=True)["status"]) == ["firing", "resolved"]
    assert [(body["type"], body["data"]["count"]) for body in receiver.taken()] == [
        ("alert.fired", 1)
    ]


def test_a_lasting_fault_reminds_and_escalates_until_acknowledged(sqlite_audit, receiver):
    configure(sqlite_audit, receiver.route())
    live(sqlite_audit, FAULT, 0, 35)
    check_on(sqlite_audit, 35, "23:00")
    check_on(sqlite_audit, 36)
    live(sqlite_audit, FAULT, 35, 45)
    assert receiver.types() == ["alert.fired", "alert.reminder", "alert.escalated"]
    sqlite_audit.acting_as(Actor("analyst")).acknowledge(1, note="on it")
    live(sqlite_audit, FAULT, 45, 70)
    assert receiver.types() == []
    alert = only(sqlite_audit.alerts(all=True))
    assert (alert.status, alert.acknowledged_by, alert.note) == ("acknowledged", "analyst", "on it")
    (event,) = logged(sqlite_audit, "alert.acknowledged")
    assert (event.actor, event.data["note"]) == ("analyst", "on it")


def test_a_silence_holds_an_alert_back_until_it_expires(audit, receiver):
    configure(audit, receiver.route())
    log = pd.concat([FAULT, FAULT.assign(series="south")])
    live(audit, log, 0, 30)
    audit.silence(where={"series": "north", "level": "90%"}, lasts="124h", reason="retraining")
    live(audit, log, 30, 35)
    assert [body["data"]["series"] for body in receiver.taken()] == ["south"]
    assert list(audit.alerts()["status"]) == ["silenced", "firing"]
    check_on(audit, 35, "10:00")
    assert [body["data"]["series"] for body in receiver.taken()] == ["north"]
    assert audit.silences().empty


def test_a_fault_that_outlasts_a_resolution_by_hand_opens_a_new_alert(sqlite_audit, receiver):
    configure(sqlite_audit, receiver.route())
    live(sqlite_audit, FAULT, 0, 35)
    sqlite_audit.resolve(1, note="fixed")
    assert only(sqlite_audit.check()).state == "slip"
    assert only(live(sqlite_audit, FAULT, 35, 42)).state == "alert"
    assert receiver.types() == ["alert.fired", "alert.resolved", "alert.fired"]
    assert list(sqlite_audit.alerts(all=True)["resolved_on"].fillna("")) == ["", date(34)]


def test_a_heatwave_on_many_tracks_is_one_message(sqlite_audit, receiver):
    configure(sqlite_audit, receiver.route() + "[corrections]\npropose_on = []")
    live(sqlite_audit, fleet_of(200, (14, HEALTHY), (6, 20)), 0, 20)
    (body,) = receiver.taken()
    assert body["data"]["count"] == len(body["data"]["alerts"]) == 201  # and their pool
    assert only(sqlite_audit.deliveries()).title.startswith(
        "covaudit: 201 alerts fired: All series"
    )


def test_an_incident_pages_once_however_its_tracks_join_and_leave(sqlite_audit, receiver):
    late = receiver.route("/late", "match = { series = 'late' }")
    settings = "[policy]\nremind = '90d'\n[corrections]\npropose_on = []"
    configure(sqlite_audit, receiver.route() + settings)
    log = pd.concat(
        [
            fleet_of(4, (30, HEALTHY), (5, BROKEN), (45, 1)),
            log_of((32, HEALTHY), (5, 8), (43, 2), series="site 4"),
            log_of((33, HEALTHY), (5, BROKEN), (42, 1), series="late"),
        ]
    )
    live(sqlite_audit, log, 0, 33)
    assert [body["data"]["pool"] for body in receiver.taken()] == ["model"]
    configure(sqlite_audit, receiver.route() + late + settings)
    live(sqlite_audit, log, 33, 38)
    opened = sqlite_audit.alerts()
    assert (len(opened), opened["incident"].nunique()) == (7, 1)
    # The one that joined is news only for the route that had heard of no other.
    assert [(b["type"], b["data"]["count"]) for b in receiver.taken("/late")] == [
        ("alert.fired", 1)
    ]
    fired = [body["data"] for body in receiver.taken() if body["type"] == "alert.fired"]
    assert [(data["series"], data["count"]) for data in fired] == [("late", 1)]
    configure(sqlite_audit, receiver.route() + settings)
    for day in range(38, 78, 5):
        live(sqlite_audit, log, day, day + 5)
    ends = [body["data"]["count"] for body in receiver.taken() if body["type"] != "alert.escalated"]
    assert ends == [7]


def test_a_data_alert_links_to_itself(sqlite_audit, receiver):
    configure(sqlite_audit, receiver.route())
    live(sqlite_audit, pd.concat([FAULT, FAULT.assign(model="other")]), 0, 5)
    check_on(sqlite_audit, 10)
    assert [body["data"]["url"].rpartition("/")[2] for body in receiver.taken()] == [
        "alerts?alert=1"
    ]


def test_routes_choose_by_label_state_and_type(sqlite_audit, receiver):
    extras = {
        "/south": "match = { series = 'south' }",
        "/slips": "states = ['slip']",
        "/data": "match = { kind = 'data' }",
        "/ends": "types = ['alert.resolved']",
    }
    configure(sqlite_audit, "".join(receiver.route(*item) for item in extras.items()))
    slipping = log_of((28, HEALTHY), (4, 3), (3, 4), series="south")
    live(sqlite_audit, pd.concat([FAULT, slipping]), 0, 35)
    sqlite_audit.check()
    assert {path: receiver.types(path) for path in extras} == {
        "/south": [], "/slips": ["state.entered"], "/data": [], "/ends": []
    }  # fmt: skip
    check_on(sqlite_audit, 40)
    assert [receiver.types(path) for path in ("/south", "/data")] == [["alert.fired"]] * 2


def test_a_change_of_policy_is_logged_once_with_its_content(sqlite_audit, receiver):
    live(sqlite_audit, FAULT, 0, 5)
    configure(sqlite_audit, "[policy]\nfloor = '85%'\n" + receiver.route("/hook?token=secret"))
    sqlite_audit.check()
    sqlite_audit.check()
    changes = logged(sqlite_audit, "policy.changed")
    assert [event.data["policy"]["floor"] for event in changes] == [None, 0.85]
    assert "secret" not in str(changes)


def test_acts_need_a_role_and_a_sound_request(sqlite_audit):
    live(sqlite_audit, FAULT, 0, 100)
    viewer = sqlite_audit.acting_as(Actor("regulator", Role.VIEWER))
    for act in (viewer.check, viewer.send_test, lambda: viewer.resolve(2)):
        with pytest.raises(ForbiddenError):
            act()
    for act, cause in (
        (lambda: sqlite_audit.acknowledge(1), "already resolved"),
        (lambda: sqlite_audit.acknowledge(10**30), "no alert"),
        (lambda: sqlite_audit.silence(reason="x", lasts="1d"), "what to silence"),
        (lambda: sqlite_audit.silence(2, reason=" ", lasts="1d"), "needs a reason"),
        (lambda: sqlite_audit.silence(2, reason="x", until="2020-01-01"), "in the future"),
        (lambda: sqlite_audit.silence(where=["hour=3"], reason="x", lasts="1d"), "no label"),
        (lambda: sqlite_audit.unsilence(1), "No silence"),
    ):
        with pytest.raises(InputError, match=cause):
            act()


def test_a_rehearsal_counts_pages_and_writes_nothing(sqlite_audit):
    sqlite_audit.ingest(log_of((30, HEALTHY), (2, 10), (30, 1), (3, 24), (8, 0)))
    strict, lax = (only(sqlite_audit.rehearse(false_alerts_per_year=n)) for n in (0.01, 12))
    assert (strict.alerts, lax.alerts, lax.days) == (1, 2, 73)
    assert lax.pages_per_year == 5 * (2 + lax.escalations)
    assert sqlite_audit.version() == 1
    with pytest.raises(InputError, match="window"):
        sqlite_audit.rehearse(window=0)


def test_an_acknowledged_alert_that_comes_back_is_announced_again(sqlite_audit, receiver):
    configure(sqlite_audit, receiver.route())
    live(sqlite_audit, FAULT, 0, 35)
    sqlite_audit.acknowledge(1)
    sqlite_audit.exclude(since=date(30), until=date(33), reason="outage")
    sqlite_audit.check()
    sqlite_audit.revoke_exclusion(1, reason="there was none")
    sqlite_audit.check()
    assert receiver.types() == ["alert.fired", "alert.resolved", "alert.fired"]
