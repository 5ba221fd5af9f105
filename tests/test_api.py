"""A frame gives what the same rows give through a store."""

import pydoc

import numpy as np
import pandas as pd
import pytest

import covaudit

ZONE = "Europe/Brussels"


def panel(series=4, periods=60, freq="h", start="2024-10-26", zone=None, seed=0):
    rng = np.random.default_rng(seed)
    stamps = pd.date_range(start, periods=periods, freq=freq, tz=zone)
    rows = pd.DataFrame({"series": [f"s{n}" for n in range(series)]}).merge(
        pd.DataFrame({"target_time": stamps}), how="cross"
    )
    centre = rng.integers(-3, 4, len(rows)).astype(float)
    return rows.assign(
        level=0.9,
        lower=centre - rng.integers(0, 4, len(rows)),
        upper=centre + rng.integers(-1, 4, len(rows)),
        actual=rng.integers(-4, 5, len(rows)).astype(float),
    )


def with_models(rows):
    return pd.concat([rows.assign(model="a"), rows.assign(model="b", lower=rows["lower"] - 1)])


def with_vintages(rows):
    """The last vintage is late."""
    return pd.concat(
        rows.assign(
            issued_at=rows["target_time"] - pd.Timedelta(days=days), upper=rows.upper + days
        )
        for days in (2, 1, -40)
    )


def with_leads(rows):
    """In bare stamps. Two of the series are issued a day ahead, and the others an hour."""
    lead = pd.to_timedelta(np.where(rows["series"].isin(["s10", "s11"]), 24, 1), unit="h")
    stamps = {"target_time": rows["target_time"], "issued_at": rows["target_time"] - lead}
    return rows.assign(**{name: at.dt.tz_localize(None) for name, at in stamps.items()})


def wide(rows):
    named = {"unique_id": rows["series"], "ds": rows["target_time"], "y": rows["actual"]}
    for model, shift in (("ets", 0), ("arima", 1)):
        named[model] = rows["lower"] + shift
        for level in (80, 95):
            named[f"{model}-lo-{level}"] = rows["lower"] - shift - level // 90
            named[f"{model}-hi-{level}"] = rows["upper"] + level // 90
    return pd.DataFrame(named)


def blanked(rows, column, value=np.nan):
    return rows.assign(**{column: rows[column].mask(np.arange(len(rows)) % 7 == 3, value)})


LAYOUTS = {
    "plain": (panel(), {}),
    "by time": (panel().sort_values("target_time", kind="stable"), {}),
    "newest first": (panel()[::-1], {}),
    "a clock change": (panel(zone=ZONE), {}),
    "a repeated hour in bare stamps": (
        panel(zone=ZONE).assign(target_time=lambda r: r.target_time.dt.tz_localize(None)),
        {"timezone": ZONE},
    ),
    "stamps that end periods": (panel(), {"stamps": "end"}),
    "stamps as text": (panel().astype({"target_time": str}), {}),
    "month ends": (panel(freq="ME"), {}),
    "a gap in all": (panel(periods=120).query("target_time.dt.day != 28"), {}),
    "a gap in one": (panel(series=6).drop(index=130), {}),
    "pending": (blanked(panel(), "actual"), {}),
    "unbounded": (blanked(panel(), "upper", np.inf), {}),
    "one-sided": (panel().drop(columns="lower"), {}),
    "models": (with_models(blanked(panel(), "actual")), {}),
    "vintages": (with_vintages(panel(freq="D")), {}),
    "unused categories": (
        with_models(panel()).astype({"series": "category"}).query("series in ['s0', 's1']"),
        {},
    ),
    "unequal leads in a repeated hour": (
        with_leads(panel(series=12, zone=ZONE)),
        {"timezone": ZONE},
    ),
    "wide": (wide(panel()), {}),
    "levels by row": (panel().assign(level=lambda r: np.where(r.index % 2, 0.8, 0.9)), {}),
    "categories": (
        panel().astype({"series": "category", "lower": "float32", "actual": "Int64"}),
        {},
    ),
    "a group by row": (panel().assign(group=lambda r: np.where(r.index % 3, "dry", "wet")), {}),
    "a series of two columns": (
        panel().assign(region=lambda r: np.where(r.series < "s2", "north", "south")),
        {"map": {"series": "region,series"}},
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_frame_gives_the_figures_of_a_load(name, sqlite_audit):
    rows, options = LAYOUTS[name]
    sqlite_audit.ingest(rows, **options)
    first_day = sqlite_audit.coverage(by="day")["day"].iloc[1]
    questions = [{}, {"by": "hour"}, {"by": "series,weekday"}, {"by": "month", "since": first_day}]
    questions += [{"by": key} for key in ("group", "region") if key in rows]
    for asked in questions:
        pd.testing.assert_frame_equal(
            covaudit.coverage(rows, **asked, **options), sqlite_audit.coverage(**asked)
        )


def test_each_series_keeps_its_own_lead_through_the_repeated_hour():
    table = covaudit.coverage(
        with_leads(panel(series=12, zone=ZONE)), "series,horizon", timezone=ZONE
    )
    assert table["horizon"].tolist() == ["1"] * 10 + ["24"] * 2


def test_a_frame_agrees_with_pandas():
    rows = blanked(panel(series=30, periods=500), "actual")
    scored = rows.dropna()
    hit = scored["actual"].between(scored["lower"], scored["upper"])
    width = (scored["upper"] - scored["lower"]).clip(lower=0)
    table = covaudit.coverage(rows).set_index("series").sort_index()
    assert table["picp"].tolist() == pytest.approx(hit.groupby(scored["series"]).mean().tolist())
    assert table["mpiw"].tolist() == pytest.approx(width.groupby(scored["series"]).mean().tolist())
    assert table["pending"].sum() == len(rows) - len(scored)


@pytest.mark.parametrize("name", ["n_active", "n", "picp", "wis"])
def test_a_column_named_like_a_figure_is_refused_as_a_key(name):
    rows = panel().assign(**{name: "wet"})
    with pytest.raises(covaudit.InputError, match=name):
        covaudit.coverage(rows, by=name)


def test_help_describes_the_function():
    text = pydoc.render_doc(covaudit.coverage)
    assert "function coverage" in text
    assert "Coverage of a DataFrame" in text


def test_the_frame_is_left_as_it_was():
    rows = blanked(panel(), "upper", np.inf)
    before = rows.copy(deep=True)
    covaudit.coverage(rows)
    pd.testing.assert_frame_equal(rows, before)
