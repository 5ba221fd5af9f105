import pandas as pd
import pytest
from logs import hourly_log, only

from covaudit import InputError
from covaudit.metrics.coverage import coverage
from covaudit.metrics.scoring import Viewpoint
from covaudit.metrics.selection import Selection
from covaudit.series import history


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
