"""Rows that a load would reject or count once."""

import numpy as np
import pandas as pd
import pytest
from logs import hourly_log, only

from covaudit.errors import InputError


def test_repeats_count_once_and_bad_rows_not_at_all(both_ways):
    log = hourly_log(4, misses=[1, 2], model="gbm").astype({"level": object})
    log["level"] = "0.9"
    log.loc[10, "lower"] = np.nan
    log.loc[11, "level"] = "high"
    log.loc[12, "model"] = " "
    log.loc[13, "actual"] = np.inf
    log.loc[14, "series"] = None
    log.loc[15, "target_time"] = pd.NaT
    both = both_ways(pd.concat([log, log[:3], log[:2].assign(level="90%")]), sync=False)
    load = both.sync().load
    assert (load.loaded, load.duplicate, load.rejected) == (90, 5, 6)
    assert only(both.assert_alike())[["n", "above", "missing"]].tolist() == [90, 2, 6]
    rejected = both.audit.rejected_rows(load.id)
    assert rejected["reason"].nunique() == 6
    blank = only(rejected[rejected["reason"].str.contains("bound is blank")])
    assert blank.text == "north / gbm at 2024-01-01T10:00:00+00:00"


def test_half_months_count_as_in_a_load(both_ways):
    starts = pd.date_range("2020-01", periods=48, freq="SMS")
    into_period = pd.to_timedelta([5] * 47 + [20], "D")
    log = hourly_log(2, horizon="0").assign(target_time=starts, issued_at=starts + into_period)
    figures = only(both_ways(log.drop(index=9)).assert_alike())
    assert figures[["n", "late", "missing"]].tolist() == [46, 1, 1]


def test_an_infinite_level_is_only_a_bad_row(both_ways):
    assert (
        only(both_ways(hourly_log(1, level=[0.9, np.inf] + [0.9] * 22)).assert_alike()).missing == 1
    )


def test_a_rejected_row_gives_no_actual_to_other_tracks(both_ways):
    log = hourly_log(2, model="a")
    other = log.assign(model="b", actual=np.nan)
    log.loc[5, "upper"] = np.nan
    figures = both_ways(pd.concat([log, other])).assert_alike()
    assert figures[["n", "pending", "missing"]].values.tolist() == [[47, 0, 1], [47, 1, 0]]


def test_neither_of_two_contradicting_rows_is_believed(both_ways):
    log = hourly_log(4)
    both = both_ways(pd.concat([log, log[5:6].assign(upper=99.0), log[9:10].assign(actual=500.0)]))
    row = only(both.audit.coverage())
    assert (row.n, row.covered, row.missing, row.pending) == (94, 94, 1, 1)
    assert both.audit.rows()["outcome"].value_counts()[["missing", "pending"]].tolist() == [1, 1]
    reasons = " ".join(both.audit.rejected_rows(1)["reason"])
    assert "different bounds" in reasons
    assert "different actuals" in reasons


def test_times_that_the_clock_skips_or_leaves_in_doubt_are_rejected(both_ways):
    stamps = ["2024-03-31 02:30", "2024-10-27 02:00", "2024-10-27 02:00"]
    log = hourly_log(2, start="2024-06-01")
    log["target_time"] = log["target_time"].dt.tz_localize(None)
    odd = log[:3].assign(target_time=pd.to_datetime(stamps), actual=[100, 100, np.nan])
    result = both_ways(pd.concat([log, odd]), timezone="Europe/Brussels", sync=False).sync()
    assert sorted(why[:20] for why in result.rejected["reason"]) == [
        "The clock shows this",
        "The clock skips this",
    ]


LOG = hourly_log(2)


@pytest.mark.parametrize(
    ("log", "entry", "message"),
    [
        (pd.concat([LOG, LOG.assign(upper=120.0)]), {}, "96 of 96 .* tells them apart"),
        (pd.concat([LOG, LOG[:1].assign(series="north ")]), {}, "spells one series in two ways"),
        (pd.concat([LOG.assign(horizon=h) for h in ("1", "1.0")]), {}, "one track in two ways"),
        (LOG.assign(lower=[np.nan] + [90] * 47), {"strict": True}, "1 of 48 .* bound is blank"),
        (LOG.assign(series=" "), {}, "48 of 48 .* series is blank"),
        (LOG.assign(level=7.5e3), {}, "48 of 48 .* not a level"),
        (LOG.astype({"target_time": str}), {}, "keeps target_time as text"),
        (LOG.astype({"upper": str}), {}, "keeps upper as text"),
        (LOG.drop(columns="actual"), {}, "has no actuals"),
        (LOG, {"stamps": "end"}, "needs a stated period"),
        (LOG.assign(cutoff=LOG["target_time"]), {}, "has cutoffs"),
        (LOG.drop(columns=["lower", "upper"]).assign(prediction_set="a|b"), {}, "prediction sets"),
        (LOG[["target_time", "actual"]].assign(quantile=0.1, value=1), {}, "one quantile to a row"),
        (
            LOG.assign(target_time=pd.date_range("2020-01-31", periods=48, freq="ME")),
            {},
            "periods by their last day",
        ),
        (
            LOG.assign(target_time=pd.date_range("2020-01-15", periods=48, freq="SME")),
            {},
            "periods by their last day",
        ),
    ],
)
def test_what_cannot_be_done_rightly_is_refused(both_ways, log, entry, message):
    both = both_ways(log, sync=False, **entry)
    with pytest.raises(InputError, match=f"^lake: postgresql.*{message}"):
        both.sync()
    assert both.audit.version() == 0


@pytest.mark.parametrize("column", ["model", "case", "weather", "correction"])
def test_a_row_with_too_long_a_name_gives_no_forecast_and_no_actual(both_ways, column):
    log = hourly_log(2, model="a", case="c", weather="dry", correction="c1")
    other = log.assign(model="b", actual=np.nan)
    log.loc[5, column] = "x" * 501
    both = both_ways(pd.concat([log, other]), group="weather", map={"case": "case"})
    figures = both.assert_alike()
    assert figures[["n", "pending", "missing"]].values.tolist() == [[47, 0, 1], [47, 1, 0]]


@pytest.mark.parametrize("spelling", ["7.0", "7\t", "\xa07"])
def test_one_case_spelled_in_two_ways_is_one_case(both_ways, spelling):
    log = hourly_log(2, case="7")
    both = both_ways(pd.concat([log, log[:3].assign(case=spelling)]), map={"case": "case"})
    assert only(both.assert_alike()).n == 48


def test_of_duplicates_with_different_points_the_lowest_is_kept(both_ways):
    log = hourly_log(1, point=101.0)
    audit = both_ways(pd.concat([log, log[:12].assign(point=99.0)])).audit
    assert audit.rows()["point"].tolist() == [99] * 12 + [101] * 12
