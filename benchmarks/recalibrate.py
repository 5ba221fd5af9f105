"""`covaudit recalibrate` on a whole fleet, beside another installation such as the last release.

    python benchmarks/recalibrate.py [--scale 0.1] [--against PATH/bin/covaudit]

CPU seconds count the helper processes too.
"""

import argparse
import contextlib
import os
import tempfile

from fleet import fleet, write_csv
from timing import COVAUDIT, print_header, print_row, process

SHAPES = {"hourly, 417 days": (1000, 10_008, "h"), "daily, 28 days": (50_000, 28, "D")}


def measure(program, store, log, tracks):
    process(program, "--store", store, "ingest", log)
    before = sum(os.times()[2:4])
    run = process(program, "--store", store, "recalibrate", "--format", "json")
    assert sum(row["series"] is not None for row in run.json) == tracks
    return f"{run.seconds:.1f} s ({sum(os.times()[2:4]) - before:.1f} of CPU)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--against", type=os.path.abspath)
    options = parser.parse_args()
    programs = [COVAUDIT, *filter(None, [options.against])]
    print_header("Tracks", "Each", *["This", "The other"][: len(programs)])
    for name, (tracks, periods, freq) in SHAPES.items():
        tracks = round(tracks * options.scale)
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            log = write_csv(fleet(tracks, periods, freq=freq), "log.csv")
            runs = (measure(each, f"{n}.db", log, tracks) for n, each in enumerate(programs))
            print_row(f"{tracks:,}", name, *runs)


if __name__ == "__main__":
    main()
