"""Many users of one store at once."""

import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import httpx
import pandas as pd
import pytest
from browser import served
from receivers import SECRET, Receiver
from workers import day_of, keep_checking, load_days, processes

from covaudit.actions.audit import Audit
from covaudit.ingest.sources import open_sources
from covaudit.settings.load_options import LoadOptions

pytestmark = pytest.mark.slow

SECONDS = 60


def keep_reading(address, until):
    """A day is loaded whole or not at all, and nothing that was seen goes away."""
    seen = reads = 0
    with httpx.Client(base_url=f"{address}/api/v1", timeout=120, trust_env=False) as client:
        while time.time() < until:
            counts = [row["n"] for row in client.get("/coverage").raise_for_status().json()]
            assert all(count % 24 == 0 for count in counts)
            assert sum(counts) >= seen
            seen, reads = sum(counts), reads + 1
            client.get("/status").raise_for_status()
            client.get("/alerts").raise_for_status()
            time.sleep(0.5)
    return reads


def test_two_loaders_two_checks_and_twenty_readers(store_url, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    config = Path("covaudit.toml").absolute()
    with Audit(store_url) as audit:
        audit.ingest(day_of("shared", 0))
    with (
        Receiver() as receiver,
        served(store_url) as address,
        ProcessPoolExecutor(4, processes) as writers,
        ThreadPoolExecutor(20) as readers,
    ):
        config.write_text(receiver.route())
        until = time.time() + SECONDS
        loads = [writers.submit(load_days, store_url, name, until) for name in ("a", "b")]
        job = (store_url, config, {"HOOK_SECRET": SECRET}, until)
        checks = [writers.submit(keep_checking, *job) for _ in range(2)]
        reads = [readers.submit(keep_reading, address, until) for _ in range(20)]
        assert min(future.result() for future in checks + reads) > 0
        days = [future.result() for future in loads]

        with Audit(store_url, config=config) as audit:
            audit.check()
            assert audit.coverage()["n"].tolist() == [24 * n for n in (*days, max(days))]
            assert audit.loads()["loaded"].sum() == 24 * (sum(days) + max(days))
            assert audit.check_store()["ok"].all()
            alerts = audit.alerts(all=True).query("kind == 'coverage'").dropna(subset="series")
            assert alerts.query("slice.isna()")["series"].sort_values().tolist() == [
                "a",
                "b",
                "shared",
            ]
            assert audit.deliveries(failed=True).empty
            sent = Counter(request.id for request in receiver.requests)
            assert len(sent) == len(audit.deliveries()) > 0
            assert set(sent.values()) == {1}


def test_an_acknowledgement_outlasts_a_long_load(audit, clock):
    clock.set("2024-02-20")
    audit.ingest(pd.concat(day_of("a", day) for day in range(50)))
    audit.check()
    (alert,) = audit.alerts(where={"kind": "coverage"})["id"]
    writing = threading.Event()

    def dawdle(*_):
        writing.set()
        time.sleep(8)  # longer than the five seconds that SQLite's driver would wait

    options = LoadOptions()
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(audit.load, open_sources(day_of("b", 0), options), options, after=dawdle)
        writing.wait(30)
        assert audit.coverage()["series"].tolist() == ["a"]
        audit.acknowledge(alert, note="looking into it")
        load.result()
    assert audit.alerts(where={"kind": "coverage"})["status"].tolist() == ["acknowledged"]
