"""Simulated logs for the guides in docs/. This writes grid.csv, sales.csv and risk.csv."""

import numpy as np
import pandas as pd
from scipy import stats


def grid() -> pd.DataFrame:
    """Hourly load under a 90% band whose model knows no air conditioning.

    The last day is hot, and still awaits its actuals.
    """
    random = np.random.RandomState(1)
    hours = pd.date_range("2025-01-01", "2025-08-31 23:00", freq="h", tz="Europe/Madrid")
    day, afternoon = hours.day_of_year.to_numpy() - 1, np.sin((hours.hour - 10) * np.pi / 12)
    weather = random.normal(0, 4, day[-1] + 1)
    weather[-1] = 12
    temperature = (16 - 9 * np.cos((day - 20) / 58) + weather[day] + 4 * afternoon).round(1)
    point = 5000 + 800 * afternoon
    load = point + random.normal(0, 110, len(hours)) + 90 * np.maximum(temperature - 29, 0)
    return pd.DataFrame(
        {
            "series": "north",
            "target_time": hours,
            "horizon": "day-ahead",
            "point": point,
            "lower": point - 200,
            "upper": point + 200,
            "actual": np.where(day < day[-1], load, np.nan),
            "temperature": temperature,
        }
    ).round({"point": 0, "lower": 0, "upper": 0, "actual": 0})


def sales() -> pd.DataFrame:
    """Two years of weekly sales of 60 products. Fresh food varies twice as much as forecast."""
    random = np.random.RandomState(2)
    weeks = pd.date_range("2024-01-01", periods=104, freq="7D")
    product = np.arange(60).repeat(len(weeks))
    is_fresh, mean = product < 20, random.uniform(20, 200, 60)[product]
    shape = np.where(is_fresh, mean / 3, 1e6)
    return pd.DataFrame(
        {
            "sku": [f"P{number:02}" for number in product],
            "department": np.where(is_fresh, "fresh", "dry"),
            "week": np.tile(weeks, 60),
            "horizon": 1,
            **{f"p{q}": stats.poisson.ppf(q / 100, mean) for q in (10, 50, 90)},
            "sold": random.negative_binomial(shape, shape / (shape + mean)),
        }
    )


def risk() -> pd.DataFrame:
    """Two years of a desk's profit and loss, and a 99% VaR that overlooks a turbulent spring."""
    import holidays

    random = np.random.RandomState(3)
    days = pd.bdate_range(
        "2024-01-01", "2025-12-31", freq="C", holidays=holidays.NYSE(years=[2024, 2025])
    )
    volatility = np.where((days >= "2025-04-01") & (days < "2025-06-01"), 190, 100)
    pnl = random.normal(0, volatility).round()
    return pd.DataFrame({"series": "rates", "date": days, "VaR_99": 233, "pnl": pnl})


if __name__ == "__main__":
    for log in (grid, sales, risk):
        log().to_csv(f"{log.__name__}.csv", index=False)
