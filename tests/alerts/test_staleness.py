import numpy as np
import pandas as pd
import pytest
from logs import only
from timelines import BROKEN, HEALTHY, check_on, configure, date, day_of, fleet_of, live, log_of


def without_actuals(log, since):
    return log.assign(actual=log["actual"].mask(day_of(log) >= since))


def test_a_dead_feed_is_one_data_alert_until_it_comes_back(audit):
    log = fleet_of(5, (20, HEALTHY))
    assert not live(audit, without_actuals(log, 15), 0, 16)["stale"].any()
    assert live(audit, without_actuals(log, 15), 16, 18)["stale"].all()
    assert only(audit.status(pooled=True)).stale
    alert = only(audit.alerts())
    assert (alert.kind, alert.fired_on, alert["name"]) == ("data", date(15), "5 series")
    assert alert.summary.startswith("Actuals are overdue, from 16 January 2024 on.")
    assert only(audit.alerts(where={"series": "site 3"})).id == alert.id
    assert not live(audit, log, 0, 20)["stale"].any()
    assert only(audit.alerts(all=True)).resolved_on == date(19)


def test_overdue_forecasts_and_the_overdue_setting(sqlite_audit):
    log = log_of((10, HEALTHY))
    sqlite_audit.ingest(log[["series", "target_time", "actual"]])
    live(sqlite_audit, log, 0, 9)
    assert not only(check_on(sqlite_audit, 10)).stale
    configure(sqlite_audit, "[policy]\noverdue = '28h'")
    assert only(check_on(sqlite_audit, 10)).overdue == "forecasts"


def test_a_weekday_schedule_is_not_overdue_at_the_weekend(sqlite_audit):
    log = log_of((61, HEALTHY))  # ends on a Friday
    live(sqlite_audit, log[log["target_time"].dt.day_of_week < 5], 0, 61)
    assert not only(check_on(sqlite_audit, 63, "18:00")).stale
    assert only(check_on(sqlite_audit, 65)).stale


def test_an_alert_does_not_resolve_on_a_trickle_of_actuals(sqlite_audit):
    log = log_of((30, HEALTHY), (5, BROKEN), (40, 0))
    log.loc[(day_of(log) >= 35) & (log.index % 2 == 0), "actual"] = np.nan
    found = only(live(sqlite_audit, log, 0, 75))
    assert (found.state, found.stale, found.picp_recent) == ("alert", True, 1)
    assert sorted(sqlite_audit.alerts()["kind"]) == ["coverage", "data"]


def test_a_dead_feed_stays_quiet_once_resolved_until_it_dies_again(sqlite_audit):
    log = log_of((30, HEALTHY))
    live(sqlite_audit, log, 0, 10)
    check_on(sqlite_audit, 15)
    sqlite_audit.resolve(only(sqlite_audit.alerts()).id, note="retired")
    assert only(check_on(sqlite_audit, 16)).stale
    assert sqlite_audit.alerts().empty
    live(sqlite_audit, log, 10, 30)
    check_on(sqlite_audit, 35)
    assert pd.isna(only(sqlite_audit.alerts()).resolved_on)


def test_feeds_that_stop_hours_apart_share_one_alert(sqlite_audit, receiver):
    configure(sqlite_audit, receiver.route("/late", "match = { series = 'site 1' }"))
    log = fleet_of(2, (20, HEALTHY))
    stopped = log.index >= 24 * 15 + np.where(log["series"] == "site 0", 1, 4)
    sqlite_audit.ingest(log.assign(actual=log["actual"].mask(stopped)))
    assert list(check_on(sqlite_audit, 16, "15:00")["stale"]) == [True, False]
    sqlite_audit.acknowledge(1)
    assert check_on(sqlite_audit, 16, "18:00")["stale"].all()
    alert = only(sqlite_audit.alerts(all=True))
    assert (alert["name"], alert.status) == ("2 series", "firing")
    assert receiver.types("/late") == ["alert.escalated"]

    live(sqlite_audit, log[log["series"] == "site 0"], 0, 20)
    assert only(sqlite_audit.alerts()).series == "site 1"
    assert sqlite_audit.alerts(where={"series": "site 0"}).empty
    live(sqlite_audit, log, 0, 20)
    assert only(sqlite_audit.alerts(all=True)).summary.endswith("2 tracks of site 0, site 1.")


