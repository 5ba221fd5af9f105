import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from logs import hourly_log, only
from scipy.stats import norm

from covaudit.errors import InputError

DAYS = 120
HALF_WIDTH = norm.ppf(0.95)


def noisy_log(scale=1.0, days=DAYS, **columns):
    actual = np.random.default_rng(5).standard_normal(24 * days) * scale
    return hourly_log(days, lower=-HALF_WIDTH, upper=HALF_WIDTH, actual=actual, **columns)


def test_plan_needs_no_store_and_creates_none(cli):
    (row,) = cli("plan", "--level", "90", "--size", 19, "--format", "json").json
    assert (row["level"], row["tolerance"], row["n_minimum"], row["rank"]) == (0.9, 0.01, 9, 18)
    assert row["coverage_mean"] == pytest.approx(18 / 20)
    assert row["chance_short"] == pytest.approx(0.89**19 + 19 * 0.89**18 * 0.11)
    assert row["n_needed"] == pytest.approx(0.09 * (norm.ppf(0.95) / 0.01) ** 2, rel=0.01)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        ([], "--level 0.9"),
        (["--level", "high"], "0.9, 90 or 90%"),
        (["--level", "0.9", "--tolerance", "0.5"], "0.005 or 0.5%"),
        (["--level", "0.9", "--tolerance", "1"], "0.01 or 1%"),
        (["--level", "0.9", "--tolerance", "0"], "0.005 or 0.5%"),
        (["--level", "0.9", "--confidence", "100%"], "under 100%"),
        (["--level", "0.9", "--size", "0"], "whole number from 1"),
    ],
)
def test_bad_input_names_the_cure(cli, arguments, cure):
    ran = cli("plan", *arguments)
    assert (ran.code, ran.out) == (2, "")
    assert cure in ran.err


def test_too_few_scores_are_said_to_force_a_full_set(cli):
    assert "the set full. It takes 9" in cli("plan", "--level", "0.9", "--size", 8).err


def test_the_distribution_is_a_density_about_the_mean(sqlite_audit):
    promise = sqlite_audit.promise(0.9)
    coverage, density = promise.distribution(100).to_numpy().T
    assert np.trapezoid(density, coverage) == pytest.approx(1, abs=0.001)
    assert np.average(coverage, weights=density) == pytest.approx(91 / 101, abs=0.0002)
    assert promise.distribution(8).empty


def test_shuffled_splits_keep_the_guarantee_under_drift_and_ordered_ones_do_not(audit):
    audit.ingest(noisy_log(scale=np.geomspace(1, 30, 24 * DAYS)))
    table = audit.plan_track().splits(300).set_index("order")
    figures = ["coverage_mean", "coverage_low", "coverage_high"]
    assert table.loc["exact", "coverage_mean"] == 271 / 301
    assert list(table.loc["shuffled", figures]) == pytest.approx(
        list(table.loc["exact", figures]), abs=0.007
    )
    # Errors grow by a factor of 1.48 from one window to the next, and 2Φ(1.645/1.48) − 1 = 0.73.
    assert table.loc["time-ordered", "coverage_mean"] == pytest.approx(0.73, abs=0.03)


def test_ordered_splits_test_only_forecasts_issued_after_the_calibration(sqlite_audit):
    sqlite_audit.ingest(noisy_log(days=5))
    first = sqlite_audit.plan_track().log.first_informed()
    # Day 1 ends at the start of day 2, which is when day 3's forecasts count as issued.
    assert set(first[:24]) == {48}


def test_a_group_under_the_average_is_mended_by_its_own_threshold(sqlite_audit):
    hot = np.arange(24 * DAYS) % 5 == 0
    log = noisy_log(np.where(hot, 3, 1), weather=np.where(hot, "hot", "mild"))
    sqlite_audit.ingest(log, group="weather")
    table = sqlite_audit.plan_track().groups(size=500).set_index("group")
    sizes = log["actual"].abs()
    expected = (sizes <= sizes.quantile(0.9)).groupby(log["weather"]).mean()
    assert dict(table["coverage_marginal"]) == pytest.approx(dict(expected), abs=0.01)
    assert table["coverage_mondrian"].between(0.895, 0.915).all()
    hours = sqlite_audit.plan_track().groups("hour", size=24)
    assert (hours["chance_too_small"] == 1).all()
    assert hours["coverage_mondrian"].equals(hours["coverage_marginal"])


