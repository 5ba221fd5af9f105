"""A series' facts are declared or inferred from all its rows, and follow undos."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from logs import hourly_log, only

from covaudit import InputError, coverage
from covaudit.actions.audit import Audit

HOUR = pd.Timedelta(hours=1)


def numbered(stamps, **columns):
    """Each row's actual lies inside its own band alone, so a wrong join is a miss."""
    value = np.arange(len(stamps)) * 10.0
    base = {"target_time": stamps, "level": 0.9, "lower": value - 1, "upper": value + 1}
    return pd.DataFrame(base | {"actual": value} | columns)


def bands(log):
    return log.drop(columns="actual")


def outcomes(log):
    return log[["target_time", "actual"]]


def counts(audit):
    return only(audit.coverage())[["n", "covered", "pending", "missing"]].tolist()


BARE = numbered(pd.date_range("2024-01-01", periods=96, freq="h"))


def test_a_zone_given_with_a_later_load_holds_for_the_earlier_ones(audit):
    audit.ingest(bands(BARE[:48]))
    audit.ingest(BARE[48:], timezone="America/Chicago")
    audit.ingest(outcomes(BARE[:48]))
    assert counts(audit) == [96, 96, 0, 0]
    assert audit.rows()["target_time"][0] == pd.Timestamp("2024-01-01 06:00Z")
    assert "America/Chicago" in audit.events(kinds=["load.added"])["data"][1]


def test_days_exported_again_with_a_zone_are_the_same_days(sqlite_audit):
    days = numbered(pd.date_range("2024-01-01", periods=120))
    sqlite_audit.ingest(days[:60])
    assert only(sqlite_audit.ingest(days, timezone="Asia/Tokyo"))["duplicate"] == 60
    assert counts(sqlite_audit) == [120, 120, 0, 0]


def test_a_zone_declared_late_finds_both_passes_of_the_repeated_hour(sqlite_audit):
    stamps = pd.date_range("2024-10-26", periods=72, freq="h", tz="Europe/Paris")
    log = numbered(stamps.tz_localize(None))
    assert only(sqlite_audit.ingest(log[::-1]))["rejected"] == 1
    sqlite_audit.set_series("default", timezone="Europe/Paris")
    rows = sqlite_audit.rows()
    assert rows["target_time"].tolist() == stamps.tolist()
    assert rows["actual"].tolist() == log["actual"].tolist()


@pytest.mark.parametrize("leads", [[1], [1, 2, 3]])
def test_bare_issues_posted_hourly_keep_their_leads_through_the_repeated_hour(sqlite_audit, leads):
    issues = pd.date_range("2024-10-26 20:00", periods=12, freq="h", tz="Europe/Paris")
    for number, issued in enumerate(issues):
        targets = pd.DatetimeIndex([issued + lead * HOUR for lead in leads]).tz_localize(None)
        rows = numbered(targets, issued_at=issued.tz_localize(None), upper=100.0 + number)
        assert only(sqlite_audit.ingest(bands(rows), timezone="Europe/Paris"))["rejected"] == 0
    found = sqlite_audit.coverage()[["horizon", "pending", "missing"]].to_numpy().tolist()
    assert found == [[str(lead), 12, 0] for lead in leads]


@pytest.mark.parametrize(
    ("declared", "first"),
    [({"stamps": "end"}, "2023-12-31 13:00Z"), ({"utc": True}, "2024-01-01 00:00Z")],
)
def test_how_stamps_are_written_is_remembered(sqlite_audit, declared, first):
    sqlite_audit.ingest(bands(BARE[:48]), timezone="Australia/Brisbane", **declared)
    sqlite_audit.ingest(bands(BARE[48:]))
    sqlite_audit.ingest(outcomes(BARE))
    assert counts(sqlite_audit) == [96, 96, 0, 0]
    assert sqlite_audit.rows()["target_time"][0] == pd.Timestamp(first)
    assert only(sqlite_audit.series())["declared"] == f"timezone, {next(iter(declared))}"


def test_one_source_in_utc_leaves_the_others_local(sqlite_audit):
    in_utc = BARE.assign(target_time=BARE["target_time"] - 10 * HOUR)
    sqlite_audit.ingest(bands(BARE[:48]), timezone="Australia/Brisbane")
    sqlite_audit.ingest(outcomes(in_utc[:48]), utc=True)
    sqlite_audit.ingest(bands(in_utc[:48]).assign(model="other"), utc=True)
    for rows in (bands(BARE[48:]), outcomes(in_utc[48:]), bands(in_utc[48:]).assign(model="other")):
        sqlite_audit.ingest(rows)
    assert sqlite_audit.coverage()["covered"].tolist() == [96, 96]


