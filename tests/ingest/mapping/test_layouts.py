"""Other tools' output, from its text to the bands that it means."""

import io
from math import inf

import pandas as pd
import pytest
from logs import hourly_log, only
from reading import drain, read, seconds

import covaudit
from covaudit.errors import InputError
from covaudit.ingest.sources import frame_source
from covaudit.settings.load_options import LoadOptions

BAND = ("level", "lower", "upper")
AT_95 = {"set": {"level": "0.95"}}


def one_row(header, **options):
    """The columns after the date hold 1, 2, 3 and so on."""
    cells = ",".join(map(str, range(1, header.count(",") + 2)))
    return read(f"date,{header}\n2024-01-01,{cells}\n", **options)


@pytest.mark.parametrize(
    ("header", "options", "expected"),
    [
        ("q050,q500,q950", {}, [(0.9, 1, 3), (0.5, 2, 2)]),
        ("q100,q900", {}, [(0.8, 1, 2)]),
        ("q005,q050,q095", {}, [(0.9, 1, 3), (0.5, 2, 2)]),
        ("q025,q50,q975", {}, [(0.95, 1, 3), (0.5, 2, 2)]),
        ("p50,p99,p999,p100", {}, [(0.5, 1, 1), (0.99, -inf, 2), (0.999, -inf, 3)]),
        ("p1,p10,p90", {}, [(0.99, 1, inf), (0.8, 2, 3)]),
        ("q0,q0.25,q0.75,q1", {}, [(0, 1, 1), (0.5, 2, 3), (1, 4, 4)]),
        ("TimeGPT-q-2,TimeGPT-q-97", {}, [(0.95, 1, 2)]),
        ("q-0,q-2,q-98,q-99", {}, [(0.99, 1, 4), (0.96, 2, 3)]),
        ("p10,p90,p95", AT_95, [(0.95, -inf, 3)]),
        ("mean_ci_lower,mean_ci_upper,obs_ci_lower,obs_ci_upper", AT_95, [(0.95, 3, 4)]),
        ("mean_ci_lower,mean_ci_upper", AT_95, [(0.95, 1, 2)]),
        ("lower sales,upper sales", AT_95, [(0.95, 1, 2)]),
        (".pred_lower,.pred_upper,trend_lower,trend_upper", AT_95, [(0.95, 1, 2)]),
        ("80%_lower,80%_upper", {}, [(0.8, 1, 2)]),
        ("ghi,ghi10,ghi90", {}, [(0.8, 2, 3)]),
        ("pnl,VaR", {"map": {"lower": "-VaR"}} | AT_95, [(0.95, -2, inf)]),
        ("pnl,VaR", {"map": {"lower": "-VaR", "upper": "VaR"}} | AT_95, [(0.95, -2, 2)]),
        ("-x,x", {"map": {"upper": "-x"}} | AT_95, [(0.95, -inf, 1)]),
        ("lower,upper", {"set": {"alpha": "0.1"}}, [(0.9, 1, 2)]),
        ("Open,High,Low,Close", {"map": {"actual": "Close"}}, []),
        ("y,temp_low,temp_high", {"map": {"lower": "", "upper": ""}}, []),
    ],
)
def test_names_that_are_read(header, options, expected):
    assert one_row(header, **options).forecast(*BAND) == expected


@pytest.mark.parametrize(
    ("header", "options", "question"),
    [
        ("y,P1,P2,P3,P4,P5,P6", {}, r"--members 'P\[0-9\]\*'"),
        ("y,ens01,ens02,ens03,ens04,ens05", {}, r"--members 'ens\[0-9\]\*'"),
        ("y,q1,q5,q9", {}, "may be no percentiles"),
        ("y,q050", {}, "may be no percentiles"),
        ("y,p2,p97", {}, "may have lost decimals"),
        ("y,TimeGPT-q-97", {}, "may have lost decimals"),
        ("y,lower_1,upper_1,lower_2,upper_2", {}, "unlikely levels"),
        ("y,lower_0.05,upper_0.05", {}, "unlikely levels"),
        ("y,low_52,high_52", {}, "unlikely levels"),
        ("y,conf_low,conf_high", {}, "conf_low, conf_high, which may be bounds"),
        ("y,load10,load90", {}, "may be bounds"),
        ("y,Q1,Q3", {}, "may be bounds"),
        ("y,VaR_99", {}, "may be bounds"),
        ("y,VaR(1%)", {}, "may be bounds"),
        ("y,L95,U95", {}, "may be bounds"),
        ("y,load_0.025,load_0.5,load_0.975", {}, "load_0.025, load_0.975, which may be bounds"),
        ("y,pred_5th,pred_95th", {}, "may be bounds"),
        ("y,low,high,pred_lower,pred_upper", AT_95, "any of which may be the bounds"),
        ("y,low,high", {}, "If low and high are no forecast, add --map lower= --map upper="),
        ("level,pred,lower_bound,upper_bound", {}, "level holds series ids"),
        ("pnl,VaR", {"map": {"actual": "PnL"}}, "no column 'PnL'.*Did you mean 'pnl'"),
        ("pnl,VaR", {"map": {"actual": "pnl*"}}, "no column 'pnl\\*'"),
        ("y,zone", {"map": {"series": "-zone"}}, "no column '-zone'"),
        ("p10,p90", {"levels": ["0.5"]}, "has bounds of its own"),
    ],
)
def test_names_that_are_asked_about(header, options, question):
    with pytest.raises(InputError, match=question):
        one_row(header, **options)


