"""False and found weak spots, the outlook's record on Victoria, and what it adds to a check.

    python benchmarks/outlook.py [--only spots victoria check] [--tracks 100] [--seed 2027]

Install covmetrics beside covaudit for the rows of its ERT. Victoria needs COVAUDIT_TEST_DATA.
The constants were chosen on Victoria and on seeds under 1,000.
"""

import argparse
import os
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from fleet import END, fleet
from timing import print_header, print_row, script

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from weather_logs import FEATURES, hits, victoria, weather_log

import covaudit
from covaudit.actions.audit import Audit

# The hourly autocorrelation of the features, and of the errors.
WORLDS = {"runs of hours": (0.98, 0.7), "runs of days": (0.995, 0.95)}
REPLAYED, PEER_TRACKS = 30, 20


def spots(options):
    print_header(
        "Errors", "Method", "Right bands accused", "Planted found", "Named", "Days flagged"
    )
    for world, (memory, runs) in WORLDS.items():
        right, planted = (
            [
                weather_log(seed, series=f"s{n}", hot_coverage=hot, memory=memory, runs=runs)
                for n, seed in enumerate(options.seed + np.arange(options.tracks))
            ]
            for hot in (0.9, 0.6)
        )
        print_row(world, "weak-spots", *_ours(world, right, planted))
        if find_spec("covmetrics"):
            _peer(world, right[:PEER_TRACKS], planted[:PEER_TRACKS])


def _ours(world, right, planted):
    with covaudit.open(f"{world} right.db") as audit:
        audit.ingest(pd.concat(right), feature=FEATURES)
        accused = audit.weak_spots()["series"].nunique()
        some = [f"series=s{n}" for n in range(min(REPLAYED, len(right)))]
        flagged = audit.outlook(where=some, replay=True)["at_risk"].mean()
    with covaudit.open(f"{world} planted.db") as audit:
        audit.ingest(log := pd.concat(planted), feature=FEATURES)
        first = audit.weak_spots().groupby("series")["condition"].first()
    threshold = first.str.extract(r"^temperature > ([\d.]+)$")[0].astype(float)
    # Within a quarter of the feature's standard deviation.
    near = (threshold - log.groupby("series")["temperature"].quantile(0.9)).abs() < 1.25
    return *(f"{n} of {len(right)}" for n in (accused, len(first), near.sum())), f"{flagged:.2%}"


def _peer(world, right, planted):
    """ERT is an estimate with no test, so it is read at zero and at an oracle's threshold."""
    from covmetrics import ERT
    from sklearn.ensemble import HistGradientBoostingClassifier

    def excess_risk(log):
        ert = ERT(HistGradientBoostingClassifier, max_iter=30)
        return ert.evaluate(log[FEATURES].to_numpy(), hits(log).to_numpy(int), alpha=0.1)

    null, other = (np.array([*map(excess_risk, logs)]) for logs in (right, planted))
    for name, bar in (("ERT > 0", 0), ("ERT > the right bands' 95%", np.quantile(null, 0.95))):
        counts = (f"{(values > bar).sum()} of {len(values)}" for values in (null, other))
        print_row(world, name, *counts, "-", "-")


def on_victoria(options):
    log = victoria(Path(os.environ["COVAUDIT_TEST_DATA"]))
    print_header(
        "Temperature", "Model", "Days flagged", "They cover", "Others", "14-17 Jan flagged"
    )
    hours, place = log["target_time"].nunique(), log["target_time"].factorize()[0]
    noise = 1.3 * np.random.default_rng(options.seed).standard_normal(hours)[place]
    logs = {
        "observed": log,
        "with 1.3 °C of noise": log.assign(temperature=log["temperature"] + noise),
        "none": log.drop(columns="temperature"),
    }
    for name, given in logs.items():
        with covaudit.open(f"victoria {name}.db") as audit:
            audit.ingest(given, feature=given.columns.intersection(["temperature", "holiday"]))
            replayed = audit.outlook(replay=True)
        for model, days in replayed.groupby("model"):
            sums = days.groupby("at_risk")[["covered", "n"]].sum().reindex([True, False])
            heatwave = days["at_risk"][days["day"].between("2014-01-14", "2014-01-17")].sum()
            flagged = f"{days['at_risk'].sum()} ({days['at_risk'].mean():.1%})"
            print_row(name, model, flagged, *map("{:.1%}".format, sums.covered / sums.n), heatwave)


_CHECK = """
import json, time
from covaudit.actions.audit import Audit
from covaudit.monitoring import check

step, spent = check.keep_outlook, []

def timed_step(*arguments, **keywords):
    start = time.process_time()
    errors = step(*arguments, **keywords)
    spent.append(time.process_time() - start)
    return errors

check.keep_outlook = timed_step
Audit("fleet.db", clock=lambda: {now}).check()
print(json.dumps([time.process_time() - spent[0], spent[0]]))
"""


def in_a_check(options):
    """Each day brings yesterday's actuals and today's forecasts. CPU seconds of a new process."""
    log = fleet(1000, 24 * options.days)
    log["temperature"] = np.random.default_rng(options.seed).normal(20, 5, len(log)).round(1)
    print_header("Check of 1,000 tracks", "Without the outlook", "The outlook", "Adds")
    for number, end in enumerate(pd.date_range(end=END, periods=6)):
        today = end - pd.Timedelta(days=1)
        new = log[log["target_time"] < end]
        new = new[new["target_time"] >= today - pd.Timedelta(days=1)] if number else new
        with Audit("fleet.db", clock=today.timestamp) as audit:
            new = new.assign(actual=new["actual"].where(new["target_time"] < today))
            audit.ingest(new, feature="temperature")
        rest, step = script(_CHECK.format(now=today.timestamp())).json
        figures = f"{rest:.2f} s", f"{step:.2f} s", f"{step / rest:.0%}"
        print_row(f"day {number}" if number else "the first", *figures)


PARTS = {"spots": spots, "victoria": on_victoria, "check": in_a_check}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--tracks", type=int, default=100)
    parser.add_argument("--days", type=int, default=365, help="of history, for the check")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in options.only:
            PARTS[part](options)
