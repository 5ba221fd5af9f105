"""Every dashboard page and HTTP route on the logs of shapes.py, at their size and a tenth of it.

    python benchmarks/server.py [--scale 0.1] [SHAPE ...]

A page should take at most twice as long as on the demo, and the server stay under 1 GB.
It needs Chromium, Linux's /proc, and for the last shape PostgreSQL.
"""

import argparse
import contextlib
import os
import re
import sys
import tempfile
from pathlib import Path

import httpx
from fleet import END, write_csv
from shapes import POSTGRES, SHAPES
from timing import covaudit, duration, print_header, print_row, remove, timed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from browser import PATIENCE, chromium, new_tab, serving, visit
from postgres import Postgres

PAGES = {
    "Overview": "",
    **{name: name.lower() for name in ("Track", "Alerts", "Recalibrate", "Compare", "Planner")},
    "Review": "review",
    "Planner, a track": "planner?level=0.9",
    **{name: name.lower() for name in ("Reports", "Data")},
}
READS = {
    **{name: f"api/v1/{name}" for name in ("status", "coverage")},
    "rolling": "api/v1/rolling?limit=10000",
    **{name: f"api/v1/{name}" for name in ("compare", "alerts", "corrections")},
    **{name: f"api/v1/{name}" for name in ("series", "tracks", "quantiles", "reserve", "review")},
    **{name: f"api/v1/{name}" for name in ("backtest", "weak_spots", "outlook")},
    "exceptions": "api/v1/exceptions?limit=10000",
    "current": "api/v1/corrections/current",
    "one correction": "api/v1/corrections/1",
    **{name: name for name in ("metrics", "healthz")},
}
_TARGET = {"series": "site-00000", "target_time": f"{END.isoformat()}Z"}
POSTS = {
    "forecasts": _TARGET | {"level": 0.9, "lower": 900, "upper": 1100},
    "actuals": _TARGET | {"actual": 1000},
}


def build(shape, size, store):
    """Loaded and checked, with a correction for the routes to return. Gives the number of rows."""
    rows, options = SHAPES[shape](size)
    covaudit(store, "ingest", write_csv(rows, "log.csv"), *options)
    covaudit(store, "check")
    track = ("--where", "series=site-00000", "--where", "level=0.9")
    proposed = covaudit(store, "corrections", "propose", *track, "--format", "json").json
    covaudit(store, "corrections", "approve", proposed[0]["id"])
    return len(rows)


def measure(store, browser):
    """Seconds for each page and route just after a load and a check, and the server's peak MB."""
    scopes = "read,forecasts,actuals"
    token = covaudit(store, "tokens", "create", "benchmark", "--scope", scopes).out.strip()
    headers = {"Authorization": f"Bearer {token}"}
    with (
        serving(store) as (server, address),
        httpx.Client(base_url=address, headers=headers, timeout=PATIENCE, trust_env=False) as api,
        contextlib.closing(new_tab(browser)) as tab,
    ):

        def page(path):
            return timed(lambda: visit(tab, f"{address}/{path}"))[0]

        def route(method, path, **options):
            return timed(lambda: api.request(method, path, **options).raise_for_status())[0]

        page("track")  # the first visit and the first load pay for imports
        route("POST", "api/v1/forecasts?dry_run", json=[POSTS["forecasts"]])
        posts = [route("POST", f"api/v1/{kind}", json=[row]) for kind, row in POSTS.items()]
        covaudit(store, "check")
        pages = [page(path) for path in PAGES.values()]
        reads = [route("GET", path) for path in READS.values()]
        return pages, reads + posts, peak_megabytes(server)


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) / 1024


def measure_all(shapes, scale):
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        browser = stack.enter_context(chromium())
        covaudit("demo.db", "demo", "--no-serve")
        yield "demo", "", *measure("demo.db", browser)
        for shape in shapes:
            if shape == POSTGRES:
                database = Postgres()
                stack.callback(database.remove)
            for size in (scale / 10, scale):
                print(f"Measuring {shape} at {size:g} of its size", file=sys.stderr)
                remove("store.db")
                store = database.new_database() if shape == POSTGRES else "store.db"
                rows = build("hourly" if shape == POSTGRES else shape, size, store)
                yield shape.replace("_", " "), f"{rows:,}", *measure(store, browser)


def main():
    usual = [*(shape for shape in SHAPES if shape != "hourly"), POSTGRES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join([*SHAPES, POSTGRES]))
    parser.add_argument("--scale", type=float, default=1)
    options = parser.parse_args()
    os.environ.pop("COVAUDIT_CONFIG", None)
    found = list(measure_all(options.shapes or usual, options.scale))
    demo = found[0][2]
    print_header("Shape", "Rows", *PAGES, "Worst against the demo", "Peak memory")
    for shape, rows, pages, _, peak in found:
        worst = max(ours / theirs for ours, theirs in zip(pages, demo, strict=True))
        print_row(
            shape, rows, *(f"{one:.1f} s" for one in pages), f"{worst:.1f}x", f"{peak:.0f} MB"
        )
    print_header("Shape", "Rows", *READS, *(f"POST {kind}" for kind in POSTS))
    for shape, rows, _, routes, _ in found:
        print_row(shape, rows, *map(duration, routes))


if __name__ == "__main__":
    main()
