import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from logs import hourly_log

from covaudit.threads import Backlog, mapped


def test_mapped_keeps_the_order_and_raises_what_a_job_raised():
    def slow_first(number):
        time.sleep(0.05 * (number == 1))
        return 1 / number

    results = mapped(slow_first, [1, 2, 4, 0, 5])
    assert [next(results) for _ in range(3)] == [1, 0.5, 0.25]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_no_job_runs_after_one_has_failed():
    backlog, done = Backlog(5), []
    for job in (lambda: done.append(1), lambda: 1 / 0, lambda: done.append(3)):
        backlog.add(job)
    with pytest.raises(ZeroDivisionError):
        backlog.wait()
    backlog.close()
    assert done == [1]


def test_ctrl_c_does_not_leave_a_job_running_after_close():
    backlog, begun, done = Backlog(5), threading.Event(), []

    def interrupted_twice():
        begun.set()
        for _ in range(2):
            time.sleep(0.2)
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.2)
        done.append("running")

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    backlog.add(interrupted_twice)
    backlog.add(done.append, "waiting")
    begun.wait()
    with pytest.raises(KeyboardInterrupt):
        backlog.close()
    signal.signal(signal.SIGINT, usual)
    assert done == ["running"]


def test_a_load_works_after_the_main_thread_has_ended(tmp_path):
    hourly_log(1).to_csv(tmp_path / "log.csv")
    program = """
import atexit, covaudit
audit = covaudit.open("late.db")
audit.ingest("log.csv", dry_run=True)
atexit.register(lambda: print(audit.ingest("log.csv")["loaded"].sum()))
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"24"], done.stderr
