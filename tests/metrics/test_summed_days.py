"""`compare` from daily cells must equal `compare` from rows, and both a plain calculation."""

import numpy as np
import pandas as pd
import pytest
from logs import hourly_log

from covaudit.metrics import scoring

QUANTILES = {"old": [0.05, 0.1, 0.5, 0.9, 0.95], "new": [0.1, 0.5, 0.75, 0.9, 0.95]}
KEY = ["series", "target_time"]


def ragged_log(seed):
    """Two models. Some days are whole, and others lack forecasts, single quantiles or actuals."""
    random, parts = np.random.default_rng(seed), []
    targets = pd.concat(hourly_log(12, series=name)[KEY] for name in "ab").reset_index(drop=True)
    targets["actual"] = random.normal(size=len(targets)).round(1)
    targets.loc[random.random(len(targets)) < 0.05, "actual"] = np.nan
    for model, quantiles in QUANTILES.items():
        own = targets[random.random(len(targets)) > 0.02]
        centre = random.normal(0, 0.3, len(own))
        for quantile in quantiles:
            value = (centre + 3 * quantile + random.normal(-1.5, 0.03, len(own))).round(1)
            parts.append(own.assign(model=model, quantile=quantile, value=value))
    log = pd.concat(parts, ignore_index=True)
    return log[(log["quantile"] != 0.5) | (random.random(len(log)) > 0.02)]


def wis_by_model(log):
    log = log.dropna()
    loss = 2 * ((log["actual"] < log["value"]) - log["quantile"]) * (log["value"] - log["actual"])
    return loss.groupby([log[key] for key in ("model", *KEY)]).mean().groupby("model").mean()


@pytest.mark.parametrize("seed", range(2))
def test_a_ragged_log_scores_as_in_pandas_and_as_row_by_row(sqlite_audit, seed):
    log = ragged_log(seed)
    sqlite_audit.ingest(log.drop(columns="actual"))
    sqlite_audit.ingest(log[[*KEY, "actual"]].drop_duplicates().dropna())
    shared = log[log.groupby([*KEY, "quantile"])["model"].transform("size") == 2]
    for options, rows in (({}, log), ({"common": True}, shared), ({"against": "old"}, shared)):
        table = sqlite_audit.compare("model", **options)
        assert table["wis"].tolist() == pytest.approx(wis_by_model(rows).tolist())
        by_row = sqlite_audit.compare("model", as_of="2040-01-01", **options)
        pd.testing.assert_frame_equal(table, by_row)


def test_equally_many_targets_are_not_the_same_targets(sqlite_audit):
    sqlite_audit.ingest(hourly_log(1, model="old", misses=[0]).drop(index=1))
    sqlite_audit.ingest(hourly_log(1, model="new", misses=[0]).drop(index=0))
    assert not sqlite_audit.compare()["same_targets"].any()
    assert sqlite_audit.compare(common=True)[["n", "wis"]].to_numpy().ravel() == pytest.approx(
        [22, 1] * 2
    )


@pytest.mark.parametrize("as_of", [None, "2040-01-01"])
def test_a_reissue_is_no_other_target(sqlite_audit, as_of):
    def issue(log, hours):
        sqlite_audit.ingest(log.assign(issued_at=log["target_time"] - pd.Timedelta(hours=hours)))

    log = hourly_log(2, model="old", horizon="next day")
    issue(pd.concat([log, log.assign(model="new")]), 24)
    issue(log[:30].assign(model="new", upper=120.0), 12)
    table = sqlite_audit.compare(as_of=as_of)
    assert table[["n", "same_targets"]].to_numpy().tolist() == [[78, True], [48, True]]
    issue(hourly_log(3, model="new", horizon="next day")[48:], 24)
    assert not sqlite_audit.compare(as_of=as_of)["same_targets"].all()


def test_whole_days_are_compared_without_their_rows(audit, monkeypatch):
    audit.ingest(hourly_log(9, model="old", misses=[5]))
    audit.ingest(hourly_log(8, model="new", misses=[5], upper=120.0))
    audit.exclude(since="2024-01-02", until="2024-01-02", reason="outage")
    monkeypatch.delattr(scoring, "scored_rows")
    assert audit.compare(against="old")["wis"].tolist() == pytest.approx([1.5, 1 + 10 / 168])
