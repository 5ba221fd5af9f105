"""The comparison of models and the weak spots, both of which follow from rows.csv."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bundles import issue, noisy_log

from covaudit.errors import InputError
from covaudit.report.verification import verify

pytestmark = pytest.mark.usefixtures("undrawn")


def pinball(quantile, forecast, actual):
    return np.maximum(quantile * (actual - forecast), (quantile - 1) * (actual - forecast))


def test_models_are_compared_on_shared_bounds_and_medians_against_the_oldest(sqlite_audit):
    log, wis = noisy_log(120, freq="D"), {}
    centre = (log["lower"] + log["upper"]) / 2
    for model, first, shift in (("old", 0, 0), ("new", 20, 2)):
        bounds = {"q0.05": log["lower"], "q0.5": centre, "q0.95": log["upper"]}
        bounds = {name: values + shift for name, values in bounds.items()}
        rows = log[["series", "target_time", "actual"]].assign(model=model, point=centre, **bounds)
        sqlite_audit.ingest(rows[first:], unit="MW")
        losses = [pinball(float(q[1:]), bound, log["actual"])[20:] for q, bound in bounds.items()]
        wis[model] = 2 * np.mean(losses)
    made = issue(sqlite_audit)
    (line,) = made.results["comparison"]
    assert [line[n] for n in ("model", "n", "verdict")] == ["new", 100, "worse"]
    assert [line["wis"], line["wis_against"]] == pytest.approx([wis["new"], wis["old"]])
    assert "Models. new is worse than old." in made.text
    assert "may conclude otherwise" not in made.text
    assert verify("report.zip").sound
    assert sqlite_audit.report_zip(1) == Path("report.zip").read_bytes()

    made.edit("results.json", lambda results: results["comparison"][0].update(verdict="better"))
    assert "comparison[0].verdict" in verify(made.reseal().save()).figures.detail
    assert "old is better than new" in issue(sqlite_audit, "other.zip", against="new").text
    with pytest.raises(InputError, match="Their models are: new, old"):
        issue(sqlite_audit, against="newest")


@pytest.mark.parametrize(("quantile", "verdict"), [(0.9, "worse"), (1, "unclear")])
def test_a_comparison_has_each_quantile_or_says_that_it_lacks_some(sqlite_audit, quantile, verdict):
    """An unpaired quantile is a one-sided track, except for 0 and 1, and as 0.2 loaded it."""
    log = noisy_log(30, freq="D")
    for model, shift in (("old", 0), ("new", 500)):
        rows = log[["series", "target_time", "actual"]].assign(model=model)
        values = {0.05: log["lower"], 0.95: log["upper"], quantile: log["upper"] + 1 + shift}
        if quantile == 1:  # its loss is that of actuals above it
            values[1] = log["lower"] - shift
        sqlite_audit.ingest(pd.concat(rows.assign(quantile=q, value=v) for q, v in values.items()))
    assert sqlite_audit.compare(against="old")["verdict"].dropna().tolist() == ["worse"]
    made = issue(sqlite_audit, against="old")
    assert made.results["comparison"][0]["verdict"] == verdict
    assert ("may conclude otherwise" in made.text) == (verdict == "unclear")
    assert verify("report.zip").sound


def test_a_weak_spot_has_the_periods_figures_and_its_feature_in_the_rows(sqlite_audit):
    log, random = noisy_log(300), np.random.default_rng(1)
    log["heat"], log["noise"] = random.uniform(0, 40, (2, len(log))).round(1)
    log.loc[(log["heat"] > 34) & (random.random(len(log)) < 0.5), "actual"] = 500
    sqlite_audit.ingest(log.drop(columns="weather"), feature=["heat", "noise"])
    made = issue(sqlite_audit, since="2024-10-01")
    ((term,),) = (spot["terms"] for spot in made.track["weak_spots"])
    assert (term["feature"], term["relation"]) == ("heat", ">")
    (threshold,) = term["values"]
    assert 32 <= threshold <= 36
    period = log[log["target_time"] >= pd.Timestamp("2024-10-01", tz="UTC")]
    hits = period["actual"].between(period["lower"], period["upper"])[period["heat"] > threshold]
    assert f"this band covers {hits.mean():.1%} (n = {len(hits)})" in made.text
    assert [name for name in made.rows[0] if name.startswith("feature")] == ["feature:heat"]
    assert verify("report.zip").sound
    assert sqlite_audit.report_zip(1) == Path("report.zip").read_bytes()
