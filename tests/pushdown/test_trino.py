"""The same audit on a real Trino cluster."""

import pytest
from audited_in_place import BothWays, assert_same
from generated_log import ZONE, GeneratedLog
from machine import unavailable
from synced_tables import counts, synced
from trino_cluster import WORKERS, Trino, installation

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trino():
    if installation() is None:
        unavailable("Trino is not installed: export COVAUDIT_TEST_TRINO=$(.ci/install-trino)")
    with Trino() as cluster:
        yield cluster


def test_two_workers_compute_what_a_load_gives(trino, tmp_path, clock):
    clock.set("2024-11-10T06:00")
    log = GeneratedLog(series=3, minutes=30, start="2024-09-01", drift_day=55)
    trino.run(f"CREATE TABLE log AS {log.query(range(70))}")
    both = BothWays(tmp_path, trino.url, clock, timezone=ZONE, group="weather")
    both.sync()
    work = trino.work_by_node()
    assert all(work[worker] > 1000 for worker in WORKERS)
    other = both.loaded()
    figures = both.assert_alike(other, groups=["weather"], series_in_any_order=True)
    kinds = ["below", "above", "zero_width", "crossed", "unbounded", "pending", "late", "missing"]
    assert (figures[kinds] > 0).all(axis=None)
    assert_same(both.audit.check(), other.check())
    assert_same(both.audit.alerts(), other.alerts())
    assert_same(both.audit.corrections(), other.corrections())

    day = (
        "target_time BETWEEN TIMESTAMP '2024-10-27 00:00 UTC' AND TIMESTAMP '2024-10-27 03:00 UTC'"
    )
    trino.run(f"INSERT INTO log SELECT * FROM log WHERE {day}")
    load = both.sync().load
    assert 0 < load.duplicate <= 3 * 7
    assert 3 * 48 < load.loaded <= 3 * 50
    assert_same(both.audit.coverage(), other.coverage())


def test_its_types_and_stamps_without_a_zone(trino, tmp_path, clock):
    trino.run(
        "CREATE TABLE typed AS SELECT 7 AS series, CAST('o''m %s' AS CHAR(6)) AS model, "
        "CAST(date_add('hour', i, TIMESTAMP '2024-10-25 00:00 UTC') AT TIME ZONE 'Europe/Brussels' "
        "AS TIMESTAMP(6)) AS target_time, IF(i <> 9, REAL '0.12345678') AS q05, 1.5 AS q25, "
        "2 AS q75, 2.3 AS q95, CASE i % 5 WHEN 0 THEN 0.12345678e0 WHEN 1 THEN 2.3e0 "
        "WHEN 2 THEN nan() ELSE i % 4 END AS actual FROM UNNEST(sequence(0, 99)) AS t (i)"
    )
    both = BothWays(tmp_path, trino.url, clock, table="typed", timezone=ZONE)
    assert both.sync().load.rejected == 1
    by = ["series", "model", "day", "hour"]
    assert_same(both.audit.coverage(by), both.loaded().coverage(by))
    assert len(both.audit.rows()) == 200


def test_an_actual_that_arrives_as_zero_is_a_change(trino, tmp_path, clock):
    view = (
        "CREATE OR REPLACE VIEW night AS SELECT DATE '2024-01-01' AS target_time, 0.9 AS level, "
        "0 AS lower, 1 AS upper, CAST({} AS DOUBLE) AS actual"
    )
    both = BothWays(tmp_path, trino.url, clock, table="night")
    for actual, scored in (("NULL", 0), ("0", 1)):
        trino.run(view.format(actual))
        both.sync()
        assert both.audit.coverage()["n"].tolist() == [scored]


def test_cases_spelled_in_two_ways_and_issue_times_without_a_zone(trino, tmp_path, clock):
    target = "date_add('minute', 30 * i, TIMESTAMP '2024-10-26 00:00 UTC')"
    issued = f"CAST(({target} + INTERVAL '40' MINUTE) AT TIME ZONE '{ZONE}' AS TIMESTAMP)"
    trino.run(
        f"CREATE TABLE cases AS SELECT {target} AS target_time, {issued} AS issued_at, "
        "'now' AS horizon, meter, 0.9 AS level, 0 AS lower, 2 AS upper, 1 AS actual "
        "FROM UNNEST(sequence(0, 95)) AS t (i), UNNEST(ARRAY['7', ' 7.0', '8']) AS m (meter)"
    )
    both = BothWays(tmp_path, trino.url, clock, table="cases", timezone=ZONE, map={"case": "meter"})
    assert both.sync().load.duplicate == 96
    assert both.assert_alike()[["n", "late"]].values.tolist() == [[0, 192]]


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("entry", [{}, {"watermark": "target_time", "verify": False}])
def test_a_sync_follows_a_table_by_checksums_or_by_its_watermark(trino, in_place, entry):
    view = (
        "CREATE OR REPLACE VIEW live AS SELECT 0.9 AS level, 1 AS upper, IF(i < {}, 0e0) AS y, "
        "date_add('day', i, TIMESTAMP '2024-01-01 00:00 UTC') AS target_time "
        "FROM UNNEST(sequence(0, {})) AS t (i)"
    )
    with synced(trino.url, table="live", in_place=in_place, **entry) as audit:
        for days in (9, 10):
            trino.run(view.format(days, days))
            loaded = counts(audit)[0]
            assert audit.coverage()[["n", "pending"]].values.tolist() == [[days, 1]]
        assert loaded == 2
