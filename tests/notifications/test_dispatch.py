import os
import signal
import subprocess
import sys
import threading

import pytest
from logs import only
from machine import free_port
from receivers import Receiver
from timelines import BROKEN, HEALTHY, configure, fleet_of, live, log_of

from covaudit.actions.audit import Audit
from covaudit.errors import UnreachableError
from covaudit.store import events, outbox

FAULT = log_of((30, HEALTHY), (5, BROKEN), (20, 1))
QUIET = "[corrections]\npropose_on = []\n"


def test_messages_wait_in_order_for_a_receiver_that_is_down(audit, receiver):
    port = free_port()
    configure(audit, receiver.route().replace(receiver.url, f"http://127.0.0.1:{port}") + QUIET)
    live(audit, FAULT, 0, 35)
    live(audit, FAULT, 35, 55)
    waiting = audit.deliveries(failed=True)
    assert list(waiting["status"]) == ["waiting", "failing"]
    assert "could not be reached" in waiting["error"][1]
    assert "could not be delivered" in audit.checks()["problems"][0]
    with Receiver(port) as back:
        audit.check()
        assert [request.id for request in back.requests] == list(waiting["id"])[::-1]
        assert back.types() == ["alert.fired", "alert.resolved"]
    assert audit.deliveries(failed=True).empty


def test_mending_a_wrong_address_loses_no_message(sqlite_audit, receiver):
    receiver.status = 404
    configure(sqlite_audit, receiver.route("/typo") + QUIET)
    live(sqlite_audit, FAULT, 0, 35)
    receiver.status = 200
    configure(sqlite_audit, receiver.route() + QUIET)
    sqlite_audit.check()
    assert len({request.id for request in receiver.requests}) == 1
    assert receiver.types() == ["alert.fired"]


def test_proposals_are_grouped_and_approvals_go_singly(sqlite_audit, receiver):
    configure(sqlite_audit, receiver.route())
    kinds = ["correction.proposed", "correction.approved"] * 2
    with sqlite_audit.store.write() as connection:
        news = [outbox.Notice(kind, "", {"id": n}, []) for n, kind in enumerate(kinds)]
        outbox.post(connection, news, now=sqlite_audit.now())
    sqlite_audit.deliver()
    each = [{"id": n, "url": f"{sqlite_audit.settings.dashboard_url}/"} for n in range(4)]
    assert [request.json["data"] for request in receiver.requests] == [
        each[0] | {"count": 2, "corrections": [each[0], each[2]]},
        each[1],
        each[3],
    ]


def test_retries_back_off_and_repeat_the_same_id_and_body(sqlite_audit, receiver, clock):
    configure(sqlite_audit, receiver.route() + QUIET)
    receiver.status = 503
    live(sqlite_audit, FAULT, 0, 35)
    attempts = []
    for seconds in (0, 0, 0, 59, 1, 119, 1):
        clock.now += seconds
        sqlite_audit.deliver()
        attempts.append(len(receiver.requests))
    assert attempts == [2, 3, 4, 4, 5, 5, 6]
    assert len({(request.id, request.body) for request in receiver.requests}) == 1


def test_a_refused_message_does_not_hold_up_later_ones(sqlite_audit, receiver):
    configure(sqlite_audit, receiver.route() + QUIET)
    receiver.status = 400
    live(sqlite_audit, FAULT, 0, 35)
    live(sqlite_audit, FAULT, 35, 55)
    assert list(sqlite_audit.deliveries()["attempts"]) == [1, 2]


def test_without_its_secret_a_webhook_is_not_sent_unsigned(sqlite_audit, receiver, monkeypatch):
    configure(sqlite_audit, receiver.route() + QUIET)
    monkeypatch.delenv("HOOK_SECRET")
    live(sqlite_audit, FAULT, 0, 35)
    assert not receiver.requests
    assert "HOOK_SECRET is not set" in only(sqlite_audit.deliveries()).error


def test_the_heartbeat_is_withheld_while_anything_fails(sqlite_audit, receiver):
    with Receiver() as switch:
        beating = f"[heartbeat]\nurl = '{switch.url}/beat'\n{QUIET}"
        configure(sqlite_audit, receiver.route() + beating)
        live(sqlite_audit, FAULT, 0, 30)
        receiver.status = 500
        live(sqlite_audit, FAULT, 30, 35)
        assert len(switch.requests) == 1
        receiver.status = 200
        sqlite_audit.check()
        assert len(switch.requests) == 2
        configure(
            sqlite_audit,
            f"[[sources]]\nname='meter'\nurl='sqlite:///gone.db'\ntable='t'\n{beating}",
        )
        assert only(sqlite_audit.check()).state == "alert"
        assert len(switch.requests) == 2
        assert sqlite_audit.checks()["problems"][0].startswith("meter: ")


