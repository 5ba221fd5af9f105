"""Commands and HTTP routes on the demo, and on a large store.

    python benchmarks/sizes.py [--series 1142 | --store STORE] [commands] [routes]

The large store is a year of so many hourly series, or a copy of STORE: 1,142 make 10M rows.
Each route is timed on its first call to a new server. `waits.py pages` times the pages.
"""

import argparse
import contextlib
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import httpx
from fleet import fleet, write_csv
from server import peak_megabytes
from timing import IN_CPU_TIME, covaudit, cpu_of_descendants, duration, print_header, print_row

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from browser import serving

# In this order. SERIES is the first series of the store, and DAY its last day.
COMMANDS = (
    *("quantiles", "reserve", "review", "backtest", "exceptions list", "weak-spots", "outlook"),
    *("series list", "tracks list", "alerts timeline", "corrections pending"),
    "corrections timeline",
    "exceptions explain --where series=SERIES --since 2000-01-01 --until DAY --note test",
    "series set SERIES --calendar BE",
    "tracks retire --where series=SERIES",
    "tracks reinstate --where series=SERIES",
    "series rename SERIES renamed",
)
_TABLES = (
    *("series", "tracks", "quantiles", "reserve", "review", "backtest", "exceptions?limit=10000"),
    *("weak_spots", "outlook", "outlook_score", "alert_timeline"),
)
ROUTES = ("/metrics", *(f"/api/v1/{table}" for table in _TABLES))


def commands(store):
    """The seconds and peak megabytes of each."""
    track = covaudit(store, "tracks", "list", "--format", "json").json[0]
    for command in COMMANDS:
        spelled = (
            word.replace("SERIES", track["series"]).replace("DAY", track["last_day"])
            for word in command.split()
        )
        run = covaudit(store, *spelled)
        yield run.seconds, run.megabytes


def routes(store):
    """The seconds of each, and the server's peak megabytes so far."""
    clock = cpu_of_descendants if IN_CPU_TIME else time.perf_counter
    with (
        serving(store) as (server, address),
        httpx.Client(base_url=address, timeout=None, trust_env=False) as api,
    ):
        for route in ROUTES:
            start = clock()
            api.get(route).raise_for_status()
            yield clock() - start, peak_megabytes(server)


def main():
    parts = {"routes": (ROUTES, routes), "commands": (COMMANDS, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(parts))
    parser.add_argument("--series", type=int, default=1142)
    parser.add_argument("--store", type=os.path.abspath)
    options = parser.parse_args()
    os.environ.pop("COVAUDIT_CONFIG", None)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        covaudit("demo.db", "demo", "--no-serve")
        if options.store:
            shutil.copy(options.store, "large.db")
        else:
            covaudit("large.db", "ingest", write_csv(fleet(options.series, 8760), "log.csv"))
        covaudit("large.db", "check")
        print_header("", "Demo", "Large", "Peak memory, large")
        for names, measure in map(parts.get, options.parts):
            demo = list(measure("demo.db"))
            for name, (small, _), (large, peak) in zip(
                names, demo, measure("large.db"), strict=True
            ):
                short = name.partition(" --")[0]
                print_row(f"`{short}`", duration(small), duration(large), f"{peak:.0f} MB")


if __name__ == "__main__":
    main()
