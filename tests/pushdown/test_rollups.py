"""The engine's figures equal those from loading the same rows."""

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from audited_in_place import KEYS, assert_same, awkward_log
from logs import hourly_log, only

from covaudit.metrics.definitions import SUMS, RowMetric
from covaudit.metrics.rollups import read_cells
from covaudit.store.catalog import Catalog
from covaudit.store.spans import Spans


def test_every_outcome_is_counted_as_a_load_counts_it(both_ways, store_url):
    both = both_ways(awkward_log(), timezone="Europe/Brussels", group="weather", store=store_url)
    figures = both.assert_alike(groups=["weather"])
    kinds = ["below", "above", "zero_width", "crossed", "unbounded", "pending", "late", "missing"]
    assert (figures[kinds] > 0).all(axis=None)
    with both.audit.store.read() as connection:
        for table in ("forecasts", "actuals"):
            assert connection.scalar(sa.text(f"SELECT count(*) FROM {table}")) == 0


def test_figures_worked_out_by_hand(both_ways):
    row = only(both_ways(hourly_log(2, misses=[3, 4, 30])).audit.coverage())
    assert (row.n, row.covered, row.above, row.mpiw) == (48, 45, 3, 20)
    assert row.interval_score == pytest.approx(20 + 3 * (10 / 0.05) / 48)


@pytest.mark.parametrize(
    ("zone", "start"),
    [
        ("America/Santiago", "2024-09-06"),  # skips a midnight
        ("Australia/Lord_Howe", "2024-04-04"),  # goes back by half an hour
        ("Asia/Kathmandu", "1969-12-30"),
    ],
)
def test_days_and_hours_are_local(both_ways, monkeypatch, zone, start):
    monkeypatch.setattr("covaudit.pushdown.changes.FORECASTS_PER_QUERY", 700)
    both_ways(awkward_log(start, 4), timezone=zone).assert_alike()


@pytest.mark.parametrize("start", ["2024-03-29", "2024-10-25"])
def test_stamps_without_a_zone_over_a_clock_change(both_ways, start):
    stamps = pd.date_range(start, periods=200, freq="30min", tz="Europe/Brussels")
    log = hourly_log(9)[:200].assign(target_time=stamps.tz_localize(None))
    log["actual"] += np.arange(200) % 17
    log = pd.concat([log.assign(model="a"), log.assign(model="b", upper=105.0)])
    both = both_ways(log, timezone="Europe/Brussels")
    by = ["model", "day", "hour"]
    assert_same(both.audit.coverage(by), both.loaded().coverage(by))
    assert both.audit.coverage()[["n", "missing"]].values.tolist() == [[200, 0]] * 2


@pytest.mark.parametrize("freq", ["10s", "1D", "7D", "MS"])
def test_other_periods(both_ways, freq):
    stamps = pd.date_range("2021-03-01", periods=48, freq=freq, tz="America/New_York")
    log = hourly_log(2, misses=[5]).assign(target_time=stamps, horizon="next")
    ends = stamps.shift(1, freq=freq)
    log["issued_at"] = ends - pd.to_timedelta(np.arange(48) % 2, "s")
    figures = both_ways(log.drop(index=[7, 20]), timezone="America/New_York").assert_alike()
    assert only(figures)[["n", "late", "missing"]].tolist() == [23, 23, 2]


def test_dates_and_other_column_types(both_ways, lake):
    lake.run(
        "CREATE TABLE log (series int, day date, level numeric, lower real, upper numeric(9, 2), "
        "actual double precision, windy boolean)",
        "INSERT INTO log SELECT i % 2, DATE '2024-03-01' + i / 2, CASE WHEN i < 50 THEN 90 "
        "ELSE 0.9 END, 0.1, 2.3, CASE i % 7 WHEN 0 THEN 0.1 WHEN 1 THEN 2.3 WHEN 2 THEN 'NaN' "
        "ELSE i % 5 END::float8, i % 3 = 0 FROM generate_series(0, 199) i",
    )
    both = both_ways(map={"target_time": "day"}, timezone="Europe/London", group="windy")
    both.assert_alike(groups=["windy"])


def test_wide_bands_with_a_median(both_ways):
    log = awkward_log(days=3).query("model == 'gbm'")[["series", "target_time", "actual"]]
    log = log.assign(q05=80.0, q25=95.0, q50=100.0, q75=105.0, q95=120.0)
    log.loc[10:12, "q25"] = np.nan  # the row's other band and its actual stand
    log.loc[20:22, ["q05", "q95"]] = np.nan
    log.loc[30:32, ["q05", "q25"]] = np.nan  # no good band, so the median falls too
    both = both_ways(log)
    both.assert_alike()
    assert_same(both.audit.compare(), both.loaded().compare())


def test_one_sided_bands(both_ways):
    log = awkward_log(days=2).drop(columns=["lower", "issued_at"]).assign(level=0.99)
    assert both_ways(log).assert_alike()["mpiw"].isna().all()


