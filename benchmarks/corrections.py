"""Correction methods on real logs beside their peers; verdicts and what follows them; replay speed.

    python benchmarks/corrections.py DATA [PART ...]

The parts are afterwards, right, covid, pooled, logs, others, ensemble, features, verdicts, speed,
upkeep, peers and digits. The last two need covaudit, mapie and crepes in a separate environment.
"""

import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from timing import print_header, print_row

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

import replays
from correction_policy import FRESH_SEED, afterwards, covid, pooled
from drifting import load_log, on_days
from error_models import MODELS
from replays import DAY, HOUR

import covaudit
from covaudit.conformal.methods import INTERVAL_METHODS
from covaudit.conformal.rank import conformal_rank
from covaudit.conformal.recipe import Recipe
from covaudit.conformal.sets import replay_sets
from covaudit.corrections import auto_propose

CALIBRATION_DAYS = 58
EARNED = ("restores", "sharper")


def table(header, rows):
    print_header(*header)
    for cells in rows:
        print_row(*cells)


def by_issue(log, issue_band):
    """Ask a peer for each issue's band, showing it only the rows known by then.

    An infinite bound is replaced by the largest known error, as covaudit's own cap does.
    """
    band = replace(log, lower=log.lower.copy(), upper=log.upper.copy())
    active, mid = log.lower != log.upper, (log.lower + log.upper) / 2
    scored = np.flatnonzero(active & ~np.isnan(log.actual))
    ends = log.target[scored] + log.step
    for issue in np.unique(log.issued[active & (log.issued > ends[0] + CALIBRATION_DAYS * DAY)]):
        rows = np.flatnonzero(active & (log.issued == issue))
        known = scored[: np.searchsorted(ends, issue, "right")]
        lower, upper = issue_band(rows, known).T
        cap = np.abs(log.actual - mid)[known].max()
        band.lower[rows] = np.where(np.isfinite(lower), lower, mid[rows] - cap)
        band.upper[rows] = np.where(np.isfinite(upper), upper, mid[rows] + cap)
    return band


def mapie_aci(log, gamma):
    from mapie.regression import TimeSeriesRegressor
    from sklearn.linear_model import LinearRegression

    mid, level = ((log.lower + log.upper) / 2)[:, None], 1 - sum(log.tails)
    as_logged = LinearRegression().fit([[0], [1]], [0, 1])
    peer, seen = TimeSeriesRegressor(as_logged, method="aci", cv="prefit"), 0

    def issue_band(rows, known):
        nonlocal seen
        new = known[seen:]
        if not seen:
            peer.fit(mid[new], log.actual[new])
        elif len(new):
            peer.adapt_conformal_inference(mid[new], log.actual[new], gamma, level)
            peer.update(mid[new], log.actual[new])
        seen = len(known)
        return peer.predict(mid[rows], confidence_level=level, allow_infinite_bounds=True)[1][
            ..., 0
        ]

    return by_issue(log, issue_band)


def crepes_mondrian(log, normalized):
    from crepes import ConformalRegressor

    mid, hour = (log.lower + log.upper) / 2, (log.target + log.offset) // HOUR % 24
    sigmas = np.abs(log.upper - log.lower) if normalized else np.ones(len(mid))

    def issue_band(rows, known):
        known = known[log.target[known] > log.target[known[-1]] - 120 * DAY]
        peer = ConformalRegressor().fit((log.actual - mid)[known], sigmas[known], hour[known])
        band = np.column_stack([log.lower[rows], log.upper[rows]])
        seen = np.isin(hour[rows], hour[known])
        rows = rows[seen]
        band[seen] = peer.predict_int(mid[rows], sigmas[rows], hour[rows], 1 - sum(log.tails))
        return band

    return by_issue(log, issue_band)


