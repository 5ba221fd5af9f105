import numpy as np
import pandas as pd
import pytest
from logs import hourly_log, only

import covaudit
from covaudit import InputError

INF = float("inf")


def rows(*triples, **columns):
    frame = pd.DataFrame(triples, columns=["lower", "upper", "actual"], dtype=float)
    stamps = pd.date_range("2024-01-01", periods=len(frame), freq="h")
    return frame.assign(target_time=stamps, **{"level": 0.9} | columns)


def test_a_forecast_without_an_actual_is_pending():
    row = only(covaudit.coverage(rows((0, 10, 5), (0, 10, None))))
    assert row[["picp", "n", "pending"]].tolist() == [1.0, 1, 1]


def test_without_scored_rows_the_figures_are_null():
    row = only(covaudit.coverage(rows((0, 10, None), (0, 10, None))))
    assert row[["picp", "picp_low", "picp_high", "mpiw", "interval_score"]].isna().all()


def test_a_tie_is_a_hit_and_misses_have_sides():
    row = only(covaudit.coverage(rows((1, 4, 1), (1, 4, 4), (1, 4, 0.5), (1, 4, 6), (1, 4, 7))))
    assert row[["covered", "below", "above"]].tolist() == [2, 1, 2]
    assert row["interval_score"] == pytest.approx(3 + 20 * (0.5 + 2 + 3) / 5)


def test_crossed_bounds_are_a_miss_of_no_width():
    row = only(covaudit.coverage(rows((10, 0, 5))))
    assert row[["covered", "crossed", "below", "mpiw"]].tolist() == [0, 1, 1, 0]
    assert row["interval_score"] == pytest.approx(190)


def test_an_infinite_bound_counts_but_has_no_width():
    row = only(covaudit.coverage(rows((0, INF, 5), (-INF, 3, 5), (2, 9, 5))))
    assert row[["n", "covered", "unbounded", "mpiw", "interval_score"]].tolist() == [3, 2, 2, 7, 7]


def test_an_empty_band_of_infinite_bounds_is_a_miss_that_lowers_no_mean():
    row = only(covaudit.coverage(rows((INF, -INF, 5), (INF, 3, 5), (2, 9, 5))))
    assert row[["n", "covered", "unbounded", "mpiw", "interval_score"]].tolist() == [3, 1, 2, 7, 7]


def test_zero_width_rows_are_left_out_of_the_active_figure():
    row = only(covaudit.coverage(rows((0, 0, 0), (0, 0, 0), (1, 2, 1.5), (1, 2, 3))))
    assert row[["picp", "picp_active", "zero_width", "mpiw"]].tolist() == [0.75, 0.5, 2, 0.5]


def test_a_one_sided_track_is_scored_by_pinball_loss():
    log = rows((0, 10, 4), (0, 10, 13), level=0.99).drop(columns="lower")
    row = only(covaudit.coverage(log))
    assert row[["covered", "above", "unbounded"]].tolist() == [1, 1, 0]
    assert np.isnan(row["mpiw"])
    assert row["interval_score"] == pytest.approx((0.01 * 6 + 0.99 * 3) / 2)


def test_each_side_of_an_asymmetric_band_has_its_own_penalty():
    log = rows((1, 5, 0), (1, 5, 8), lower_quantile=0.02, upper_quantile=0.92)
    assert only(covaudit.coverage(log))["interval_score"] == pytest.approx(4 + (50 + 37.5) / 2)


def test_levels_are_never_pooled():
    log = pd.concat([hourly_log(1), hourly_log(1, level=0.5)])
    assert covaudit.coverage(log, by=[])["level"].tolist() == [0.5, 0.9]


def test_widths_are_null_across_units(sqlite_audit):
    sqlite_audit.ingest(hourly_log(1), unit="MW")
    sqlite_audit.ingest(hourly_log(1, series="south", upper=130.0), unit="MW")
    assert only(sqlite_audit.coverage("model"))["mpiw"] == 30
    sqlite_audit.ingest(hourly_log(1, series="price"), unit="EUR")
    pooled = only(sqlite_audit.coverage("model"))
    assert pooled["n"] == 72
    assert pooled[["mpiw", "interval_score"]].isna().all()


def test_any_column_of_a_frame_can_be_a_key():
    log = hourly_log(1, misses=[0], weather=["hot"] * 4 + ["mild"] * 20)
    assert covaudit.coverage(log, by="weather")["picp"].tolist() == [0.75, 1.0]


