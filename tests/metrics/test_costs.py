from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from drifting import load_log, on_days
from logs import hourly_log, only

from covaudit.actions.audit import Audit

PRICES = '[[costs]]\nmatch = { series = "north" }\ncurrency = "EUR"\nbelow = 40\nwidth = 2\n'
ZONE = "Europe/Brussels"


def priced(store, above=300):
    Path("covaudit.toml").write_text(f"{PRICES}above = {above!r}")
    return Audit(store)


def quarter_hours(start):
    """Eight days, with a change of clocks, a week, and perhaps a quarter among them."""
    stamps = pd.date_range(start, periods=8 * 96, freq="15min", tz=ZONE)
    random = np.random.default_rng(0)
    point, half, actual, price = random.uniform([90, 5, 70, -50], [110, 15, 130, 500], (768, 4)).T
    columns = {"lower": point - half, "upper": point + half, "point": point, "actual": actual}
    return pd.DataFrame(columns).assign(series="north", target_time=stamps, level=0.9, price=price)


def by_pandas(log, above, key):
    over = (log["actual"] - log["upper"]).clip(lower=0)
    under = (log["lower"] - log["actual"]).clip(lower=0)
    cost = (over * above + under * 40 + (log["upper"] - log["lower"]) * 2) / 4
    sums = {"shortfall": over, "surplus": under, "cost": cost}
    sums |= {"shortfall_energy": over / 4, "surplus_energy": under / 4}
    error = log["point"] - log["actual"]
    means = pd.DataFrame({"mae": error.abs(), "rmse": error**2, "bias": error}).groupby(key).mean()
    return pd.DataFrame(sums).groupby(key).sum().join(means.assign(rmse=means["rmse"] ** 0.5))


@pytest.mark.parametrize(("start", "above"), [("2024-03-27", 300), ("2024-10-23", "price")])
def test_costs_equal_those_of_pandas_across_a_clock_change(store_url, start, above):
    log = quarter_hours(start)
    local = log["target_time"].dt
    keys = {
        "day": local.strftime("%F"),
        "week": local.strftime("%G-W%V"),
        "quarter": "2024-Q" + local.quarter.astype(str),
        "year": local.strftime("%Y"),
    }
    with priced(store_url, above) as audit:
        for part in (log[:300], log[300:]):
            audit.ingest(part, timezone=ZONE, unit="MW", feature="price")
        for name, key in keys.items():
            expected = by_pandas(log, log["price"] if above == "price" else above, key)
            table = audit.coverage(name)
            assert table[name].astype(str).tolist() == expected.index.tolist()
            assert table[expected.columns].to_numpy() == pytest.approx(expected.to_numpy())
            assert {*table["currency"]} == {"EUR"}
        newest = audit.rolling("30d").iloc[-1][expected.columns]
        assert newest.tolist() == pytest.approx(expected.iloc[0].tolist())


def test_a_daily_rate_lasts_as_long_as_its_day():
    log = hourly_log(1, actual=111.0)[:5].assign(target_time=pd.date_range("2024-03-29", periods=5))
    with priced("store.db") as audit:
        audit.ingest(log, timezone=ZONE, unit="MW")
        assert audit.coverage("day")["shortfall_energy"].tolist() == [24, 24, 23, 24, 24]


def test_an_amount_is_priced_per_unit_and_other_series_have_no_cost():
    log = quarter_hours("2024-01-01")
    with priced("store.db") as audit:
        audit.ingest(pd.concat([log, log.assign(series="south")]), unit="MWh")
        north, south = audit.coverage()["cost"]
        assert north == pytest.approx(4 * only(by_pandas(log, 300, log["series"]))["cost"])
        assert pd.isna(south)
        assert pd.isna(only(audit.coverage("year"))["cost"])


def test_a_miss_without_its_price_leaves_the_cost_blank():
    log = hourly_log(2, misses=[3, 30], price=100.0)
    log.loc[[4, 30], "price"] = np.nan
    with priced("store.db", "price") as audit:
        audit.ingest(log, unit="MW", feature="price")
        costs = audit.coverage("day")["cost"].tolist()
    assert costs == pytest.approx([10 * 100 + 24 * 20 * 2, np.nan], nan_ok=True)


def test_an_infinite_band_is_not_held_for_free():
    log = hourly_log(2)
    log.loc[30, "upper"] = np.inf
    with priced("store.db") as audit:
        audit.ingest(log, unit="MW")
        assert audit.coverage("day")["cost"].tolist() == pytest.approx([960, np.nan], nan_ok=True)


def test_victorias_sums(sqlite_audit, real_data):
    sqlite_audit.ingest(real_data / "victoria_load" / "day_ahead.csv")
    sums = sqlite_audit.coverage()[["shortfall", "surplus"]].to_numpy().ravel()
    assert sums == pytest.approx([171_188.0, 103_933.0, 196_338.7, 216_892.9], abs=0.05)


def test_an_alert_prices_the_misses_alone():
    log = hourly_log(32, misses=[*range(5, 720, 10), *range(732, 768)])
    log[["lower", "upper", "actual"]] += np.arange(768)[:, None] % 24
    with priced("store.db") as audit:
        audit.ingest(log, unit="MW")
        audit.check()
        summary = only(audit.alerts(where={"kind": "coverage"})).summary
    assert "360 MWh in all, costing 108,000 EUR" in summary


@pytest.mark.parametrize("basis", ["served", "replayed"])
def test_a_receipt_and_a_review_price_what_a_correction_served(basis, cli):
    log = load_log(40, fall_from=10, series="north")
    log["issued_at"] = log["target_time"].dt.floor("D") - pd.Timedelta(minutes=30)
    with priced("covaudit.db") as audit:
        audit.ingest(on_days(log, 0, 35), unit="MW")
        audit.propose(where={"series": "north"}, method="cqr")
        audit.approve(1)
        new = on_days(log, 35, 36)
        served = audit.apply_corrections(new.drop(columns="actual")).assign(
            actual=new["actual"].to_numpy()
        )
        audit.ingest(served if basis == "served" else new)
        receipt, saved = only(audit.receipts()), only(audit.savings("year"))
    for side, prefix in (("before", ""), ("after", "served_")):
        band = served.assign(
            lower=served[f"{prefix}lower"], upper=served[f"{prefix}upper"], point=0
        )
        expected = 4 * only(by_pandas(band, 300, band["series"]))["cost"]
        assert receipt[f"cost_{side}"] == pytest.approx(expected)
    assert saved["basis"] == basis
    assert saved["cost_saved"] == pytest.approx(receipt["cost_before"] - receipt["cost_after"])
    assert "It took the shortfall from" in cli("corrections", "receipt").err
