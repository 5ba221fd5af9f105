"""False alerts and days to detection, for covaudit's monitors and three common rules.

    python benchmarks/alerts.py [--tracks 500] [--seed 2027] [--only fleets]

Install crepes beside covaudit for the martingale's rows. The detector's constants were chosen on
seeds 1 to 9, so any other seed is a fair test.
"""

import argparse
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy.stats import binom
from timing import print_header, print_row

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from alert_trials import alerts, pool_alerts
from count_logs import LEVELS, count_log
from error_models import MODELS, errors, half_width

import covaudit as product

DAYS, EARLY, FAULT_DAY, FALLS = 730, 90, 200, (0.86, 0.80, 0.70)
FAULT_DAYS = 200
PEER_TRACKS = 20
FLEETS, GROUP, WEEKS = (100, 1000, 10_000), 100, 104
SHOCKS = "day shocks"


def covaudit(size, band, **options):
    """Like every rule: on which days (rows) an alert opens, for each track (columns)."""
    return opening_days(alerts(size > band, **options), len(size))


def opening_days(episodes, days):
    opens = np.zeros((days, len(episodes)), bool)
    for track, found in enumerate(episodes):
        opens[[episode.start for episode in found], track] = True
    return opens


def weekly_rule(most_misses):
    def rule(size, band):
        total = np.cumsum((size > band).sum(axis=1), axis=0)
        over = total - np.vstack([np.zeros_like(total[:7]), total[:-7]]) > most_misses
        over[:6] = False
        return over & ~np.roll(over, 1, axis=0)

    return rule


def martingale(size, band):
    """crepes' simple jumper on hourly conformal p-values, restarted the day after it passes 100."""
    from crepes.martingales import SimpleJumper, semi_online_p_values

    opens = np.zeros((len(size), min(PEER_TRACKS, size.shape[2])), bool)
    for track in range(opens.shape[1]):
        p_values = semi_online_p_values(size[:, :, track].ravel(), seed=track)
        day = 0
        while day < len(size):
            day += SimpleJumper().apply(p_values[day * 24 :], c=100) // 24
            if day == len(size):
                break
            opens[day, track], day = True, day + 1
    return opens


def fall(size, model, coverage, since):
    """The errors grow from a day on, until the band holds only `coverage` of them."""
    grown = size[: since + FAULT_DAYS].copy()
    grown[since:] *= half_width(model, 0.9) / half_width(model, coverage)
    return grown


def median_delay(opens, since):
    """Days from the fault's first to the first alert that opens, both counted."""
    after = opens[since:]
    days = np.median(np.where(after.any(axis=0), after.argmax(axis=0) + 1, np.inf))
    return f"{days:g}" if np.isfinite(days) else f">{len(after)}"


def per_year(opens):
    yearly = opens.mean(axis=0) * 365
    return f"{yearly.mean():.2f} ± {yearly.std() / np.sqrt(len(yearly)):.2f}"


def compare(sizes, _):
    rules = {
        "covaudit": covaudit,
        "7-day PICP under 85%": weekly_rule(0.15 * 168),
        "7-day binomial test at 1%": weekly_rule(binom.isf(0.01, 168, 0.1)),
    }
    if find_spec("crepes"):
        rules["crepes' martingale"] = martingale
    print_header(
        "Errors", "Rule", "False alerts a year", "In days 1-90", *(f"Days to {c}" for c in FALLS)
    )
    for model in MODELS:
        size, band = sizes(model), half_width(model, 0.9)
        for name, rule in rules.items():
            healthy = rule(size, band)
            # The martingale is too slow for more, and is not aimed at a level.
            falls = FALLS[-1:] if rule is martingale else FALLS
            delays = [
                median_delay(rule(fall(size, model, c, FAULT_DAY), band), FAULT_DAY) for c in falls
            ]
            print_row(
                model,
                name,
                per_year(healthy),
                per_year(healthy[:EARLY]),
                *[""] * (3 - len(falls)),
                *delays,
            )


def faults(sizes, _):
    print_header(
        "Errors",
        "Days to 0.70 from day one",
        "Days to three evening hours at 0.50",
        "Tracks with at most 2 alerts in 120 days at 0.70",
        "Days to resolve after it",
    )
    for model in MODELS:
        size, band = sizes(model), half_width(model, 0.9)
        evening = size[: FAULT_DAY + 90].copy()
        evening[FAULT_DAY:] *= band / half_width(model, 0.9 + 0.4 / 7)  # the average stays 0.90
        evening[FAULT_DAY:, 17:20] = fall(size, model, 0.5, FAULT_DAY)[FAULT_DAY:][:90, 17:20]
        mended = FAULT_DAY + 120
        lasting = fall(size, model, 0.7, FAULT_DAY)
        lasting[mended:] = size[mended : len(lasting)]
        during = [
            [
                one
                for one in track
                if one.whole and one.start < mended and (one.end or np.inf) > FAULT_DAY
            ]
            for track in alerts(lasting > band)
        ]
        print_row(
            model,
            median_delay(covaudit(fall(size, model, 0.7, 0), band), 0),
            median_delay(covaudit(evening, band), FAULT_DAY),
            f"{np.mean([1 <= len(track) <= 2 for track in during]):.1%}",
            f"{np.median([(track[-1].end or np.inf) - mended + 1 for track in during if track]):g}",
        )


