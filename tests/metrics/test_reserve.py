import numpy as np
import pandas as pd
import pytest
from logs import hourly_log, only

from covaudit.errors import InputError

MARGINS = ["up_needed", "down_needed", "up_held", "down_held"]


def test_margins_by_local_hour_equal_those_of_pandas(audit):
    random = np.random.default_rng(0)
    log = hourly_log(100, start="2024-02-01", point=random.uniform(95, 105, 2400))
    log["actual"] = 100 + random.gumbel(0, 5, 2400)
    audit.ingest(log, timezone="Europe/Brussels", unit="MW")
    hours = log["target_time"].dt.tz_convert("Europe/Brussels").dt.hour
    table = audit.reserve("95%", "hour")
    assert table["hour"].tolist() == [*range(24)]
    assert {*table["unit"]} == {"MW"}
    for (_, rows), margins in zip(log.groupby(hours), table[MARGINS].to_numpy(), strict=True):
        error = rows["actual"] - rows["point"]
        needed = [np.quantile(side, 0.95, method="inverted_cdf") for side in (error, -error)]
        held = [110 - rows["point"].mean(), rows["point"].mean() - 90]
        assert margins.tolist() == pytest.approx([*needed, *held])


def test_the_median_stands_in_for_the_point_forecast(sqlite_audit):
    band = hourly_log(1).drop(columns=["level", "lower", "upper"])
    quantiles = {0.1: 90, 0.5: 93, 0.9: 110}
    sqlite_audit.ingest(pd.concat(band.assign(quantile=q, value=v) for q, v in quantiles.items()))
    assert only(sqlite_audit.reserve(0.9))[MARGINS].tolist() == [7, -7, 17, 3]


def test_the_served_band_is_what_was_held(sqlite_audit):
    sqlite_audit.ingest(hourly_log(1, point=100, served_lower=70, served_upper=140))
    assert only(sqlite_audit.reserve())[MARGINS[2:]].tolist() == [40, 30]
    assert only(sqlite_audit.reserve(raw=True))[MARGINS[2:]].tolist() == [10, 10]


def test_it_says_what_it_had_to_assume(cli):
    hourly_log(1, misses=[5]).to_csv("log.csv", index=False)
    cli("ingest", "log.csv")
    ran = cli("reserve", "--format", "json")
    assert [ran.json[0][name] for name in MARGINS] == [20, 0, 10, 10]
    assert "Too few rows for this reliability" in ran.err
    assert "from the band's middle in 24 rows" in ran.err


def test_days_without_rows_give_an_empty_table(sqlite_audit):
    sqlite_audit.ingest(hourly_log(1))
    assert sqlite_audit.reserve(since="2025-01-01").empty


@pytest.mark.parametrize("reliability", [0, 1.5, "high"])
def test_a_reliability_is_a_share(sqlite_audit, reliability):
    sqlite_audit.ingest(hourly_log(1))
    with pytest.raises(InputError, match="reliability"):
        sqlite_audit.reserve(reliability)