def test_quantiles_by_row_and_served_bounds(both_ways):
    log = awkward_log(days=2)
    is_gbm = log["model"] == "gbm"
    log["lower_quantile"] = np.where(is_gbm, 0, 0.02)
    log.loc[is_gbm, "lower"] = np.nan
    served = np.where(log.index % 3 == 0, 1, np.nan)
    log = log.assign(served_lower=90 * served, served_upper=104 * served, correction="c1")
    both = both_ways(log)
    both.assert_alike()
    assert_same(both.audit.coverage(raw=True), both.loaded().coverage(raw=True))


@pytest.mark.parametrize("every", ["1D", "1h"])
def test_horizons_follow_from_issue_times(both_ways, every):
    log = awkward_log(days=3).drop(columns=["horizon", "issued_at"])
    issued = log["target_time"].dt.floor(every)
    log = pd.concat(log.assign(issued_at=issued - n * pd.Timedelta(every)) for n in (1, 2))
    both = both_ways(log, timezone="Europe/Brussels")
    both.assert_alike()
    assert ("D+1" if every == "1D" else "5") in set(both.audit.tracks()["horizon"])


def test_only_a_blank_horizon_follows_from_the_issue_time(both_ways):
    log = hourly_log(4, horizon=["named"] * 48 + [None] * 48)
    log["issued_at"] = log["target_time"] - pd.Timedelta(hours=3)
    both = both_ways(log)
    both.assert_alike()
    assert sorted(both.audit.tracks()["horizon"]) == ["3", "named"]


def test_an_exclusion_covers_days_without_any_row(both_ways):
    both = both_ways(pd.concat([hourly_log(3), hourly_log(3, start="2024-01-20")]))
    both.audit.exclude(since="2024-01-10", until="2024-01-11", reason="outage")
    assert only(both.audit.coverage())[["excluded", "missing"]].tolist() == [48, 14 * 24]
    gap = both.audit.rows(since="2024-01-06", until="2024-01-06")
    assert gap["outcome"].tolist() == ["missing"] * 24


def test_a_fleet_named_by_two_columns_is_taken_in_lots(both_ways, monkeypatch):
    monkeypatch.setattr("covaudit.store.rollups._CELLS_AT_ONCE", 3000)
    monkeypatch.setattr("covaudit.pushdown.fetching._SPANS_PER_QUERY", 3)
    monkeypatch.setattr("covaudit.pushdown.fetching._RANGES_PER_QUERY", 2)
    log = pd.concat(
        hourly_log(2, start=f"2024-01-0{n + 1}", misses=[n], site="ab"[n % 2], meter=n // 2)
        for n in range(5)
    )
    both = both_ways(log.drop(columns="series"), map={"series": "site,meter"})
    assert only(both.assert_alike(groups=["site"])).above == 5


def test_cases_nowcasts_and_stamps_that_end_their_periods(both_ways):
    log = awkward_log(days=2).rename(columns={"series": "case"})
    both_ways(log, nowcasts=True, stamps="end", period="15m", map={"case": "case"}).assert_alike()


def test_the_newest_version_of_an_actual_counts(both_ways):
    log = hourly_log(3)
    log["known_at"] = log["target_time"] + pd.Timedelta(hours=2)
    revised = log[5:9].assign(actual=150.0, known_at=log["known_at"] + pd.Timedelta(days=1))
    both = both_ways(pd.concat([revised, log, log[7:8].assign(actual=0.0, known_at=pd.NaT)]))
    row = only(both.assert_alike())
    assert (row.n, row.above, row.below) == (72, 4, 0)


def test_exclusions_cut_through_hours_and_groups(both_ways):
    both = both_ways(awkward_log(days=4), timezone="Asia/Kolkata", group="weather")
    other = both.loaded()
    for audit in (both.audit, other):
        audit.exclude(since="2024-10-21T03:20", until="2024-10-22T09:45", reason="outage")
        wet = audit.exclude(
            since="2024-10-22", until="2024-10-23", reason="rain", where={"weather": "wet"}
        )
    assert (both.assert_alike(other, groups=["weather"])["excluded"] > 0).all()
    for audit in (both.audit, other):
        audit.revoke_exclusion(wet)
    both.assert_alike(other)
    assert_same(*(a.coverage(KEYS, ignore_exclusions=True) for a in (both.audit, other)))
    assert both.sync() is None


def test_a_metric_added_to_the_table_is_summed_by_the_engine(both_ways, monkeypatch):
    def absolute_error(row, ops):
        return ops.maximum(row.point - row.actual, row.actual - row.point)

    mae = RowMetric("error", "Error", "", absolute_error, needs=("point",))
    ratio = RowMetric("ratio", "Ratio", "", lambda row, ops: row.upper / (row.actual - 120))
    for name, formula in (mae.sums() | ratio.sums()).items():
        monkeypatch.setitem(SUMS, name, formula)
    log = hourly_log(1, misses=[0], point=[103, np.nan, np.inf] + [98.0] * 21)
    with both_ways(log).audit.store.read() as connection:
        catalog = Catalog.read(connection)
        sums = read_cells(connection, Spans.of(catalog, catalog.audited_tracks())).sum()
    assert (sums["error"], sums["point_rows"]) == (17 + 21 * 2, 22)
    assert sums["ratio"] == 23 * -5.5  # a division by zero adds nothing, as in a load
