"""`sync` against a table that is randomly appended to, updated, nulled and purged."""

import itertools
from copy import deepcopy
from dataclasses import dataclass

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
from synced_tables import synced

from covaudit.ingest.sql import sync

ZONE = "Europe/Brussels"
HOURS = pd.date_range("2024-10-26 21:00Z", periods=60, freq="h")
REPEATED = HOURS[3:5]  # both are 02:00 on the table's clock
TRACKS = [("north", "a"), ("north", "b"), ("south", "a")]
ACTUALS, CHOICES = st.sampled_from([95.0, 100.0, 105.0, 120.0]), st.integers(0, 999)


@dataclass
class Row:
    series: str
    model: str
    hour: pd.Timestamp
    upper: float
    actual: float | None

    @property
    def forecast(self):
        return self.series, self.model, self.hour

    @property
    def outcome(self):
        return self.series, self.hour


class Oracle:
    """What the store must hold, from the table as each sync met it."""

    def __init__(self):
        self.uppers, self.actuals, self._had_actual = {}, {}, set()

    def observe(self, rows):
        for row in rows:
            self.uppers.setdefault(row.forecast, row.upper)
            if row.actual is None and row.forecast in self._had_actual:
                self.actuals.pop(row.outcome, None)
        self.actuals |= {row.outcome: row.actual for row in rows if row.actual is not None}
        self._had_actual = {row.forecast for row in rows if row.actual is not None}

    def rows(self):
        return {key: (upper, self.actuals.get(key[::2])) for key, upper in self.uppers.items()}


