"""Commands run in processes of their own, to be killed, starved of disk or run side by side."""

import contextlib
import io
import multiprocessing
import os
import signal
import time

import numpy as np
import sqlalchemy as sa
from logs import hourly_log

from covaudit.actions.audit import Audit
from covaudit.cli.main import main

_FIRST_DAY = np.datetime64("2024-01-01")

# Forked from one server that has the imports done, so that each start takes milliseconds.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        *("covaudit.actions.audit", "covaudit.cli.main", "covaudit.ingest.loading.pipeline"),
        *("covaudit.ingest.sources", "covaudit.settings.file", "covaudit.monitoring.check"),
        *("alembic.command", "psycopg", "scipy.special", "altair", "httpx"),
    ]
)


def interrupted(arguments, *, at=None, by=None):
    """Run a command, and at its `at`th step on a database kill it or call `by`.

    Returns its exit code, the number of steps that it took and what it said.
    """
    steps, (inbox, outbox) = processes.Value("i", 0, lock=False), processes.Pipe()
    work = (os.getcwd(), dict(os.environ), arguments, at, by is None, steps, outbox)
    process = processes.Process(target=_run, args=work)
    process.start()
    outbox.close()
    said = ""
    with contextlib.suppress(EOFError):
        while (said := inbox.recv()) is None:
            by()
            inbox.send("go on")
    process.join()
    return process.exitcode, steps.value, said


def _run(folder, environment, arguments, at, kill, steps, pipe):
    os.chdir(folder)
    os.environ.update(environment)

    def step(*_):
        steps.value += 1
        if steps.value == at and kill:
            os.kill(os.getpid(), signal.SIGKILL)
        elif steps.value == at:
            pipe.send(None)
            pipe.recv()

    for name in ("before_cursor_execute", "commit"):
        sa.event.listen(sa.Engine, name, step)
    sa.event.listen(sa.Pool, "checkin", step)  # just after a commit
    said = io.StringIO()
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(said):
            main([str(word) for word in arguments])
    finally:
        pipe.send(said.getvalue())


def day_of(series, day):
    """A day that is healthy but for the three weeks from day 40."""
    start = str(_FIRST_DAY + day)
    misses = range(14) if 40 <= day < 61 else [day % 24, (7 * day + 3) % 24]
    return hourly_log(1, series=series, start=start, misses=misses)


def load_days(store, own_series, until):
    """Load day after day of one's own series and of one that the other loader has too."""
    day = 0
    with Audit(store) as audit:
        while time.time() < until or day < 45:
            for series in (own_series, "shared"):
                assert audit.ingest(day_of(series, day))["rejected"].sum() == 0
            day += 1
    return day


def keep_checking(store, config, environment, until):
    os.environ.update(environment)
    runs = 0
    with Audit(store, config=config) as audit:
        while time.time() < until:
            assert audit.run_check() == []
            runs += 1
    return runs
