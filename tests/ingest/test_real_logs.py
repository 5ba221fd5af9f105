"""Other people's logs, from file to figure, against what their owners published or pandas gives."""

from pathlib import Path

import pandas as pd
import pytest
from logs import only

OUTPUTS = Path(__file__).parent / "outputs"
FRENCH = {"map": {"lower": "Y_inf", "upper": "Y_sup", "actual": "Spot"}, "set": {"level": 0.9}}
ELIA = ["n", "covered", "picp", "picp_active", "zero_width", "crossed", "mpiw", "interval_score"]


def figures(audit, by, *columns):
    table = audit.coverage(by).set_index([by, "level"])
    return {key: list(row) for key, row in table[list(columns)].iterrows()}


def check_elia(audit):
    found = figures(audit, "horizon", *ELIA)
    assert len(found) == 4
    day = [32352, 28551, 0.882511, 0.805305, 14822, 4, 777.4172, 878.0804]
    week = [32352, 25094, 0.775655, 0.608078, 14823, 0, 951.8924, 1568.4010]
    assert found["day-ahead", 0.8] == pytest.approx(day, rel=1e-6)
    assert found["week-ahead", 0.8] == pytest.approx(week, rel=1e-6)
    hours = audit.coverage("hour", where={"horizon": "day-ahead"}).set_index("hour").picp
    assert hours[[7, 15, 23]].tolist() == pytest.approx([0.6912, 0.9132, 1], abs=5e-5)


def test_elia(real_data, sqlite_audit):
    sqlite_audit.ingest(real_data / "elia")
    check_elia(sqlite_audit)


def test_ecmwfs_ensemble(real_data, sqlite_audit):
    sqlite_audit.ingest(real_data / "ecmwf", members="m*")
    table = sqlite_audit.coverage()
    assert (set(table.n), table.covered.tolist()) == ({4454}, [1135, 1906, 2341])
    assert [table.mpiw[1], table.interval_score[1]] == pytest.approx([1.8073, 7.5168], abs=5e-5)


@pytest.mark.slow
def test_elia_as_its_portal_exports_it(real_data, sqlite_audit):
    log = pd.read_csv(real_data / "elia/ods032_solar_belgium_2024.csv", dtype=str)
    local = pd.to_datetime(log.DateTime).dt.tz_convert("Europe/Brussels")
    log["DateTime"] = [stamp.isoformat() for stamp in local]
    horizons = ("Most recent", "Day Ahead 11AM", "Day-ahead 6PM", "Week-ahead")
    bands = [f"{horizon} {part}" for horizon in horizons for part in ("forecast", "P10", "P90")]
    header = [
        "Datetime",
        "Resolution code",
        "Region",
        "Measured & Upscaled",
        *bands,
        "Monitored capacity",
        "Load factor",
    ]
    log.to_csv("ods032.csv", sep=";", index=False, header=header, encoding="utf-8-sig")
    sqlite_audit.ingest("ods032.csv")
    check_elia(sqlite_audit)


@pytest.mark.slow
def test_elia_from_a_table(real_data, database, sqlite_audit):
    database.save(pd.read_csv(real_data / "elia/ods032_solar_belgium_2024.csv"))
    sqlite_audit.ingest(database.url, table="log")
    check_elia(sqlite_audit)


@pytest.mark.slow
def test_victoria_from_a_table(real_data, database, sqlite_audit):
    file = real_data / "victoria_load/day_ahead.csv"
    database.save(pd.read_csv(file))
    sqlite_audit.ingest(database.url, table="log", group="weather")
    assert figures(sqlite_audit, "model", "n", "covered", "mpiw") == {
        ("cqr", 0.9): pytest.approx([17496, 15918, 800.7919], abs=5e-5),
        ("split", 0.9): pytest.approx([17496, 15519, 719.4973], abs=5e-5),
    }
    hot = sqlite_audit.coverage("model", where={"weather": "hot"})
    assert hot.picp.tolist() == pytest.approx([0.704698, 0.412752], abs=5e-7)
    assert sqlite_audit.coverage(
        "model", since="2014-01-13", until="2014-01-19"
    ).covered.tolist() == [91, 78]
    assert only(sqlite_audit.ingest(file, group="weather")).duplicate == 34992


@pytest.mark.slow
def test_french_prices_from_tables(real_data, database, sqlite_audit):
    for model in ("CP", "ACP_0.01", "ACP_0.05"):
        file = real_data / f"french_prices/{model}_RF_2019.csv"
        database.save(pd.read_csv(file, parse_dates=["Date"]), model)
        options = FRENCH | {"set": {"level": 0.9, "model": model}}
        sqlite_audit.ingest(database.url, table=model, **options)
        assert only(sqlite_audit.ingest(file, **options)).duplicate == 8760
    assert figures(sqlite_audit, "model", "n", "covered", "unbounded") == {
        ("CP", 0.9): [8760, 8155, 0],
        ("ACP_0.01", 0.9): [8760, 7924, 0],
        ("ACP_0.05", 0.9): [8760, 7866, 39],
    }


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (
            "nixtla/us48_backtesting.csv",
            {("lightGBM", 0.95): [720, 540], ("ridge", 0.95): [720, 581]},
        ),
        (
            "nixtla/neuralforecast_cv_df.csv",
            {("AutoNHITS", 0.9): [840, 269], ("AutoDeepAR", 0.9): [840, 779]},
        ),
        ("r_forecast/skad00sh_data.csv", {("default", 0.8): [12, 8], ("default", 0.95): [12, 11]}),
        ("r_forecast/kt4g_forecast.csv", {("default", 0.8): [0, 0]}),
    ],
)
def test_tools_own_files_need_no_mapping(real_data, sqlite_audit, file, expected):
    assert only(sqlite_audit.ingest(real_data / file)).rejected == 0
    found = figures(sqlite_audit, "model", "n", "covered")
    assert {key: found[key] for key in expected} == expected


