"""Counts often lie on a right bound, and rare misses come one at a time."""

import numpy as np
import pandas as pd
import pytest
from count_logs import count_log
from logs import hourly_log, only
from timelines import configure, coverage_alerts

from covaudit.metrics import rollups


@pytest.fixture
def audit(sqlite_audit):
    configure(sqlite_audit, "[corrections]\npropose_on = []")
    return sqlite_audit


def daily_log(actuals, lower, upper, **columns):
    days = pd.date_range("2023-01-01", periods=len(actuals))
    rows = {"series": "sales", "target_time": days, "lower": lower, "upper": upper, "level": 0.8}
    return pd.DataFrame(rows | {"actual": actuals} | columns)


def test_true_quantiles_of_counts_are_neither_wide_nor_narrow(audit):
    audit.ingest(count_log(100, 104, seed=21))
    states = audit.check()["state"]
    assert (audit.coverage().eval("picp > (1 + level) / 2")).mean() > 0.2
    assert states.isin(["wide", "narrow"]).mean() <= 0.02


def test_twice_the_right_width_is_still_found(audit):
    audit.ingest(count_log(100, 104, seed=21, widen=2).query("level == 0.8"))
    assert (audit.check()["state"] == "wide").mean() > 0.75


@pytest.mark.parametrize(("weeks", "state"), [(89, "ok"), (90, "wide")])
def test_a_95_percent_band_is_wide_after_90_weeks_without_a_miss(audit, weeks, state):
    """0.95 ** 90 is the first power under 1%."""
    log = daily_log(np.full(weeks, 20), 5, 40, level=0.95)
    audit.ingest(log.assign(target_time=pd.date_range("2021-01-04", periods=weeks, freq="7D")))
    found = only(audit.check())
    assert (found.state, "no miss in the last 90 weeks" in found.reason) == (state, state == "wide")


@pytest.mark.parametrize(("upper", "state"), [(2, "ok"), (6, "wide")])
def test_common_zeros_do_not_hide_a_high_upper_bound(audit, upper, state):
    audit.ingest(daily_log(np.tile([0, 1, 0, 2, 0, 1], 20), 0, upper))
    found = only(audit.check())
    assert (found.state, "lie on a bound" in found.reason) == (state, state == "ok")


def test_a_lower_bound_of_zero_is_right_where_zeros_are_common(audit):
    log = daily_log(np.tile([0, 1, 0, 2], 30), 0, np.inf, lower_quantile=0.2, upper_quantile=1)
    audit.ingest(log.drop(columns="level"))
    assert only(audit.check()).state == "ok"


@pytest.mark.parametrize("key", ["weekday", "width_bin"])
@pytest.mark.parametrize(("upper", "verdict"), [(3, "not clearly off"), (4, "over target")])
def test_ties_do_not_put_a_slice_over_target(audit, key, upper, verdict):
    audit.ingest(daily_log(np.tile([1, 2, 3], 400), 0, upper))
    assert set(audit.judged_cells(key)["verdict"]) == {verdict}


@pytest.mark.parametrize(("misses", "state"), [([50], "ok"), ([40, 50], "slip")])
def test_one_miss_of_a_99_percent_bound_is_no_slip(audit, misses, state):
    audit.ingest(hourly_log(60, level=0.99, misses=[24 * day for day in misses])[::24])
    found = only(audit.check())
    assert (found.state, found.n_recent) == (state, 30)
    assert "under the floor of 98.7%" in found.reason


def test_a_lone_miss_after_a_year_without_any_opens_no_alert(audit):
    log = hourly_log(3, level=0.99, misses=[70])
    audit.ingest(log.assign(target_time=pd.date_range("2021-01-04", periods=72, freq="7D")))
    audit.check()
    assert coverage_alerts(audit).empty


def test_batches_whose_slices_differ_are_joined_without_changing_a_state(audit, monkeypatch):
    for series, values in (("a", ["wet", "dry"]), ("b", ["hot", "wet"]), ("c", ["dry", "icy"])):
        log = hourly_log(60, misses=range(24 * 50, 24 * 60, 10)).assign(series=series)
        audit.ingest(log.assign(weather=np.where(log.index % 10, *values)), group="weather")
    together = audit.status()
    monkeypatch.setattr(rollups, "_BATCH_ROWS", 1)
    pd.testing.assert_frame_equal(audit.status(), together)
    assert together["slice"].notna().all()
