from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from audited_in_place import BothWays
from bundles import Bundle
from logs import hourly_log, only
from reading import UserDatabase

from covaudit.errors import InputError
from covaudit.report.verification import verify
from covaudit.schedules.calendar import calendar_name, parse_calendar

# The days on which the New York Stock Exchange was closed in 2024.
_CLOSED = "01-01 01-15 02-19 03-29 05-27 06-19 07-04 09-02 11-28 12-25"
CLOSED = pd.to_datetime([f"2024-{day}" for day in _CLOSED.split()])
TRADING = pd.bdate_range("2024-01-01", "2024-12-31").drop(CLOSED)


def daily(days, missed=()):
    actual = np.where(days.isin(pd.to_datetime(list(missed))), 3.0, 1.0)
    band = {"series": "desk", "level": 0.99, "lower": 0.0, "upper": 2.0}
    return pd.DataFrame({"target_time": days, "actual": actual} | band)


def declare(audit, calendar, series="desk"):
    audit.set_series(series, calendar=calendar)


def missing(audit):
    assert audit.check_store()["ok"].all()
    return only(audit.coverage())["missing"]


def test_market_holidays_are_not_missing_but_a_skipped_trading_day_is(audit):
    audit.ingest(daily(TRADING.drop("2024-08-05")))
    assert missing(audit) == 9 + 1
    declare(audit, "NYSE")
    assert missing(audit) == 1


def test_day_by_day_gives_the_same(sqlite_audit):
    days = TRADING[:45].drop("2024-02-05")
    sqlite_audit.ingest(daily(days[:1]))
    declare(sqlite_audit, "nyse")
    for start in range(1, len(days), 4):
        sqlite_audit.ingest(daily(days[start : start + 4]))
    assert missing(sqlite_audit) == 1


def test_a_track_that_forecasts_holidays_owes_them(sqlite_audit):
    days = pd.date_range("2024-01-01", "2024-12-31")
    sqlite_audit.ingest(daily(days.drop("2024-12-25")))
    declare(sqlite_audit, "BE")
    assert missing(sqlite_audit) == 1


def test_the_weekend_is_the_calendars_own(sqlite_audit):
    days = pd.date_range("2024-01-07", "2024-02-15")
    sqlite_audit.ingest(daily(days[~days.day_of_week.isin([4, 5])]))
    declare(sqlite_audit, "SA")
    assert missing(sqlite_audit) == 0
    assert only(sqlite_audit.coverage("day_type"))["day_type"] == "workday"


def test_a_long_weekend_opens_no_data_alert(sqlite_audit, clock):
    sqlite_audit.ingest(daily(TRADING[TRADING < "2024-03-29"]))
    declare(sqlite_audit, "NYSE")
    clock.set("2024-04-01T18:00")
    assert not only(sqlite_audit.check())["stale"]
    assert sqlite_audit.alerts(all=True).empty
    assert not only(sqlite_audit.status(day="2024-04-01"))["stale"]
    clock.set("2024-04-05")
    sqlite_audit.check()
    assert only(sqlite_audit.alerts())["fired_on"] == "2024-04-01"


def test_christoffersens_pairs_reach_over_holidays(sqlite_audit):
    sqlite_audit.ingest(daily(TRADING, missed=["2024-03-28", "2024-04-01"]))
    declare(sqlite_audit, "NYSE")
    sqlite_audit.report("report.zip")
    tests = Bundle("report.zip").track["backtests"]
    assert [tests[n] for n in ("n00", "n01", "n10", "n11")] == [252 - 1 - 3, 1, 1, 1]
    assert verify("report.zip").sound
    declare(sqlite_audit, "BE")
    sqlite_audit.rebuild_report(1, "again.zip")


def test_day_type_splits_and_selects(sqlite_audit):
    log = hourly_log(31, start="2024-05-01", misses=range(24))
    sqlite_audit.ingest(log.drop(index=30))
    declare(sqlite_audit, "BE", "north")
    sqlite_audit.ingest(hourly_log(1, series="plain"))
    table = sqlite_audit.coverage("day_type").fillna({"day_type": ""}).set_index("day_type")
    # Labour Day, Ascension, and Whit Sunday and Monday
    assert table["n"].to_dict() == {"holiday": 96, "weekend": 168, "workday": 479, "": 24}
    assert table["missing"]["workday"] == 1
    assert only(sqlite_audit.coverage(where={"day_type": "holiday"}))["covered"] == 72
    assert set(sqlite_audit.rows(since="2024-05-09", until="2024-05-09")["day_type"]) == {"holiday"}


def test_day_type_needs_a_calendar_or_a_group_of_that_name(sqlite_audit):
    sqlite_audit.ingest(hourly_log(1))
    with pytest.raises(InputError, match="needs a calendar"):
        sqlite_audit.coverage("day_type")
    sqlite_audit.ingest(hourly_log(1, series="south", day_type="peak"), group=["day_type"])
    declare(sqlite_audit, "BE", "south")
    assert only(sqlite_audit.coverage("day_type", where={"series": "south"}))["day_type"] == "peak"


def test_the_store_keeps_a_files_dates(sqlite_audit):
    lines = ["Date;Name", "# from the exchange", *(f"{day:%Y-%m-%d};shut" for day in CLOSED), ""]
    Path("closed.csv").write_text("\r\n".join(lines), "utf-16")
    sqlite_audit.ingest(daily(TRADING[:100]))
    declare(sqlite_audit, "closed.csv")
    assert calendar_name(parse_calendar("closed.csv")) == "closed.csv (10 dates)"
    Path("closed.csv").unlink()
    sqlite_audit.ingest(daily(TRADING[100:]))
    assert missing(sqlite_audit) == 0


def test_a_source_audited_in_place_has_a_calendar(tmp_path, clock, postgres):
    database = UserDatabase(postgres.new_database())
    database.save(daily(TRADING[:100].drop("2024-02-05")))
    both = BothWays(tmp_path, database.url, clock)
    both.sync()
    both.configure(calendar="NYSE")
    both.sync()
    assert missing(both.audit) == 1
    database.save(daily(TRADING[100:]))
    both.sync()
    assert missing(both.audit) == 1


@pytest.mark.parametrize(
    ("typed", "stored"),
    [("be", "BE"), ("de-by", "DE-BY"), ("2024-12-26, 2024-12-25", "dates: 2024-12-25+1")],
)
def test_spellings(typed, stored):
    assert parse_calendar(typed) == stored == parse_calendar(stored)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("01/02/2024\n2024-03-01", "Line 1 of days.txt"),
        ("2024-01-01\n2024-02-30", "Line 2 of days.txt"),
        ("2024-12-24,2024-12-26", "exactly one date"),
        ("date\n", "holds no date"),
        ("2024-01-01\n" * 100_000, "over 1 MB"),
    ],
    ids=["day first", "no such day", "a range", "empty", "huge"],
)
def test_a_bad_file_is_refused(content, cause):
    Path("days.txt").write_text(content)
    with pytest.raises(InputError, match=cause):
        parse_calendar("days.txt")


def test_unknown_names_are_refused_and_files_only_read_where_allowed():
    Path("days.txt").write_text("2024-01-01")
    for typed, cause in (("Narnia", "not a calendar"), ("DE-XX", "BY"), ("days.txt", "not a cal")):
        with pytest.raises(InputError, match=cause):
            parse_calendar(typed, files=False)