def test_one_stray_offset_does_not_change_the_zone(sqlite_audit):
    stamps = [f"{day.date()}T12:00+10:00" for day in pd.date_range("2024-01-01", periods=366)]
    sqlite_audit.ingest(numbered([*stamps, "2024-07-01T18:00+11:00"]))
    assert only(sqlite_audit.series())["timezone"] == "+10:00"


def test_an_issue_time_gives_bare_dates_its_offset(sqlite_audit):
    days = pd.date_range("2024-01-02", periods=10)
    issued = [f"{(day - 24 * HOUR).date()}T20:00-05:00" for day in days]
    sqlite_audit.ingest(numbered(days, issued_at=issued))
    assert only(sqlite_audit.coverage())["horizon"] == "1"


def hub_file(reference, model, *, step, slip=0):
    ends = [
        pd.Timestamp(reference) + pd.Timedelta(days=step * h + slip)
        for h in range(2 if step > 1 else 1)
    ]
    rows = [
        (
            str(pd.Timestamp(reference).date()),
            "cases",
            horizon,
            "x",
            str(end.date()),
            quantile,
            end.day_of_year + side,
        )
        for horizon, end in enumerate(ends)
        for quantile, side in ((0.1, -0.5), (0.9, 0.5))
    ]
    names = [
        "reference_date",
        "target",
        "horizon",
        "location",
        "target_end_date",
        "output_type_id",
        "value",
    ]
    return pd.DataFrame(rows, columns=names).assign(output_type="quantile", model_id=model)


@pytest.mark.parametrize(
    ("step", "expected"), [(1, [[8, 8, 0]] * 2), (7, [[16, 16, 0], [14, 14, 2]])]
)
def test_a_hubs_files_load_one_by_one_though_one_is_a_day_off(sqlite_audit, step, expected):
    rounds = pd.date_range("2024-01-06", periods=9, freq=f"{step}D")
    for number, reference in enumerate(rounds[:-1]):
        sqlite_audit.ingest(hub_file(reference, "b", step=step, slip=number == 0 and step > 1))
        sqlite_audit.ingest(hub_file(reference, "a", step=step))
    truth = {
        "target": "cases",
        "location": "x",
        "target_end_date": rounds,
        "oracle_value": rounds.day_of_year,
    }
    sqlite_audit.ingest(pd.DataFrame(truth))
    assert (
        sqlite_audit.coverage("model")[["n", "covered", "pending"]].to_numpy().tolist() == expected
    )


def test_irregular_cutoffs_leave_a_monthly_backtest_monthly():
    rows = [
        {"ds": month, "cutoff": cutoff, "yhat": 1, "yhat_lower": 0, "yhat_upper": 2, "y": 1}
        for cutoff in pd.date_range("2020-01-14", periods=4, freq="180D")
        for month in pd.date_range(cutoff, periods=6, freq="MS")
    ]
    assert coverage(pd.DataFrame(rows), set={"level": 0.8})["n"].tolist() == [4] * 6


def test_the_store_and_a_frame_choose_the_same_horizons_across_batches(sqlite_audit, monkeypatch):
    monkeypatch.setattr("covaudit.ingest.loading.staging.BATCH_ROWS", 500)
    log = hourly_log(120)
    daily = log["target_time"].dt.floor("D") - 12 * HOUR
    log["issued_at"] = daily.where(log.index < 24 * 50, log["target_time"] - HOUR)
    sqlite_audit.ingest(log)
    pd.testing.assert_frame_equal(sqlite_audit.coverage(), coverage(log))


def test_a_second_daily_run_that_comes_later_leaves_the_first_its_track(sqlite_audit):
    log = hourly_log(60)
    eve = log["target_time"].dt.floor("D") - 24 * HOUR
    sqlite_audit.ingest(log.assign(issued_at=eve + 11 * HOUR))
    sqlite_audit.ingest(log.assign(issued_at=eve + 18.1 * HOUR)[24 * 40 :])
    found = sqlite_audit.tracks()[["horizon", "forecasts", "track_id"]].to_numpy().tolist()
    assert found == [["D+1", 1440, 1], ["D+1 18:00", 480, 2]]


def test_the_period_changes_from_a_date_on(sqlite_audit):
    hourly = pd.date_range("2024-01-01 01:00", "2024-01-03", freq="h")
    quarters = pd.date_range("2024-01-03 00:15", "2024-01-04", freq="15min")
    sqlite_audit.ingest(numbered(hourly.append(quarters)), stamps="end")
    assert only(sqlite_audit.series())["period"] == "1h, 15m from 2024-01-03"
    assert sqlite_audit.coverage("day")[["n", "missing"]].to_numpy().tolist() == [
        [24, 0],
        [24, 0],
        [96, 0],
    ]
    sqlite_audit.set_series("default", period="5m", period_from="2024-02-01")
    assert only(sqlite_audit.series())["period"] == "1h, 15m from 2024-01-03, 5m from 2024-02-01"


