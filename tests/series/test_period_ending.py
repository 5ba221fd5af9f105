"""Dates that end a month or a week meet their actuals, whatever the order of the loads."""

import pandas as pd
import pytest
from logs import only

from covaudit import InputError

ENDS = ["2024-01-31", "2024-02-29", "2024-03-31"]


@pytest.fixture
def audit(sqlite_audit):
    return sqlite_audit


def days(stamps):
    return pd.to_datetime(stamps).day_of_year


def forecasts(stamps):
    """Each band holds only the actual of its own date."""
    bounds = {"lower": days(stamps) - 0.5, "upper": days(stamps) + 0.5}
    return pd.DataFrame({"target_time": stamps, "level": 0.9} | bounds)


def actuals(stamps):
    return pd.DataFrame({"target_time": stamps, "actual": days(stamps)})


def counts(audit):
    return only(audit.coverage())[["n", "covered", "pending", "missing"]].tolist()


@pytest.mark.parametrize(("first", "then"), [(forecasts, actuals), (actuals, forecasts)])
def test_month_ends_loaded_one_at_a_time(audit, first, then):
    for end in ENDS:
        audit.ingest(first([end]))
    audit.ingest(then(ENDS))
    assert only(audit.ingest(first(ENDS)))["duplicate"] == 3
    assert counts(audit) == [3, 3, 0, 0]


@pytest.mark.parametrize("day", [28, 30])
def test_a_fixed_day_that_sometimes_ends_its_month(audit, day):
    stamps = [f"2023-{month:02}-{day}" for month in range(1 if day == 28 else 3, 13)]
    audit.ingest(forecasts(stamps))
    for stamp in stamps:
        audit.ingest(actuals([stamp]))
    assert counts(audit) == [len(stamps), len(stamps), 0, 0]


def test_month_ends_are_not_scored_against_the_first_of_the_month(audit):
    daily = actuals(pd.date_range("2024-01-01", "2024-04-10"))
    audit.ingest(forecasts(ENDS))
    with pytest.raises(InputError, match="--period 1d"):
        audit.ingest(daily)
    audit.ingest(daily, period="1d")
    assert counts(audit) == [3, 3, 0, 0]


def test_the_evening_before_a_month_is_not_the_end_of_the_last_one(audit):
    starts = pd.date_range("2024-01-01", periods=12, freq="MS", tz="UTC")
    audit.ingest(forecasts(starts))
    audit.ingest(actuals(starts), timezone="America/New_York")
    assert counts(audit) == [12, 12, 0, 0]


@pytest.mark.parametrize("actuals_first", [False, True])
def test_a_hub_meets_plain_weekly_actuals(audit, actuals_first):
    observed = actuals(["2024-01-06", "2024-01-13", "2024-01-20"]).assign(series="flu / 01")
    hub = pd.DataFrame(
        {"reference_date": "2024-01-13", "target": "flu", "horizon": 0, "location": "01"}
        | {"target_end_date": "2024-01-13", "output_type": "quantile", "model_id": "m"}
        | {"output_type_id": [0.1, 0.9], "value": [12, 14]}
    )
    for frame in (observed, hub) if actuals_first else (hub, observed):
        audit.ingest(frame)
    assert counts(audit) == [1, 1, 0, 0]
