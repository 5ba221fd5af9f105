"""Audit a year of 5-minute forecasts in place on a Trino cluster, and compare with a load.

COVAUDIT_TEST_TRINO=$(.ci/install-trino) python benchmarks/in_place.py [SERIES]
"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet
from timing import covaudit, duration, print_header, print_row

from covaudit.actions.audit import Audit
from covaudit.metrics import rollups
from covaudit.store.catalog import Catalog
from covaudit.store.spans import Spans

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from audited_in_place import assert_same, settings_text
from generated_log import ZONE, GeneratedLog
from trino_cluster import Trino

DAYS = 366


def measure(what, store, *arguments, trino=None):
    def used():
        return sum(os.times()[2:4]), trino.processor_seconds() if trino else 0

    before, run = used(), covaudit(store, *arguments)
    spent = (duration(after - earlier) for earlier, after in zip(before, used(), strict=True))
    print_row(what, duration(run.seconds), *spent, f"{run.megabytes:.0f} MB")


def audit_in_place(log):
    with Trino(heap_mb=1024 + 12 * log.series, brief=False) as trino:
        trino.run(f"CREATE TABLE log AS {log.query(range(DAYS - 1))}")
        Path("covaudit.toml").write_text(settings_text(trino.url, timezone=ZONE, group="weather"))
        print_header("Step", "Elapsed", "covaudit's CPU", "Trino's CPU", "covaudit's peak memory")

        def step(what, *arguments):
            measure(what, "in-place.db", *arguments, trino=trino)

        step("First `sync`", "sync")
        work = trino.work_by_node()
        trino.run(f"INSERT INTO log {log.query(range(DAYS - 1, DAYS))}")
        step("`sync` after one more day", "sync")
        step("`coverage`", "coverage")
        step("`coverage --by hour`", "coverage", "--by", "hour")
        track = ("--where", "series=feeder 1")
        step("`rows`, one track's week", "rows", *track, "--since", "2024-12-25")
        step("`recalibrate`, one track's year", "recalibrate", "--method", "aci", *track)
        print(
            f"\n{trino.run('SELECT count(*) FROM log')[0][0]:,} rows. Taken in by each node:", work
        )
    Path("covaudit.toml").unlink()


def load(log):
    tables = (
        pa.Table.from_pandas(log.frame(series, range(DAYS)), preserve_index=False)
        for series in range(1, log.series + 1)
    )
    first = next(tables)
    with parquet.ParquetWriter("log.parquet", first.schema) as file:
        file.write_table(first)
        for table in tables:
            file.write_table(table)
    print()
    declared = ("--timezone", ZONE, "--group", "weather")
    measure(
        "`ingest` of the same rows from Parquet", "loaded.db", "ingest", "log.parquet", *declared
    )


def compare():
    with Audit("in-place.db") as ours, Audit("loaded.db") as theirs:
        for by in (["series"], ["series", "day"], ["series", "hour", "weather"], ["day", "hour"]):
            table = ours.coverage(by)
            assert_same(table, theirs.coverage(by))
            print(f"By {', '.join(by)}: all {len(table):,} lines are equal.")
        with ours.store.read() as connection:
            catalog = Catalog.read(connection)
            spans = Spans.of(catalog, catalog.audited_tracks())
            cells = sum(map(len, rollups.scan_cells(connection, catalog, spans, hourly=True)))
    sizes = {
        name: f"{Path(name).stat().st_size / 1e6:.0f} MB" for name in ("in-place.db", "loaded.db")
    }
    print(f"{cells:,} hourly cells.", sizes)


if __name__ == "__main__":
    generated = GeneratedLog(int(sys.argv[1]) if sys.argv[1:] else 200, 5, "2024-01-01", 340)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        audit_in_place(generated)
        load(generated)
        compare()
