import numpy as np
import pandas as pd
import pytest

from covaudit import InputError
from covaudit.ingest.sources import open_sources
from covaudit.settings.load_options import LoadOptions

HOURS = pd.date_range("2024-01-01", periods=24 * 14, freq="h")
CYCLE = 1000 + 300 * np.sin(np.arange(len(HOURS)) * 2 * np.pi / 24)
NOISE = np.random.default_rng(1).normal(0, 20, len(HOURS))
FORECASTS = pd.DataFrame(
    {
        "series": "north",
        "target_time": HOURS,
        "level": 0.9,
        "lower": CYCLE - 33,
        "upper": CYCLE + 33,
    }
)
ACTUALS = pd.DataFrame({"series": "north", "target_time": HOURS, "actual": CYCLE + NOISE})


def shifted(by):
    return ACTUALS.assign(target_time=HOURS + pd.Timedelta(by))


def findings(audit, *frames, dry_run=True):
    options = LoadOptions()
    sources = [source for frame in frames for source in open_sources(frame, options)]
    return {
        found.kind: found for found in audit.load(sources, options, dry_run=dry_run)[-1].findings
    }


def test_a_sound_log_has_no_finding_and_a_dry_run_makes_no_store(sqlite_audit):
    assert findings(sqlite_audit, FORECASTS, ACTUALS) == {}
    assert not sqlite_audit.store.exists()


@pytest.mark.parametrize(
    ("actuals", "kind", "words"),
    [
        (ACTUALS.assign(actual=ACTUALS.actual * 1000), "unit", "about 1,000 times"),
        (ACTUALS.assign(actual=ACTUALS.actual / 4), "unit", "about 0.25 times"),
        (shifted("1h")[:100], "shift", "one period (1h) later"),
        (shifted("-5h")[:100], "shift", "5h earlier"),
        (ACTUALS.assign(actual=ACTUALS.actual + 400), "uncovered", "the same thing"),
        (ACTUALS.assign(series="North"), "unmatched", "If it is 'north'"),
        (ACTUALS.assign(target_time=HOURS + pd.Timedelta("30min")), "unmatched", "336 of 336"),
    ],
)
def test_mistakes_in_actuals_are_found_against_stored_forecasts(sqlite_audit, actuals, kind, words):
    sqlite_audit.ingest(FORECASTS)
    for dry_run in (True, False):
        found = findings(sqlite_audit, actuals, dry_run=dry_run)[kind]
        assert words in found.message
        assert found.grave
        assert len(found.samples) == 3


@pytest.mark.parametrize(
    ("by", "answer", "words"),
    [
        ("1h", {"actual_stamps": "end"}, "--actual-stamps end"),
        ("-1h", {"forecast_stamps": "end"}, "--forecast-stamps end"),
        ("-9h", {"utc": True}, "--utc"),
    ],
)
def test_weeks_of_shifted_actuals_are_asked_about(sqlite_audit, by, answer, words):
    sqlite_audit.ingest(FORECASTS, timezone="Asia/Tokyo")
    with pytest.raises(InputError, match=f"{words}.*--stamps start"):
        sqlite_audit.ingest(shifted(by))
    sqlite_audit.ingest(shifted(by), **answer)
    assert sqlite_audit.coverage()["covered"].tolist() == [(abs(NOISE) <= 33).sum()]


def test_times_that_were_declared_right_are_not_asked_about_again(sqlite_audit):
    sqlite_audit.ingest(FORECASTS)
    sqlite_audit.ingest(shifted("1h")[:160], stamps="start")
    assert "shift" in findings(sqlite_audit, shifted("1h")[160:], dry_run=False)


@pytest.mark.parametrize("lead", [1, 3])
def test_a_forecast_that_lags_behind_its_meter_is_no_shift(sqlite_audit, lead):
    last = ACTUALS["actual"].shift(lead + 1) + NOISE[::-1]
    issued = HOURS - pd.Timedelta(hours=lead)
    log = FORECASTS.assign(lower=last - 60, upper=last + 60, issued_at=issued).dropna()
    assert "shift" not in findings(sqlite_audit, log, ACTUALS)


def test_a_real_load_asks_about_actuals_that_are_finer_than_the_forecasts(sqlite_audit):
    quarters = ACTUALS.set_index("target_time").resample("15min").ffill().reset_index()
    with pytest.raises(InputError, match="are 1h apart and its actuals 15m"):
        findings(sqlite_audit, FORECASTS, quarters, dry_run=False)
    assert sqlite_audit.ingest(quarters, period="15m")["findings"].isna().all()


def test_a_log_whose_forecasts_become_finer_with_its_actuals_is_no_mistake(sqlite_audit):
    stamps = pd.date_range("2024-01-01", periods=500, freq="h").union(
        pd.date_range("2024-01-22", periods=3000, freq="15min")
    )
    log = pd.DataFrame({"target_time": stamps, "level": 0.9, "lower": 0, "upper": 2, "actual": 1})
    assert findings(sqlite_audit, log) == {}


def test_a_forecast_that_repeats_the_last_value_is_no_shift(sqlite_audit):
    walk = 1000 + NOISE.cumsum()
    log = FORECASTS.assign(lower=np.roll(walk, 1) - 33, upper=np.roll(walk, 1) + 33, actual=walk)
    assert findings(sqlite_audit, log) == {}


def test_a_band_that_is_merely_narrow_is_no_mistake(sqlite_audit):
    assert findings(sqlite_audit, FORECASTS, ACTUALS.assign(actual=CYCLE + 2.5 * NOISE)) == {}


def test_a_few_odd_rows_show_in_a_dry_run_only(audit):
    log = FORECASTS.assign(issued_at=HOURS - pd.Timedelta("1h"), horizon="next")
    log.loc[0, ["lower", "upper"]] = 7, 5
    log.loc[1, "issued_at"] = pd.Timestamp("2024-02-01")
    found = findings(audit, log)
    assert found["crossed"].samples == [
        "north next 90% at 2024-01-01T00:00:00+00:00: lower 7, upper 5, "
        "issued 2023-12-31T23:00:00+00:00"
    ]
    assert found["late"].message.startswith("1 of 336 forecasts were issued after")
    assert findings(audit, log, dry_run=False) == {}


def test_swapped_bounds_are_warned_of_by_a_real_load(cli):
    FORECASTS.to_csv("log.csv", index=False)
    ran = cli(
        "ingest", "log.csv", "--map", "lower=upper", "--map", "upper=lower", "--format", "json"
    )
    assert "Warning: 336 of 336 forecasts have the lower bound above" in ran.err
    assert "--map lower=COLUMN" in ran.json[0]["findings"]


def test_a_few_poor_forecasts_are_no_other_unit(sqlite_audit):
    few = ACTUALS[:9]
    assert findings(sqlite_audit, FORECASTS, few.assign(actual=few.actual / 2)) == {}
    assert "unit" in findings(sqlite_audit, FORECASTS, few.assign(actual=few.actual / 1000))


@pytest.mark.parametrize("has_issue_times", [True, False])
def test_a_short_log_of_persistence_forecasts_is_no_shift(sqlite_audit, has_issue_times):
    walk = np.random.default_rng(0).normal(size=81).cumsum()
    days = pd.date_range("2024-01-01", periods=80)
    log = pd.DataFrame({"date": days, "p5": walk[:-1] - 1, "p95": walk[:-1] + 1, "y": walk[1:]})
    log = log.assign(issued_at=days) if has_issue_times else log
    assert sqlite_audit.ingest(log, dry_run=True).findings.isna().all()