@pytest.mark.parametrize("wrong", [{"timezone": "Asia/Tokyo"}, {"unit": "GW"}, {"period": "1m"}])
def test_an_undo_takes_back_its_loads_facts_whatever_came_since(audit, wrong):
    audit.ingest(BARE[:48])
    facts, figures = audit.series(), audit.coverage("hour")
    audit.ingest(BARE[48:], **wrong)
    audit.ingest(BARE.assign(series="other"))
    assert not audit.series()[:1].equals(facts)
    audit.undo(2)
    pd.testing.assert_frame_equal(audit.series()[:1], facts)
    pd.testing.assert_frame_equal(audit.coverage("hour", where={"series": "default"}), figures)


@pytest.mark.parametrize("wrong", [{"timezone": "Asia/Tokyo"}, {"unit": "GW"}, {"period": "1m"}])
def test_a_series_whose_only_load_is_undone_starts_afresh(sqlite_audit, wrong):
    sqlite_audit.ingest(BARE, **wrong)
    sqlite_audit.ingest(BARE.assign(series="other"))
    sqlite_audit.undo(1)
    sqlite_audit.ingest(BARE)
    facts = sqlite_audit.series()[["timezone", "period", "unit"]].fillna("")
    assert facts.to_numpy().tolist() == [["UTC", "1h", ""]] * 2


def test_a_change_is_previewed_then_logged_and_can_be_taken_back(cli):
    late = BARE.assign(target_time=BARE["target_time"] + HOUR)
    with Audit() as audit:
        audit.ingest(bands(BARE))
        audit.ingest(outcomes(late))
    change = ("series", "set", "default", "--actual-stamps", "end", "--format", "json")
    expected = {"series": "default", "what": "covered", "before": 0, "after": 96}
    assert expected in cli(*change, "--dry-run").json
    assert cli("coverage", "--format", "json").json[0]["covered"] == 0
    assert expected in cli(*change).json
    assert (
        cli("series", "list", "--format", "json").json[0]["stamps"]
        == "end (actuals), start (default)"
    )
    cli("series", "set", "default", "--actual-stamps", "infer")
    with Audit() as audit:
        assert only(audit.coverage())["covered"] == 0
        assert len(audit.events(kinds=["series.declared"])) == 2


@pytest.mark.parametrize(
    ("name", "facts", "words"),
    [
        ("nroth", {"unit": "MW"}, "for example: north"),
        ("north", {}, "Give one or more of"),
        ("north", {"zone": "UTC"}, "zone is not a fact"),
        ("north", {"gate": "noon"}, "D-1 12:00"),
        ("north", {"period_from": "2024-01-01"}, "needs the period"),
        ("north", {"calendar": "Atlantis"}, "is not a calendar"),
    ],
)
def test_a_bad_declaration_is_refused(sqlite_audit, name, facts, words):
    sqlite_audit.ingest(hourly_log(1))
    with pytest.raises(InputError, match=words):
        sqlite_audit.set_series(name, **facts)
    assert sqlite_audit.version() == 1


def test_the_settings_declare_facts_for_new_series_and_stored_ones(tmp_path):
    Audit().ingest(BARE.assign(series="stored"))
    (tmp_path / "covaudit.toml").write_text(
        '[[series]]\ntimezone = "Asia/Tokyo"\n[[series]]\nname = "new"\nunit = "MW"\nmissing = -5\n'
    )
    with Audit() as audit:
        audit.check()
        assert only(audit.series())["timezone"] == "Asia/Tokyo"
        audit.ingest(BARE.assign(series="new", actual=BARE["actual"].replace(0, -5)))
        assert audit.series()["declared"].tolist() == ["timezone, unit, missing", "timezone"]
        assert audit.coverage()["pending"].tolist() == [1, 0]
        with pytest.raises(InputError, match="settings"):
            audit.ingest(BARE.assign(series="new"), timezone="UTC")
        with pytest.raises(InputError, match="settings"):
            audit.set_series("new", timezone="UTC")


def test_a_renamed_model_keeps_its_facts(sqlite_audit):
    log = BARE.assign(model="old", issued_at=BARE["target_time"] - 3 * HOUR)
    sqlite_audit.ingest(log[:48], stamps="end")
    sqlite_audit.rename("old", "new", model=True)
    for row in (48, 49):
        sqlite_audit.ingest(log[row : row + 1])
    sqlite_audit.undo(3)
    assert only(sqlite_audit.coverage())[["model", "horizon", "covered"]].tolist() == [
        "new",
        "2",
        49,
    ]


