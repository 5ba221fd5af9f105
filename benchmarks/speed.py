"""covaudit beside its alternatives, on the same seeded data, with their answers checked.

make benchmark                    everything, at 1M and 10M rows
python benchmarks/speed.py [--series 1000] [PART ...]

With BENCHMARK_CPU_TIME=1, the times of commands and calls are the processor's.
"""

import argparse
import contextlib
import os
import sys
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
from fleet import END, fleet, write_csv
from timing import (
    covaudit,
    duration,
    median_call,
    median_run,
    print_header,
    print_row,
    remove,
    script,
    timed,
)

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

HOURS = 10_008  # 417 days
PEAKS = {}


def compared(work, ours, peer, theirs):
    print_row(work, duration(ours), peer, duration(theirs), f"{theirs / ours:.2f}x")


def agree(ours, theirs, tolerance=1e-9):
    np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), rtol=tolerance)


def millions(series):
    return f"{series * HOURS / 1e6:.2g}M"


@cache
def log(series):
    return write_csv(fleet(series, HOURS), f"{series}.csv")


@cache
def store(series):
    """Loaded and checked."""
    name = f"store-{series}.db"
    for command in (("ingest", log(series)), ("check",)):
        PEAKS[command[0], series] = covaudit(name, *command).megabytes
    return name


TO_SQL = """
import pandas as pd, sqlalchemy, sqlite3
print(pd.read_csv({path!r}).to_sql("log", {target}, index=False, chunksize=100_000))
"""
TARGETS = {
    "`read_csv` + `to_sql`, SQLAlchemy": "sqlalchemy.create_engine('sqlite:///{name}')",
    "`read_csv` + `to_sql`, sqlite3": "sqlite3.connect('{name}')",
}


def ingest(series):
    series //= 10

    def ours():
        remove("fresh.db")
        return covaudit("fresh.db", "ingest", log(series), "--format", "json")

    def theirs(target):
        remove("fresh.db")
        return script(TO_SQL.format(path=log(series), target=target.format(name="fresh.db")))

    run = median_run(ours)
    for peer, target in TARGETS.items():
        other = median_run(lambda target=target: theirs(target))
        agree(run.json[0]["loaded"], other.json)
        compared(f"`ingest`, {millions(series)} rows", run.seconds, peer, other.seconds)


READ_SQL = """
import pandas as pd, sqlalchemy
rows = pd.read_sql(
    "SELECT {key} AS unique_id, lower, upper, actual FROM log",
    sqlalchemy.create_engine("sqlite:///{name}"),
)
"""
SCORE = {
    "pandas": """
hit = rows.actual.between(rows.lower, rows.upper)
print(hit.groupby(rows.unique_id).mean().tolist())
""",
    "utilsforecast": """
from utilsforecast.losses import coverage
rows = rows.rename(columns=dict(actual="y", lower="m-lo-90", upper="m-hi-90"))
print(coverage(rows, ["m"], 90).sort_values("unique_id").m.tolist())
""",
}
KEYS = {"series": "series", "hour": "CAST(substr(target_time, 12, 2) AS INTEGER)"}


