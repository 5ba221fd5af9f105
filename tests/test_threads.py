import subprocess
import sys
import time

import pytest
from logs import hourly_log

from covaudit.threads import ahead, mapped


def test_mapped_keeps_the_order_and_raises_what_a_job_raised():
    def slow_first(number):
        time.sleep(0.05 * (number == 1))
        return 1 / number

    results = mapped(slow_first, [1, 2, 4, 0, 5])
    assert [next(results) for _ in range(3)] == [1, 0.5, 0.25]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_mapped_draws_only_a_few_items_ahead():
    items = iter(range(100))
    assert next(mapped(str, items)) == "0"
    assert next(items) <= 3


def test_mapped_works_when_first_used_after_the_main_thread_has_ended():
    program = """
import atexit
from covaudit.threads import ahead, mapped
atexit.register(lambda: print(sum(mapped(abs, [-1, 2, -3, 4]))))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert done.stdout.split() == [b"10"], done.stderr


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


def test_items_drawn_ahead_keep_their_order_and_their_error():
    def items():
        yield from (1, None, 3)
        raise KeyError

    drawn = ahead(items())
    assert [next(drawn) for _ in range(3)] == [1, None, 3]
    with pytest.raises(KeyError):
        next(drawn)


def test_no_item_is_still_being_drawn_once_the_caller_has_stopped():
    items = (time.sleep(0.05) for _ in range(3))
    drawn = ahead(items)
    next(drawn)
    drawn.close()
    assert len(list(items)) == 1
