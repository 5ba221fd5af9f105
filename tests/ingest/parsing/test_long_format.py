from math import inf

import pytest
from reading import read

from covaudit.ingest.parsing import long_format as pairing
from covaudit.ingest.readers import content

SHAPE = ("kind", "level", "lower", "upper")


def long_form(*rows):
    return read("date,quantile,value\n" + "".join(f"2024-01-01,{row}\n" for row in rows))


def test_quantiles_pair_with_their_mirror():
    result = long_form("0.9,9", "0.5,5", "0.99,12", "0.1,1")
    assert result.forecast(*SHAPE, "line", "other_line") == [
        ("interval", 0.8, 1, 9, 5, 2),
        ("quantile", 0.5, 5, 5, 3, -1),
        ("interval", 0.99, -inf, 12, 4, -1),
    ]


def test_quantiles_are_one_sided_bounds_where_none_pair():
    assert long_form("0.99,12", "0.05,1").forecast(*SHAPE) == [
        ("interval", 0.99, -inf, 12),
        ("interval", 0.95, 1, inf),
    ]


def test_a_repeated_row_is_no_extra_quantile():
    assert long_form("0.1,1", "0.1,1", "0.9,9").forecast(*SHAPE) == [("interval", 0.8, 1, 9)] * 2


def test_surplus_rows_go_with_the_last_partner_in_their_own_order():
    assert long_form("0.9,7", "0.9,8", "0.1,1").forecast("lower", "upper") == [(1, 7), (1, 8)]


def test_the_two_passes_of_a_repeated_hour_pair_in_order():
    assert long_form("0.1,1", "0.1,2", "0.9,8", "0.9,9").forecast("lower", "upper") == [
        (1, 8),
        (2, 9),
    ]


@pytest.mark.parametrize("pool", [3, 1000])
def test_partners_are_found_across_chunks(monkeypatch, pool):
    monkeypatch.setattr(content, "BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(pairing, "BATCH_ROWS", pool)
    lows = [f"s{i},2024-01-01,0.05,{i}\n" for i in range(30)]
    highs = [f"s{i},2024-01-01,0.95,{100 + i}\n" for i in reversed(range(30))]
    result = read("series,date,quantile,value\n" + "".join(lows + highs))
    assert set(result.forecast("series", *SHAPE)) == {
        (f"s{i}", "interval", 0.9, i, 100 + i) for i in range(30)
    }


def test_a_repeat_of_a_pair_long_gone_is_no_extra_quantile(monkeypatch):
    monkeypatch.setattr(content, "BLOCK_CHARACTERS", 100)
    result = long_form("0.1,1", "0.9,9", *["0.5,5"] * 20, "0.1,1")
    assert result.rejected.empty
    assert set(result.forecast(*SHAPE)) == {("interval", 0.8, 1, 9), ("quantile", 0.5, 5, 5)}


def test_a_hubs_other_output_types_are_passed_over():
    rows = ["quantile,0.25,1", "quantile,0.75,3", "pmf,large_increase,0.2", "mean,NA,2"]
    result = read(
        "reference_date,target,horizon,location,target_end_date,output_type,output_type_id,value\n"
        + "".join(f"2025-01-25,flu,-1,01,2025-01-18,{row}\n" for row in rows),
        "2025-01-25-team-a.csv",
    )
    assert (result.rows, result.skipped) == (2, 2)
    assert result.forecast("series", "model", "horizon", "level") == [
        ("flu / 01", "team-a", "-1", 0.5)
    ]
    assert result.reading.series_units == {"flu / 01": "flu"}
    assert (result.reading.stamps, result.reading.nowcasts) == ("end", True)


def test_scoringutils_rows_without_a_forecast_still_give_their_actual():
    result = read(
        "location,target_end_date,target_type,observed,forecast_date,quantile_level,predicted,model\n"
        "DE,2021-01-02,Cases,127300,NA,NA,NA,NA\n"
        "DE,2021-05-08,Cases,106987,2021-05-03,0.25,90,base\n"
        "DE,2021-05-08,Cases,106987,2021-05-03,0.75,140,base\n"
    )
    assert result.rejected.empty
    assert result.actuals.actual.tolist() == [127300, 106987, 106987]
    assert result.forecast("series", "model", "lower", "upper") == [("Cases / DE", "base", 90, 140)]


def test_a_hub_file_saved_by_a_spreadsheet_has_the_same_groups():
    result = read(
        "Reference Date,Target,Location,Target End Date,Output Type,Output Type Id,Value\n"
        "1/25/2025,flu,US,2/1/2025,quantile,0.5,3\n"
    )
    assert (
        result.forecasts.groups[0]
        == '{"reference_date": "2025-01-25", "target_end_date": "2025-02-01"}'
    )
    assert result.reading.series_groups == {"flu / US": {"target": "flu", "location": "US"}}


@pytest.mark.parametrize("pool", [3, 1000])
def test_a_lost_row_starts_no_track_but_another_series_may_log_one_side(monkeypatch, pool):
    monkeypatch.setattr(content, "BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(pairing, "BATCH_ROWS", pool)
    rows = [f"{name},2024-01-{day:02},0.99,{day}\n" for day in range(1, 31) for name in "ab"]
    result = read("series,date,quantile,value\n" + "".join(rows) + "a,2024-01-30,0.01,0\n")
    assert result.rows == 61
    assert result.forecasts.groupby(["series", "kind", "level"]).size().to_dict() == {
        ("a", "interval", 0.98): 1,
        ("a", "quantile", 0.99): 29,
        ("b", "interval", 0.99): 30,
    }
