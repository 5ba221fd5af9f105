from math import inf

import pandas as pd
import pytest
from reading import drain, read

from covaudit.errors import InputError
from covaudit.ingest.sources import frame_source
from covaudit.settings.load_options import LoadOptions

SHAPE = ("level", "lower_quantile", "upper_quantile", "lower", "upper")
GOOD = "2024-01-01,north,0.9,1,3,2\n"


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("2024-01-02,south,0.9,,3,2", "lower is blank, but the band has two sides"),
        ("2024-01-02,south,0.9,x,3,2", "lower is not a number: 'x'"),
        ("2024-01-02,south,0.9,1,3,inf", "actual is not finite: 'inf'"),
        ("2024-01-02,south,0.9,1,3,two", "actual is not a number: 'two'"),
        ("2024-01-02,south,,1,3,2", "the level is blank"),
        ("2024-01-02,south,100,1,3,2", "level is not a level"),
        ("2024-01-02,,0.9,1,3,2", "series is blank"),
        (",south,0.9,1,3,2", "date is blank"),
        ("3024-01-02,south,0.9,1,3,2", "date is not a time between 1800 and 2200"),
        ("2024-01-02,south,0.9,1", "the row has 4 cells and the header 6"),
        ('2024-01-02,"south,0.9,1,3,2', "a quote is not closed"),
        (f"2024-01-02,{'s' * 501},0.9,1,3,2", "over 500 characters"),
    ],
)
def test_a_bad_row_supplies_nothing_and_keeps_its_line(row, reason):
    result = read(f"date,series,level,lower,upper,actual\n{GOOD}\n{row}\n{GOOD}")
    assert result.rows == 3
    [(line, why, text)] = result.rejected.itertuples(index=False)
    assert (line, text) == (4, row)
    assert reason in why
    assert result.forecasts.line.tolist() == result.actuals.line.tolist() == [2, 5]
    assert list(result.forecasts.series.cat.categories) == ["north"]


def test_blanks_and_odd_bounds_that_are_no_fault():
    result = read(
        "date,level,lo,hi,y\n2024-01-01,,,,5\n2024-01-02,90%,4,1,\n2024-01-03,90,-inf,inf,NA\n"
    )
    assert result.rejected.empty
    assert result.actuals.actual.tolist() == [5]
    assert result.forecast(*SHAPE) == [(0.9, 0.05, 0.95, 4, 1), (0.9, 0.05, 0.95, -inf, inf)]


def test_a_bad_band_leaves_the_rows_good_band():
    result = read("ds,y,A-lo-80,A-hi-80,B-lo-80,B-hi-80,B\n2024-01-01,2,,3,1,4,2.5\n")
    assert result.forecast("model", "lower", "upper", "point") == [("B", 1, 4, 2.5)]
    assert len(result.actuals) == len(result.rejected) == 1


def test_one_sided_and_asymmetric_bounds():
    assert read("date,upper,level\n2024-01-01,7,99\n").forecast(*SHAPE) == [
        (0.99, 0, 0.99, -inf, 7)
    ]
    assert read("date,lower,level\n2024-01-01,7,0.95\n").forecast(*SHAPE) == [
        (0.95, 0.05, 1, 7, inf)
    ]
    result = read(
        "date,lower,upper,level,lower_quantile,upper_quantile\n2024-01-01,1,7,,0.02,0.92\n"
        "2024-01-02,,7,0.99,0,\n2024-01-03,1,7,0.8,0.05,0.95\n"
    )
    assert result.forecast(*SHAPE) == [(0.9, 0.02, 0.92, 1, 7), (0.99, 0, 0.99, -inf, 7)]
    assert result.rejected.reason.tolist() == ["the level and the quantiles disagree"]


def test_the_median_is_a_quantile_and_the_point_is_not():
    result = read("date,lower,upper,level,point,median\n2024-01-01,1,7,0.9,3,4\n")
    assert result.forecast("kind", "level", "lower", "upper", "point") == [
        ("interval", 0.9, 1, 7, 3),
        ("quantile", 0.5, 4, 4, 3),
    ]


def test_served_bounds():
    result = read(
        "date,lower,upper,level,served_lower,served_upper,correction\n"
        "2024-01-01,1,7,0.9,0,8,3\n2024-01-02,1,7,0.9,,,\n2024-01-03,1,7,0.9,,8,3\n"
    )
    assert result.forecast("served_lower", "served_upper", "correction")[0] == (0, 8, "3")
    assert result.forecasts.served_upper.isna().tolist() == [False, True]
    assert result.rejected.line.tolist() == [4]


def test_percentiles_that_are_really_exceedances_are_refused():
    text = "date,P10,P90\n2024-01-01,9,2\n2024-01-02,8,3\n"
    with pytest.raises(InputError, match="--map lower=P90 --map upper=P10"):
        read(text)
    cured = read(text, map={"lower": "P90", "upper": "P10"}, set={"level": "0.8"})
    assert cured.forecast("lower", "upper") == [(2, 9), (3, 8)]


