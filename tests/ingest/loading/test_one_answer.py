"""Any log, cut into any loads, in any order and with undos, against one load and against pandas."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from reading import UserDatabase
from serving import bearer, client_of
from synced_tables import synced

from covaudit import InputError
from covaudit.actions.audit import Audit

ZONE = "Europe/Brussels"
HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)
TRACK = ["model", "horizon"]


def hours(start, count, freq="h"):
    return pd.date_range(start, periods=count, freq=freq, tz=ZONE)


def hourly_issues(start):
    issues = hours(start, 30)
    return [(at + lead * HOUR, at + HOUR / 12, str(lead)) for at in issues for lead in (1, 2, 3)]


def daily_issues(start, runs=("11:00",), freqs=("h",) * 4):
    days = pd.date_range(start, periods=len(freqs))
    return [
        (
            target,
            pd.Timestamp(f"{(day - DAY).date()} {run}", tz=ZONE),
            f"D+1 {run}" if runs[1:] else "D+1",
        )
        for day, freq in zip(days, freqs, strict=True)
        for target in pd.date_range(day, day + DAY, freq=freq, tz=ZONE, inclusive="left")
        for run in runs
    ]


def with_rerun(start):
    rows = daily_issues(start)
    return rows + [
        (at, issued + HOUR / 6, name) for at, issued, name in rows if issued == rows[30][1]
    ]


def dates(freq):
    return lambda start: [(day, None, None) for day in pd.date_range(start, periods=30, freq=freq)]


def each_from_the_last(days):
    return [(day, before + 17 * HOUR, "1") for before, day in itertools.pairwise(days)]


def moved_weeks(start):
    fridays = pd.date_range(start, periods=30, freq="W-FRI")
    return each_from_the_last([day - DAY * int(n % 12 == 7) for n, day in enumerate(fridays)])


def dekads(start):
    months = pd.date_range(start, periods=10, freq="MS")
    return each_from_the_last([month + days * DAY for month in months for days in (0, 10, 20)])


def fiscal_months(start):
    """Of 4-4-5 years, which pandas gives. The one that ends in January 2026 has 53 weeks."""
    years = pd.date_range(start, periods=3, freq=pd.offsets.FY5253(weekday=5, startingMonth=12))
    weeks = itertools.accumulate([0, *[4, 4, 5] * 4][:12])
    return each_from_the_last(sorted(y + (7 * w + 1) * DAY for w in weeks for y in years))


# Each gives rows of target, issue time and the horizon that it must get.
SHAPES = {
    "hourly issues": hourly_issues,
    "a rerun": with_rerun,
    "two daily issues": lambda start: daily_issues(start, ("11:00", "18:00")),
    "a quarter-hourly day": lambda start: daily_issues(start, freqs=("h", "h", "15min", "h")),
    "days": dates("D"),
    "weeks": dates("W-SAT"),
    "month ends": dates("ME"),
    "working month ends": lambda start: each_from_the_last(pd.date_range(start, None, 30, "BME")),
    "moved weeks": moved_weeks,
    "dekads": dekads,
    "half month ends": lambda start: each_from_the_last(pd.date_range(start, None, 30, "SME")),
    "fiscal months": fiscal_months,
}
BEFORE_CLOCK_CHANGES = ["2024-03-30", "2024-10-26"]


def make_log(shape, start, has_stray, seed):
    rows = SHAPES[shape](start)
    if has_stray:
        target, issued, horizon = rows[5]
        far = pd.DateOffset(years=-28) if "month" in shape else pd.DateOffset(weeks=-104)
        rows.append((target + far, issued and issued + far, horizon))
    log = pd.DataFrame(rows, columns=["target", "issued", "horizon"], dtype=object)
    random = np.random.default_rng(seed)
    targets = log["target"].map(pd.Timestamp.isoformat)
    actual = targets.map(dict(zip(targets, random.integers(0, 10, len(log)), strict=True)))
    log = log.assign(target_time=targets, level=0.8, lower=1, actual=actual.astype(float))
    log["upper"] = random.integers(4, 9, len(log))
    if log["issued"].notna().any():
        log["issued_at"] = log["issued"].map(pd.Timestamp.isoformat)
    return log


def in_long_form(rows):
    bounds = rows.drop(columns="level").rename(columns={"lower": 0.1, "upper": 0.9})
    return bounds.melt(bounds.columns.drop([0.1, 0.9]), var_name="quantile")


@dataclass
class Piece:
    load: int
    rows: pd.DataFrame  # by their place in the log


def standing_log(pieces):
    """The forecasts that the pieces give, each with the last actual given for its target."""
    rows = pd.concat(piece.rows for piece in pieces)
    forecasts = rows.reindex(columns=rows.columns.union(["upper"])).dropna(subset="upper")
    actuals = rows.reindex(columns=["target_time", "actual"]).dropna()
    actuals = actuals.drop_duplicates("target_time", keep="last")
    forecasts = forecasts[~forecasts.index.duplicated()].drop(columns="actual", errors="ignore")
    return forecasts, actuals


def figures(audit):
    """What must not depend on how the rows came."""
    tables = [audit.coverage([*TRACK, key]) for key in ("day", "hour")]
    status = audit.check()[[*TRACK, "state", "overdue"]]
    alerts = audit.alerts().query("feed.isna()")  # a file is no feed, so its faults raise none
    alerts = alerts[["kind", "name", "summary"]].sort_values(["name", "summary"])
    return [table.reset_index(drop=True) for table in (*tables, status, alerts, audit.series())]


class Arrivals(RuleBasedStateMachine):
    def __init__(self, new_store):
        super().__init__()
        self.new_store, self.store = new_store, new_store()
        self.audit = Audit(self.store, clock=lambda: 2e9)
        self.pieces, self.numbers, self.log = [], itertools.count(), None

    @initialize(
        shape=st.sampled_from(list(SHAPES)),
        start=st.sampled_from(BEFORE_CLOCK_CHANGES),
        has_stray=st.booleans(),
        is_long=st.booleans(),
        seed=st.integers(0, 999),
    )
    def choose(self, shape, start, has_stray, is_long, seed):
        self.log, self.is_long = make_log(shape, start, has_stray, seed), is_long

    def send(self, rows, way):
        # The very same content again would revise nothing, so each piece is marked.
        name = f"piece {next(self.numbers)}"
        sent = rows.drop(columns=["target", "issued", "horizon"], errors="ignore").assign(note=name)
        if self.is_long and "upper" in rows:
            sent = in_long_form(sent)
        if way == "ingest":
            self.audit.ingest(sent)
        elif way == "post":
            headers = bearer(self.audit.create_token(name, scopes="forecasts,actuals"))
            path = "/api/v1/forecasts" if "upper" in rows else "/api/v1/actuals"
            answer = client_of(self.audit).post(
                path, content=sent.to_csv(index=False), headers=headers
            )
            if answer.status_code != 200:
                raise InputError(answer.text)
        else:
            source = UserDatabase(f"sqlite:///{abs(hash((self.store, name)))}.db")
            source.save(sent)
            with synced(source.url, self.store, clock=lambda: 2e9, name=name) as syncing:
                if error := syncing.sync()["error"][0]:
                    raise InputError(error)
            syncing.config.unlink()
        self.pieces.append(Piece(int(self.audit.loads()["id"].max()), rows))

    @rule(
        seed=st.integers(0, 999),
        size=st.sampled_from([1, 1, 2, 3, 10, 40]),
        is_scattered=st.booleans(),
        part=st.sampled_from(["both", "forecasts", "actuals"]),
        way=st.sampled_from(["ingest", "post", "sync"]),
    )
    def load(self, seed, size, is_scattered, part, way):
        size = min(size, len(self.log))
        start = seed % (len(self.log) - size + 1)
        rows = (
            self.log.sample(size, random_state=seed)
            if is_scattered
            else self.log[start : start + size]
        )
        columns = {"forecasts": rows.columns.drop("actual"), "actuals": ["target_time", "actual"]}
        try:
            self.send(rows[columns.get(part, rows.columns)], way)
        except InputError as question:
            if "--resample mean" not in str(question):  # a few rows may look coarser than they are
                raise

    @rule(seed=st.integers(0, 999), value=st.sampled_from([0.0, 3.0, 9.0]))
    def revise(self, seed, value):
        target = self.log["target_time"].iloc[seed % len(self.log)]
        self.log.loc[self.log["target_time"] == target, "actual"] = value
        self.load(seed % len(self.log), 1, False, "actuals", "ingest")

    @precondition(lambda self: self.pieces)
    @rule(choice=st.integers(0, 999))
    def undo(self, choice):
        self.audit.undo(self.pieces.pop(choice % len(self.pieces)).load)

    @precondition(lambda self: any("upper" in piece.rows for piece in self.pieces))
    @rule()
    def compare(self):
        forecasts, actuals = standing_log(self.pieces)
        whole = forecasts.merge(actuals, "outer", on="target_time")
        with Audit(self.new_store(), clock=lambda: 2e9) as bulk:
            try:
                bulk.ingest(whole.drop(columns=["target", "issued", "horizon"]))
            except InputError as question:  # which an undo, unlike a load, cannot ask
                if "--resample mean" not in str(question):
                    raise
                return
            for found, expected in zip(figures(self.audit), figures(bulk), strict=True):
                pd.testing.assert_frame_equal(found, expected, check_dtype=False)
        assert self.audit.check_store()["ok"].all()

    def teardown(self):
        """Once the rest has come, the tracks and their counts are those of the whole log."""
        if self.log is not None:
            self.send(self.log, "ingest")
            self.compare()
            log = self.log.assign(n=1, covered=self.log["actual"].between(1, self.log["upper"]))
            expected = log.fillna({"horizon": ""}).groupby("horizon")[["n", "covered"]].sum()
            found = self.audit.coverage().fillna({"horizon": ""}).set_index("horizon")
            assert found[["n", "covered"]].to_dict() == expected.to_dict()
            assert not found[["pending", "late", "missing"]].to_numpy().any()
        self.audit.close()


@pytest.mark.parametrize(
    ("engine", "examples"),
    [
        ("sqlite", 4),
        pytest.param("sqlite", 40, marks=pytest.mark.slow),
        pytest.param("postgresql", 10, marks=pytest.mark.slow),
    ],
)
@pytest.mark.usefixtures("same_examples")
def test_any_arrival_gives_the_same_figures(request, engine, examples):
    names = itertools.count()

    def new_store():
        if engine == "sqlite":
            return f"store{next(names)}.db"
        return request.getfixturevalue("postgres").new_database()

    run_state_machine_as_test(
        lambda: Arrivals(new_store),
        settings=settings(
            max_examples=examples,
            stateful_step_count=12,
            deadline=None,
            database=None,
            derandomize=True,
            phases=["generate"],
            suppress_health_check=list(HealthCheck),
        ),
    )


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["hourly issues", "two daily issues", "a quarter-hourly day"])
def test_a_service_that_posts_each_issue_needs_no_declaration(sqlite_audit, shape):
    log = make_log(shape, BEFORE_CLOCK_CHANGES[1], has_stray=False, seed=0)
    client = client_of(sqlite_audit)
    headers = bearer(sqlite_audit.create_token("feed", scopes="forecasts,actuals"))
    for _, issue in log.groupby(log["issued"].map(pd.Timestamp.timestamp)):
        body = issue.drop(columns=["target", "issued", "horizon"]).to_csv(index=False)
        answer = client.post("/api/v1/forecasts", content=body, headers=headers)
        assert answer.status_code == 200, answer.text
    found = sqlite_audit.coverage().set_index("horizon")
    assert found["n"].to_dict() == log["horizon"].value_counts().to_dict()
    assert not found["missing"].any()
