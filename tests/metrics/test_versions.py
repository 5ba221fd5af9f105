import pandas as pd
from logs import hourly_log, only

ONE_HOUR = pd.Timedelta(hours=1)


def actual(value, **more):
    return hourly_log(1).iloc[:1][["series", "target_time"]].assign(actual=value, **more)


def covered(audit, **options):
    row = only(audit.coverage(until="2024-01-01", where={"hour": 0}, **options))
    return None if row["pending"] else bool(row["covered"])


def test_the_newest_known_at_counts_whatever_the_load_order(audit):
    audit.ingest(hourly_log(1).drop(columns="actual"))
    audit.ingest(actual(120.0, known_at="2024-01-10"))
    audit.ingest(actual(100.0, known_at="2024-01-03"))
    assert covered(audit) is False
    assert covered(audit, as_of="2024-01-02") is None
    assert covered(audit, as_of="2024-01-03") is True
    assert covered(audit, as_of="2024-01-10") is False


def test_a_first_version_is_known_when_its_period_ends_and_a_revision_when_loaded(audit, clock):
    clock.set("2024-03-01")
    audit.ingest(hourly_log(1))
    clock.set("2024-04-01")
    audit.ingest(actual(120.0))
    assert covered(audit, as_of="2024-01-01T00:59") is None
    assert covered(audit, as_of="2024-01-01T01:00") is True
    assert covered(audit, as_of="2024-03-31") is True
    assert covered(audit, as_of="2024-04-01") is False


def test_an_old_file_does_not_bring_back_a_superseded_value(audit):
    audit.ingest(hourly_log(1))
    audit.ingest(actual(120.0))
    assert only(audit.ingest(hourly_log(1)))["duplicate"] == 24
    assert covered(audit) is False


def test_groups_that_come_with_the_actuals_outlast_a_revision(audit):
    audit.ingest(hourly_log(1))
    audit.ingest(actual(100.0, weather="hot"), group="weather")
    audit.ingest(actual(120.0))
    assert only(audit.coverage(where={"weather": "hot"}))[["n", "covered"]].tolist() == [1, 0]


def test_as_of_leaves_out_forecasts_not_yet_issued(audit):
    log = hourly_log(4, horizon="day-ahead")
    audit.ingest(log.assign(issued_at=log["target_time"].dt.floor("D").add(-12 * ONE_HOUR)))
    assert only(audit.coverage(as_of="2024-01-02T13:00"))[["n", "pending"]].tolist() == [37, 35]
