"""How a webhook's answers, and the environment, decide what is sent next."""

import gzip
import json
import sqlite3
import time
from contextlib import closing
from email.utils import formatdate
from pathlib import Path

import pytest
from logs import only
from timelines import configure

from covaudit.actions.audit import Audit
from covaudit.store import outbox


@pytest.fixture
def post(sqlite_audit, receiver):
    configure(sqlite_audit, receiver.route())

    def post(kind, *ids):
        with sqlite_audit.store.write() as connection:
            news = [outbox.Notice(kind, "", {"id": number}, []) for number in ids]
            outbox.post(connection, news, now=sqlite_audit.now())
        return sqlite_audit.deliver()

    return post


def taken(receiver):
    return [body["data"]["id"] for body in receiver.taken()]


@pytest.mark.parametrize("status", [400, 403, 500, 502])
def test_no_message_blocks_a_route_for_good(sqlite_audit, receiver, post, clock, status):
    receiver.judge = lambda body: status if json.loads(body)["data"]["id"] < 4 else None
    for number in range(1, 6):
        post("alert.fired", number)
        clock.now += 900
    assert taken(receiver) == [4, 5]
    for _ in range(4):
        clock.now += 86400
        left = sqlite_audit.deliver()
    assert (left, sqlite_audit.delivery_failures()) == (0, [])
    assert list(sqlite_audit.deliveries(failed=True)["status"]) == ["given up"] * 3
    receiver.judge = lambda body: None
    assert (sqlite_audit.deliver(at_once=True), taken(receiver)) == (0, [1, 2, 3])


def test_an_outage_of_any_length_loses_nothing_and_keeps_the_order(
    sqlite_audit, receiver, post, clock
):
    receiver.status = 503
    for number in range(1, 8):
        post("alert.fired", number)
        clock.now += 5 * 86400
    receiver.status = 200
    assert (sqlite_audit.deliver(), taken(receiver)) == (0, list(range(1, 8)))


def test_an_approval_never_follows_its_revocation(sqlite_audit, receiver, post):
    receiver.judge = lambda body: 500 if b"approved" in body else None
    assert [post("correction.approved", 1), post("correction.revoked", 1)] == [1, 0]
    assert only(sqlite_audit.deliveries()).type == "correction.revoked"


def test_a_body_that_is_too_large_is_split(receiver, post):
    receiver.judge = lambda body: 413 if json.loads(body)["data"]["count"] > 2 else None
    assert post("alert.fired", *range(7)) == 0
    ids = [request.id for request in receiver.requests]
    assert len(set(ids)) == len(ids)
    assert [one["id"] for body in receiver.taken() for one in body["data"]["alerts"]] == [*range(7)]


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_the_whole_route(sqlite_audit, receiver, post, clock, as_date):
    asked = formatdate(time.time() + 3600, usegmt=True) if as_date else "3600"
    receiver.status, receiver.headers = 429, {"Retry-After": asked}
    post("alert.fired", 1)
    receiver.status = 200
    clock.now += 3500
    assert (post("alert.fired", 2), len(receiver.requests)) == (2, 1)
    clock.now += 100
    assert (sqlite_audit.deliver(), taken(receiver)) == (0, [1, 2])


@pytest.mark.parametrize("asked", ["soon", "-5", "9" * 5000, "Mon, 99 Jan 99999 00:00:00 GMT"])
def test_a_senseless_retry_after_holds_nothing(sqlite_audit, receiver, post, clock, asked):
    receiver.status, receiver.headers = 503, {"Retry-After": asked}
    post("alert.fired", 1)
    receiver.status = 200
    assert sqlite_audit.deliver() == 0


def test_a_receiver_that_is_gone_is_sent_nothing_until_a_person_says(
    sqlite_audit, receiver, post, clock
):
    receiver.status = 410
    post("alert.fired", 1)
    clock.now += 30 * 86400
    assert (post("alert.fired", 2), len(receiver.requests)) == (2, 1)
    assert "2 notifications not delivered" in sqlite_audit.delivery_failures()[0]
    receiver.status = 200
    assert (sqlite_audit.deliver(at_once=True), taken(receiver)) == (0, [1, 2])


@pytest.mark.parametrize(
    ("variable", "value"),
    [("ALL_PROXY", "ftp://{}"), ("SSL_CERT_FILE", "missing.pem")],
)
def test_a_faulty_environment_is_named(sqlite_audit, receiver, post, monkeypatch, variable, value):
    with monkeypatch.context() as faulty:
        faulty.setenv(variable, value.format(receiver.url.removeprefix("http://")))
        assert post("alert.fired", 1) == 1
        assert variable in only(sqlite_audit.deliveries()).error
    assert sqlite_audit.deliver() == 0


def test_a_message_that_waited_in_an_older_store_keeps_its_id_and_body(receiver):
    alerts = [
        {"id": n, "kind": "coverage", "series": name, "name": name, "summary": "Low.", "url": "/"}
        for n, name in enumerate(("north", "south"), 1)
    ]
    data = alerts[0] | {"count": 2, "alerts": alerts}
    released = Path(__file__).parents[1] / "released" / "0.2.0" / "covaudit.db.gz"
    Path("old.db").write_bytes(gzip.decompress(released.read_bytes()))
    with closing(sqlite3.connect("old.db")) as old, old:
        old.executescript("DELETE FROM notices; DELETE FROM outbox; DELETE FROM silences")
        old.execute(
            "INSERT INTO outbox VALUES ('msg_1', 1, 'pager', 'alert.fired', 0, '', '', ?, 1, 0, 0,"
            " NULL, NULL)",
            [json.dumps(data)],
        )
    with Audit("old.db") as audit:
        configure(audit, receiver.route(extra="name = 'pager'"))
        receiver.status = 503
        audit.deliver()
        assert [(one.id, one.json["data"]) for one in receiver.requests] == [("msg_1", data)]
        receiver.status = 200
        audit.silence(where={"series": "north"}, lasts="1d", reason="known")
        assert (audit.deliver(), taken(receiver)) == (0, [2])
