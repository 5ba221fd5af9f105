"""Time and peak memory of reading each format, up to where the store takes over.

python benchmarks/readers.py [ROWS]
"""

import gzip
import resource
import shutil
import sqlite3
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from timing import duration, print_header, print_row

from covaudit.ingest.sources import file_sources, sql_source
from covaudit.settings.load_options import LoadOptions

HOURS = 10_000


def write_logs(folder: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    centre, place = random.normal(1000, 100, rows), np.arange(rows)
    stamps = pd.date_range("2023-01-01", periods=HOURS, freq="h").strftime(
        "%Y-%m-%dT%H:%M:%S+01:00"
    )
    log = pd.DataFrame(
        {
            "series": pd.Categorical(place // HOURS).rename_categories("meter {}".format),
            "target_time": pd.Categorical.from_codes(place % HOURS, stamps),
            "level": 0.9,
            "lower": (centre - 50).round(2),
            "upper": (centre + 50).round(2),
            "actual": (centre + random.normal(0, 30, rows)).round(2),
        }
    )
    plain = csv.WriteOptions(quoting_style="none")
    csv.write_csv(pa.table(log), folder / "plain.csv", plain)
    log.to_parquet(folder / "typed.parquet")
    # The worst order for pairing: every low quantile comes before any high one.
    halves = log[: rows // 2].rename(columns={"lower": 0.05, "upper": 0.95})
    long = halves.melt(["series", "target_time"], [0.05, 0.95], "quantile").astype(
        {"quantile": float}
    )
    csv.write_csv(pa.table(long), folder / "long-form.csv", plain)
    log.to_csv(folder / "decimal-comma.csv", sep=";", decimal=",", index=False)
    log.to_json(folder / "lines.jsonl", orient="records", lines=True)
    log.to_json(folder / "document.json", orient="records")
    log[: rows // 10].to_excel(folder / "workbook.xlsx", index=False)  # slow to write
    with (
        (folder / "plain.csv").open("rb") as text,
        gzip.open(folder / "plain.csv.gz", "wb", 1) as packed,
    ):
        shutil.copyfileobj(text, packed)
    with closing(sqlite3.connect(folder / "table.db")) as connection:
        log.to_sql("log", connection, index=False)


def read(path: Path) -> tuple[int, float, int]:
    start = time.perf_counter()
    if path.suffix == ".db":
        source = sql_source(f"sqlite:///{path}", LoadOptions(), table="log")
    else:
        [source] = file_sources([path], LoadOptions())
    rows = sum(chunk.rows for chunk in source.chunks)
    return (
        rows,
        time.perf_counter() - start,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    )


if __name__ == "__main__":
    full = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    found = {}
    # A process for each job, so that one's peak memory is not another's.
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        for wanted in (full // 10, full):
            pool.submit(write_logs, Path(folder), wanted).result()
            for path in sorted(Path(folder).iterdir()):
                rows, seconds, megabytes = pool.submit(read, path).result()
                found.setdefault(path.name, []).append(duration(seconds))
                found[path.name] += [f"{megabytes} MB", f"{rows:,}"] * (wanted == full)
                path.unlink()
    print_header("Format", "A tenth", "In full", "Peak memory", "Rows in full")
    for name, cells in found.items():
        print_row(name, *cells)