def compare(logs, methods, *, heatwave=False):
    rows = []
    for name, method in methods.items():
        bands = [method(log) for log in logs.values()]
        figures = [log.measure(band) for log, band in zip(logs.values(), bands, strict=True)]
        cells = [f"{ratio:.3f} ({coverage:.1%})" for ratio, coverage in figures]
        if heatwave:
            last = ", ".join(map("{:.1%}".format, map(replays.Log.heatwave, logs.values(), bands)))
        else:
            last = f"{np.mean([ratio for ratio, _ in figures]):.3f}"
        rows.append([name, *cells, last])
    table(["Method", *logs, "Heatwave week" if heatwave else "Mean"], rows)


def ours(*names):
    return {name: lambda log, name=name: log.replay(name) for name in names}


def day_ahead(folder):
    found = {f"Victoria {model}": replays.victoria(folder, model) for model in ("cqr", "split")}
    return found | {"Elia solar": replays.elia(folder), "French prices": replays.french(folder)}


def hour_ahead(folder):
    return {f"Victoria {m}": replays.victoria(folder, m, "hour_ahead") for m in ("cqr", "split")}


def logs(folder):
    raw = {"raw band": lambda log: log}
    mondrian = {"cqr by hour": lambda log: log.replay("cqr", by="hour")}
    compare(day_ahead(folder), raw | ours(*INTERVAL_METHODS) | mondrian)
    compare(hour_ahead(folder), raw | ours("adaptive", "aci"), heatwave=True)


def peers(folder):
    methods = {
        "MAPIE ACI, γ = 0.005": lambda log: mapie_aci(log, 0.005),
        "MAPIE ACI, γ = 0.001": lambda log: mapie_aci(log, 0.001),
        "crepes Mondrian by hour": lambda log: crepes_mondrian(log, False),
        "crepes Mondrian by hour, normalized": lambda log: crepes_mondrian(log, True),
    }
    compare(day_ahead(folder), methods)
    methods = {"MAPIE ACI, γ = 0.05": lambda log: mapie_aci(log, 0.05)}
    compare(hour_ahead(folder), methods, heatwave=True)


def others(folder):
    def last_week(log):
        """Last week's value, with a band that covered 90% in the first 60 days."""
        mid, actual = log.actual[:-168], log.actual[168:]
        margin = np.quantile(np.abs(actual - mid)[:1440], 0.9)
        times = log.target[168:], log.issued[168:]
        return replays.Log(*times, mid - margin, mid + margin, actual, offset=log.offset)

    cases = {
        "Elia 11:00 day-ahead": replays.elia(folder, "dayahead11h"),
        "Elia week-ahead": replays.elia(folder, "weekahead", 7),
        "Victoria, naive": last_week(replays.victoria(folder, "cqr")),
        "French, naive": last_week(replays.french(folder)),
        "French ACI, γ = 0.01": replays.french(folder, "ACP_0.01"),
    }
    compare(cases, {"raw band": lambda log: log} | ours("adaptive", "aci", "cqr"))


def digits(_):
    from crepes import WrapClassifier
    from mapie.classification import SplitConformalClassifier

    rows = []
    for size in (9, 19, 99, 100, 400):
        model, (x, y), (x_new, _), log = replays.digits(size)
        own = replay_sets(*log, Recipe(method="lac")).members[size:]
        crepes = WrapClassifier(model).calibrate(x, y)
        found = [crepes.predict_set(x_new, labels=False, confidence=0.9, smoothing=False)]
        try:
            mapie = SplitConformalClassifier(model, 0.9, "lac", prefit=True).conformalize(x, y)
            found.append(mapie.predict_set(x_new)[1][..., 0])
        except ValueError:
            found.append(None)
        differing = ["refuses" if s is None else str((s != own).any(axis=1).sum()) for s in found]
        scores = np.append(np.sort(1 - model.predict_proba(x)[np.arange(size), y]), np.inf)
        matching = [
            str(rank)
            for rank, threshold in enumerate(scores, 1)
            if (found[0] == (1 - model.predict_proba(x_new) <= threshold)).all()
        ]
        rows.append([str(size), str(conformal_rank(size, 0.1)), *differing, ", ".join(matching)])
    table(
        [
            "Calibration rows",
            "Right rank",
            "Unlike crepes",
            "Unlike MAPIE",
            "Rank that crepes used",
        ],
        rows,
    )


