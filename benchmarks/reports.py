"""The time, memory and size of a quarter's report on a fleet that has a year of history.

python benchmarks/reports.py [--series 1000] [--freq h] [--keep FOLDER]
"""

import argparse
import contextlib
import io
import os
import tempfile
import zipfile
from pathlib import Path

from fleet import fleet, narrowed
from pypdf import PdfReader
from timing import covaudit, duration, print_header, print_row

from covaudit import open as open_store

QUARTER = ("--since", "2024-10-01", "--until", "2024-12-31")
PERIODS = {"h": 24 * 424, "D": 424}  # from 2 January 2024
PER_LOAD = 1_000_000


def fill(series, freq):
    step = max(1, PER_LOAD // PERIODS[freq])
    with open_store("fleet.db") as audit:
        for first in range(0, series, step):
            log = fleet(min(step, series - first), PERIODS[freq], freq=freq, first=first)
            audit.ingest(narrowed(log, 40))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--freq", choices=PERIODS, default="h")
    parser.add_argument("--keep", help="work in this folder, and use its store again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(options.keep or scratch):
        if not Path("fleet.db").exists():
            fill(options.series, options.freq)
        if not Path("key").exists():
            covaudit("fleet.db", "keygen", "key")
        print_header("Work", "Processor time", "Peak memory")
        for work, *command in (
            ("report, a quarter", "report", "--out", "fleet.zip", "--key", "key", *QUARTER),
            ("verify it", "verify", "fleet.zip", "--public-key", "key.pub"),
            ("report, the year", "report", "--out", "year.zip", "--until", "2024-12-31"),
        ):
            before = sum(os.times()[2:4])
            run = covaudit("fleet.db", *command)
            print_row(work, duration(sum(os.times()[2:4]) - before), f"{run.megabytes:.0f} MB")
        with zipfile.ZipFile("fleet.zip") as bundle:
            pages = len(PdfReader(io.BytesIO(bundle.read("report.pdf"))).pages)
        print(f"\n{pages} pages, {Path('fleet.zip').stat().st_size / 2**20:.0f} MB zipped")


if __name__ == "__main__":
    main()
