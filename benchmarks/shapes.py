"""Every command on logs of unusual shapes, at a usual size and ten times it.

    python benchmarks/shapes.py [--scale 0.1] [--postgres] [SHAPE ...]

Ten times the rows should take at most about ten times as long.
"""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from fleet import fleet, write_csv
from scipy.special import ndtri
from timing import covaudit, duration, print_header, print_row, remove

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

QUANTILES = np.round([0.01, 0.025, *np.arange(0.05, 0.96, 0.05), 0.975, 0.99], 3)


def one_series(size):
    return fleet(1, int(5_000_000 * size), freq="min"), []


def short_series(size):
    return fleet(int(50_000 * size), 28, freq="D"), []


def quantiles(size):
    rows = fleet(int(200 * size), 365, freq="D")
    spread = (rows["upper"] - rows["lower"]) / 3.29
    centre = (rows["upper"] + rows["lower"]) / 2
    rows = rows[["series", "target_time", "actual"]]
    parts = (
        rows.assign(quantile=q, value=(centre + ndtri(q) * spread).round(2)) for q in QUANTILES
    )
    return pd.concat(parts, ignore_index=True), []


def many_groups(size):
    rows = fleet(20, int(50_000 * size))
    rows["customer"] = np.random.default_rng(0).integers(0, 5000, len(rows))
    return rows, ["--group", "customer"]


def five_minutes(size):
    return fleet(int(20 * size), 105_120, freq="5min"), ["--timezone", "Europe/Brussels", "--utc"]


def hourly(size):
    return fleet(int(200 * size), 8760), []


SHAPES = {
    shape.__name__: shape
    for shape in (hourly, one_series, short_series, quantiles, many_groups, five_minutes)
}
COMMANDS = {
    "coverage": "coverage --format json",
    "by hour": "coverage --by hour --format json",
    "rolling": "rolling --format csv",
    "compare": "compare --format json",
    "check": "check --format json",
    "recalibrate": "recalibrate --where series=site-00000",
    "report": "report --since 2025-02-01 --until 2025-02-28 --out report.zip",
    "verify": "verify report.zip",
}


def measure(shape, size, store):
    rows, options = SHAPES[shape](size)
    remove("report.zip")
    runs = [covaudit(store, "ingest", write_csv(rows, "log.csv"), *options)]
    runs += [covaudit(store, *command.split()) for command in COMMANDS.values()]
    peak = max(run.megabytes for run in runs)
    name = shape.replace("_", " ") + (", PostgreSQL" if "://" in store else "")
    print_row(name, f"{len(rows):,}", *(duration(run.seconds) for run in runs), f"{peak:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--postgres", action="store_true", help="start a PostgreSQL for the store")
    options = parser.parse_args()
    print_header("Shape", "Rows", "ingest", *COMMANDS, "Peak memory")
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        if options.postgres:
            from postgres import Postgres

            server = Postgres()
            stack.callback(server.remove)
        for shape in options.shapes or SHAPES:
            for size in (options.scale / 10, options.scale):
                remove("store.db")
                measure(shape, size, server.new_database() if options.postgres else "store.db")


if __name__ == "__main__":
    main()
