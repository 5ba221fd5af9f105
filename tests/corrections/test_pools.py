import numpy as np
import pandas as pd
import pytest
from drifting import load_log, short_series

from covaudit.conformal.recipe import Recipe
from covaudit.corrections.log_reader import read_logs
from covaudit.corrections.pools import earned_pool, pools_of
from covaudit.errors import InputError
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


@pytest.fixture
def fleet(sqlite_audit):
    """Two horizons of 100 series and 36 months each, whose 90% bands cover 75%."""
    log = short_series(100)
    sqlite_audit.ingest(pd.concat([log, log.assign(horizon="2")]))
    return sqlite_audit


def limit_pools(monkeypatch, rows):
    for name in ("MOST_POOLED_ROWS", "SAMPLE_ROWS"):
        monkeypatch.setattr(f"covaudit.corrections.pool_samples.{name}", rows)


def test_pools_that_fit_one_at_a_time_are_replayed_whole(fleet, monkeypatch):
    together = fleet.recalibrate()
    assert together["series"].isna().sum() == 2
    limit_pools(monkeypatch, 3600)
    pd.testing.assert_frame_equal(fleet.recalibrate(), together)


def test_a_pool_too_large_is_learned_from_a_sample_and_serves_all(fleet, monkeypatch, tmp_path):
    limit_pools(monkeypatch, 60 * 36)
    asked = {"where": {"horizon": "1"}, "pooled": True}
    (row,) = fleet.recalibrate(**asked).to_dict("records")
    assert (row["n"], row["verdict"]) == (60 * 36, "restores")
    assert row["reason"].endswith("from a sample of 60 of the 100 tracks.")
    assert row["suggestion"].endswith("all 100 tracks. These figures are of a sample of 60.")
    with pytest.raises(InputError, match="only a sample"):
        fleet.recalibrate(**asked, rows=tmp_path / "rows.csv")

    for name in short_series(100)["series"].unique()[:8]:
        rows = fleet.replay_rows(where={"horizon": "1", "series": name}, pooled=True)
        assert (rows["series"].tolist(), rows["corrected"].iloc[-1]) == ([name] * 36, True)


def test_a_small_pool_is_whole_beside_a_sampled_one(sqlite_audit, monkeypatch):
    log = short_series(100)
    few = log["series"].isin(log["series"].unique()[:5])
    sqlite_audit.ingest(log.assign(actual=log["actual"].mask(few, log["actual"].abs().round())))
    limit_pools(monkeypatch, 30 * 36)
    assert sorted(sqlite_audit.recalibrate(pooled=True)["n"]) == [5 * 36, 25 * 36]
