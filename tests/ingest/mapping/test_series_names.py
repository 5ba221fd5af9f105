"""Forecasts and actuals that name one series in two ways, and rows that make one forecast."""

import pandas as pd
import pytest
from logs import only

from covaudit.errors import InputError

WEEKS = pd.date_range("2024-01-06", periods=4, freq="7D").astype(str)


def hub(target="flu", location="06"):
    rows = [(week, q, value) for week in WEEKS for q, value in ((0.05, 1), (0.95, 3))]
    table = pd.DataFrame(rows, columns=["target_end_date", "output_type_id", "value"])
    return table.assign(target=target, location=location, output_type="quantile")


def truth(location=6, **columns):
    return pd.DataFrame({"date": WEEKS, "location": location, "value": [2, 2, 2, 9], **columns})


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("actuals", [truth(), truth(target="flu"), truth("06")])
def test_a_hubs_target_data_meets_its_forecasts_in_either_order(sqlite_audit, actuals, order):
    for table in [hub(), actuals][::order]:
        sqlite_audit.ingest(table)
    assert only(sqlite_audit.ingest(actuals)).duplicate == 4
    figures = only(sqlite_audit.coverage())
    assert (figures.series, figures.n, figures.covered) == ("flu / 06", 4, 3)


def test_actuals_that_fit_two_targets_are_asked_about(sqlite_audit):
    sqlite_audit.ingest(pd.concat([hub(), hub("rsv")]))
    with pytest.raises(InputError, match=r"DataFrame names.*'flu', 'rsv'.*--set target=flu"):
        sqlite_audit.ingest(truth())
    sqlite_audit.ingest(truth(), set={"target": "rsv"})
    assert sqlite_audit.coverage().n.tolist() == [0, 4]


def test_plain_names_are_joined_only_between_forecasts_and_actuals(sqlite_audit):
    bands = pd.DataFrame({"date": WEEKS, "p5": 1, "p95": 3})
    sqlite_audit.ingest(bands.assign(series="007"))
    sqlite_audit.ingest(pd.DataFrame({"date": WEEKS, "series": 7, "actual": 2}))
    sqlite_audit.ingest(bands.assign(series="07"))
    assert sqlite_audit.coverage().set_index("series").n.to_dict() == {"007": 4, "07": 0}


def test_each_sample_shares_what_becomes_of_its_forecast(sqlite_audit):
    samples = pd.DataFrame({"date": WEEKS.repeat(5), "sample": [*range(5)] * 4, "value": range(20)})

    def counts(table, **options):
        load = only(sqlite_audit.ingest(table, **options))
        return load[["loaded", "duplicate", "rejected"]].tolist()

    assert counts(samples[:10]) == [10, 0, 0]
    rewritten = samples.assign(value=samples.value.replace(9, 99))
    with pytest.raises(InputError, match="If they rewrite it, add --revise"):
        counts(rewritten)
    assert counts(rewritten, revise=True) == [10, 5, 5]
    two_sites = pd.concat([samples, samples.assign(value=0)]).assign(series="other")
    with pytest.raises(InputError, match="20 of 40 rows give other values"):
        counts(two_sites)
