"""The dependence-aware interval, against its formula and against simulation."""

import math

import numpy as np
import pandas as pd
import pytest
from logs import hourly_log, only
from scipy import signal, stats

import covaudit
from covaudit.stats.design_effect import dependence, wilson


def by_the_formula(n, m, hits, rows):
    periods, total = len(n), sum(n)
    p = sum(m) / total
    u = [miss - p * count for count, miss in zip(n, m, strict=True)]
    binomial = total * p * (1 - p)
    freedom = min(periods - 1, max(3, math.floor(0.4 * periods ** (2 / 3))))
    cosine = sum(
        sum(x * math.cos(math.pi * j * (t + 0.5) / periods) for t, x in enumerate(u)) ** 2
        for j in range(1, freedom + 1)
    )
    within = periods / (periods - 1) * sum(x * x for x in u) / binomial
    size = rows / max(1, within, 2 / (freedom * binomial) * cosine)
    t, share = stats.t.ppf(0.975, freedom), hits / rows
    roots = np.roots([1 + t * t / size, -2 * share - t * t / size, share * share])
    return sorted(roots)


@pytest.fixture(scope="module")
def missed():
    rng = np.random.default_rng(5)
    return rng.random((400, 24)) < rng.beta(1, 8, (400, 1))


def bounds(table):
    return only(table)[["picp_low", "picp_high"]].tolist()


def test_a_cell_uses_its_trailing_365_days(missed):
    table = covaudit.coverage(hourly_log(400, misses=np.flatnonzero(missed)))
    expected = by_the_formula([24] * 365, missed.sum(axis=1)[-365:], (~missed).sum(), 9600)
    assert bounds(table) == pytest.approx(expected)


def test_a_week_and_a_day_borrow_from_their_history(missed, sqlite_audit):
    sqlite_audit.ingest(hourly_log(400, misses=np.flatnonzero(missed)))
    history = ([24] * 60, missed.sum(axis=1)[:60])
    week = sqlite_audit.coverage(since="2024-02-23", until="2024-02-29")
    assert bounds(week) == pytest.approx(by_the_formula(*history, (~missed[53:60]).sum(), 168))
    day = sqlite_audit.coverage("day", until="2024-02-29").iloc[[9]]
    assert bounds(day) == pytest.approx(by_the_formula(*history, (~missed[9]).sum(), 24))


def test_copies_of_a_track_add_no_evidence(missed):
    log = hourly_log(60, misses=np.flatnonzero(missed[:60]))
    copies = pd.concat(log.assign(series=name) for name in "abc")
    assert bounds(covaudit.coverage(copies, by="model")) == pytest.approx(
        bounds(covaudit.coverage(log))
    )


def test_a_few_days_say_little():
    low, high = bounds(covaudit.coverage(hourly_log(3, misses=[0, 1, 24, 25, 48, 49])))
    assert low < 0.5 < 0.95 < high


@pytest.mark.parametrize("persistence", [0, 0.8, 0.95])
def test_it_holds_the_truth_when_misses_come_in_runs(persistence):
    noise = np.random.default_rng(11).standard_normal((600, 24 * 100))
    errors = signal.lfilter([math.sqrt(1 - persistence**2)], [1, -persistence], noise)[:, 240:]
    misses = (abs(errors) > stats.norm.ppf(0.95)).reshape(600, 90, 24).sum(axis=2)
    found = dependence(np.full(misses.shape, 24), misses)
    rows = np.full(600, 90 * 24)
    low, high = wilson(rows - misses.sum(axis=1), rows, found.effect, found.freedom)
    assert 0.92 <= np.mean((low <= 0.9) & (high >= 0.9)) <= 0.995