@pytest.mark.parametrize(
    ("cell", "members"),
    [
        *((one, '["a", "b c"]') for one in ("['a', 'b c']", "['a' 'b c']", "{'b c', 'a'}")),
        *((one, '["0", "1"]') for one in ("0.0|1.0", "[0 1]", "[0. 1.]", "{0, 1}", "[0.0, 1]")),
        *((one, "[]") for one in ("set()", "{}")),
        ("a, b|c", '["a, b", "c"]'),
        *(
            (one, None)
            for one in ("a,b", "a;b", "(1, 2)", "[a b]", "[2024-01]", "['a'", "{'a': 1}")
        ),
    ],
)
def test_a_set_as_people_save_it_is_read_or_rejected(cell, members):
    result = read(
        f'date,level,prediction_set\n2024-01-01,0.9,x\n2024-01-02,0.9,x\n2024-01-03,0.9,"{cell}"\n'
    )
    assert result.forecast("prediction_set")[2:] == ([(members,)] if members else [])
    assert len(result.rejected) == (members is None)


def test_probabilities_may_be_a_dictionary_that_pandas_wrote():
    shares = [{"a": 0.75, "b": 0.25}, {0: 0.5, 1: 0.5}, "{'a': ", "{'a': 1}"]
    log = pd.DataFrame({"date": "2024-01-01", "case": range(4), "probabilities": shares})
    result = read(log.assign(level=0.9, prediction_set="a").to_csv(index=False))
    assert result.forecast("probabilities")[:2] == [
        ('{"a": 0.75, "b": 0.25}',),
        ('{"0": 0.5, "1": 0.5}',),
    ]
    assert result.rejected.line.tolist() == [4]


def test_sets_and_labels():
    result = read(
        "date,case,level,prediction_set,actual,probabilities\n"
        '2024-01-01,1,0.9,b|a,a,"{""b"": 0.25, ""a"": 0.75}"\n'
        '2024-01-01,2,0.9,"[2, 10]",10.0,\n2024-01-01,3,0.9,,NA,\n2024-01-01,4,0.9,[a,a,\n'
    )
    assert result.forecast("case", "prediction_set", "probabilities") == [
        ("1", '["a", "b"]', '{"a": 0.75, "b": 0.25}'),
        ("2", '["10", "2"]', ""),
        ("3", "[]", ""),
    ]
    assert result.actuals.label.tolist() == ["a", "10", "NA"]
    assert result.rejected.line.tolist() == [5]
    assert read("date,actual\n2024-01-01,high\n").actuals.label.tolist() == ["high"]


def test_sets_in_a_frame_may_be_python_values():
    frame = pd.DataFrame(
        {
            "date": "2024-01-01",
            "level": 0.9,
            "prediction_set": [{"b", "a"}],
            "probabilities": [{1: 1}],
        }
    )
    found = drain(frame_source(frame, LoadOptions())).forecast("prediction_set", "probabilities")
    assert found == [('["a", "b"]', '{"1": 1.0}')]


def test_series_parts_groups_and_unused_columns():
    result = read(
        "date,zone,plant,sky,note,y\n2024-01-01,NA,01,clear,x,5\n2024-01-01,NA,1,,x,6\n",
        map={"series": "zone,plant"},
        group=["sky"],
    )
    assert result.actuals.series.tolist() == ["NA / 01", "NA / 1"]
    assert result.actuals.groups.tolist() == ['{"sky": "clear"}', "{}"]
    assert result.reading.series_groups["NA / 01"] == {"zone": "NA", "plant": "01"}
    assert result.reading.ignored == ["note"]


def test_two_series_never_share_a_name():
    with pytest.raises(InputError, match="both be named 'a / b / c'"):
        read("date,u,v,y\n2024-01-01,a / b,c,5\n2024-01-01,a,b / c,6\n", map={"series": "u,v"})


@pytest.mark.parametrize("cells", ["5 MW", "#REF!", "inf"])
def test_a_mostly_unreadable_source_is_refused(cells):
    with pytest.raises(
        InputError, match=r"log\.csv is mostly unreadable: 2 of 2 rows, first line 2"
    ):
        read(f"date,y\n2024-01-01,{cells}\n2024-01-02,{cells}\n")


def test_units_in_the_header():
    assert read("date,P10 [MW],P90 [MW],y (MW)\n2024-01-01,1,3,2\n").reading.unit == "MW"
    with pytest.raises(InputError, match=r"different units \(kW, MW\)"):
        read("date,P10 [MW],P90 [MW],y (kW)\n2024-01-01,1,3,2\n")


def test_a_series_named_total_is_no_totals_row():
    result = read("series,date,y\nTotal,2024-01-01,1\nTotal,2024-01-32,2\nTotal,,3\n")
    assert (result.rows, result.skipped, result.rejected.line.tolist()) == (2, 1, [3])


def test_names_that_look_alike_are_pointed_out():
    result = read("series,date,p10,p90\nNorth,2024-01-01,1,2\nnorth,2024-01-02,1,2\n")
    assert result.reading.notes == [
        "The series names 'North' and 'north' look alike, but are kept apart."
    ]


def test_steps_are_asked_about_and_read_once_mapped():
    with pytest.raises(InputError, match="if it counts steps, add --map target_time=time"):
        read("time,y\n0,1\n1,1\n")
    counted = read("t,y\n0,1\n1,1\n40000,2\n", map={"target_time": "t"})
    assert counted.actuals.target_time.tolist() == [0, 86_400, 40_000 * 86_400]
    late = read("step,y\n2000,1\n", map={"target_time": "step"})
    assert late.actuals.target_time.tolist() == [2000 * 86_400]
