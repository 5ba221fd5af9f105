import numpy as np
import pandas as pd
import pytest
from logs import hourly_log, only
from scipy import stats

import covaudit
from covaudit.errors import InputError


def daily(actual, **columns):
    days = pd.date_range("2022-01-01", periods=len(actual))
    return pd.DataFrame({"date": days, "actual": actual, **columns})


def test_every_logged_quantile_is_counted_and_the_unpaired_are_tracks(audit):
    logged = {"p10": 10, "p50": 50, "p90": 90, "p95": 95, "p99": 80}
    actual = np.random.default_rng(1).permutation(np.tile(np.arange(1, 101), 3))
    audit.ingest(daily([*actual, None], **logged))
    coverage = audit.coverage()
    assert coverage.set_index("level").covered.to_dict() == {0.8: 243, 0.95: 285, 0.99: 240}
    table = audit.quantiles()
    assert table["quantile"].tolist() == [0.1, 0.5, 0.9, 0.95, 0.99]
    assert table.n.tolist() == [300] * 5
    assert table.under.tolist() == pytest.approx([0.09, 0.49, 0.89, 0.94, 0.79])
    assert table.at_most.tolist() == pytest.approx([0.1, 0.5, 0.9, 0.95, 0.8])
    losses = [
        np.where(actual > bound, tau * (actual - bound), (1 - tau) * (bound - actual)).mean()
        for tau, bound in zip(table["quantile"], logged.values(), strict=True)
    ]
    assert table.pinball.tolist() == pytest.approx(losses)
    assert table.off.tolist() == [False] * 4 + [True]
    assert only(audit.compare()).wis == pytest.approx(2 * np.mean(losses))


@pytest.mark.parametrize("is_long", [False, True])
def test_a_quantile_at_the_level_of_a_band_has_a_track_and_counts_for_its_model(audit, is_long):
    log = daily(np.arange(1, 101), p5=5.5, p90=80.5, p95=95.5)
    audit.ingest(log.melt(["date", "actual"], var_name="quantile") if is_long else log)
    covered = audit.coverage().set_index(["model", "level"]).covered.to_dict()
    assert covered == {("default", 0.9): 90, ("default (upper)", 0.9): 80}
    table = audit.quantiles()
    assert (set(table.model), table.under.tolist()) == ({"default"}, [0.05, 0.8, 0.95])
    assert only(audit.quantiles(where={"model": "default (upper)"})).under == 0.8
    assert only(audit.compare(common=True)).wis == pytest.approx(2 * table.pinball.mean())


def test_a_count_ties_with_the_member_that_is_the_bound(sqlite_audit):
    members = {f"m{k}": k for k in range(1, 100)}
    sqlite_audit.ingest(daily([90], **members), members="m*", levels=["0.8"])
    assert sqlite_audit.quantiles().under.tolist() == [0, 0]


def test_true_quantiles_of_counts_are_seldom_off_and_shifted_ones_are(sqlite_audit):
    rng, taus = np.random.default_rng(2), (0.05, 0.25, 0.5, 0.75, 0.95)
    logs = [
        daily(rng.poisson(mean, 150), series=f"s{k}", model=model).assign(
            **{f"q{tau}": stats.poisson.ppf(tau, mean) + shift for tau in taus}
        )
        for k, mean in enumerate(rng.uniform(0.3, 8, 30))
        for model, shift in [("true", 0) if k % 3 else ("high", 3)]
    ]
    sqlite_audit.ingest(pd.concat(logs))
    any_off = sqlite_audit.quantiles().groupby(["model", "series"]).off.any()
    assert any_off["true"].sum() <= 1
    assert any_off["high"].all()


def test_a_quantile_that_two_tracks_hold_counts_once(sqlite_audit):
    log = daily([1, 2, 9], p5=0, p90=4, p95=5)
    sqlite_audit.ingest(log)
    before = sqlite_audit.quantiles()
    sqlite_audit.ingest(log, map={"upper": "p95"}, set={"level": 0.95})
    pd.testing.assert_frame_equal(sqlite_audit.quantiles(), before)


def test_wis_counts_a_lone_quantile_once_when_it_comes_again_as_a_bound(sqlite_audit):
    log = pd.DataFrame({"date": ["2024-01-01"] * 2 + ["2024-01-02"], "actual": 3, "value": 5})
    log["quantile"] = [0.1, 0.9, 0.9]
    sqlite_audit.ingest(log)
    before = sqlite_audit.compare()
    sqlite_audit.ingest(log[2:])
    assert sqlite_audit.tracks().level.tolist() == [0.8, 0.9]
    pd.testing.assert_frame_equal(sqlite_audit.compare(), before)


@pytest.mark.parametrize(("actual", "losses"), [(5, [0, 1, 0]), (0, [1, 3, 0]), (11, [0, 2, 2])])
def test_the_quantiles_0_and_1_are_scored(sqlite_audit, actual, losses):
    log = pd.DataFrame({"quantile": [0, 0.5, 1], "value": [1, 7 if actual else 6, 9]})
    sqlite_audit.ingest(log.assign(date="2024-01-01", actual=actual))
    assert sqlite_audit.quantiles().pinball.tolist() == losses
    assert only(sqlite_audit.compare()).wis == pytest.approx(2 * np.mean(losses))


def test_keys_selections_and_units(sqlite_audit):
    served = {"served_lower": 90, "served_upper": 130}
    sqlite_audit.ingest(hourly_log(2, misses=range(6), **served), unit="MW")
    sqlite_audit.ingest(hourly_log(1, series="price", upper=np.inf), unit="EUR")
    north = {"where": {"series": "north"}}
    assert sqlite_audit.quantiles("day", **north, raw=True).at_most.tolist() == [0, 0.75, 0, 1]
    assert sqlite_audit.quantiles(**north).at_most.tolist() == [0, 1]
    pooled = sqlite_audit.quantiles([])
    assert (pooled.n.tolist(), pooled.pinball.isna().all()) == ([72, 72], True)
    assert sqlite_audit.quantiles(since="2030-01-01").empty
    with pytest.raises(InputError, match="span all levels"):
        sqlite_audit.quantiles("level")


@pytest.mark.parametrize(
    "rounded",
    [lambda bound: bound, np.float32, lambda bound: bound.round(2)],
    ids=["64", "32", "2"],
)
def test_width_bins_ignore_rounding_but_not_a_real_step(rounded):
    centre = np.random.default_rng(3).uniform(0, 1000, 200)

    def bins(half):
        log = daily(centre, lower=rounded(centre - half), upper=rounded(centre + half), level=0.9)
        return covaudit.coverage(log, "width_bin").n.tolist()

    assert bins(7.3027) == [200]
    assert bins(np.repeat([7.3027, 8.1013], 100)) == [100, 100]
    assert bins(np.linspace(5, 9, 200)) == [40] * 5