class LiveTable(RuleBasedStateMachine):
    def __init__(self, source, store):
        super().__init__()
        self.database, self.store = UserDatabase(source), store
        self.rows, self.uncommitted, self.oracle = {}, {}, Oracle()
        self.ids, self.hours, self.ticks = itertools.count(1), iter(HOURS), itertools.count()
        self.audit = None

    @initialize(watermark=st.sampled_from([None, "id", "updated_at"]), hours=st.integers(1, 4))
    def start(self, watermark, hours):
        self.database.run(
            "CREATE TABLE log (id integer PRIMARY KEY, series varchar(9), model varchar(9), "
            f"target_time {'datetime' if 'mysql' in self.database.url else 'timestamp'}, "
            "p05 real, p95 real, actual real, updated_at timestamp NULL)"
        )
        entry = {"watermark": watermark} if watermark else {}
        self.audit = synced(self.database.url, self.store, timezone=ZONE, **entry)
        for _ in range(hours):
            self.append(None, late=False, then_sync=False)
        self.sync()

    def _now(self):
        return f"'{pd.Timestamp('2024-11-01') + pd.Timedelta(hours=next(self.ticks))}'"

    def _insert(self, number, row, at):
        stamp = row.hour.tz_convert(ZONE).tz_localize(None)
        values = (
            f"'{row.series}', '{row.model}', '{stamp}', 90, {row.upper}, {row.actual or 'NULL'}"
        )
        self.database.run(f"INSERT INTO log VALUES ({number}, {values}, {at})")
        self.rows[number] = row

    def _update(self, numbers, touch, column, value):
        for number in numbers:
            setattr(self.rows[number], "upper" if column == "p95" else column, value)
        touched = f", updated_at = {self._now()}" if touch else ""
        listed = ", ".join(map(str, numbers))
        self.database.run(
            f"UPDATE log SET {column} = {value or 'NULL'}{touched} WHERE id IN ({listed})"
        )

    def _choose(self, choice):
        """Every second choice is a row of the repeated hour, while there is one."""
        repeated = [n for n, row in self.rows.items() if row.hour in REPEATED and choice % 2]
        numbers = repeated or list(self.rows)
        return numbers[choice // 2 % len(numbers)]

    def _sharing_actual(self, number):
        return [n for n, row in self.rows.items() if row.outcome == self.rows[number].outcome]

    @rule(actual=st.none() | ACTUALS, late=st.booleans(), then_sync=st.booleans())
    def append(self, actual, late, then_sync):
        hour = next(self.hours)
        for series, model in TRACKS:
            number, row = next(self.ids), Row(series, model, hour, 110.0, actual)
            if late and model == "b" and hour not in REPEATED:
                self.uncommitted[number] = Row(series, model, hour, 110.0, None), self._now()
            else:
                self._insert(number, row, self._now())
        if then_sync:
            self.sync()

    @precondition(lambda self: self.uncommitted)
    @rule()
    def commit_late(self):
        number, (row, at) = self.uncommitted.popitem()
        self._insert(number, row, at)

    @precondition(lambda self: self.rows)
    @rule(choice=CHOICES, actual=st.none() | ACTUALS, touch=st.booleans())
    def set_actual(self, choice, actual, touch):
        self._update(self._sharing_actual(self._choose(choice)), touch, "actual", actual)

    @precondition(lambda self: self.rows)
    @rule(choice=CHOICES, touch=st.booleans())
    def null_one_row(self, choice, touch):
        self._update([self._choose(choice)], touch, "actual", None)

    @precondition(lambda self: self.rows)
    @rule(choice=CHOICES, upper=st.sampled_from([110.0, 125.0]), touch=st.booleans())
    def rewrite_bounds(self, choice, upper, touch):
        """Other bounds in a table's only 02:00 row are the second pass, written over the first."""
        row = self.rows[number := self._choose(choice)]
        written = {other.forecast for other in self.rows.values()} | self.oracle.uppers.keys()
        if row.hour not in REPEATED or (*row.forecast[:2], REPEATED[1]) in written:
            self._update([number], touch, "p95", upper)

    @rule(count=st.integers(1, 8), choice=st.none() | CHOICES)
    def purge(self, count, choice):
        """The oldest rows, or any one. A bare 02:00 stays until a sync has seen both."""
        chosen = [self._choose(choice)] if choice and self.rows else sorted(self.rows)[:count]
        for number in chosen:
            row = self.rows[number]
            if row.hour not in REPEATED or (*row.forecast[:2], REPEATED[1]) in self.oracle.uppers:
                self.database.run(f"DELETE FROM log WHERE id = {number}")
                del self.rows[number]

    @rule()
    def sync(self, undo=False):
        before = deepcopy(self.oracle)
        [pulled] = self.audit.pull()
        assert pulled.error is None
        if undo and pulled.result:
            self.audit.undo(pulled.result.load.id)
            self._assert_holds(before)
            assert self.audit.pull()[0].error is None
        self.oracle.observe(self.rows.values())
        self._assert_holds(self.oracle)

    @rule()
    def sync_undo_and_sync_again(self):
        self.sync(undo=True)

    def _assert_holds(self, oracle):
        rows = self.audit.rows().dropna(subset="upper").astype({"actual": object})
        keys = zip(rows["series"], rows["model"], rows["target_time"], strict=True)
        values = zip(rows["upper"], rows["actual"].where(rows["actual"].notna(), None), strict=True)
        assert sorted(zip(keys, values, strict=True)) == sorted(oracle.rows().items())

    def teardown(self):
        if self.audit is None:
            return
        with self.audit as audit:
            self.sync()
            assert audit.pull()[0].result is None
            scored = [actual <= upper for upper, actual in self.oracle.rows().values() if actual]
            figures = audit.coverage([]).iloc[0]
            assert (figures["n"], figures["covered"]) == (len(scored), sum(scored))
            audit.check()
            rewritten = [r for r in self.rows.values() if r.upper != self.oracle.uppers[r.forecast]]
            told = audit.alerts().query("name == 'Source log'")["summary"]
            counts = told.str.extract(r"Rejected (\d+) row")[0].dropna().astype(int).tolist()
            assert counts == [len(rewritten)] * bool(rewritten)


@pytest.mark.parametrize(
    ("source", "store", "examples"),
    [
        ("sqlite", "sqlite", 3),
        pytest.param("sqlite", "postgresql", 6, marks=pytest.mark.slow),
        pytest.param("postgresql", "sqlite", 12, marks=pytest.mark.slow),
        pytest.param("postgresql", "postgresql", 6, marks=pytest.mark.slow),
        pytest.param("mariadb", "sqlite", 6, marks=pytest.mark.slow),
    ],
)
@pytest.mark.usefixtures("same_examples")
def test_the_store_ends_up_equal_to_the_table(request, monkeypatch, source, store, examples):
    monkeypatch.setattr(sync, "_ROWS_PER_PAGE", 7)
    names = itertools.count()

    def new_database(engine):
        if engine == "sqlite":
            return f"sqlite:///{next(names)}.db"
        server = request.getfixturevalue("postgres" if engine == "postgresql" else engine)
        return server.new_database()

    run_state_machine_as_test(
        lambda: LiveTable(new_database(source), new_database(store)),
        settings=settings(
            max_examples=examples,
            derandomize=True,
            stateful_step_count=30,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