def test_statsforecast(sqlite_audit):
    log = pd.read_csv(OUTPUTS / "statsforecast_cv.csv")
    sqlite_audit.ingest(OUTPUTS / "statsforecast_cv.csv")
    assert figures(sqlite_audit, "model", "n", "covered") == {
        (model, level / 100): [
            30,
            log.y.between(log[f"{model}-lo-{level}"], log[f"{model}-hi-{level}"]).sum(),
        ]
        for model in ("SeasonalNaive", "AutoETS")
        for level in (80, 95)
    }
    assert set(sqlite_audit.tracks().series) == {"01", "NA"}
    assert sqlite_audit.tracks().horizon.nunique() == 5


def test_prophet(cli):
    log = pd.read_csv(OUTPUTS / "prophet_cv.csv")
    assert "--set level=0.8" in cli("ingest", OUTPUTS / "prophet_cv.csv").err
    for name in ("cv", "forecast"):
        cli(
            "ingest",
            OUTPUTS / f"prophet_{name}.csv",
            "--set",
            "level=0.8",
            "--set",
            f"model={name}",
        )
    checked, predicted = cli("coverage", "--by", "model", "--format", "json").json
    assert (checked["n"], checked["covered"]) == (
        28,
        log.y.between(log.yhat_lower, log.yhat_upper).sum(),
    )
    assert predicted["n"] + predicted["pending"] == 16


@pytest.mark.slow
def test_a_hubs_published_scores(real_data, sqlite_audit):
    hub = sqlite_audit
    assert not hub.ingest(real_data / "flu_metrocast/model-output").rejected.any()
    only(hub.ingest(real_data / "flu_metrocast/target-data/oracle-output.csv"))
    compared = 0
    for file in (real_data / "flu_metrocast/published/scores").rglob("scores.csv"):
        target, _, *by = file.relative_to(real_data / "flu_metrocast/published/scores").parent.parts
        published = pd.read_csv(file, dtype=dict.fromkeys(by, str)).rename(
            columns={"model_id": "model"}
        )
        keys, where = ["model", *by], {"target": target}
        ours = hub.coverage(keys, where=where).pivot(index=keys, columns="level", values="picp")
        ours = ours.join(hub.compare(keys, where=where).set_index(keys).wis).reset_index()
        both = published.merge(ours, "left", keys, suffixes=("", "_ours"))
        for theirs, own in (
            ("wis", "wis_ours"),
            ("interval_coverage_50", 0.5),
            ("interval_coverage_95", 0.95),
        ):
            assert both[own].tolist() == pytest.approx(both[theirs].tolist(), abs=1e-9)
        compared += len(both)
    assert compared == 547


@pytest.mark.slow
def test_a_hubs_figures_as_of_a_date(real_data, sqlite_audit):
    hub, folder, model = sqlite_audit, real_data / "flu_metrocast", "epiENGAGE-GBQR"
    assert not hub.ingest(folder / "model-output" / model).rejected.any()
    only(hub.ingest(folder / "target-data/time-series.csv"))
    versions = pd.read_csv(folder / "target-data/time-series.csv").sort_values("as_of")
    keys = ["target", "location", "target_end_date"]
    quantiles = pd.concat(map(pd.read_csv, (folder / "model-output" / model).iterdir()))
    bands = quantiles.pivot(
        index=[*keys, "reference_date"], columns="output_type_id", values="value"
    ).reset_index()
    for day in ("2025-02-20", "2025-04-10"):
        known = versions[versions.as_of <= day].dropna().drop_duplicates(keys, keep="last")
        rows = bands.merge(known, on=keys)
        found = only(hub.coverage("model", where={"model": model, "level": 0.5}, as_of=day))
        assert (found.n, found.covered) == (
            len(rows),
            rows.observation.between(rows[0.25], rows[0.75]).sum(),
        )


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"date,p10,p90\n2024-01-02,1,3\n2024-01-03,1",
        bytes(range(256)),
        b"a,b\n1,2\n",
        b"date,y\n01/02/2024,1\n",
    ],
)
def test_bad_input_leaves_the_store_as_it_was(cli, content):
    Path("good.csv").write_text("date,p10,p90\n2024-01-01,1,3\n")
    Path("bad.csv").write_bytes(content)
    cli("ingest", "good.csv")
    before = Path("covaudit.db").read_bytes()
    ran = cli("ingest", "good.csv", "bad.csv")
    assert (ran.code, ran.out) == (2, "")
    assert ran.err.startswith("bad.csv ")
    assert Path("covaudit.db").read_bytes() == before
