import os
from functools import partial

import pytest

from covaudit import processes


@pytest.fixture(autouse=True)
def one_helper(monkeypatch):
    monkeypatch.setattr(processes, "_helpers", lambda: 1)


def mapped(function, items):
    with processes.Workers(len(items)) as workers:
        for item in items:
            workers.add(partial(function, item))
            workers.catch_up()
        return workers.results()


def test_results_come_in_order_and_some_from_a_helper():
    numbers, workers = zip(*mapped(lambda n: (n, os.getpid()), range(9)), strict=True)
    assert numbers == tuple(range(9))
    assert set(workers) - {os.getpid()}


def test_the_work_of_a_helper_that_dies_is_done_here():
    here = os.getpid()
    doubled = mapped(lambda n: 2 * n if os.getpid() == here else os._exit(1), range(5))
    assert list(doubled) == [0, 2, 4, 6, 8]


def test_an_error_is_raised_as_it_would_be_without_helpers():
    with pytest.raises(ZeroDivisionError):
        list(mapped(lambda n: 1 / n, range(5)))