def test_value_at_risk_as_a_positive_number():
    log = pd.DataFrame({"date": pd.date_range("2024", periods=3), "pnl": [9, -9, 0], "var": 5})
    for mapping in ({"actual": "-pnl", "upper": "var"}, {"actual": "pnl", "lower": "-var"}):
        figures = only(covaudit.coverage(log, map=mapping, set={"level": 0.99}))
        assert (figures.covered, figures.above) == (2, "upper" in mapping)


def test_a_code_for_no_value_is_blank_in_any_spelling_and_before_negation():
    text = "date;lower;upper;y\n2024-01-01;-9999,0;-9999;1,5\n2024-01-02;1;2;-9999\n"
    result = read(text, missing=["-9999"], map={"actual": "-y"}, **AT_95)
    assert (result.forecast(*BAND), result.actuals.actual.tolist()) == ([(0.95, 1, 2)], [-1.5])


def test_a_quantile_at_the_level_of_a_band_gets_a_model_name_of_its_own():
    header = "date,quantile,value\n"
    long = read(
        header + "".join(f"2024-01-01,{q},{v}\n" for v, q in enumerate((0.05, 0.9, 0.95), 1))
    )
    for result in (one_row("p5,p90,p95"), long):
        bands = [("default", 0.9, 1, 3), ("default (upper)", 0.9, -float("inf"), 2)]
        assert result.forecast("model", *BAND) == bands
        assert "its model's name ends in (upper)" in result.reading.notes[0]


def test_levels_that_are_alphas_or_ids_are_asked_about():
    log = hourly_log(2, misses=[0, 1]).drop(columns="level").assign(a=0.1)
    with pytest.raises(InputError, match=r"bands of 10%.* cover 96%.*--map alpha=a "):
        covaudit.coverage(log, map={"level": "a"})
    with pytest.raises(InputError, match=r"--set level=0\.95.*--set lower_quantile=0\.475"):
        covaudit.coverage(log, set={"level": 0.05})
    assert only(covaudit.coverage(log, map={"alpha": "a"})).level == 0.9
    assert only(covaudit.coverage(log, set={"level": 0.1, "lower_quantile": 0.45})).level == 0.1
    assert only(covaudit.coverage(hourly_log(2, level=0.1, misses=range(43)))).covered == 5
    ids = "date,level,lower,upper\n2024-01-01,12,1,2\n2024-01-01,35,1,2\n"
    with pytest.raises(InputError, match="--map series=level"):
        read(ids)
    assert read(ids, map={"level": "level"}).forecasts.level.tolist() == [0.12, 0.35]


def test_neuralprophet_has_a_horizon_for_each_step():
    result = one_row("yhat1,yhat2,yhat1 5.0%,yhat2 5.0%,yhat1 95.0%,yhat2 95.0%")
    assert result.forecast("horizon", "point", *BAND) == [("1", 1, 0.9, 3, 5), ("2", 2, 0.9, 4, 6)]


def test_solcasts_stamps_end_the_period_that_it_states(sqlite_audit):
    log = pd.DataFrame({"period_end": ["2024-01-01T10:30:00.0000000Z"], "period": "PT30M"})
    log = log.assign(pv_estimate=2, pv_estimate10=1, pv_estimate90=3)
    with pytest.raises(InputError, match="--stamps end if they do"):
        sqlite_audit.ingest(log, map={"target_time": "period_end"})
    sqlite_audit.ingest(log)
    row = only(sqlite_audit.rows())
    assert (row.target_time, row.point) == (pd.Timestamp("2024-01-01 10:00Z"), 2)


def test_fable_as_r_saves_it():
    result = read(
        '"",".model","Month",".mean","80%"\n"1","ets","2021 Jan",2,"[-1.5, 3e+02]80"\n'
        '"2","ets","2021 Feb",2,"[1, 3]95"\n"3","ets","2021 Mar",2,"[ 1, 3]80"\n'
    )
    assert result.forecast("model", "target_time", *BAND) == [
        ("ets", seconds("2021-01-01"), 0.8, -1.5, 300),
        ("ets", seconds("2021-03-01"), 0.8, 1, 3),
    ]
    assert result.rejected.line.tolist() == [3]