def verdicts(_):
    cases = {"Healthy": 0, "0.70 for 14 days": 14, "0.70 for 30 days": 30, "0.70 for 60 days": 60}

    def shares(model, fallen):
        tracks = replays.simulated(model, 50, days=180 + fallen, fallen_days=fallen)
        found = [[v.outcome in EARNED for v in log.verdicts(1, 1000)] for log in tracks]
        return "{:.0%}; {:.0%}".format(*np.mean(found, axis=0))

    rows = [[model, *(shares(model, days) for days in cases.values())] for model in MODELS]
    table(["Errors", *cases], rows)


def right(_):
    """What the default costs on bands that need nothing, and gains on those half as wide."""
    leads = {
        "1 hour": (HOUR, 1),
        "1 day": (HOUR, 24),
        "7 days": (HOUR, 168),
        "14 days": (HOUR, 336),
    }
    leads |= {f"{days}, daily rows": (DAY, int(days.split()[0])) for days in list(leads)[1:]}
    cases = {
        "Right, 90 days": (90, 1.0, 1.0),
        "Right, a year": (365, 1.0, 1.0),
        "Right, AR(0.9), a year": (365, 0.9, 1.0),
        "Half as wide, a year": (365, 1.0, 0.5),
    }

    def cell(step, lead, days, memory, width):
        seeds = range(FRESH_SEED, FRESH_SEED + (20 if step == HOUR else 100))
        logs = (
            replays.walk(step, lead, days * DAY // step, s, memory=memory, width=width)
            for s in seeds
        )
        return "{:.3f} ({:.1%})".format(*np.mean([log.measure(log.replay(), 0) for log in logs], 0))

    rows = [
        [name, *(cell(*lead, *case) for case in cases.values())] for name, lead in leads.items()
    ]
    table(["Lead", *cases], rows)


def seasonal_regression(log):
    """In the manner of EMOS: bias and spread from the members' mean and spread, a yearly harmonic
    and the last known error, refitted every 30 days on the last three years."""
    angle, error = 2 * np.pi * log.target / (365.25 * DAY), log.actual - log.point
    known = np.searchsorted(log.target + log.step, log.issued, "right")
    last_error = np.nan_to_num(error[known - 1]) * (known > 0)
    x = np.column_stack([angle**0, np.sin(angle), np.cos(angle), log.point, log.scale, last_error])
    band = replace(log, lower=log.lower.copy(), upper=log.upper.copy())
    for start in range(60, len(x), 30):
        past, new = np.arange(known[start])[-1095:], slice(start, start + 30)
        past = past[np.isfinite(error[past] + log.scale[past])]
        bias = x @ np.linalg.lstsq(x[past], error[past])[0]
        size = np.abs(error - bias)[past]
        spread = (x @ np.linalg.lstsq(x[past], size)[0]).clip(min=size.mean() / 3)
        margins = np.quantile(((error - bias) / spread)[past], [log.tails[0], 1 - log.tails[1]])
        band.lower[new], band.upper[new] = (log.point + bias + margins[:, None] * spread)[:, new]
    return band


def ensemble(folder):
    log = replays.ecmwf(folder)
    methods = {"raw band": lambda log: log, "seasonal regression": seasonal_regression}
    rows, scored = [], np.isfinite(log.actual + log.lower)
    for name, method in (methods | ours("adaptive")).items():
        band = method(log)
        rows.append(
            [name, f"{log.scores(band)[scored].mean():.2f}", f"{log.hits(band)[scored].mean():.1%}"]
        )
    table(["Method", "Interval score", "Coverage"], rows)


def features(folder):
    """Day-ahead logs with and without features. Scores are over those of the default without."""
    known, rows = replays.conditions(folder), []
    temperature, count = known.temperature.to_numpy(), len(known)
    noise = 1.3 * np.random.default_rng(FRESH_SEED).normal(size=count)
    irrelevant = replays.irrelevant_features(count, FRESH_SEED)
    cases = {
        "none": {},
        "temperature": {"temperature": temperature},
        "temperature, with 1.3 °C of noise": {"temperature": temperature + noise},
        "temperature and holiday": {
            "temperature": temperature,
            "holiday": 1.0 * known.holiday.to_numpy(),
        },
        "temperature and five irrelevant": {"temperature": temperature, **irrelevant},
    }
    for model in ("cqr", "split"):
        log = replays.victoria(folder, model)
        bands = {name: replace(log, features=given).replay() for name, given in cases.items()}
        for name, band in bands.items():
            shares = log.hits(band)[known.weather == "hot"].mean(), log.heatwave(band)
            score = log.scores(band).mean() / log.scores(bands["none"]).mean()
            rows.append([model, name, *map("{:.1%}".format, shares), f"{score:.3f}"])
    table(["Model", "Features", "Hot hours", "Heatwave week", "Interval score"], rows)

    def cost(log, seed):
        noisy = replace(log, features=replays.irrelevant_features(len(log.target), seed))
        return log.measure(noisy.replay(), 0)[0] / log.measure(log.replay(), 0)[0]

    logs = day_ahead(folder) | {"ECMWF, daily": replays.ecmwf(folder)}
    logs |= {f"Right, {m}": replays.simulated(m, 1, days=365)[0] for m in MODELS}
    seeds = range(FRESH_SEED, FRESH_SEED + 5)
    costs = {name: [cost(log, seed) for seed in seeds] for name, log in logs.items()}
    rows = [[name, f"{np.mean(each):.4f}", f"{max(each):.4f}"] for name, each in costs.items()]
    table(["With five irrelevant features", "Mean interval score", "Worst"], rows)


def seconds_of_upkeep(audit, log, day):
    """Load a day, and time the corrections' part of its check."""
    audit.ingest(on_days(log, day, day + 1))
    with patch.object(auto_propose, "upkeep"):
        audit.check()
    start = time.process_time()
    auto_propose.upkeep(audit.store, audit.settings.corrections, now=audit.now())
    return time.process_time() - start


def speed(_):
    log = replays.hourly(np.random.default_rng(0).normal(size=1_000_000))
    year = replays.hourly(np.random.default_rng(0).normal(size=8760))

    def seconds(log, method, per_row):
        log = replace(log, issued=log.target) if per_row else log
        runs = []
        for _ in range(3):
            start = time.process_time()
            log.replay(method)
            runs.append(time.process_time() - start)
        return min(runs)

    rows = [
        ["aci, 1M rows", *(f"{1 / seconds(log, 'aci', each):.2f}M rows/s" for each in (0, 1))],
        *(
            [
                f"{name}, a year of hours",
                *(f"{seconds(year, name, e) * 1000:.0f} ms" for e in (0, 1)),
            ]
            for name in INTERVAL_METHODS
        ),
    ]
    table(["Replay", "One issue a day", "One issue a row"], rows)


def upkeep(_):
    """The CPU time that one approved correction adds to the check of a new day."""
    log, rows = load_log(4201), []
    for days in (42, 420, 730, 1000, 4200):
        with tempfile.TemporaryDirectory() as folder, covaudit.open(f"{folder}/store.db") as audit:
            audit.ingest(on_days(log, 0, days - 3))
            audit.propose()
            audit.approve(1)
            runs = [seconds_of_upkeep(audit, log, day) for day in range(days - 3, days)]
        rows.append([str(days), f"{min(runs) * 1000:.0f} ms"])
    table(["Days of hourly history", "One revision"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers warn at every small bin
    measures = (afterwards, right, covid, pooled, logs, others, ensemble, features)
    measures += verdicts, speed, upkeep
    parts = {part.__name__: part for part in (*measures, peers, digits)}
    for part in sys.argv[2:] or [part.__name__ for part in measures]:
        parts[part](Path(sys.argv[1]))
