"""The parts of corrections.py that run on a store: what happens after a correction is approved."""

import tempfile
from contextlib import contextmanager
from types import SimpleNamespace

import pandas as pd
from drifting import short_series
from timing import print_header, print_row

from covaudit.actions.audit import Audit

FRESH_SEED = 7000  # no seed from here on was used in choosing a constant
REVIEWS = 8
WORSE = 1.02
TRACK = ["series", "model", "horizon", "level"]
LOGGED = [*TRACK, "target_time", "issued_at", "lower", "upper", "point", "actual"]


@contextmanager
def new_store():
    time = SimpleNamespace(now=2e9)
    with (
        tempfile.TemporaryDirectory() as folder,
        Audit(f"{folder}/store.db", clock=lambda: time.now) as audit,
    ):
        yield audit, time


def public_logs(folder):
    """By name, what to load and with which options."""
    french = {"map": {"target_time": "Date", "lower": "Y_inf", "upper": "Y_sup", "actual": "Spot"}}
    prices = pd.concat(
        pd.read_csv(path).assign(model=path.stem, horizon="day-ahead", level=0.9)
        for path in sorted(folder.glob("french_prices/*.csv"))
    )
    ensemble = {"members": "m*", "map": {"actual": "observed"}}
    hub = folder / "flu_metrocast"
    return {
        "Victoria, day-ahead": (folder / "victoria_load/day_ahead.csv", {"timezone": "+10:00"}),
        "Victoria, hour-ahead": (folder / "victoria_load/hour_ahead.csv", {"timezone": "+10:00"}),
        "Elia, four horizons": (folder / "elia/ods032_solar_belgium_2024.csv", {}),
        "French prices, three bands": (prices.drop(columns=["hour", "alpha_t"]), french),
        "ECMWF": (folder / "ecmwf/magdeburg_24h.csv", ensemble),
        "COVID hub": (folder / "cdc_covid/ensemble.csv", {}),
        "Flu hub": ([hub / "model-output", hub / "target-data/oracle-output.csv"], {}),
        "US demand": (folder / "nixtla/us48_backtesting.csv", {}),
    }


def as_rows(source, options):
    """A log as one plain table, and its time zone."""
    with new_store() as (audit, _):
        audit.ingest(source, **options)
        rows = audit.rows()
    rows = rows[[name for name in LOGGED if name in rows]].dropna(subset=["actual", "lower"])
    zone = options.get("timezone") or str(rows.target_time.dt.tz)
    return rows.dropna(axis="columns", how="all"), zone


def approve_recommended(audit):
    """Each waiting proposal that is recommended, unless its tracks have a correction already."""
    table = audit.corrections().fillna({"series": "", "horizon": ""})
    in_force = set(table[table.status == "approved"][TRACK].itertuples(index=False))
    waiting = table[(table.status == "proposed") & table.recommended.astype(bool)]
    for id_, track in zip(waiting.id, waiting[TRACK].itertuples(index=False), strict=True):
        if track not in in_force:
            audit.approve(id_)


def follow_policy(rows, zone):
    """Load the log in steps. After each, approve what `check` proposes, and then whatever else is
    recommended. Gives the receipts, and the raw score since the first step."""
    stamps = rows.target_time.drop_duplicates().sort_values()
    ends = [stamps.iloc[len(stamps) * n // (REVIEWS + 2)] for n in range(2, REVIEWS + 2)]
    steps = pd.Series(pd.Index(ends).searchsorted(rows.target_time, "right"), rows.index)
    with new_store() as (audit, time):
        for step, part in rows.groupby(steps):
            time.now = part.target_time.max().timestamp() + 8 * 86400
            audit.ingest(part, timezone=zone)
            if step == REVIEWS:
                break
            audit.check()
            approve_recommended(audit)
            audit.propose()
            approve_recommended(audit)
        raw = audit.coverage(since=str(ends[0].date()))
        return audit.receipts(), (raw.interval_score * raw.n).sum()


def afterwards(folder):
    def cells(receipts, raw):
        if receipts.empty:
            return ["0", "0", "1.000"]
        before, after = (
            receipts[f"interval_score_{side}"] * receipts.n for side in ("before", "after")
        )
        served = 1 + (after - before).sum() / raw
        return [str(len(receipts)), str((after > WORSE * before).sum()), f"{served:.3f}"]

    print_header("Log", "Approved", "Worse by over 2%", "Served score")
    for name, load in public_logs(folder).items():
        print_row(name, *cells(*follow_policy(*as_rows(*load))))


def covid(folder):
    """The default on every track of a fleet that is close to right, recommended or not."""
    with new_store() as (audit, _):
        audit.ingest(folder / "cdc_covid/ensemble.csv")
        table = audit.recalibrate().dropna(subset="series")
    for side in ("before", "after"):
        table[side] = table[f"interval_score_{side}"] * table.n
    totals = table.groupby(["level", "horizon"])[["before", "after"]].sum()
    ratios = (totals.after / totals.before).unstack()
    print_header("Level", *(f"Horizon {horizon}" for horizon in ratios), "Recommended")
    for level, row in ratios.iterrows():
        recommended = table.recommended[table.level == level]
        print_row(
            f"{level:.0%}", *map("{:.3f}".format, row), f"{recommended.sum()} of {len(recommended)}"
        )


def pooled(_):
    """1,000 series of 36 months: what is proposed, and how its rule covers the next year."""
    print_header("Raw coverage", "Corrections", "Next 12 months, raw", "Served")
    for seed, coverage in enumerate((0.75, 0.9, 0.98), FRESH_SEED):
        log = short_series(1000, months=48, coverage=coverage, seed=seed)
        past, future = log[log.target_time < "2024"], log[log.target_time >= "2024"]
        with new_store() as (audit, _):
            audit.ingest(past)
            audit.propose()
            approve_recommended(audit)
            count, served = len(audit.current_corrections()), audit.apply_corrections(future)
        shares = (
            served.actual.between(served[f"{p}lower"], served[f"{p}upper"]) for p in ("", "served_")
        )
        print_row(f"{coverage:.0%}", str(count), *(f"{hits.mean():.1%}" for hits in shares))
