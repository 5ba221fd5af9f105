"""How often `compare --against` concludes, and how quick `compare` is beside pandas.

python benchmarks/comparison.py verdicts
python benchmarks/comparison.py speed [--rows 5000000] [SHAPE ...]
"""

import argparse
import contextlib
import resource
import sqlite3
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from fleet import fleet, write_csv
from timing import covaudit, print_header, print_row, script

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

PANDAS = """
import pandas as pd, sqlalchemy
rows = pd.read_sql("SELECT {columns} FROM log", sqlalchemy.create_engine("sqlite:///peer.db"))
if {common}:
    rows = rows[rows.groupby(["series", "target_time"]).model.transform("size") == 2]
outside = (rows.lower - rows.actual).clip(lower=0) + (rows.actual - rows.upper).clip(lower=0)
wis = 0.05 * (rows.upper - rows.lower) + outside
print(wis.groupby([rows.series, rows.model]).mean().tolist())
"""


def two_models(rows):
    wider = rows.assign(model="b", upper=(rows["upper"] * 1.01).round(2))
    return pd.concat([rows.assign(model="a"), wider], ignore_index=True)


def hourly(rows):
    return two_models(fleet(rows // (2 * 8760), 8760))


SHAPES = {
    "shuffled": lambda rows: hourly(rows).sample(frac=1, random_state=0),
    "gappy": lambda rows: hourly(rows).sample(frac=0.99, random_state=0).sort_index(),
    "one_series": lambda rows: two_models(fleet(1, rows // 2, freq="min")),
    "short_series": lambda rows: two_models(fleet(rows // 200, 100, freq="D")),
}


def with_cpu_seconds(run, *arguments):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    answer = run(*arguments).json
    return answer, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def speed(shapes, rows):
    print_header("CPU seconds", "`compare`", "pandas", "", "`--common`", "pandas", "")
    for shape in shapes:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            log, cells = SHAPES[shape](rows), []
            covaudit("store.db", "ingest", write_csv(log, "log.csv"))
            with contextlib.closing(sqlite3.connect("peer.db")) as peer:
                log["target_time"] = log["target_time"].astype("int64")
                log.to_sql("log", peer, index=False, chunksize=100_000)
            for common in (False, True):
                command = ["compare", "--format", "json", *["--common"] * common]
                table, ours = with_cpu_seconds(covaudit, "store.db", *command)
                columns = "series, model, lower, upper, actual" + ", target_time" * common
                code = PANDAS.format(columns=columns, common=common)
                wis, theirs = with_cpu_seconds(script, code)
                np.testing.assert_allclose([row["wis"] for row in table], wis)
                cells += [f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}x"]
            print_row(shape.replace("_", " "), *cells)


def verdict_shares():
    from rivals import verdicts

    print_header("Of a year", "Equal: `unclear`", "Of 50 series", "30% too narrow: `worse`")
    for day_share, persistence in ((0.5, 0), (0.5, 0.7), (0.8, 0.7), (1, 0), (1, 0.7)):
        errors = {"day_share": day_share, "persistence": persistence}
        shares = (
            verdicts(1000, **errors)["unclear"],
            verdicts(1000, series=50, per_day=1, **errors)["unclear"],
            verdicts(1000, narrowed=0.7, **errors)["worse"],
        )
        name = f"Day shocks {day_share:.0%} of the variance, autocorrelation {persistence}"
        print_row(name, *(f"{share:.1%}" for share in shares))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["verdicts", "speed"])
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--rows", type=int, default=5_000_000)
    options = parser.parse_intermixed_args()
    if options.part == "verdicts":
        verdict_shares()
    else:
        speed(options.shapes or SHAPES, options.rows)


if __name__ == "__main__":
    main()