def test_rejected_rows_of_a_frame_are_warned_of():
    with pytest.warns(UserWarning, match="1 of 3 rows were rejected"):
        assert only(covaudit.coverage(rows((0, 9, 5), (None, 9, 5), (0, 9, 5))))["n"] == 2


def test_width_bins_are_fifths_of_the_track():
    log = hourly_log(5, upper=100.0 + np.arange(120) % 5, misses=range(0, 120, 5))
    table = covaudit.coverage(log, by="width_bin")
    assert table[["width_bin", "n", "mpiw", "picp"]].to_numpy().tolist() == [
        [number, 24, 9 + number, float(number > 1)] for number in range(1, 6)
    ]


def test_served_bounds_are_what_is_audited(sqlite_audit):
    sqlite_audit.ingest(hourly_log(1, misses=[1, 2], served_lower=80.0, served_upper=125.0))
    assert only(sqlite_audit.coverage())[["covered", "mpiw"]].tolist() == [24, 45]
    assert only(sqlite_audit.coverage(raw=True))[["covered", "mpiw"]].tolist() == [22, 20]


def test_a_set_is_hit_by_membership_and_an_empty_one_misses(audit):
    log = pd.DataFrame(
        {
            "target_time": "2024-01-01",
            "case": ["1", "2", "3", "4"],
            "level": 0.9,
            "prediction_set": ["a|b", '["b"]', "[]", "a|b|c"],
            "actual": ["a", "a", "b", None],
        }
    )
    audit.ingest(log)
    row = only(audit.coverage())
    assert row[["n", "covered", "pending", "zero_width", "mpiw"]].tolist() == [3, 1, 1, 0, 1]
    assert row[["below", "above", "interval_score"]].isna().all()
    assert audit.coverage("class")["picp"].tolist()[:2] == [0.5, 0]
    assert audit.coverage("set_size")["set_size"].tolist() == ["0", "1", "2", "3"]


@pytest.mark.parametrize("order", [1, -1])
def test_numbered_classes_in_their_own_file_are_classes(audit, order):
    cases = pd.DataFrame({"target_time": "2024-01-01", "case": list("wxyz")})
    sets = cases.assign(level=0.9, prediction_set=["0|1", "1.0|2.0", "07|1", "2"])
    for log in [sets, cases.assign(actual=[1, 2, 7, 1])][::order]:
        audit.ingest(log)
    found = audit.coverage("class")[["class", "n", "covered"]]
    assert found.to_numpy().tolist() == [["1", 2, 1], ["2", 1, 1], ["7", 1, 1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "region"}, "no key 'region'.*--group"),
        ({"where": {"series": "nort"}}, "for example: north"),
        ({"where": ["series"]}, "series=north"),
        ({"where": {"hour": "evening"}}, "hour=17"),
        ({"since": "01/02/2024"}, "2024-01-31"),
        ({"since": "2024-02-01", "until": "2024-01-01"}, "is after"),
    ],
)
def test_a_mistaken_question_names_its_cure(sqlite_audit, options, message):
    sqlite_audit.ingest(hourly_log(1))
    with pytest.raises(InputError, match=message):
        sqlite_audit.coverage(**options)


def test_rolling_equals_pandas_over_calendar_days(audit):
    rng = np.random.default_rng(1)
    log = hourly_log(
        40, misses=rng.choice(960, 120, replace=False), upper=rng.uniform(101, 119, 960)
    )
    log = log[~log["target_time"].dt.day.isin([9, 10])]
    audit.ingest(log)
    daily = log.assign(n=1, hit=log["actual"] <= log["upper"], width=log["upper"] - 90)
    sums = daily.resample("D", on="target_time")[["n", "hit", "width"]].sum().rolling("7D").sum()
    table = audit.rolling("7d")
    assert table["n"].tolist() == sums["n"].tolist()
    np.testing.assert_allclose(table["picp"], sums["hit"] / sums["n"])
    np.testing.assert_allclose(table["mpiw"], sums["width"] / sums["n"])
    pd.testing.assert_frame_equal(
        audit.rolling("7d", since="2024-02-01"), table.iloc[31:].reset_index(drop=True)
    )
    assert audit.rolling(since="2031-01-01").empty


def test_a_selected_width_bin_is_not_cut_into_fifths_again(sqlite_audit):
    log = hourly_log(10)
    sqlite_audit.ingest(log.assign(upper=log["upper"] + np.arange(len(log))))
    widest = sqlite_audit.coverage("width_bin", where={"width_bin": 5})
    expected = sqlite_audit.coverage("width_bin").tail(1).reset_index(drop=True)
    pd.testing.assert_frame_equal(widest, expected)
