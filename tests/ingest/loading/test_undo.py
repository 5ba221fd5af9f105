import json

import pandas as pd
import pytest
from logs import hourly_log, only

from covaudit import InputError
from covaudit.metrics.coverage import coverage
from covaudit.metrics.scoring import Viewpoint
from covaudit.metrics.selection import Selection
from covaudit.series import history
from covaudit.series.evidence import LEAD_DAYS
from covaudit.store import bulk, facts
from covaudit.store.catalog import Catalog


def test_a_row_lives_while_any_load_that_supplied_it_stands(audit):
    log = hourly_log(3)
    audit.ingest(log.iloc[:48])
    audit.ingest(log.iloc[24:])
    audit.undo(1)
    assert audit.coverage("day")[["day", "n"]].to_numpy().tolist() == [
        ["2024-01-02", 24],
        ["2024-01-03", 24],
    ]
    audit.undo(2)
    assert audit.coverage().empty
    assert audit.loads()["status"].tolist() == ["undone", "undone"]


def test_an_undo_lets_in_the_bounds_that_its_load_stood_in_the_way_of(audit):
    audit.ingest(hourly_log(1, upper=99.0))
    assert only(audit.ingest(hourly_log(1)))["rejected"] == 24
    assert "undo" in audit.rejected_rows(2)["reason"][0]
    audit.undo(1)
    assert only(audit.coverage())[["n", "picp"]].tolist() == [24, 1]
    assert only(audit.ingest(hourly_log(1)))["duplicate"] == 24


def test_undoing_a_revision_restores_the_value_before_it(audit):
    audit.ingest(hourly_log(1))
    audit.ingest(hourly_log(1, misses=[0, 1]))
    assert only(audit.coverage())["covered"] == 22
    audit.undo(2)
    assert only(audit.coverage())["covered"] == 24


def test_undo_takes_back_a_change_of_zone(audit):
    audit.ingest(hourly_log(1, misses=[0]))
    audit.ingest(hourly_log(1, misses=[0]), timezone="Asia/Tokyo")
    assert only(audit.coverage("hour").query("picp == 0"))["hour"] == 9
    audit.undo(2)
    assert only(audit.coverage("hour").query("picp == 0"))["hour"] == 0


def test_groups_pass_to_the_load_that_remains(audit):
    audit.ingest(hourly_log(1))
    audit.ingest(hourly_log(1, weather="hot"), group="weather")
    audit.undo(1)
    assert only(audit.coverage("weather"))[["weather", "n"]].tolist() == ["hot", 24]


@pytest.mark.parametrize(("load", "message"), [(1, "already undone"), (7, "no load 7")])
def test_undo_refuses_what_it_cannot_do(sqlite_audit, load, message):
    sqlite_audit.ingest(hourly_log(1))
    sqlite_audit.undo(1)
    with pytest.raises(InputError, match=message):
        sqlite_audit.undo(load)


def issues(days, freq="6h", at="11:00", leads=(1, 9)):
    """Brussels' summer time starts on day 90."""
    rows = [
        (target.isoformat(), pd.Timestamp(f"{day.date()} {at}", tz="Europe/Brussels").isoformat())
        for day in pd.Timestamp("2024-01-01") + pd.to_timedelta(list(days), "D")
        for lead in leads
        for target in pd.date_range(
            day + pd.Timedelta(days=lead), periods=4, freq=freq, tz="Europe/Brussels"
        )
    ]
    log = pd.DataFrame(rows, columns=["target_time", "issued_at"])
    return log.assign(level=0.8, lower=0.0, upper=2.0, actual=1.0)


def derived(audit):
    """The evidence, the tracks with their schedules, and the figures."""
    with audit.store.read() as connection:
        shown = json.loads(facts.read_evidence(connection, [1])[1])
        tracks = sorted(track[1:] for track in Catalog.read(connection).audited_tracks())
    del shown[LEAD_DAYS]
    return shown, tracks, audit.series().to_csv(), audit.coverage("horizon,day").to_csv()


@pytest.mark.parametrize(
    "undone",
    [
        issues(range(80, 84)),
        issues(range(-40, -38)),
        issues(range(40, 42)),
        issues([20], leads=[1]).assign(upper=3.0, model="other"),
        issues([100], freq="h", at="18:00"),
    ],
    ids=["summer time", "strays", "an outage", "issued with later targets", "other habits"],
)
def test_an_undo_in_a_long_log_leaves_what_the_other_loads_give(sqlite_audit, undone):
    standing = issues([*range(40), *range(42, 80)])
    sqlite_audit.ingest(standing)
    expected = derived(sqlite_audit)
    sqlite_audit.ingest(undone)
    assert derived(sqlite_audit) != expected
    sqlite_audit.undo(2)
    assert derived(sqlite_audit) == expected
    assert sqlite_audit.check_store()["ok"].all()


def test_an_undo_reads_only_the_targets_of_rows_that_lie_far_from_its_own(audit, monkeypatch):
    log, fetch, sizes = hourly_log(200), bulk.fetch_columns, []
    audit.ingest(log[:-24])
    audit.ingest(log[-24:])

    def counted(*arguments):
        columns = fetch(*arguments)
        sizes.extend(map(len, [*columns.values()][1:2]))
        return columns

    monkeypatch.setattr(bulk, "fetch_columns", counted)
    audit.undo(2)
    assert 0 < max(sizes) < 24 * 10
    assert only(audit.coverage())["n"] == 199 * 24


def test_every_earlier_state_can_be_read_again(audit):
    log = hourly_log(8, misses=[3, 50, 51])
    by = ["series", "day"]
    steps = [
        lambda: audit.ingest(log.iloc[:72]),
        lambda: audit.ingest(pd.concat([log.iloc[48:96], log.iloc[144:]])),
        lambda: audit.ingest(hourly_log(2, misses=[7, 8])),
        lambda: audit.exclude(since="2024-01-03", until="2024-01-03", reason="outage"),
        lambda: audit.ingest(hourly_log(2, series="south")),
        lambda: audit.undo(1),
        lambda: audit.ingest(log.iloc[100:110], timezone="America/Chicago"),
        lambda: audit.undo(5),
        lambda: audit.revoke_exclusion(1),
        lambda: audit.undo(4),
    ]
    states = []
    for step in steps:
        step()
        states.append((audit.version(), audit.coverage(by)))
    with audit.store.read() as connection:
        for seq, expected in states:
            catalog = history.catalog_at(connection, seq)
            [found] = coverage(connection, catalog, by, Selection.parse(), Viewpoint(seq=seq))
            pd.testing.assert_frame_equal(found, expected)


def test_what_a_person_declared_outlives_undoing_and_loading_again(audit):
    hours = pd.date_range("2024-01-01", periods=96, freq="h")
    log = pd.DataFrame({"target_time": hours, "level": 0.9, "lower": 0, "upper": 2, "actual": 1})
    log = pd.concat([log.assign(model="new"), log[:48].assign(model="old")])
    audit.ingest(log, unit="kW")
    audit.set_series("default", timezone="Asia/Tokyo")
    audit.retire(where={"model": "old"}, on="2024-01-02", reason="Replaced")
    for load in (1, 2):
        audit.undo(load)
        audit.ingest(log)
        series = audit.series().iloc[0]
        assert series["timezone"] == "Asia/Tokyo"
        assert pd.isna(series["unit"]) or not series["unit"]
        retired = audit.tracks().set_index("model")["retired_on"].dropna()
        assert retired.to_dict() == {"old": "2024-01-02"}
