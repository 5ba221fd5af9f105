import numpy as np
import pandas as pd
import pytest
from drifting import load_log, short_series

from covaudit.conformal.recipe import Recipe
from covaudit.corrections.log_reader import read_logs
from covaudit.corrections.pools import earned_pool, pools_of
from covaudit.store.catalog import Catalog


def pools(audit, until=None):
    with audit.store.read() as connection:
        catalog = Catalog.read(connection)
        return {
            name: earned_pool(
                [*read_logs(connection, catalog, dict.fromkeys(tracks))], Recipe(), until
            )
            for name, tracks in pools_of(catalog, catalog.audited_tracks()).items()
        }


def trials(pool):
    return [*pool.trials_of(pool.tracks)]


def served_coverage(trials):
    return np.mean([trial.sides[1].hit[-12:] for trial in trials])


def test_short_series_of_any_size_share_one_margin(sqlite_audit):
    others = short_series(100, coverage=0.9, seed=1, model="arima"), load_log(10)
    sqlite_audit.ingest(pd.concat([short_series(100), others[0]]))
    sqlite_audit.ingest(others[1])
    found = pools(sqlite_audit)
    narrow, right = found.pop("ets, horizon 1, 90%"), found.pop("arima, horizon 1, 90%")
    assert not found
    assert (narrow.verdict.outcome, right.verdict.outcome) == ("restores", "no change")
    # A normal's 90% half-width is 1.645, and its 75% one 1.150.
    assert narrow.rule.margin == pytest.approx([1.645 / 1.150 - 1] * 2, abs=0.1)
    assert served_coverage(trials(narrow)) == pytest.approx(0.9, abs=0.02)
    row = narrow.summary()
    assert (row["series"], row["n"], row["recommended"]) == (None, 3600, True)
    assert row["picp_before"] == pytest.approx(0.75, abs=0.02)


def test_only_the_group_that_fails_is_corrected(sqlite_audit):
    parts = (
        short_series(60, coverage=0.7, dept="toys"),
        short_series(60, coverage=0.9, seed=1, dept="food"),
    )
    sqlite_audit.ingest(pd.concat(parts), map={"series": "dept,series"})
    (pool,) = pools(sqlite_audit).values()
    assert (pool.recipe.by, pool.recipe.only, pool.verdict.recommended) == ("dept", ["toys"], True)
    toys, food = (
        [t for t in trials(pool) if t.log.series.labels["dept"] == d] for d in ("toys", "food")
    )
    assert served_coverage(toys) == pytest.approx(0.9, abs=0.03)
    assert all((trial.result.upper == trial.log["upper"]).all() for trial in food)


def test_a_pool_sees_nothing_of_the_future(sqlite_audit):
    log = short_series(20)
    sqlite_audit.ingest(log[log.target_time < "2023"])
    (then,) = pools(sqlite_audit).values()
    sqlite_audit.ingest(log[log.target_time >= "2023"].assign(actual=0.5))
    (now,) = pools(sqlite_audit, until=(pd.Timestamp("2022-12-31") - pd.Timestamp(0)).days).values()
    assert (now.rule, now.verdict) == (then.rule, then.verdict)
    for earlier, later in zip(trials(then), trials(now), strict=True):
        np.testing.assert_array_equal(earlier.result.upper, later.result.upper[:24])
