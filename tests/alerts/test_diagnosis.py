import numpy as np
import pandas as pd
import pytest
from logs import hourly_log, only
from timelines import BROKEN, HEALTHY, date, day_of, live, log_of


def normal_log(days):
    return hourly_log(days).assign(
        actual=np.random.default_rng(5).normal(100, 10 / 1.645, 24 * days)
    )


def test_an_alert_says_since_when_which_side_and_how_far(sqlite_audit):
    sqlite_audit.ingest(log_of((30, HEALTHY), (2, 18)), unit="MW")
    sqlite_audit.check()
    assert only(sqlite_audit.alerts(where={"kind": "coverage"})).summary == (
        "25.0% of 48 covered from 31 January to 1 February 2024, against 90%. 36 of 36 misses "
        "were above the band, typically by 10 MW. That is 360 MWh in all. The forecast runs too "
        "low."
    )


@pytest.mark.parametrize(
    ("cause", "fault"),
    [
        ("bias", lambda log: log.assign(actual=log["actual"] - 10)),
        ("width", lambda log: log.assign(actual=100 + 2.5 * (log["actual"] - 100))),
        ("stuck", lambda log: log.assign(actual=0.0)),
        ("scale", lambda log: log.assign(actual=1000 * log["actual"])),
        ("crossed", lambda log: log.assign(lower=110.0, upper=90.0)),
        ("collapsed", lambda log: log.assign(lower=0.0, upper=0.0)),
    ],
)
def test_the_likely_cause_is_named(sqlite_audit, cause, fault):
    log = normal_log(47)
    found = live(sqlite_audit, pd.concat([log[:960], fault(log[960:])]), 0, 47)
    alert = only(sqlite_audit.alerts())
    assert (only(found).state, alert.cause, alert.began) == ("alert", cause, date(40))
    assert (alert.slice == "zero_width") == (cause == "collapsed")


def test_three_evening_hours_under_a_good_average_are_named(sqlite_audit):
    log = log_of((30, HEALTHY), (40, 0))
    day, hour = day_of(log), log["target_time"].dt.hour
    log.loc[(day >= 30) & hour.between(17, 19) & ((day + hour) % 3 > 0), "actual"] = 125.0
    found = only(live(sqlite_audit, log, 0, 70))
    assert found.picp_recent > 0.9
    assert found.state == "alert"
    assert only(sqlite_audit.alerts(all=True)).slice == "hour=17, hour=18, hour=19"
    assert "covered at 17:00-20:00 from 31 January" in found.reason


def test_a_whole_track_alert_says_where_the_misses_gather(sqlite_audit):
    log = log_of((40, HEALTHY))
    hour = log["target_time"].dt.hour
    log["group"] = np.where(hour.between(10, 19), "hot", "mild")
    log.loc[(day_of(log) >= 33) & (log["group"] == "hot"), "actual"] = 120 + hour
    assert "mostly 10:00-20:00 and where group=hot" in only(live(sqlite_audit, log, 0, 40)).reason


def test_a_rare_class_under_a_good_average_is_named_without_tails(sqlite_audit):
    sets = hourly_log(40)[["series", "target_time", "level"]]
    sets = sets.assign(prediction_set="low|mid", actual=np.where(sets.index % 23, "low", "high"))
    reason = only(live(sqlite_audit, sets, 0, 40)).reason
    assert only(sqlite_audit.alerts()).slice == "class=high"
    assert "above" not in reason
    assert "below" not in reason


def test_a_one_sided_bound_is_diagnosed(sqlite_audit):
    log = log_of((30, HEALTHY), (5, BROKEN)).drop(columns=["lower", "level"])
    live(sqlite_audit, log.assign(lower=-np.inf, lower_quantile=0, upper_quantile=0.9), 0, 35)
    alert = only(sqlite_audit.alerts())
    assert (alert.cause, alert.typical_distance) == ("width", 10)


def test_a_slice_that_fails_mildly_does_not_hide_the_worst(sqlite_audit):
    log = hourly_log(150)
    hour = log["target_time"].dt.hour
    log["group"] = np.where(hour < 8, "night", "day")
    log.loc[
        (hour == 18)
        | (hour == day_of(log) % 8)
        | ((hour + 4) % 8 == day_of(log) % 12) & (hour < 8),
        "actual",
    ] = 120
    reason = only(live(sqlite_audit, log, 0, 150)).reason
    assert reason.startswith("0.0% of 150 covered at 18:00-19:00 from 1 January")
    assert "group=night" in only(sqlite_audit.alerts()).slices


def test_a_band_that_collapses_after_its_alert_was_resolved_by_hand(sqlite_audit):
    log = log_of((30, HEALTHY), (5, BROKEN), (80, 0))
    log.loc[day_of(log) >= 35, ["lower", "upper"]] = 0.0
    live(sqlite_audit, log, 0, 105)
    sqlite_audit.resolve(1)
    live(sqlite_audit, log, 105, 115)
    assert only(sqlite_audit.alerts()).cause == "collapsed"


def test_an_open_alert_tells_of_its_latest_misses_when_the_fault_has_changed(sqlite_audit):
    log = log_of((30, HEALTHY), (30, BROKEN))
    log.loc[(day_of(log) < 50) & (log["actual"] == 120), "actual"] = 85.0
    live(sqlite_audit, log, 0, 60)
    alert = only(sqlite_audit.alerts())
    assert (alert.began, alert.typical_distance) == (date(30), 10)
    assert "84 of 84 misses were above the band" in alert.summary


@pytest.mark.parametrize(("sign", "words"), [(1, "runs too low"), (-1, "runs too high")])
def test_a_bias_that_swells_through_the_day_is_bias(sqlite_audit, sign, words):
    log = normal_log(47)
    heat = 40 * np.sin(np.pi * log["target_time"].dt.hour / 24) ** 2
    log["actual"] += sign * heat * (day_of(log) >= 40)
    assert only(live(sqlite_audit, log, 0, 47)).reason.endswith(f"The forecast {words}.")


def test_spikes_on_one_side_of_a_centred_forecast_are_width_on_that_side(sqlite_audit):
    log = normal_log(60)
    log.loc[(day_of(log) >= 40) & (log.index % 5 == 0), "actual"] = 160.0
    reason = only(live(sqlite_audit, log, 0, 60)).reason
    assert reason.endswith("The upper bound is too low.")


def test_a_reason_is_the_evidence_of_one_stretch_also_while_the_track_recovers(sqlite_audit):
    log = log_of((30, HEALTHY), (2, 15), (6, 0))
    evidence = "37.5% of 48 covered from 31 January to 1 February 2024, against 90%."
    assert only(live(sqlite_audit, log, 0, 32)).reason == only(sqlite_audit.alerts()).summary
    assert only(sqlite_audit.alerts()).summary.startswith(evidence)
    reason = only(live(sqlite_audit, log, 32, 38)).reason
    assert reason == f"{evidence} It is back at its level, but too briefly to be sure."


def test_evidence_that_built_up_slowly_is_not_blamed_on_the_last_miss(sqlite_audit):
    log = hourly_log(3, level=0.95, misses=[4, 7, 40, 49, 60, 68])
    sqlite_audit.ingest(log.assign(target_time=pd.date_range("2021-01-04", periods=72, freq="7D")))
    assert only(sqlite_audit.check()).reason.startswith("91.3% of 69 covered from 4 January 2021")
