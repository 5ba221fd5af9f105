"""Every command on logs of unusual shapes, at a tenth of their size and in full.

    python benchmarks/shapes.py [--scale 0.1] [SHAPE ...]

`postgres` is the hourly log in a PostgreSQL store. Ten times the rows should take at most about
ten times as long.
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
from timing import covaudit, print_header, print_row, remove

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
POSTGRES = "postgres"  # the hourly shape, stored there
ONE = "--where series=site-00000"
_WHOLE_STORE = (
    *("quantiles", "reserve", "review", "backtest", "exceptions list"),
    *("weak-spots", "outlook", "series list", "tracks list"),
)
# In this order, after `ingest`. Each of the others reads or writes a few rows of a small table.
COMMANDS = {
    "`coverage`": "coverage --format json",
    "`coverage --by hour`": "coverage --by hour --format json",
    "`rolling`": "rolling --format csv",
    "`compare`": "compare --format json",
    **{f"`{name}`": f"{name} --format json" for name in _WHOLE_STORE},
    "`rows`, one series' week": f"rows {ONE} --since 2025-02-22 --format csv",
    "`check`, the first": "check --format json",
    "`status`": "status",
    "`alerts list`": "alerts list",
    "`alerts rehearse`": "alerts rehearse",
    "`recalibrate`, one series": f"recalibrate {ONE}",
    "`report` of a month": "report --since 2025-02-01 --until 2025-02-28 --out report.zip",
    "`verify`": "verify report.zip",
    "`reports rebuild`": "reports rebuild 1 --out again.zip",
    "`exclusions add`, a day": "exclusions add --since 2025-02-10 --until 2025-02-10 --reason test",
    "`store check`": "store check",
    "`store rebuild`": "store rebuild",
    "`loads undo`": "loads undo 1",
}


def measure(shape, size, store):
    """The rows, and each command's run."""
    rows, options = SHAPES[shape](size)
    for made in ("store.db", "report.zip", "again.zip"):
        remove(made)
    runs = [covaudit(store, "ingest", write_csv(rows, "log.csv"), *options)]
    return len(rows), runs + [covaudit(store, *command.split()) for command in COMMANDS.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*SHAPES, POSTGRES]
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(names))
    parser.add_argument("--scale", type=float, default=1)
    options = parser.parse_args()
    found = {}
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        for name in options.shapes or names:
            sizes = (options.scale / 10, options.scale)
            if name == POSTGRES:
                from postgres import Postgres

                server = Postgres()
                stack.callback(server.remove)
                found[name] = [measure("hourly", size, server.new_database()) for size in sizes]
            else:
                found[name] = [measure(name, size, "store.db") for size in sizes]
    print_header("Seconds", *(name.replace("_", " ") for name in found))
    print_row("Rows at full size", *(f"{full[0]:,}" for _, full in found.values()))
    for place, command in enumerate(["`ingest`", *COMMANDS]):
        cells = ([f"{runs[place].seconds:.1f}" for _, runs in both] for both in found.values())
        print_row(command, *map(" / ".join, cells))
    peaks = (max(run.megabytes for run in full[1]) for _, full in found.values())
    print_row("Peak memory, MB", *(f"{peak:.0f}" for peak in peaks))


if __name__ == "__main__":
    main()