def policies(sizes, _):
    print_header("Level", "Budget", *MODELS)
    for level, budget in ((0.5, 1), (0.8, 1), (0.95, 1), (0.99, 1), (0.9, 0.25), (0.9, 4)):
        found = (
            covaudit(sizes(m), half_width(m, level), level=level, budget=budget) for m in MODELS
        )
        print_row(level, budget, *map(per_year, found))


def fleets(_, seed):
    """Perfect fleets. Hourly ones have a pool for each group of 100 tracks, and one for all."""
    print_header("Tracks", "Hourly, day shocks", "Fleet-years", "Weekly counts", "Fleet-years")
    for tracks in FLEETS:
        copies, found = max(1, 4000 // tracks), 0
        groups = []  # the misses of each, by day
        for part in range(tracks * copies // 1000):
            size = np.abs(errors(SHOCKS, days=DAYS, tracks=1000, seed=seed * 10**6 + tracks + part))
            found += covaudit(size, band := half_width(SHOCKS, 0.9), fleet=tracks).sum()
            groups.append((size > band).reshape(DAYS, 24, -1, GROUP).sum(axis=(1, 3)))
        for pooled in {GROUP, tracks}:
            daily = np.hstack(groups).reshape(DAYS, -1, pooled // GROUP).sum(axis=2)
            found += sum(map(len, pool_alerts(daily, pooled, fleet=tracks)))
        years, stores = copies * DAYS / 365, min(copies, 5)
        weekly = sum(
            len(checked(count_log(-(-tracks // len(LEVELS)), WEEKS, seed=[seed, tracks, copy]))[1])
            for copy in range(stores)
        )
        print_row(f"{tracks:,}", *rate(found, years), *rate(weekly, stores * WEEKS / 52))


def rate(count, years):
    return f"{count / years:.1f} ± {np.sqrt(count) / years:.1f}", f"{years:g}"


def checked(log):
    """The states and all alerts on coverage, from a store of its own."""
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "covaudit.toml")
        settings.write_text("[corrections]\npropose_on = []")
        with product.open(Path(folder, "covaudit.db"), config=settings) as audit:
            audit.ingest(log)
            return audit.check(), audit.alerts(where={"kind": "coverage"}, all=True)


def fleet_faults(_, seed):
    """Monitors do not see each other, so 1,000 tracks that fall are 1,000 trials of a lone one."""
    print_header(
        "Fleet",
        "Lone fall to 0.70",
        "Lone collapse to 0.30",
        "A group of 100 to 0.70",
        "The first of 100 others",
    )
    size = np.abs(errors(SHOCKS, days=FAULT_DAY + 60, tracks=1000, seed=seed))
    band = half_width(SHOCKS, 0.9)
    fallen = [fall(size, SHOCKS, coverage, FAULT_DAY) for coverage in (0.7, 0.3)]
    daily = (fallen[0] > band).reshape(len(size), 24, -1, GROUP).sum(axis=(1, 3))
    for tracks in FLEETS:
        opens = [covaudit(grown, band, fleet=tracks) for grown in fallen]
        opens.append(opening_days(pool_alerts(daily, GROUP, fleet=tracks), len(size)))
        opens.append(opens[0].reshape(len(size), -1, GROUP).any(axis=2))
        print_row(f"{tracks:,}", *(median_delay(days, FAULT_DAY) for days in opens))


def counts(_, seed):
    print_header("Log", "Band", *(f"Wide at {level}" for level in LEVELS), "Wide or narrow")
    for name, freq, periods in (("weekly", "W-MON", WEEKS), ("daily", "D", 365)):
        for band, widen in (("right", 1), ("twice as wide", 2)):
            tracks, _ = checked(count_log(500, periods, seed=seed, freq=freq, widen=widen))
            wide = (tracks["state"] == "wide").groupby(tracks["level"]).mean()
            shares = *wide, tracks["state"].isin(["wide", "narrow"]).mean()
            print_row(name, band, *(f"{share:.1%}" for share in shares))


def main():
    parts = {
        part.__name__: part for part in (compare, faults, policies, fleets, fleet_faults, counts)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracks", type=int, default=500)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()

    def sizes(model):
        return np.abs(errors(model, days=DAYS, tracks=options.tracks, seed=options.seed))

    for name in [options.only] if options.only else parts:
        parts[name](sizes, options.seed)


if __name__ == "__main__":
    main()
