import time
from pathlib import Path

import numpy as np
import pytest
from receivers import SECRET, Receiver
from timelines import BROKEN, HEALTHY, fleet_of, log_of


@pytest.fixture
def loaded(cli):
    log_of((30, HEALTHY), (5, BROKEN)).to_csv("log.csv", index=False)
    assert cli("ingest", "log.csv").code == 0


def test_check_and_the_lifecycle(cli, loaded):
    assert "No check has run" in cli("status").err
    (track,) = cli("check", "--format", "json").json
    assert list(track)[:8] == [
        "series", "model", "horizon", "level", "state", "stale", "picp_recent", "reason"
    ]  # fmt: skip
    assert (track["state"], track["stale"], track["picp_recent"]) == ("alert", True, 104 / 168)
    assert [cli("check", "--fail-on", s).code for s in ("alert", "slip", "stale", "bad")] == [
        1,
        1,
        1,
        2,
    ]
    assert "As the check at 20" in cli("status").err
    assert cli("status", "--day", "2024-01-20", "--fail-on", "thin,stale").code == 0

    def statuses(*options):
        return {a["id"]: a["status"] for a in cli("alerts", "list", "--format=json", *options).json}

    cli("alerts", "ack", 1, "--note", "on it")
    cli("alerts", "silence", "--where", "kind=data", "--for", "2d", "--reason", "old log")
    assert statuses() == {1: "acknowledged", 2: "silenced"}
    cli("alerts", "unsilence", 1)
    cli("alerts", "resolve", 1)
    assert statuses() == {2: "firing"}
    assert statuses("--all") == {1: "resolved", 2: "firing"}
    assert cli("alerts", "rehearse", "--budget", 2, "--format", "json").json[0]["alerts"] == 1


def test_a_test_message_and_failed_deliveries(cli, loaded, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with Receiver() as receiver:
        Path("covaudit.toml").write_text(receiver.route())
        assert cli("alerts", "test").code == 0
        assert receiver.types() == ["test"]
        receiver.status = 500
        assert cli("alerts", "test").code == 1
        failed = cli("check")
        assert (failed.code, "could not be delivered" in failed.err) == (3, True)
    assert "HTTP 500" in cli("alerts", "deliveries", "--failed").out


def test_every_carries_on_past_a_failure(cli, monkeypatch):
    log_of((3, HEALTHY)).to_csv("log.csv", index=False)
    waits = []

    def sleep(seconds):
        waits.append(seconds)
        if len(waits) == 2:
            raise KeyboardInterrupt
        cli("ingest", "log.csv")

    monkeypatch.setattr(time, "sleep", sleep)
    assert "north" in cli("check", "--every", "15m").out
    assert waits == pytest.approx([900, 900], abs=60)


def test_a_wait_between_attempts_is_told_and_can_be_cut_short(cli, loaded, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with Receiver() as receiver:
        Path("covaudit.toml").write_text(receiver.route() + "[corrections]\npropose_on = []")
        receiver.status = 503
        assert "The next check tries again" in cli("check").err
        assert [cli("alerts", "retry").code for _ in range(7)] == [1] * 7
        receiver.status = 200
        assert "The first check after" in cli("check").err
        assert cli("alerts", "retry").code == 0
        assert receiver.types() == ["alert.fired"] * 2


def test_a_message_that_is_always_refused_can_be_discarded(cli, loaded, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with Receiver() as receiver:
        Path("covaudit.toml").write_text(receiver.route())
        receiver.status = 413
        cli("check")
        ids = [one["id"] for one in cli("alerts", "deliveries", "--format=json").json]
        assert [cli("alerts", "discard", *ids).code for _ in range(2)] == [0, 2]
        assert "could not be delivered" not in cli("check").err


def test_a_pool_short_of_an_alert_fails_a_check_only_for_thin_tracks(cli):
    log = fleet_of(3, (40, HEALTHY))
    hot = log.index.isin([*range(8), *range(24, 32)])  # 3 misses in 16 rows
    log.assign(group=np.where(hot, "hot", "mild")).to_csv("log.csv", index=False)
    cli("ingest", "log.csv")
    assert {one["state"] for one in cli("check", "--fail-on=thin", "--format=json").json} == {"ok"}
    assert cli("status", "--pooled", "--fail-on=slip").code == 1

    fleet_of(3, (1, 4), model="new").to_csv("new.csv", index=False)
    cli("ingest", "new.csv")
    failed = cli("check", "--fail-on=slip")
    assert (failed.code, failed.out.count("All series")) == (1, 1)
    assert failed.out.splitlines()[2].startswith("slip, stale  All series, new, 90%")
    failed = cli("check", "--fail-on=slip", "--format=json")
    assert (failed.code, failed.err.count("Pooled")) == (1, 1)
    assert "Pooled slip. All series, new, 90%" in failed.err