def coverage(series):
    for count, peer in ((series // 10, "pandas"), (series, "utilsforecast")):
        name = f"plain-{count}.db"
        script(TO_SQL.format(path=log(count), target=f"sqlite3.connect('{name}')"))
        for key, column in KEYS.items():
            asked = (store(count), "coverage", "--by", key, "--format", "json")
            run = median_run(lambda asked=asked: covaudit(*asked))
            PEAKS[f"coverage --by {key}", count] = run.megabytes
            code = READ_SQL.format(name=name, key=column) + SCORE[peer]
            other = median_run(lambda code=code: script(code), 1 if count == series else 3)
            agree([row["picp"] for row in run.json], other.json)
            work = f"`coverage` by {key}, {millions(count)} stored rows"
            compared(work, run.seconds, f"`read_sql` + {peer}", other.seconds)


@cache
def new_day(series, day):
    rows = fleet(series, 24, seed=day, end=END + pd.Timedelta(days=day))
    return write_csv(rows, f"day-{series}-{day}.csv")


def status(series):
    import duckdb
    from browser import served

    duck = duckdb.connect("rows.duckdb")
    duck.execute("CREATE TABLE log AS FROM read_csv(?)", [log(series)])
    question = """
        SELECT series, avg((actual BETWEEN lower AND upper)::INT) AS overall,
               avg((actual BETWEEN lower AND upper)::INT) FILTER (target_time >= ?) AS recent
        FROM log GROUP BY series ORDER BY series"""
    ours, theirs = [], []
    with served(Path(store(series)).absolute()) as address, httpx.Client(trust_env=False) as client:
        client.get(f"{address}/api/v1/status")
        for day in (1, 2, 3):
            covaudit(store(series), "ingest", new_day(series, day))
            covaudit(store(series), "check")
            duck.execute("INSERT INTO log FROM read_csv(?)", [new_day(series, day)])
            seconds, answer = timed(lambda: client.get(f"{address}/api/v1/status").json())
            week = [END + pd.Timedelta(days=day - 7)]
            other, rows = timed(lambda week=week: duck.execute(question, week).fetchall())
            recent = [row["picp_recent"] for row in sorted(answer, key=lambda row: row["series"])]
            agree(recent, [row[2] for row in rows])
            ours.append(seconds)
            theirs.append(other)
    work = f"Fleet status over HTTP, {millions(series)} rows"
    compared(work, np.median(ours), "DuckDB, scanning its own file", np.median(theirs))


def frame(series):
    import pandas_table
    from utilsforecast import losses

    import covaudit as library

    def utilsforecast(rows):
        names = {"series": "unique_id", "actual": "y", "lower": "m-lo-90", "upper": "m-hi-90"}
        rows = rows.rename(columns=names)
        losses.winkler_score(rows, ["m"], 90)
        return losses.coverage(rows, ["m"], 90)["m"]

    hourly, hour = fleet(series // 10, HOURS), pd.Timedelta(hours=1)
    for name, (rows, period) in {
        f"{series // 10} hourly series": (hourly, hour),
        "the same, shuffled": (hourly.sample(frac=1, random_state=0), hour),
        "the same, less 5% at random": (
            hourly.sample(frac=0.95, random_state=0).sort_index(),
            hour,
        ),
        f"{series * 10:,} series of 100 days": (fleet(series * 10, 100, freq="D"), 24 * hour),
        "one series of minutes": (fleet(1, series * 1000, freq="min"), hour / 60),
        "one short series": (fleet(1, 1000), hour),
    }.items():
        work = f"`covaudit.coverage(frame)`, {len(rows):,} rows: {name}"
        seconds, table = median_call(partial(library.coverage, rows))
        other, same = median_call(partial(pandas_table.coverage_table, rows, period))
        agree(table[pandas_table.COLUMNS], same)
        compared(work, seconds, "pandas, the same table", other)
        other, shares = median_call(partial(utilsforecast, rows))
        agree(table["picp"], shares)
        compared(work, seconds, "utilsforecast, coverage and score alone", other)


def replay(series):
    """Each runs its own variant of ACI, so they agree in coverage and not row by row."""
    import replays
    from conformalforecast import AdaptiveConformalInference
    from corrections import mapie_aci

    def conformalforecast(history):
        shape = (1, -1, 24)  # one issue a day
        mid, actual = ((history.lower + history.upper) / 2).reshape(shape), history.actual
        fitted = AdaptiveConformalInference(alpha=0.1, gamma=0.01).fit(mid, actual.reshape(shape))
        # ACI's own identity turns the final level back into the share of hits.
        return 0.9 + (fitted.alpha_t_.mean() - 0.1) / (0.01 * mid.shape[1])

    def mapie(history):
        return history.hits(mapie_aci(history, 0.005)).mean()

    noise = np.random.default_rng(0).normal(size=series // 10 * HOURS)
    year = replays.hourly(noise[:8760])
    for history, peer, name in (
        (year, conformalforecast, "conformalforecast"),
        (year, mapie, "MAPIE"),
        (replays.hourly(noise), conformalforecast, "conformalforecast"),
    ):
        seconds, band = median_call(lambda history=history: history.replay("aci"))
        other, share = timed(lambda history=history, peer=peer: peer(history))
        agree(history.hits(band).mean(), share, 0.02)
        compared(f"ACI replay, {len(history.actual):,} rows", seconds, name, other)


def daily(series):
    """What touches a few rows, in a long history and in a short one."""
    covaudit("short.db", "ingest", write_csv(fleet(series, HOURS // 240 * 24), "short.csv"))
    seconds = []
    for name in (store(series), "short.db"):
        for day in (1, 2, 3):
            covaudit(name, "ingest", new_day(series, day))
        covaudit(name, "check")
        runs = []
        for day in (4, 5, 6):
            loaded = covaudit(name, "ingest", new_day(series, day), "--format", "json")
            undone = covaudit(name, "loads", "undo", loaded.json[0]["load"])
            covaudit(name, "ingest", new_day(series, day))
            one = ("series", "set", f"site-{day:05}")
            runs.append(
                (
                    loaded,
                    covaudit(name, "check"),
                    undone,
                    covaudit(name, *one, "--unit", "MW"),
                    covaudit(name, *one, "--timezone", "Asia/Tokyo"),
                )
            )
        seconds.append(np.median([[run.seconds for run in day] for day in runs], axis=0))
    works = (
        f"`ingest` of a new day for {series:,} tracks",
        "`check` after it",
        "`loads undo` of it",
        "`series set --unit`, one series",
        "`series set --timezone`, which moves all its rows",
    )
    for work, long, short in zip(works, *seconds, strict=True):
        compared(work, long, "the same with a tenth of the history", short)


def pages(series):
    """From opening a page in a browser until it is drawn, with nothing cached for it."""
    from browser import chromium, new_tab, served, visit

    covaudit("demo.db", "demo", "--no-serve")
    names = ("", "track", "alerts", "recalibrate", "compare", "planner", "reports", "data")
    seconds = {}
    for name in (store(series), "demo.db"):
        with served(Path(name).absolute()) as address, chromium() as browser:
            tab = new_tab(browser)
            for page in names:  # the first visits pay for imports
                visit(tab, f"{address}/{page}")
            runs = []
            for _ in range(3):
                covaudit(name, "check")  # a new check empties the pages' caches
                runs.append([timed(lambda p=p: visit(tab, f"{address}/{p}"))[0] for p in names])  # noqa: B023
            seconds[name] = np.median(runs, axis=0)
    for page, ours, demo in zip(names, *seconds.values(), strict=True):
        work = f"{(page or 'overview').title()} page, {millions(series)} rows"
        compared(work, ours, "the same page on the demo", demo)


def memory(series):
    for command in (
        "rolling --format csv",
        "coverage --by series,hour --format json",
        "coverage --by series,day,hour --format csv",
        "coverage --as-of 2025-01-01",
        "compare",
        "recalibrate --method aci",
        "report --since 2024-10-01 --until 2024-12-31 --out quarter.zip",
        "verify quarter.zip --figures-only",
        "store check",
        "store rebuild",
        "loads undo 1",
    ):
        PEAKS[command.split(" --f")[0], series] = covaudit(
            store(series), *command.split()
        ).megabytes
    print_header(f"Command, {millions(series)} rows", "Peak memory")
    for (command, count), megabytes in PEAKS.items():
        if count == series:
            print_row(f"`{command}`", f"{megabytes:.0f} MB")


PARTS = {
    part.__name__: part for part in (ingest, coverage, frame, replay, status, daily, pages, memory)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--series", type=int, default=1000)
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers warn freely
    os.environ.pop("COVAUDIT_CONFIG", None)
    print_header("Work", "covaudit", "Against", "Its time", "Its time over ours")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in options.parts or PARTS:
            PARTS[name](options.series)


if __name__ == "__main__":
    main()
