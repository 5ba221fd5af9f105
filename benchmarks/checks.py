"""The time and memory of `check` and `status` on a fleet: at first, and after each new day.

python benchmarks/checks.py [--series 1000] [--freq h] [--days 100] [--narrow 40]
"""

import argparse
import contextlib
import tempfile

import pandas as pd
from fleet import END, fleet, narrowed, write_csv
from timing import covaudit, duration, median_run, print_header, print_row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--freq", choices=("h", "D"), default="h")
    parser.add_argument("--days", type=int, default=100)
    parser.add_argument("--narrow", type=int, help="one series in so many has too narrow a band")
    options = parser.parse_args()

    def load(days, later):
        periods, end = days * (24 if options.freq == "h" else 1), END + pd.Timedelta(days=later)
        log = fleet(options.series, periods, freq=options.freq, seed=later, end=end)
        log = narrowed(log, options.narrow) if options.narrow else log
        return covaudit("fleet.db", "ingest", write_csv(log, f"{later}.csv"))

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        load(options.days, 0)
        runs = {"The first `check`": covaudit("fleet.db", "check")}
        days = [(load(1, later), covaudit("fleet.db", "check")) for later in (1, 2, 3)]
        for place, work in enumerate(("`ingest` of a new day", "`check` after it")):
            runs[work] = sorted((day[place] for day in days), key=lambda run: run.seconds)[1]
        runs["`check` with no new rows"] = covaudit("fleet.db", "check")
        runs["`status`"] = median_run(lambda: covaudit("fleet.db", "status"))
    print_header("Work", "Time", "Peak memory")
    for work, run in runs.items():
        print_row(work, duration(run.seconds), f"{run.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
