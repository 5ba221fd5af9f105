import pandas as pd
import pytest
from logs import hourly_log

from covaudit.store import rollups
from covaudit.store.catalog import Catalog
from covaudit.store.spans import Spans


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE actuals SET actual = 500 WHERE series_id = 1",
        "UPDATE forecasts SET upper = upper + 0.001 WHERE track_id = 1",
        "DELETE FROM rollups WHERE track_id = 1 AND hourly = 1",
        "DELETE FROM forecasts WHERE track_id = 1 AND target_time > 1704200000",
        "INSERT INTO rollups SELECT hourly, 1, block, cells, sums FROM rollups WHERE track_id = 2",
    ],
)
def test_damage_is_found_and_mended(audit, damage):
    audit.ingest(pd.concat([hourly_log(3), hourly_log(3, series="south", start="2025-01-01")]))
    assert audit.check_store()["ok"].all()
    with audit.store.write() as connection:
        connection.exec_driver_sql(damage)
    chain, cells = audit.check_store().itertuples()
    assert (chain.ok, cells.ok) == (True, False)
    assert "north" in cells.detail
    assert "south" not in cells.detail
    audit.rebuild_store()
    assert audit.check_store()["ok"].all()
    pd.testing.assert_frame_equal(audit.coverage("hour"), audit.coverage("hour", raw=True))


def test_the_command_fails_on_a_broken_chain(cli, sqlite_audit):
    sqlite_audit.ingest(hourly_log(1))
    assert cli("store", "check", "--store", "store.db").code == 0
    (event,) = cli("store", "events", "--store", "store.db", "--format", "json").json
    assert (event["type"], event["identity"]) == ("load.added", "self-declared")
    with sqlite_audit.store.write() as connection:
        connection.exec_driver_sql("DROP TRIGGER events_no_update")
        connection.exec_driver_sql("UPDATE events SET at = 0")
    ran = cli("store", "check", "--store", "store.db")
    assert ran.code == 1
    assert "Event 1 was changed" in ran.out


def test_a_sum_that_the_roll_ups_lack_is_blank_until_they_are_rebuilt(audit):
    audit.ingest(hourly_log(2, misses=[0]))
    with audit.store.write() as connection:
        catalog = Catalog.read(connection)
        spans = Spans.of(catalog, catalog.audited_tracks())
        for hourly in (True, False):
            cells = rollups.read(connection, spans, ["width"], hourly=hourly)
            rollups.replace(connection, spans, cells, ["width"], hourly=hourly)
    audit.ingest(hourly_log(1, start="2024-01-03"))
    by_day = audit.coverage("day")["interval_score"]
    assert (by_day.isna()[0], by_day[2]) == (True, 20)
    assert audit.coverage()[["n", "mpiw"]].to_numpy().tolist() == [[72, 20]]
    assert audit.coverage()["interval_score"].isna().all()
    assert not audit.check_store()["ok"].all()
    audit.rebuild_store()
    assert audit.coverage()["interval_score"][0] == pytest.approx(20 + 10 / 0.05 / 72)
    assert audit.check_store()["ok"].all()