def test_alerts_follow_the_days_that_backfills_leave_overdue(sqlite_audit, receiver):
    configure(
        sqlite_audit, receiver.route("/all") + receiver.route("/0", "match.series = 'site 0'")
    )
    log = fleet_of(2, (30, HEALTHY))

    def open_after(series, days):
        sqlite_audit.ingest(log[log["series"].isin(series) & (day_of(log) < days)])
        check_on(sqlite_audit, 30)
        alerts = sqlite_audit.alerts().sort_values("id")
        since = alerts["summary"].str.extract(r"from (\d+) January")[0].astype(int)
        return list(zip(alerts["id"], alerts["series"].fillna("both"), since, strict=True))

    assert open_after(["site 0", "site 1"], 10) == [(1, "both", 11)]
    sqlite_audit.acknowledge(1)
    assert open_after(["site 0"], 20) == [(1, "site 1", 11), (2, "site 0", 21)]
    assert set(sqlite_audit.alerts()["status"]) == {"acknowledged"}
    assert open_after(["site 1"], 20) == [(1, "both", 21)]
    assert sqlite_audit.alerts(all=True)["resolution"].iloc[1].startswith("merged")
    assert open_after(["site 0"], 30) == [(1, "site 1", 21)]
    assert receiver.types("/all") == ["alert.fired"]
    assert open_after(["site 1"], 30) == []
    assert receiver.types("/all") == ["alert.resolved"]
    assert receiver.types("/0") == ["alert.fired", "alert.resolved"]


@pytest.mark.parametrize("rows", [1, 24, 72])
@pytest.mark.parametrize("dead", ["forecasts and actuals", "actuals"])
def test_rows_dated_far_ahead_do_not_hide_a_dead_feed(sqlite_audit, dead, rows):
    log = log_of((30, HEALTHY))
    sqlite_audit.ingest(log_of((3, 0), start="2024-11-15")[:rows])
    live(sqlite_audit, without_actuals(log, 20), 0, 30 if dead == "actuals" else 20)
    found = only(check_on(sqlite_audit, 30))
    assert (found.overdue, found.newest_actual[:13]) == (dead, "2024-01-20T23")
    assert only(sqlite_audit.alerts(where={"kind": "data"})).fired_on == date(20)
    assert rows > 1 or found.as_of == date(19)


def test_a_feed_is_fresh_on_its_first_day_back_after_months(sqlite_audit):
    log = log_of((100, HEALTHY))
    live(sqlite_audit, log, 0, 10)
    assert only(check_on(sqlite_audit, 99)).stale
    assert not only(live(sqlite_audit, log, 99, 100)).stale


def test_an_alert_names_the_day_from_which_data_is_missing_now(sqlite_audit):
    log = log_of((30, HEALTHY))
    live(sqlite_audit, log, 0, 10)
    check_on(sqlite_audit, 40)
    sqlite_audit.ingest(log)
    check_on(sqlite_audit, 40)
    alert = only(sqlite_audit.alerts(all=True))
    assert alert.fired_on == date(10)
    assert "from 31 January 2024 on" in alert.summary


@pytest.mark.parametrize("lacking", ["forecasts", "actuals"])
def test_a_trickle_is_blamed_on_the_feed_that_lacks_rows(sqlite_audit, lacking):
    log = log_of((30, HEALTHY))
    is_lost = (day_of(log) >= 20) & (log.index % 5 < 2)
    thinned = log.assign(actual=log["actual"].mask(is_lost))
    sqlite_audit.ingest(log[~is_lost] if lacking == "forecasts" else thinned)
    assert only(check_on(sqlite_audit, 30)).overdue == lacking


@pytest.mark.parametrize("days_a_week", [5, 7])
def test_a_desk_without_a_calendar_is_told_of_calendars(sqlite_audit, days_a_week):
    log = log_of((60, HEALTHY))  # ends on a Thursday
    sqlite_audit.ingest(log[log["target_time"].dt.day_of_week < days_a_week])
    check_on(sqlite_audit, 63)
    assert ("holiday" in only(sqlite_audit.alerts()).summary) == (days_a_week == 5)