def view(audit, columns):
    with audit.store.read() as connection:
        query = f"SELECT {columns} FROM forecast_log ORDER BY target_time, issued_at"
        return [tuple(row) for row in connection.execute(sa.text(query))]


def test_a_gate_scores_the_last_vintage_issued_by_then(audit):
    def vintage(day, issued, upper):
        row = {"target_time": f"2024-01-{day} 08:00", "issued_at": f"2024-01-{issued}"}
        return row | {"level": 0.9, "lower": 0, "upper": upper, "actual": 5}

    rows = [
        *(
            vintage("02", f"01 {at}", upper)
            for at, upper in (("09:00", 1), ("12:00", 9), ("12:01", 2))
        ),
        *(vintage("03", f"02 {at}", 9) for at in ("13:00", "14:00")),
    ]
    audit.ingest(pd.DataFrame(rows[:1]), timezone="Asia/Tokyo")
    audit.ingest(pd.DataFrame(rows[1:]), gate="D-1 12:00")
    found = only(audit.coverage())[["horizon", "n", "covered", "late"]].tolist()
    assert found == ["D-1 12:00", 1, 1, 1]
    words = ["superseded", "hit", "superseded", "late", "superseded"]
    assert view(audit, "outcome") == [(word,) for word in words]
    assert audit.check_store()["ok"].all()
    audit.undo(2)
    assert only(audit.coverage())[["n", "covered"]].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("how", "period", "readings"),
    [("mean", "h", "15min"), ("sum", "W-MON", "D"), ("sum", "MS", "D")],
)
@pytest.mark.parametrize("actuals_first", [False, True])
def test_finer_actuals_are_asked_about_and_then_add_up(audit, how, period, readings, actuals_first):
    starts = pd.date_range("2024-01-01", periods=7, freq=period)
    stamps = pd.date_range(starts[0], starts[-1], freq=readings, inclusive="left")
    meter = pd.DataFrame({"target_time": stamps, "actual": np.arange(len(stamps)) ** 2.0})
    totals = meter.groupby(starts.searchsorted(stamps, "right"))["actual"].agg(how).to_numpy()
    forecasts = pd.DataFrame(
        {"target_time": starts[:-1], "level": 0.9, "lower": totals - 0.1, "upper": totals + 0.1}
    )
    first, second = (meter[:-1], forecasts) if actuals_first else (forecasts, meter[:-1])
    audit.ingest(first)
    with pytest.raises(InputError, match="--resample mean or --resample sum"):
        audit.ingest(second)
    assert audit.ingest(second, resample=how)["findings"].isna().all()
    assert counts(audit) == [5, 5, 1, 0]
    audit.ingest(meter[-1:])
    assert counts(audit) == [6, 6, 0, 0]
    for as_of, known in ((starts[3], 3), (starts[3] - pd.Timedelta(minutes=1), 2)):
        assert only(audit.coverage(as_of=as_of.isoformat()))["n"] == known
    assert view(audit, "actual, outcome") == [(total, "hit") for total in totals]
    assert audit.check_store()["ok"].all()


def test_finer_actuals_are_found_in_one_series_of_a_fleet_and_for_one_model(sqlite_audit):
    quarters = numbered(pd.date_range("2024-01-01", periods=96, freq="15min"))
    sqlite_audit.ingest(pd.concat(bands(BARE).assign(series=f"s{n}") for n in range(30)))
    meters = [outcomes(BARE).assign(series=f"s{n}") for n in range(29)]
    with pytest.raises(InputError, match="'s29' are 1h apart and its actuals 15m"):
        sqlite_audit.ingest(pd.concat([*meters, outcomes(quarters).assign(series="s29")]))
    sqlite_audit.ingest(quarters.assign(model="fine"))
    with pytest.raises(InputError, match="by the model 'coarse'"):
        sqlite_audit.ingest(bands(BARE).assign(model="coarse"))


def test_a_report_is_rebuilt_as_it_stood_before_its_rows_moved(audit):
    audit.ingest(BARE.assign(issued_at=BARE["target_time"] - 3 * HOUR))
    audit.report(since="2024-01-01", until="2024-01-04", out="first.zip")
    audit.set_series("default", timezone="America/Chicago", stamps="end", gate="D-0 03:00")
    assert only(audit.coverage())["late"] > 0
    audit.rebuild_report(1, "again.zip")
    assert Path("again.zip").read_bytes() == Path("first.zip").read_bytes()
