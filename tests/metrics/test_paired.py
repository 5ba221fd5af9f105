import numpy as np
import pandas as pd
import pytest
from logs import hourly_log, only
from rivals import rival_log, verdicts
from scipy.stats import norm


def quantile_log(model, quantiles, *, days=range(40), spread=1.0):
    actual = np.random.default_rng(1).normal(size=60)
    stamps = pd.date_range("2024-01-01", periods=60)
    rows = [
        (model, stamps[day], quantile, spread * norm.ppf(quantile), actual[day])
        for day in days
        for quantile in quantiles
    ]
    return pd.DataFrame(rows, columns=["model", "target_time", "quantile", "value", "actual"])


def wis_by_target(log):
    loss = 2 * ((log["actual"] < log["value"]) - log["quantile"]) * (log["value"] - log["actual"])
    return loss.groupby(log["target_time"]).mean()


def rival(audit, **options):
    return only(audit.compare("model", against="old", **options).query("model == 'new'"))


def test_the_difference_is_on_the_targets_and_quantiles_that_both_gave(audit):
    audit.ingest(quantile_log("old", [0.05, 0.1, 0.5, 0.9, 0.95]))
    audit.ingest(quantile_log("new", [0.05, 0.25, 0.5, 0.75, 0.95], days=range(10, 60), spread=4))
    audit.ingest(quantile_log("third", [0.1, 0.9], days=range(12)))
    old, new = (
        wis_by_target(quantile_log("", [0.05, 0.5, 0.95], days=range(10, 40), spread=spread))
        for spread in (1, 4)
    )
    row = rival(audit)
    assert row[["n", "wis", "wis_against", "difference", "skill"]].tolist() == pytest.approx(
        [30, new.mean(), old.mean(), (new - old).mean(), 1 - new.mean() / old.mean()]
    )
    assert row["verdict"] == "worse"
    # It is never narrower than Student's interval for independent days.
    assert row["difference_high"] - row["difference"] >= 2.045 * (new - old).sem()
    assert only(audit.compare(against="new").query("model == 'old'"))["verdict"] == "better"


def test_one_forecast_given_as_other_quantiles_scores_the_same(sqlite_audit):
    sqlite_audit.ingest(quantile_log("old", [0.05, 0.95]))
    sqlite_audit.ingest(quantile_log("new", [0.05, 0.25, 0.5, 0.75, 0.95]))
    shared = wis_by_target(quantile_log("", [0.05, 0.95])).mean()
    assert sqlite_audit.compare(common=True)["wis"].tolist() == pytest.approx([shared] * 2)
    assert rival(sqlite_audit)[["difference", "verdict"]].tolist() == [0, "unclear"]


@pytest.mark.parametrize(("days", "verdict"), [(6, "unclear"), (7, "better")])
def test_a_verdict_takes_a_week(sqlite_audit, days, verdict):
    sqlite_audit.ingest(hourly_log(days, model="old"))
    sqlite_audit.ingest(hourly_log(days, model="new", lower=95.0, upper=105.0))
    assert rival(sqlite_audit)[["skill", "verdict"]].tolist() == [pytest.approx(0.5), verdict]


@pytest.mark.parametrize("hedger", ["old", "new"])
def test_an_infinite_band_leaves_no_difference(sqlite_audit, hedger):
    log = pd.concat([hourly_log(9, model=model, misses=[3]) for model in ("old", "new")])
    log.loc[(log["model"] == hedger) & (log["actual"] > 100), "upper"] = np.inf
    sqlite_audit.ingest(log)
    row = rival(sqlite_audit)
    assert pd.isna(row["difference"])
    assert row["verdict"] == "unclear"


def test_units_are_not_pooled(sqlite_audit):
    for series, unit in (("load", "MW"), ("price", "EUR")):
        sqlite_audit.ingest(hourly_log(9, series=series, model="old"), unit=unit)
        sqlite_audit.ingest(hourly_log(9, series=series, model="new", lower=99.0), unit=unit)
    row = rival(sqlite_audit)
    assert pd.isna(row["difference"])
    assert row["verdict"] == "unclear"


def test_plain_compare_warns_of_a_model_that_forecast_only_the_easy_days(cli):
    old = hourly_log(20, model="old", misses=range(100))
    new = hourly_log(10, model="new", start="2024-01-11", lower=80.0)
    pd.concat([old, new]).to_csv("log.csv", index=False)
    cli("ingest", "log.csv")
    wis = {row["model"]: row["wis"] for row in cli("compare", "--format", "json").json}
    assert wis["new"] < wis["old"]
    assert "forecast different targets" in cli("compare").err
    assert "different" not in cli("compare", "--common").err
    said = cli("compare", "--against", "old").err
    assert "new is worse than old. Its WIS is 1.5 and old's 1, so 50.0% higher" in said
    assert "Their models are: new, old" in cli("compare", "--against", "olde").err
    assert "has no rival" in cli("compare", "--against", "old", "--where", "model=old").err


def test_series_that_move_together_count_as_one(sqlite_audit):
    log = rival_log(np.random.default_rng(0), days=60, per_day=1)
    sqlite_audit.ingest(pd.concat([log.assign(series=f"copy {n}") for n in range(20)]))
    alone, pooled = rival(sqlite_audit, where={"series": "copy 0"}), rival(sqlite_audit)
    ends = ["difference_low", "difference_high"]
    assert pooled[ends].tolist() == pytest.approx(alone[ends].tolist())


@pytest.mark.parametrize("series", [1, 50])
def test_equal_models_under_day_shocks_are_rarely_told_apart(series):
    shares = verdicts(400, series=series, days=90, per_day=2, persistence=0.7)
    assert shares["unclear"] >= 0.93


def test_a_band_that_is_too_narrow_is_found_within_a_year():
    assert verdicts(100, narrowed=0.7)["worse"] >= 0.9