def test_87_percent_is_unusual_only_where_misses_are_independent(sqlite_audit):
    runs = noisy_log(series="runs")
    runs["actual"] = np.repeat(runs["actual"].to_numpy()[:DAYS], 24)
    sqlite_audit.ingest(pd.concat([noisy_log(series="independent"), runs]))
    months = {
        series: sqlite_audit.plan_track({"series": series}).normal("87%").iloc[1]
        for series in ("independent", "runs")
    }
    assert months["independent"]["unusual"]
    assert months["independent"]["coverage_low"] == pytest.approx(0.882, abs=0.006)
    assert not months["runs"]["unusual"]


def test_the_newest_week_is_judged_by_its_own_count_and_cannot_vouch_for_itself(sqlite_audit):
    log = noisy_log(np.where(np.arange(24 * DAYS) >= 24 * (DAYS - 7), 2, 1))
    sqlite_audit.ingest(log)
    week = sqlite_audit.plan_track().normal().iloc[0]
    assert week["coverage_observed"] == (log["actual"][-168:].abs() <= HALF_WIDTH).mean()
    assert (week["unusual"], week["chance_as_low"]) == (True, 0)


def test_a_deeper_drop_shows_sooner_and_a_rise_is_refused(sqlite_audit):
    sqlite_audit.ingest(noisy_log())
    plan = sqlite_audit.plan_track()
    table = plan.drops()
    assert table["coverage"].tolist() == [0.86, 0.8, 0.7]
    assert (np.diff(table["periods_median"]) < 0).all()
    with pytest.raises(InputError, match="under the level"):
        plan.drops([0.95])


def set_log(**columns):
    rng = np.random.default_rng(2)
    probabilities = rng.dirichlet([4, 4, 0.15], 1500).round(6)
    labels = [rng.choice(list("abc"), p=row / row.sum()) for row in probabilities]
    return pd.DataFrame(
        {
            "target_time": pd.date_range("2024-01-01", periods=1500, freq="h", tz="UTC"),
            "level": 0.9,
            "prediction_set": "a|b",
            "probabilities": [json.dumps(dict(zip("abc", p, strict=True))) for p in probabilities],
            "actual": labels,
        }
        | columns
    )


def test_a_rare_class_is_under_covered_beneath_a_good_average(sqlite_audit):
    sqlite_audit.ingest(set_log())
    plan = sqlite_audit.plan_track()
    assert plan.splits(200)["coverage_mean"][1] == pytest.approx(181 / 201, abs=0.004)
    rare = only(plan.groups(size=100).query("by == 'class' and group == 'c'"))
    assert rare["coverage_marginal"] < 0.5
    assert rare["chance_too_small"] > 0.99
    assert rare["coverage_mondrian"] > 0.99


def test_what_a_track_cannot_answer_is_said_and_the_rest_is_printed(cli):
    set_log().drop(columns="probabilities").to_csv("sets.csv", index=False)
    cli("ingest", "sets.csv")
    ran = cli("plan", "--where", "level=0.9")
    assert ran.code == 0
    assert "only from class probabilities" in ran.err
    assert "periods_median" in ran.out
    short = cli("plan", "--until", "2024-01-10", "--observed", "87")
    assert short.code == 2
    assert "This track has 10 and 72. Load more history." in short.err


def test_the_command_prints_what_python_returns(cli, sqlite_audit):
    sqlite_audit.ingest(pd.concat([noisy_log(), noisy_log(series="south")]))
    store = ("--store", sqlite_audit.store.name)
    printed = cli("plan", "--where", "series=south", "--observed", 87, "--format", "json", *store)
    assert printed.json == sqlite_audit.plan_track({"series": "south"}).normal(87).to_dict(
        "records"
    )
    assert "2 match: (north" in cli("plan", "--show", "splits", *store).err
