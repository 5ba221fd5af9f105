"""The time and memory of `check` on a fleet: the first one, a quiet one, and one new day.

python benchmarks/checks.py [--tracks 1000] [--days 420]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from error_models import errors, half_width

NEW_DAYS = 3
TRACKS_PER_FILE = 100


def write_log(path, actual, first_day, first_track):
    days, hours, tracks = actual.shape
    band = half_width("day shocks", 0.9)
    names = [f"site {first_track + track}" for track in range(tracks)]
    stamps = pd.date_range(first_day, periods=days * hours, freq="h")
    rows = {
        "series": pd.Categorical.from_codes(np.repeat(np.arange(tracks), days * hours), names),
        "target_time": np.tile(stamps, tracks),
        "actual": actual.reshape(-1, tracks).T.ravel(),
    }
    pd.DataFrame(rows | {"lower": -band, "upper": band, "level": 0.9}).to_parquet(path)


def run(store, *arguments):
    """Seconds of CPU and peak megabytes of one whole process."""
    command = [Path(sys.executable).with_name("covaudit"), *arguments, "--store", store]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(folder, tracks, days):
    today = pd.Timestamp(time.time(), unit="s").floor("D")
    for first in range(0, tracks, TRACKS_PER_FILE):
        count = min(TRACKS_PER_FILE, tracks - first)
        actual = errors("day shocks", days=days + NEW_DAYS, tracks=count, seed=first)
        for part in range(NEW_DAYS + 1):
            start = days + part - 1 if part else 0
            (folder / str(part)).mkdir(exist_ok=True)
            path, day = folder / f"{part}/{first}.parquet", today + pd.Timedelta(days=start - days)
            write_log(path, actual[start : days + part], day, first)
    store = folder / "store.db"
    run(store, "ingest", folder / "0")
    first, peak = run(store, "check")
    quiet, _ = run(store, "check")
    daily = [
        (run(store, "ingest", folder / str(part))[0], run(store, "check")[0])
        for part in range(1, NEW_DAYS + 1)
    ]
    ingest, check = np.median(daily, axis=0)
    print(
        f"| {days} | {first:.1f} s, {peak:.0f} MB | {quiet:.1f} s | {ingest:.1f} + {check:.1f} s |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracks", type=int, default=1000)
    parser.add_argument("--days", type=int, default=420)
    options = parser.parse_args()
    print("| Days of history | First check | Nothing new | One new day: ingest + check |")
    print("|---|---|---|---|")
    for days in (options.days // 10, options.days):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), options.tracks, days)


if __name__ == "__main__":
    main()
