"""Backtests and the exception register, in commands and in reports."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bundles import daily_log, issue
from logs import hourly_log, only
from pages import labelled, press, text_of
from scipy import stats

from covaudit.actors import Actor
from covaudit.errors import InputError
from covaudit.report.verification import verify

pytestmark = pytest.mark.usefixtures("undrawn")

SEVEN = [60, 100, 101, 150, 200, 250, 299]
DESK = daily_log(300, misses=[10, 49, *SEVEN], level=0.99)


def test_a_backtest_takes_the_newest_observations_and_puts_the_worst_zone_first(audit):
    calm = daily_log(300, series="calm", level=0.99)
    waiting = daily_log(5, series="awaited", level=0.99, actual=np.nan)
    audit.ingest(pd.concat([calm, waiting, DESK]))
    desk, calm, waiting = audit.backtest().to_dict("records")
    assert [desk[n] for n in ("zone", "n", "exceptions", "first_day")] == [
        "yellow",
        250,
        7,
        "2024-02-20",
    ]
    assert (calm["zone"], waiting["n"], pd.isna(waiting["zone"])) == ("green", 0, True)
    kupiec = 2 * (7 * math.log(7 / 2.5) + 243 * math.log(243 / 247.5))
    assert (desk["kupiec"], desk["kupiec_p"]) == pytest.approx((kupiec, stats.chi2.sf(kupiec, 1)))
    runs = stats.chi2_contingency([[237, 6], [5, 1]], correction=False, lambda_="log-likelihood")
    assert (desk["christoffersen"], desk["christoffersen_p"]) == pytest.approx(runs[:2])
    early = only(audit.backtest(45, where={"series": "north"}, until="2024-02-19"))
    assert (early["n"], early["exceptions"]) == (45, 2)


def test_one_hour_of_the_day_is_backtested_from_day_to_day(sqlite_audit):
    sqlite_audit.ingest(hourly_log(10, misses=[12, 36, 37]))
    noon = only(sqlite_audit.backtest(where={"hour": 12}))
    assert (noon["n"], noon["exceptions"], noon["christoffersen"] > 0) == (10, 2, True)


def test_the_chart_has_basels_limits_and_bad_input_is_refused(sqlite_audit, cli):
    sqlite_audit.ingest(DESK)
    last = sqlite_audit.backtest_rows().iloc[-1]
    assert last[["exceptions", "yellow_from", "red_from"]].tolist() == [7, 5, 10]
    assert cli("backtest", "--store", "store.db", "--chart", "a.svg").out.startswith("zone")
    assert "Exceptions so far" in Path("a.svg").read_text()
    for bad in (("--last", "0"), ("--last", "1y"), ("--chart", "store.db")):
        assert cli("backtest", "--store", "store.db", *bad).code == 2


def test_every_exception_is_listed_and_explained_by_name(audit):
    audit.ingest(DESK[50:])
    listed = audit.exceptions()
    assert listed["first"].tolist() == DESK["target_time"][SEVEN].dt.strftime("%F").tolist()
    assert listed[["bound", "actual", "size"]].drop_duplicates().to_numpy().tolist() == [
        [110, 120, 10]
    ]
    audit.explain(listed["id"][1], note="first thought")
    audit.acting_as(Actor("validator", verified=True)).explain(listed["id"][1:3], note="<b>gap</b>")
    assert len(audit.exceptions(unexplained=True)) == 5
    made = issue(audit)
    assert len(made.track["exceptions"]) == 7
    assert "2024-04-10 1 110 120 10 <b>gap</b> — validator (signed in)" in made.text
    assert (made.text.count("None given"), "first thought" in made.text) == (5, False)
    assert verify("report.zip").sound


def test_runs_hold_every_miss_and_one_that_grows_is_only_partly_explained(sqlite_audit):
    audit, log = sqlite_audit, hourly_log(4, misses=[3, *range(20, 30), 70])
    audit.ingest(log[:24])
    seen = audit.exceptions()["id"][1]
    audit.explain(seen, note="storm")
    audit.ingest(log)
    listed = audit.exceptions()
    assert listed["misses"].tolist() == [1, 10, 1]
    assert listed["status"].tolist() == ["unexplained", "partly explained", "unexplained"]
    assert "It covers only a part of this run" in issue(audit).text
    assert len(audit.explain(note="weather", since="2024-01-01", until="2024-01-02")) == 2
    assert audit.exceptions()["status"].tolist() == ["explained", "explained", "unexplained"]


def test_a_miss_that_joins_two_explained_runs_is_not_explained(sqlite_audit):
    audit = sqlite_audit
    audit.ingest(hourly_log(2, misses=[3, 4, 6, 7]))
    audit.explain(audit.exceptions()["id"], note="storm")
    audit.ingest(hourly_log(2, misses=range(3, 8)))
    assert only(audit.exceptions())["status"] == "partly explained"
    assert only(audit.largest_episodes("2024"))["status"] == "partly explained"
    assert "It covers only a part of this run" in issue(audit).text
    audit.explain(audit.exceptions()["id"], note="one storm")
    assert only(audit.exceptions())["status"] == "explained"


def test_a_run_can_be_explained_day_by_day(sqlite_audit):
    sqlite_audit.ingest(hourly_log(2, misses=range(20, 30)))
    for day in ("2024-01-01", "2024-01-02"):
        sqlite_audit.explain(note="storm", since=day, until=day)
    assert only(sqlite_audit.exceptions())["status"] == "explained"


def test_an_explanation_outlasts_a_reload_and_a_rename(sqlite_audit):
    audit = sqlite_audit
    audit.ingest(DESK)
    audit.explain("1-20240111", note="outage")
    audit.undo(1)
    audit.ingest(DESK)
    audit.rename("north", "rates")
    assert audit.exceptions()["explanation"].dropna().tolist() == ["outage"]


@pytest.mark.parametrize(
    ("ids", "options", "says"),
    [
        (["1-20240111", "1-20240112"], {}, "no exception '1-20240112'"),
        (["9-20240111"], {}, "no exception"),
        (["1-20241399"], {}, "not a day"),
        (["1-20240111"], {"note": " "}, "needs words"),
        ([], {}, "Say what to explain"),
        ([], {"since": "2024-01-01", "until": "2024-01-05"}, "No exception there"),
    ],
)
def test_a_refused_explanation_records_nothing(sqlite_audit, ids, options, says):
    sqlite_audit.ingest(DESK[:30])
    with pytest.raises(InputError, match=says):
        sqlite_audit.explain(ids, **{"note": "why"} | options)
    assert sqlite_audit.version() == 1


def test_a_set_has_exceptions_without_a_side_and_a_clean_log_has_none(sqlite_audit, cli):
    log = daily_log(10).drop(columns=["lower", "upper"]).assign(prediction_set="a|b", actual="a")
    sqlite_audit.ingest(log)
    assert cli("exceptions", "list", "--store", "store.db", "--format", "json").json == []
    sqlite_audit.ingest(log[2:4].assign(actual="c"))
    assert "1-20240103-20240104" in cli("exceptions", "list", "--store", "store.db").out
    assert sqlite_audit.exceptions()[["side", "largest"]].isna().all(axis=None)


@pytest.mark.slow
def test_the_track_page_records_an_explanation_unless_another_came_first(open_page, sqlite_audit):
    sqlite_audit.ingest(daily_log(60, misses=[55], level=0.99))
    app = open_page(sqlite_audit.store.path, "track", series="north", tab="Exceptions")
    assert "Green zone: 1 exception in 60 observations" in text_of(app)
    labelled(app.text_area, "What happened?").set_value("mine")
    sqlite_audit.explain("1-20240225", note="theirs")
    assert "has changed since you looked" in press(app, "Record the explanation")
    assert ": mine" in press(app, "Record the explanation")
    assert only(sqlite_audit.exceptions())["explanation"] == "mine"


@pytest.mark.slow
@pytest.mark.parametrize(
    "joining", [{"case": "b", "misses": [30]}, {"case": "a", "misses": [30, 31]}]
)
def test_the_track_page_explains_no_miss_that_it_did_not_show(open_page, sqlite_audit, joining):
    sqlite_audit.ingest(hourly_log(2, misses=[30], case="a"))
    app = open_page(sqlite_audit.store.path, "track", series="north", tab="Exceptions")
    labelled(app.text_area, "What happened?").set_value("mine")
    sqlite_audit.ingest(hourly_log(2, **joining))
    assert " since" in press(app, "Record the explanation")
    assert only(sqlite_audit.exceptions())[["misses", "status"]].tolist() == [2, "unexplained"]