@pytest.mark.parametrize("index_name", [None, "when"])
@pytest.mark.parametrize("form", ["frame", "to_csv", "to_excel", "to_parquet"])
@pytest.mark.parametrize(
    "levels", [([0.8, 0.95], ["lower", "upper"]), ([0.1, 0.9, 0.025, 0.975],)], ids=len
)
def test_sktimes_stacked_header(levels, form, index_name):
    index = pd.date_range("2024-01-01", periods=2, name=index_name)
    frame = pd.DataFrame([[2, 3, 1, 4]] * 2, index, pd.MultiIndex.from_product([["load"], *levels]))
    options = {"map": {"target_time": "when"}} if index_name else {}
    if form == "frame":
        result = drain(frame_source(frame, LoadOptions(**options)))
    else:
        getattr(frame, form)(saved := io.BytesIO())
        result = read(saved.getvalue(), **options)
    assert sorted(result.forecast(*BAND)) == [(0.8, 2, 3)] * 2 + [(0.95, 1, 4)] * 2
    assert result.rejected.empty


def test_the_first_hubs_keep_the_horizon_in_the_target_and_have_point_rows():
    rows = ["1 wk,quantile,0.25,1", "1 wk,quantile,0.75,3", "2 wk,point,NA,7", "1 wk,point,NA,2"]
    result = read(
        "target_end_date,location,target,type,quantile,value\n"
        + "".join(f"2024-01-06,06,{row.replace('wk', 'wk ahead inc case')}\n" for row in rows)
    )
    assert result.forecast("series", "horizon", "point", *BAND) == [
        ("wk inc case / 06", "1", 2, 0.5, 1, 3)
    ]
    assert (result.rows, result.skipped, len(result.rejected)) == (3, 1, 0)


def test_rows_without_a_forecast_or_an_actual_are_skipped(sqlite_audit):
    log = hourly_log(1).drop(columns="actual")
    log.loc[3:, ["lower", "upper"]] = None
    counts = only(sqlite_audit.ingest(log))
    assert (counts.loaded, counts.duplicate, counts.skipped) == (3, 0, 21)
    with pytest.raises(InputError, match="has no forecast and no actual"):
        sqlite_audit.ingest(log[3:])


def test_a_file_that_gives_nothing_is_refused_unless_its_folder_gives_more(sqlite_audit, tmp_path):
    header = "target_end_date,output_type,output_type_id,value\n"
    (hub := tmp_path / "hub").mkdir()
    (hub / "a.csv").write_text(header + "2024-01-06,pmf,high,0.2\n")
    with pytest.raises(InputError, match=r"a\.csv has no forecast and no actual"):
        sqlite_audit.ingest(hub)
    (hub / "b.csv").write_text(header + "2024-01-06,quantile,0.9,2\n")
    with pytest.raises(InputError, match=r"a\.csv has no forecast and no actual"):
        sqlite_audit.ingest([hub / "a.csv", hub / "b.csv"])
    assert sqlite_audit.ingest(hub).loaded.tolist() == [0, 1]


def test_a_workbooks_cover_is_passed_over():
    saved = io.BytesIO()
    with pd.ExcelWriter(saved) as book:
        cover = pd.DataFrame([["lower", "Lower bound", "Model"], ["Issued", "2024-01-01", None]])
        cover.to_excel(book, sheet_name="Cover", index=False, header=False)
        pd.DataFrame({"Tag": [45292, 45293], "Ist": 1}).to_excel(
            book, sheet_name="Log", index=False
        )
    result = read(saved.getvalue(), map={"target_time": "Tag", "actual": "Ist"})
    assert result.actuals.target_time.tolist() == [seconds("2024-01-01"), seconds("2024-01-02")]


@pytest.mark.parametrize(
    ("per_year", "first", "spacing"),
    [
        (2, "2017-01-01", "6MS"),
        (4, "2017-01-01", "QS"),
        (12, "2017-01-01", "MS"),
        (52, "2017-01-02", "7D"),
        (365.25 / 7, "2017-01-01", "7D"),
        (365, "2017-01-01", "D"),
        (365.25, "2017-01-01", "D"),
    ],
)
def test_decimal_years_as_r_prints_them(per_year, first, spacing):
    count = int(3 * per_year)
    result = read("time,y\n" + "".join(f"{2017 + k / per_year:.7g},1\n" for k in range(count)))
    expected = pd.date_range(first, periods=count, freq=spacing)
    assert result.actuals.target_time.tolist() == [seconds(day) for day in expected]


def test_one_slip_does_not_turn_months_into_decimal_years():
    result = read("month,y\n" + "".join(f"2017.{month:02},1\n" for month in range(1, 14)))
    assert result.actuals.target_time[11] == seconds("2017-12-01")
    assert result.rejected.line.tolist() == [14]
