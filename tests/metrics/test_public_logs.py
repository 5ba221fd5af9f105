"""Public logs whose figures are known."""

import pandas as pd
import pytest
from logs import only


def test_elia(audit, real_data):
    audit.ingest(real_data / "elia")
    known = {
        "day-ahead": [32352, 28551, 0.882511, 0.805305, 14822, 4, 777.4172, 878.0804],
        "week-ahead": [32352, 25094, 0.775655, 0.608078, 14823, 0, 951.8924, 1568.4010],
    }
    names = [
        "n",
        "covered",
        "picp",
        "picp_active",
        "zero_width",
        "crossed",
        "mpiw",
        "interval_score",
    ]
    for horizon, figures in known.items():
        row = only(audit.coverage(where={"horizon": horizon}))
        assert row[names].tolist() == pytest.approx(figures, rel=1e-6)
    by_hour = audit.coverage("hour", where={"horizon": "day-ahead"})["picp"]
    assert by_hour[[7, 15, 23]].tolist() == pytest.approx([0.6912, 0.9132, 1], abs=5e-5)


def test_victoria(audit, real_data):
    audit.ingest(real_data / "victoria_load" / "day_ahead.csv", group="weather")
    table = audit.coverage()
    assert table[["n", "covered"]].to_numpy().tolist() == [[17496, 15918], [17496, 15519]]
    assert table["mpiw"].tolist() == pytest.approx([800.7919, 719.4973], abs=5e-5)
    hot = audit.coverage(where={"weather": "hot"})
    assert hot["n"].tolist() == [298, 298]
    assert hot["picp"].tolist() == pytest.approx([0.704698, 0.412752], abs=5e-7)
    assert audit.coverage(since="2014-01-13", until="2014-01-19")["covered"].tolist() == [91, 78]


@pytest.mark.parametrize(
    ("name", "covered", "unbounded"),
    [("CP", 8155, 0), ("ACP_0.01", 7924, 0), ("ACP_0.05", 7866, 39)],
)
def test_french_prices(sqlite_audit, real_data, name, covered, unbounded):
    sqlite_audit.ingest(
        real_data / "french_prices" / f"{name}_RF_2019.csv",
        map={"target_time": "Date", "actual": "Spot", "lower": "Y_inf", "upper": "Y_sup"},
        set={"level": 0.9},
    )
    row = only(sqlite_audit.coverage())
    assert row[["n", "covered", "unbounded"]].tolist() == [8760, covered, unbounded]


@pytest.mark.slow
def test_every_score_that_the_flu_hub_published(audit, real_data):
    hub = real_data / "flu_metrocast"
    audit.ingest([hub / "model-output", hub / "target-data" / "oracle-output.csv"])
    checked = 0
    for path in sorted((hub / "published").rglob("scores.csv")):
        target, _, *split = path.relative_to(hub / "published" / "scores").parts[:-1]
        published = pd.read_csv(path, dtype=dict.fromkeys(split, str))
        published = published.rename(columns={"model_id": "model"}).set_index(["model", *split])
        by = ["model", "target", *split]

        def figure(table, name, published=published, target=target):
            own = table[table["target"] == target].set_index(published.index.names)
            return own.loc[published.index, name].tolist()

        coverage = audit.coverage(by)
        ours = {
            "wis": figure(audit.compare(by), "wis"),
            "interval_coverage_50": figure(coverage[coverage["level"] == 0.5], "picp"),
            "interval_coverage_95": figure(coverage[coverage["level"] == 0.95], "picp"),
        }
        for name, values in ours.items():
            assert values == pytest.approx(published[name].tolist(), abs=1e-9, nan_ok=True)
        checked += len(published)
    assert checked == 547


@pytest.mark.slow
@pytest.mark.parametrize("day", ["2025-03-10", "2025-04-20"])
def test_the_hub_as_of_a_date_equals_that_dates_snapshot(sqlite_audit, real_data, day):
    hub = real_data / "flu_metrocast"
    folder, series = (
        hub / "model-output" / "epiENGAGE-GBQR",
        hub / "target-data" / "time-series.csv",
    )
    sqlite_audit.ingest([folder, series])
    key = ["location", "target", "target_end_date"]
    known = pd.read_csv(series).query("as_of <= @day").sort_values("as_of")
    forecasts = pd.concat(pd.read_csv(path) for path in folder.glob("*.csv"))
    wide = forecasts.pivot(
        index=[*key, "reference_date", "horizon"], columns="output_type_id", values="value"
    )
    rows = (
        wide.reset_index()
        .merge(known.drop_duplicates(key, keep="last"))
        .dropna(subset="observation")
    )
    hits = rows["observation"].between(rows[0.25], rows[0.75])
    row = only(sqlite_audit.coverage("model", where={"level": 0.5}, as_of=day))
    assert row[["n", "covered"]].tolist() == [len(rows), hits.sum()]
