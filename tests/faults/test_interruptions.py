"""After a kill, a full disk or a lost database, the store is sound and a second run completes."""

import contextlib
import itertools
import os
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from logs import hourly_log
from machine import unavailable
from postgres import Postgres
from receivers import SECRET, Receiver
from workers import day_of, interrupted

from covaudit.actions.audit import Audit
from covaudit.store import engine, events
from covaudit.store.migrating import migrate

pytestmark = pytest.mark.slow

POINTS = 14
SOURCE = '[[sources]]\nname = "log"\nurl = "sqlite:///source.db"\ntable = "log"\n'
COMMANDS = {
    "ingest": ["ingest", "new.csv"],
    "sync": ["sync"],
    "check": ["check"],
    "report": ["report", "--until", "2024-01-31", "--out", "report.zip"],
}


def days(first, last):
    return pd.concat(day_of(series, day) for series in ("a", "b") for day in range(first, last))


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with Receiver() as receiving:
        Path("covaudit.toml").write_text(SOURCE + receiving.route())
        yield receiving


@pytest.fixture
def new_store(store_url, request):
    """Gives empty stores, or copies of one."""
    numbers = itertools.count()

    def new(like=None):
        if "://" in store_url:
            return request.getfixturevalue("postgres").new_database(like)
        path = f"copy-{next(numbers)}.db"
        return shutil.copy(like, path) if like else path

    return new


def prepare(store):
    """Forty days are stored. Ten bad ones wait in a file and in a table, with some revisions."""
    new = pd.concat([days(38, 40).assign(actual=101.0), days(40, 50)])
    new.to_csv("new.csv", index=False)
    with contextlib.closing(sqlite3.connect("source.db")) as source:
        new.to_sql("log", source, index=False)
    with Audit(store) as audit:
        audit.ingest(days(0, 40))
        return audit.coverage("series,day")


def sound_figures(store):
    with Audit(store) as audit:
        assert audit.check_store()["ok"].all()
        return audit.coverage("series,day")


def records(store):
    with Audit(store) as audit:
        alerts = audit.alerts(all=True)[["kind", "series", "slice", "fired_on", "status"]]
        return alerts.fillna("").to_numpy().tolist(), len(audit.corrections())


def some_of(steps, count=POINTS):
    """Evenly spread, and the last few, where the commits are."""
    return sorted({*np.linspace(1, steps, count - 3).astype(int).tolist(), steps - 2, steps - 1})


@pytest.mark.parametrize("name", COMMANDS)
def test_a_kill_at_any_point(name, store_url, new_store, receiver, cli):
    before = prepare(store_url)
    undisturbed = new_store(store_url)
    code, steps, said = interrupted([*COMMANDS[name], "--store", undisturbed])
    assert code == 0, said
    after, notices = sound_figures(undisturbed), {request.id for request in receiver.requests}
    assert (name == "check") == bool(notices)

    for point in some_of(steps, 7 if name == "report" else POINTS):
        store = new_store(store_url)
        command = [*COMMANDS[name], "--store", store]
        receiver.requests.clear()
        Path("report.zip").unlink(missing_ok=True)
        assert interrupted(command, at=point)[0] == -9
        figures = sound_figures(store)
        assert figures.equals(before) or figures.equals(after)
        if not Path("report.zip").exists():
            assert cli(*command).code == 0
        assert sound_figures(store).equals(after)
        assert records(store) == records(undisturbed)
        assert len({request.id for request in receiver.requests}) == len(notices)
        if name == "report":
            assert cli("verify", "report.zip", "--figures-only").code == 0
            with Audit(store) as audit:
                assert len(audit.reports()) >= 1


@pytest.mark.parametrize("upgrade", [False, True], ids=["creation", "upgrade"])
def test_a_kill_during_a_migration(upgrade, store_url, new_store, cli, monkeypatch):
    hourly_log(2).to_csv("new.csv", index=False)
    template = None
    if upgrade:
        template = store_url
        with monkeypatch.context() as older, Audit(template) as audit:
            older.setattr(engine, "migrate", lambda connection: migrate(connection, "0001"))
            with audit.store.write() as connection:
                events.append(connection, "earlier", {}, actor=audit.actor, now=0)
    command = ["ingest", "new.csv"]
    _, steps, _ = interrupted([*command, "--store", new_store(template)])
    for point in some_of(steps):
        store = new_store(template)
        assert interrupted([*command, "--store", store], at=point)[0] == -9
        assert cli(*command, "--store", store).code == 0
        assert sound_figures(store)["n"].sum() == 48
        with Audit(store) as audit:
            assert len(audit.events(kinds=["earlier"])) == upgrade


@pytest.mark.parametrize("name", ["ingest", "sync", "check"])
def test_the_database_going_away(name, postgres, receiver, cli):
    template = postgres.new_database()
    before = prepare(template)
    undisturbed = postgres.new_database(template)
    _, steps, _ = interrupted([*COMMANDS[name], "--store", undisturbed])
    after = sound_figures(undisturbed)
    for point in (steps // 4, steps // 2, 3 * steps // 4):
        command = [*COMMANDS[name], "--store", store := postgres.new_database(template)]
        code, _, said = interrupted(command, at=point, by=postgres.stop)
        postgres.start()
        assert code == 3, said
        assert "could not be used" in said
        figures = sound_figures(store)
        assert figures.equals(before) or figures.equals(after)
        assert cli(*command).code == 0
        assert sound_figures(store).equals(after)


@pytest.fixture
def small_disk():
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=150m", "tmpfs", folder]
        if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
            unavailable("A small disk cannot be mounted here")
        yield Path(folder)
        subprocess.run(["umount", "-l", folder], check=True)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_full_disk(kind, small_disk, cli, request):
    store = str(small_disk / "store.db")
    if kind == "postgresql":
        request.getfixturevalue("postgres")  # says so if it is not installed
        server = Postgres(small_disk)
        request.addfinalizer(server.remove)
        store = server.new_database()
    before = prepare(store)
    hourly_log(2000, series="large").to_csv("large.csv", index=False)
    filler = small_disk / "filler"
    with filler.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(small_disk).free - 2**20)
    code, _, said = interrupted(["ingest", "large.csv", "--store", store])
    assert code == 3, said
    assert "disk has room" in said
    filler.unlink()
    assert sound_figures(store).equals(before)
    assert cli("ingest", "large.csv", "--store", store).code == 0
    assert sound_figures(store)["n"].sum() == before["n"].sum() + 48_000
