"""Weeks and months that are kept under another date answer to the dates as they were written."""

import pandas as pd
import pytest
from bundles import Bundle
from logs import only

from covaudit.report.verification import verify

DATES = {
    "weeks": pd.date_range("2023-01-07", periods=104, freq="W-SAT"),
    "months": pd.date_range("2022-01-31", periods=36, freq="ME"),
    "last working days": pd.date_range("2022-01-01", periods=36, freq="BME"),
    "first working days": pd.date_range("2022-01-01", periods=36, freq="BMS"),
    "quarters": pd.date_range("2019-03-31", periods=24, freq="QE"),
}


@pytest.fixture(params=[*list(DATES)[:-1], pytest.param("quarters", marks=pytest.mark.slow)])
def log(request, sqlite_audit):
    dates = DATES[request.param]
    band = {"level": 0.9, "lower": 0.0, "upper": 50.0}
    log = pd.DataFrame({"target_time": dates.strftime("%Y-%m-%d"), **band})
    log["actual"] = range(len(log))
    stamps = {"stamps": "end"} if request.param == "weeks" else {}
    sqlite_audit.ingest(log, timezone="America/New_York", **stamps)
    return log.set_index("target_time")["actual"]


def test_since_and_until(sqlite_audit, log):
    first, second, last = log.index[[5, 6, 9]]
    for days in ((first, last), (second, second), ("2023-04-01", "2024-03-31")):
        selection, expected = dict(zip(("since", "until"), days, strict=True)), log[slice(*days)]
        assert sqlite_audit.rows(**selection)["actual"].tolist() == expected.tolist()
        assert only(sqlite_audit.coverage(**selection))["n"] == len(expected)
        assert only(sqlite_audit.compare(**selection))["n"] == len(expected)
        assert len(sqlite_audit.rolling(**selection)) == len(expected)


@pytest.mark.parametrize("log", ["weeks", "months"], indirect=True)
def test_a_track_is_listed_by_its_last_days(sqlite_audit, log):
    assert only(sqlite_audit.tracks())[["first_day", "last_day"]].tolist() == [*log.index[[0, -1]]]


def test_a_reports_first_two_weeks_stay_apart(sqlite_audit):
    band = {"level": 0.9, "lower": 0.0, "upper": 50.0, "actual": 1.0}
    sqlite_audit.ingest(pd.DataFrame({"target_time": DATES["weeks"][:8], **band}), stamps="end")
    sqlite_audit.report("report.zip", since="2023-01-14", until="2023-02-04")
    weeks = Bundle("report.zip").track["page"]["weeks"]
    assert [week["n"] for week in weeks] == [1, 1, 1, 1]
    assert weeks[0]["from"] == "2023-01-08"
    assert verify("report.zip").sound


def test_a_day_that_a_table_shows_still_finds_its_period(sqlite_audit, log):
    shown = sqlite_audit.coverage("day")["day"][5]
    assert only(sqlite_audit.rows(since=shown, until=shown))["actual"] == 5
    for day in (shown, log.index[5]):
        assert only(sqlite_audit.rows(where={"day": day}))["actual"] == 5


def test_exclusions_and_reports(sqlite_audit, log):
    sqlite_audit.exclude(since=log.index[5], until=log.index[5], reason="one")
    sqlite_audit.exclude(since=log.index[8], until=log.index[9], reason="two")
    assert sqlite_audit.rows().query("outcome == 'excluded'")["actual"].tolist() == [5, 8, 9]
    assert sqlite_audit.exclusions()["rows"].tolist() == [1, 2]
    assert sqlite_audit.check_store()["ok"].all()
    sqlite_audit.report("part.zip", since=log.index[5], until=log.index[12])
    totals = Bundle("part.zip").results["totals"]
    assert (totals["due"], totals["excluded"]) == (8, 3)
    assert verify("part.zip").sound
    sqlite_audit.rebuild_report(1, "again.zip")
    sqlite_audit.report("whole.zip")
    assert Bundle("whole.zip").results["totals"]["due"] == len(log)


def test_an_exclusion_says_when_it_covers_no_rows(cli):
    pd.DataFrame(
        {"target_time": DATES["weeks"], "level": 0.9, "lower": 0, "upper": 2, "actual": 1}
    ).to_csv("log.csv", index=False)
    cli("ingest", "log.csv")
    days = ("--since", "2023-01-09", "--until", "2023-01-10")
    added = cli("exclusions", "add", *days, "--reason", "storm", "--format", "json")
    assert added.json[0]["rows"] == 0
    assert "covers no rows" in added.err


@pytest.mark.parametrize(("period", "spacing"), [("1d", "D"), ("1w", "7D"), ("3mo", "QE")])
def test_month_ends_before_a_change_of_period(sqlite_audit, cli, period, spacing):
    later = pd.date_range("2023-01-01", periods=12, freq=spacing)
    dates = pd.date_range("2022-01", periods=12, freq="ME").append(later)
    log = pd.DataFrame({"target_time": dates, "level": 0.9, "lower": 0, "upper": 2, "actual": 1})
    sqlite_audit.ingest(log[:12], period="1mo")
    sqlite_audit.set_series("default", period=period, period_from="2023-01-01")
    sqlite_audit.ingest(log[12:15])
    assert sqlite_audit.coverage()[["n", "missing"]].to_numpy().tolist() == [[15, 0]]
    sqlite_audit.ingest(log[15:])
    for since, until in [("06-30", "06-30"), ("06-30", "12-31"), ("01-01", "06-29")]:
        days = {"since": f"2022-{since}", "until": f"2022-{until}"}
        assert sqlite_audit.coverage(**days)["n"].tolist() == [
            log["target_time"].between(*days.values()).sum()
        ]
    days = {"since": "2022-06-30", "until": str(later[2].date())}
    assert sqlite_audit.coverage(**days)["n"].tolist() == [7 + 3]
    sqlite_audit.report("report.zip", **days)
    assert "follows from the 10 rows" in cli("verify", "report.zip", "--figures-only").out
