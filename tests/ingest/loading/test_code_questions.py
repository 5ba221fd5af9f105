"""Codes for no value that are no larger than a series' real values."""

import numpy as np
import pandas as pd
import pytest
from logs import only

from covaudit.errors import InputError


@pytest.mark.parametrize("code", [-9999, -9998, -999, -99])
def test_a_code_among_thousands_of_megawatts_is_asked_about(sqlite_audit, real_data, code):
    log = pd.read_csv(real_data / "victoria_load/day_ahead.csv").query("model == 'cqr'")[:2000]
    is_code = np.arange(len(log)) % 25 == 7
    coded = log.assign(actual=log["actual"].mask(is_code, code))
    with pytest.raises(InputError, match=f"is {code} at 80 times.*--missing {code}"):
        sqlite_audit.ingest(coded)
    sqlite_audit.ingest(coded, missing=str(code))
    real, track = log[~is_code], only(sqlite_audit.coverage())
    assert track.covered == real["actual"].between(real["lower"], real["upper"]).sum()
    assert track.pending == 80


def swinging(size):
    actual = size * np.sin(np.arange(200))
    days = pd.date_range("2024-01-01", periods=200)
    return pd.DataFrame(
        {"date": days, "level": 0.9, "lower": -size, "upper": size, "actual": actual}
    )


@pytest.mark.parametrize(("size", "code"), [(8000, -9999), (30, -99)])
def test_a_code_just_below_values_of_both_signs_is_asked_about(sqlite_audit, size, code):
    log = swinging(size)
    log.loc[[20, 90], "actual"] = code
    with pytest.raises(InputError, match=f"is {code} at 2 times"):
        sqlite_audit.ingest(log)


@pytest.mark.parametrize(("size", "value"), [(8000, -999), (60, -99), (60, 99)])
def test_such_a_number_among_or_near_the_real_ones_is_real(sqlite_audit, size, value):
    log = swinging(size)
    log.loc[[20, 90], "actual"] = value
    sqlite_audit.ingest(log)
    assert only(sqlite_audit.coverage()).n == 200


@pytest.mark.parametrize("code", [-99, -99.9])
def test_a_small_negative_code_among_members_is_asked_about(sqlite_audit, code):
    log = swinging(10)[["date", "actual"]]
    log = log.assign(**{f"m{k}": log["actual"] + k / 4 - 2 for k in range(1, 21)})
    log.loc[3, "m1"] = code
    with pytest.raises(InputError, match=f"has {code} as a member"):
        sqlite_audit.ingest(log, members="m*")


@pytest.mark.parametrize(
    ("column", "code"), [("actual", -9999), ("actual", -999), ("lower", -999), ("upper", 9999)]
)
def test_one_code_is_asked_about_before_it_moves_the_score(sqlite_audit, column, code):
    log = swinging(10)
    log.loc[20, column] = code
    with pytest.raises(InputError, match=f"--missing {code}.*--missing none"):
        sqlite_audit.ingest(log)
    sqlite_audit.ingest(log, missing=code)
    assert only(sqlite_audit.coverage())[["n", "interval_score"]].tolist() == [199, 20]


@pytest.mark.parametrize(("size", "rows", "values"), [(8000, 200, {"actual": -9999}), (999, 1, {})])
def test_one_such_number_with_nothing_to_stand_out_from_is_real(sqlite_audit, size, rows, values):
    log = swinging(size)[:rows].copy()
    log.loc[0, list(values)] = list(values.values())
    sqlite_audit.ingest(log)
    assert only(sqlite_audit.coverage()).n == rows


def test_a_band_of_a_fleets_day_may_end_at_999(sqlite_audit):
    day = swinging(10).assign(series=range(200), date="2024-01-01", lower=5, upper=range(900, 1100))
    sqlite_audit.ingest(day)
    assert sqlite_audit.coverage()["n"].sum() == 200


def test_a_meter_that_sends_only_a_word_takes_back_no_reading(sqlite_audit):
    log = swinging(10)
    meter = log[["date", "actual"]].astype(str)
    meter.loc[190:, "actual"] = "offline"
    sqlite_audit.ingest(log)
    with pytest.raises(InputError, match=r"--missing offline.*--map label"):
        sqlite_audit.ingest(meter[190:])
    assert only(sqlite_audit.ingest(meter))["rejected"] == 10
    assert only(sqlite_audit.coverage()).n == 200


@pytest.mark.parametrize("band", [(1100, 6999, 3000), (-6999, 500, 0), (100, 2000, -999)])
def test_one_days_row_may_hold_a_number_that_looks_like_a_code(sqlite_audit, band):
    row = dict(zip(("lower", "upper", "actual"), band, strict=True))
    sqlite_audit.ingest(pd.DataFrame([row]).assign(target_time="2024-01-01", level=0.9))
    assert only(sqlite_audit.coverage()).n == 1


@pytest.mark.parametrize("code", ["offline", "-9999"])
def test_a_meter_may_send_nothing_but_its_code(sqlite_audit, code):
    day = pd.DataFrame({"target_time": ["2024-01-01"]})
    sqlite_audit.ingest(day.assign(level=0.9, lower=0, upper=2))
    with pytest.raises(InputError, match=f"--missing {code}"):
        sqlite_audit.ingest(day.assign(actual=code))
    sqlite_audit.ingest(day.assign(actual=code), missing=code)
    assert only(sqlite_audit.coverage())[["n", "pending"]].tolist() == [0, 1]
