import pandas as pd

from covaudit.series.horizon import derive_leads, horizon_name
from covaudit.store.catalog import Catalog


def horizons(catalog, rows):
    """From rows of model, issue time and target, both on the clock of Brisbane."""
    series = catalog.update(catalog.series_named("north"), zone="Australia/Brisbane", period="1h")
    forecasts = pd.DataFrame(rows, columns=["model", "issued_at", "target_time"])
    for name in ("issued_at", "target_time"):
        stamps = pd.to_datetime("2024-" + forecasts[name] + "+10:00")
        forecasts[name] = [int(stamp.timestamp()) for stamp in stamps]
    leads = derive_leads(catalog, forecasts.assign(series=series.id))
    series = catalog.series[series.id]
    return [horizon_name(series, *pair) for pair in zip(forecasts["model"], leads, strict=True)]


def test_a_daily_issue_counts_local_days_and_a_more_frequent_one_periods():
    rows = [
        ("daily", "01-01 09:00", "01-01 23:00"),
        ("hourly", "01-01 09:00", "01-01 10:00"),
        ("daily", "01-01 09:01", "01-02 00:00"),
        ("hourly", "01-01 10:50", "01-01 13:00"),
    ]
    assert horizons(Catalog(), rows) == ["D+0", "1", "D+1", "3"]


def test_a_model_keeps_the_scheme_of_its_first_load():
    catalog = Catalog()
    horizons(catalog, [("a", "01-01 09:00", "01-01 12:00"), ("a", "01-01 10:00", "01-01 12:00")])
    assert horizons(catalog, [("a", "01-02 09:00", "01-03 09:00")]) == ["24"]
