import pytest
from logs import hourly_log

import covaudit
from covaudit.errors import InputError
from covaudit.ingest.mapping.column_mapping import map_columns
from covaudit.metrics.definitions import METRICS
from covaudit.settings.load_options import LoadOptions


def mapped(header, path="", **options):
    return map_columns(header.split(","), LoadOptions(**options), path)


def bands(header, **options):
    return [(band.lower, band.upper, band.quantiles) for band in mapped(header, **options).bands]


@pytest.mark.parametrize(
    ("lower", "upper", "quantiles"),
    [
        ("Lo 80", "Hi 80", (0.1, 0.9)),
        ("Lo.80", "Hi.80", (0.1, 0.9)),
        ("LO80", "HI80", (0.1, 0.9)),
        ("Lower95", "Upper95", (0.025, 0.975)),
        ("Lower (90%)", "Upper (90%)", (0.05, 0.95)),
        ("my-model-lo-99.5", "my-model-hi-99.5", (0.0025, 0.9975)),
        ("TimeGPT-q-10", "TimeGPT-q-90", (0.1, 0.9)),
        ("0.1", "0.9", (0.1, 0.9)),
        ("p10", "P90", (0.1, 0.9)),
        ("p0.5", "p99.5", (0.005, 0.995)),
        ("q0.05", "q0.95", (0.05, 0.95)),
        ("q025", "q975", (0.025, 0.975)),
        ("load_q5", "load_q95", (0.05, 0.95)),
        ("2.5%", "97.5%", (0.025, 0.975)),
        ("X2.5.", "X97.5.", (0.025, 0.975)),
        ("5th percentile", "95th percentile", (0.05, 0.95)),
        ("lower_bound_95", "upper_bound_95", (0.025, 0.975)),
        ("POE90", "POE10", (0.1, 0.9)),
        ("90% POE", "10% POE", (0.1, 0.9)),
        ("Day Ahead 11AM P10", "Day Ahead 11AM P90", (0.1, 0.9)),
    ],
)
def test_bounds_that_name_their_quantile(lower, upper, quantiles):
    assert bands(f"date,{upper},{lower},y") == [(lower, upper, quantiles)]


def test_unpaired_quantiles_are_one_sided_bounds():
    assert bands("date,p10,p50,p90,p99") == [
        ("p10", "p90", (0.1, 0.9)),
        ("p50", "p50", (0.5, 0.5)),
        (None, "p99", (0, 0.99)),
    ]
    assert bands("date,p5,p99") == [("p5", None, (0.05, 1)), (None, "p99", (0, 0.99))]


def test_prophets_decoys_are_ignored_and_its_level_asked_for():
    header = "ds,trend_lower,trend_upper,yhat_lower,yhat_upper,weekly_lower,yhat"
    assert bands(header, set={"level": "80"}) == [("yhat_lower", "yhat_upper", None)]
    with pytest.raises(InputError, match=r"no level. Add --set level=0\.8 if these are Prophet's"):
        mapped(header)


def test_bigquery():
    found = mapped(
        "forecast_timestamp,forecast_value,standard_error,confidence_level,"
        "prediction_interval_lower_bound,prediction_interval_upper_bound,"
        "confidence_interval_lower_bound,confidence_interval_upper_bound"
    )
    assert found.columns["lower"] == ("prediction_interval_lower_bound",)
    assert found.columns["level"] == ("confidence_level",)
    assert found.columns["point"] == ("forecast_value",)


def test_declarations_win():
    header = "unique_id,ds,y,truth2,A,A-lo-80,A-hi-80,B-lo-80,B-hi-80,B-lo-90,B-hi-90,x,z"
    assert bands(header, map={"lower": "x", "upper": "z"}, set={"level": "0.5"}) == [
        ("x", "z", None)
    ]
    assert bands(header, map={"lower": "B-lo-90", "upper": "B-hi-90"}) == [
        ("B-lo-90", "B-hi-90", (0.05, 0.95))
    ]
    assert bands(header, set={"level": "90"}) == [("B-lo-90", "B-hi-90", (0.05, 0.95))]
    assert mapped(header, map={"actual": "truth2"}).columns["actual"] == ("truth2",)
    assert not mapped(header, map={"actual": ""}).has("actual")
    assert "series" not in mapped(header, set={"series": "north"}).columns


@pytest.mark.parametrize(
    ("path", "model"),
    [
        ("/hub/model-output/team-a/2025-01-25-team-a.csv", "team-a"),
        ("2025-01-25-team-v1.2.gz.parquet", "team-v1.2"),
        ("submission.csv", None),
    ],
)
def test_a_hubs_model_is_in_the_path(path, model):
    found = mapped(
        "reference_date,location,target,target_end_date,output_type,output_type_id,value", path
    )
    assert found.constants.get("model") == model
    assert found.columns["series"] == ("target", "location")


def test_groups():
    found = mapped("date,y,zone,plant,Group,hour", map={"series": "zone,plant"}, group=["he=hour"])
    assert found.series_groups == {"zone": "zone", "plant": "plant"}
    assert found.groups == {"group": "Group", "he": "hour"}


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        ("a,b,c", {}, "no columns known as bounds or actuals.*a, b, c"),
        ("lower,upper,level", {}, "--map target_time"),
        ("date,lower,upper", {}, "no level"),
        ("date,timestamp,y", {}, "several columns that could be target_time"),
        ("date,y,y", {}, "two columns named 'y'"),
        ("date,lower,uper,level", {}, "--map upper=COLUMN"),
        ("date,Lo80,y", {}, "without the other end"),
        ("date,wind_p10,wind_p90,sun_p10,sun_p90", {}, "several things"),
        ("date,q1,q3", {}, "no columns known"),
        ("date,floor,cap,level,y", {}, "seems to hold forecasts"),
        ("date,y", {"map": {"lwer": "y"}}, "role 'lwer'"),
        ("date,y,lwr_b", {"map": {"lower": "lwr_bd"}}, "Did you mean 'lwr_b'"),
        ("date,lo,hi", {"set": {"level": "high"}}, "not a level"),
        ("date,Lo80,Hi80,Lo95,Hi95", {"set": {"level": "0.9"}}, "names its own levels"),
        ("ds,A-lo-80,A-hi-80,B-lo-80,B-hi-80", {"set": {"model": "m"}}, "2 models"),
        ("date,a,b", {"map": {"value": "a", "prediction_set": "b"}}, "only one kind"),
        ("unique_id,ds,cutoff,y,AutoETS", {}, "seems to hold forecasts"),
        ("date,y,hour", {"group": ["hour"]}, "--group my_hour=hour"),
        ("date,y,picp", {"group": ["picp"]}, "has its own picp"),
    ],
)
def test_what_is_unclear_is_refused(header, options, message):
    with pytest.raises(InputError, match=message):
        mapped(header, **options)


@pytest.mark.parametrize("name", METRICS)
def test_no_group_takes_the_name_of_a_figure(name):
    log = hourly_log(1).assign(**{name: "label"})
    with pytest.raises(InputError, match=f"cannot keep a group named '{name}'.*--group my_{name}="):
        covaudit.coverage(log, by=name)


def test_a_column_named_after_a_figure_is_a_group_under_another_name():
    log = hourly_log(1, n_active=["few"] * 4 + ["many"] * 20)
    table = covaudit.coverage(log, by="sites", group="sites=n_active")
    assert table[["sites", "n"]].to_numpy().tolist() == [["few", 4], ["many", 20]]