def test_a_failing_follow_up_does_not_hold_back_alerts(sqlite_audit, receiver, monkeypatch):
    def fail(*_, **__):
        raise UnreachableError("The folder of reports is gone.")

    configure(sqlite_audit, receiver.route())
    monkeypatch.setattr("covaudit.report.schedule.keep_schedules", fail)
    live(sqlite_audit, FAULT, 0, 35)
    assert receiver.types() == ["alert.fired"]
    assert only(sqlite_audit.checks()).problems == "The folder of reports is gone."


def test_overlapping_checks_double_nothing(audit, store_url, receiver, clock):
    configure(audit, receiver.route() + QUIET)
    audit.ingest(FAULT[: 24 * 35])
    clock.set("2024-02-05")

    def check():
        with Audit(store_url, config="settings.toml", clock=clock) as own:
            own.check()

    threads = [threading.Thread(target=check) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert audit.checks()["finished_at"].count() == 4
    assert len(audit.alerts(all=True)) == 1
    assert receiver.types() == ["alert.fired"]


def test_a_slow_receiver_does_not_hold_up_an_acknowledgement(audit, receiver):
    configure(audit, receiver.route() + QUIET)
    receiver.on_request = lambda: audit.acknowledge(1)
    live(audit, FAULT, 0, 35)
    assert only(audit.deliveries()).status == "delivered"
    assert only(audit.alerts()).status == "acknowledged"


# Kills itself just before its Nth write or commit. The modules are imported once, then forked.
KILLER = """
import os, signal, sys
import filelock, httpx, scipy.special, sqlalchemy as sa
import covaudit.corrections.auto_propose, covaudit.monitoring.check, covaudit.report.schedule
from covaudit.actions.audit import Audit

def check(store, left):
    def step(*_):
        nonlocal left
        left -= 1
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def before(connection, cursor, statement, *_):
        if statement.startswith(("INSERT", "UPDATE", "DELETE")):
            step()

    sa.event.listen(sa.Engine, "before_cursor_execute", before)
    sa.event.listen(sa.Engine, "commit", step)
    Audit(store, config="settings.toml").check()

for line in sys.stdin:
    store, point = line.split()
    if not (child := os.fork()):
        check(store, int(point))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_every_notification_arrives_wherever_check_is_killed(engine, receiver, request, tmp_path):
    log, repeats = fleet_of(2, (30, HEALTHY), (5, BROKEN)), 0
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLER], env=os.environ, **pipes) as killer:
        for point in range(1, 200):
            store = tmp_path / f"{point}.db"
            if engine != "sqlite":
                store = request.getfixturevalue("postgres").new_database()
            with Audit(store) as audit:
                configure(audit, receiver.route() + QUIET)
                audit.ingest(log)
                print(store, point, file=killer.stdin, flush=True)
                code = int(killer.stdout.readline())
                audit.check()
                assert sorted(audit.alerts(all=True)["kind"]) == ["coverage", "coverage", "data"]
                sent = {one.id: one.body for one in receiver.requests}
                assert all(sent[one.id] == one.body for one in receiver.requests)
                assert sorted(sent) == sorted(audit.deliveries()["id"])
                assert len(sent) == 2
                repeats += len(receiver.requests) - 2
                told = {one["id"] for body in receiver.taken() for one in body["data"]["alerts"]}
                assert told == {1, 2, 3}
                with audit.store.read() as connection:
                    assert events.first_break(connection) is None
            if code == 0:
                break
            assert code == -signal.SIGKILL
    assert code == 0
    assert point > 15
    assert repeats > 0


def test_after_a_long_outage_a_page_waits_ten_minutes_at_most(sqlite_audit, receiver, clock):
    configure(sqlite_audit, receiver.route() + QUIET)
    receiver.status = 503
    live(sqlite_audit, FAULT, 0, 35)
    for _ in range(12):
        sqlite_audit.deliver(at_once=True)
    receiver.status = 200
    clock.now += 600
    assert sqlite_audit.deliver() == 0
