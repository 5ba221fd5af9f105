"""A load's rules on rows, as a chain of SQL steps: what is rejected, repeated or revised.

Roll-ups and fetched rows come through the same steps, so they agree. A load lets the first of two
contradicting rows stand. A table has no first row, so here neither does.
"""

import math
from collections.abc import Sequence
from enum import IntEnum

from ..ingest.mapping.bands import Band
from ..times import DAY, NO_TIME
from .clock import Clock
from .dialects import DATE, TEXT, any_of, double, first_of
from .levels import Shares
from .table import Table

BOUNDS = ("low", "high", "served_low", "served_high")
_INFINITY = double(math.inf)


class Fate(IntEnum):
    """What becomes of one band of one row."""

    COUNTED = 0
    DISPUTED = 1  # counted, but without its actual
    ABSENT = 2  # the row gives no such band
    REPEATED = 3
    CLASHING = 4
    BLANK_BOUND = 5
    NO_LEVEL = 6
    NO_MODEL = 7
    BAD_ACTUAL = 8
    BAD_STAMP = 9
    SKIPPED_TIME = 10
    AMBIGUOUS_TIME = 11
    NO_TARGET = 12
    BAD_NAME = 13


REASONS = {
    Fate.DISPUTED: "Rows give different actuals for this time, so its forecasts stay pending. If "
    "these are revisions, map known_at; if they are different series, map the column that says so.",
    Fate.CLASHING: "Rows give this forecast different bounds or groups, and none is counted. Map "
    "the column that tells them apart: series, model, horizon, issued_at or case.",
    Fate.BLANK_BOUND: "A bound is blank, but the band has two sides.",
    Fate.NO_LEVEL: "The level is blank, is not a level, or disagrees with the quantiles.",
    Fate.NO_MODEL: "The model is blank.",
    Fate.BAD_ACTUAL: "The actual is not finite.",
    Fate.BAD_STAMP: "The time that it was issued or known is not between 1800 and 2200.",
    Fate.SKIPPED_TIME: "The clock skips this time in the source's zone. Check its timezone.",
    Fate.AMBIGUOUS_TIME: "The clock shows this time twice, and nothing says which pass is meant. "
    "Keep the stamps with their zone.",
    Fate.NO_TARGET: "The target time is blank, or not between 1800 and 2200.",
    Fate.BAD_NAME: "The series is blank, or a name is too long.",
}


class Sifting:
    """The rows that meet a condition. Each step selects from the one before, as `r`."""

    def __init__(self, table: Table, shares: Shares, clock: Clock, condition: str) -> None:
        self.table, self.clock, self._shares, self._plan = table, clock, shares, table.plan
        self.keys = [f"k{place}" for place in range(len(table.keys))]
        self.series = self.keys[: len(table.series)]
        self._tracks = self.keys[: len(table.tracks)]
        self._bands = list(enumerate(table.plan.bands))
        self.lacks_horizon = self._lacks_horizon()
        self._rows = self._judged(self._placed(self._typed(condition)))

    def _column(self, role: str) -> str | None:
        return self._plan.columns[role][0] if role in self._plan.columns else None

    def _text(self, key: str) -> str:
        return f"coalesce(trim({self.table.engine.text.format(key)}), '')"

    def _is_blank(self, name: str) -> str:
        return f"{self._text(self.keys[self.table.keys.index(name)])} = ''"

    def _lacks_horizon(self) -> str:
        """Whether a row's horizon follows from its issue time."""
        plan = self._plan
        if not plan.has("issued_at") or all(band.horizon for band in plan.bands):
            return "FALSE"
        name = self._column("horizon")
        return self._is_blank(name) if name else str(not plan.constants.get("horizon")).upper()

    def _number(self, role: str) -> str:
        return self.table.number(
            self.table.cells({}, 0).name_of(role) if self._plan.has(role) else None
        )

    def _case(self, name: str) -> str:
        own = self.table.name(name)
        return self._text(own) if self.table.kind(name) == TEXT else own

    def _typed(self, condition: str) -> str:
        table, no_time = self.table, "CAST(NULL AS BIGINT)"
        issued, known, case, tag = map(
            self._column, ("issued_at", "known_at", "case", "correction")
        )
        unreadable = any_of(
            f"({table.column(name)} IS NOT NULL AND {table.seconds(name)} IS NULL)"
            for name in filter(None, (issued, known))
        )
        no_text = table.engine.text.format("''")
        columns = {
            **dict(zip(self.keys, map(table.name, table.keys), strict=True)),
            "shape": self._shares.shape,
            "case_key": self._case(case) if case else no_text,
            "tag": table.name(tag) if tag else no_text,
            "stamp": f"{table.seconds(table.target)} - {table.back}",
            "issued_stamp": table.seconds(issued) if issued else no_time,
            "known_stamp": table.seconds(known) if known else no_time,
            "unreadable": unreadable,
            **{role: self._number(role) for role in ("actual", "scale")},
            **{role: self._number(role) for role in ("served_lower", "served_upper")},
        }
        for place, band in self._bands:
            columns[f"lower{place}"] = table.number(band.lower)
            columns[f"upper{place}"] = table.number(band.upper)
            columns[f"point{place}"] = (
                table.number(band.point) if band.point else self._number("point")
            )
        selected = ", ".join(f"{value} AS {name}" for name, value in columns.items())
        return f"SELECT {selected} FROM {table.rows} WHERE {condition}"

    def _placed(self, rows: str) -> str:
        """Stamps become instants."""
        table, clock = self.table, self.clock
        issued, known = "issued_stamp", "known_stamp"
        skipped, ambiguous, target = "FALSE", [], "stamp"
        if (name := self._column("issued_at")) and not table.is_instant(name):
            ambiguous.append(f"({self.lacks_horizon} AND {clock.is_repeated(issued)})")
            issued = clock.instant(issued)
        if (name := self._column("known_at")) and not table.is_instant(name):
            known = clock.instant(known, second_pass=True)
        if not table.is_instant(table.target):
            target = clock.instant("stamp")
            # A day whose midnight the clock skips is a day all the same.
            skipped = f"({clock.is_skipped('stamp')} AND stamp % {DAY} <> 0)"
            if clock.goes_back and table.kind(table.target) != DATE:
                second, unsure = self._passes()
                later = clock.instant("stamp", second_pass=True)
                target = first_of([(f"{clock.is_repeated('stamp')} AND {second}", later)], target)
                ambiguous.append(f"({clock.is_repeated('stamp')} AND {unsure})")
        faults = [
            ("unreadable", Fate.BAD_STAMP),
            (f"abs(actual) = {_INFINITY}", Fate.BAD_ACTUAL),
            (skipped, Fate.SKIPPED_TIME),
            (any_of(ambiguous), Fate.AMBIGUOUS_TIME),
        ]
        return step(
            rows,
            target=target,
            issued=f"coalesce({issued}, {NO_TIME})",
            known=f"coalesce({known}, {NO_TIME})",
            row_fault=first_of(faults),
        )

    def _passes(self) -> tuple[str, str]:
        """Which of two rows in the repeated hour is the second, and whether that is in doubt.

        Both lie in the same local hour, so it only matters that all tracks order them alike.
        """
        same = [*self._tracks, "shape", "case_key", "stamp"]
        same.append(first_of([(self.lacks_horizon, "issued_stamp")]))
        order = "issued_stamp, actual, lower0, upper0"
        return (
            f"row_number() OVER (PARTITION BY {', '.join(same)} ORDER BY {order}) % 2 = 0",
            f"actual IS NULL AND count(actual) {self._over('stamp')} > 0",
        )

    def _over(self, time: str) -> str:
        return f"OVER (PARTITION BY {', '.join([*self.series, time, 'case_key'])})"

    def _quantile(self, band: Band, side: int) -> str:
        if band.quantiles:
            return double(band.quantiles[side])
        shapes = enumerate(self._shares.quantiles)
        return first_of(((f"shape = {i}", double(q[side])) for i, q in shapes), double(math.nan))

    def _bounds(self, place: int, band: Band) -> list[str]:
        """The band's BOUNDS. The open side of a one-sided band is infinite, whatever is logged."""

        def closed(lower: str, upper: str) -> list[str]:
            return [
                first_of([(f"{self._quantile(band, 0)} = 0", f"-{_INFINITY}")], lower),
                first_of([(f"{self._quantile(band, 1)} = 1", _INFINITY)], upper),
            ]

        served = [double(math.nan)] * 2
        if not band.is_quantile and (
            self._plan.has("served_lower") or self._plan.has("served_upper")
        ):
            logged = "coalesce(served_lower, served_upper) IS NOT NULL"
            served = [first_of([(logged, one)]) for one in closed("served_lower", "served_upper")]
        return [*closed(f"lower{place}", f"upper{place}"), *served]

    def _band_fate(self, place: int, band: Band) -> str:
        sides = ((band.lower, f"lower{place}"), (band.upper, f"upper{place}"))
        given = any_of(f"{own} IS NOT NULL" for name, own in sides if name in self._plan.header)
        low, high, served_low, served_high = (f"({b} IS NULL)" for b in self._bounds(place, band))
        faults = [
            (f"NOT {given}", Fate.ABSENT),
            ("FALSE" if band.quantiles else "shape < 0", Fate.NO_LEVEL),
            (f"{low} OR {high} OR {served_low} <> {served_high}", Fate.BLANK_BOUND),
        ]
        if model := self._column("model"):
            faults.insert(1, (self._is_blank(model), Fate.NO_MODEL))
        return first_of(faults, Fate.COUNTED)

    def _judged(self, rows: str) -> str:
        """A row with a bad band and no good one supplies nothing, not even its actual."""
        rows = step(rows, **{f"fate{i}": self._band_fate(i, band) for i, band in self._bands})
        good = any_of(f"fate{i} = {Fate.COUNTED}" for i, b in self._bands if not b.is_quantile)
        bad = [(f"fate{i} > {Fate.ABSENT}", f"fate{i}") for i, _ in self._bands]
        fault = f"coalesce(row_fault, {first_of([(good, 'NULL'), *bad])})"
        return step(rows, fault=fault, offered=first_of([(f"{fault} IS NULL", "actual")]))

    def with_actuals(self) -> str:
        """Each row with the `settled` actual of its series and time, whichever row gave it."""
        rows, newest, over = self._rows, "offered", self._over("target")
        if self._plan.has("known_at"):
            rank = first_of(
                [("offered IS NULL", "NULL"), (f"known = {NO_TIME}", -(2**62))], "known"
            )
            rows = step(rows, is_newest=f"{rank} = max({rank}) {over}")
            newest = first_of([("is_newest", "offered")])
        rows = step(rows, least_actual=f"min({newest}) {over}", most_actual=f"max({newest}) {over}")
        settled = first_of([("least_actual = most_actual", "least_actual")])
        return step(rows, settled=settled, disputed="least_actual < most_actual")

    def forecasts(self, *, with_actuals: bool) -> str:
        """One row for each band of each row, with its `fate`."""
        rows = self.with_actuals() if with_actuals else self._rows
        if len(self._bands) == 1:
            rows = step(rows, band="0")
        else:
            places = ", ".join(f"({place})" for place, _ in self._bands)
            rows = f"SELECT r.*, band FROM ({rows}) r CROSS JOIN (VALUES {places}) bands (band)"

        def of_band(values: Sequence[str]) -> str:
            cases = ((f"band = {place}", value) for place, value in enumerate(values[:-1]))
            return first_of(cases, values[-1])

        names = (*BOUNDS, "low_quantile", "high_quantile", "point", "band_fate")
        facts = (
            [
                *self._bounds(i, b),
                self._quantile(b, 0),
                self._quantile(b, 1),
                f"point{i}",
                f"fate{i}",
            ]
            for i, b in self._bands
        )
        rows = step(rows, **dict(zip(names, map(of_band, zip(*facts, strict=True)), strict=True)))
        absent = f"band_fate = {Fate.ABSENT} AND row_fault IS NULL"
        rows = step(rows, own_fate=first_of([(absent, Fate.ABSENT)], "coalesce(fault, band_fate)"))
        return step(rows, fate=self._fate(disputed="disputed" if with_actuals else "FALSE"))

    def _fate(self, *, disputed: str) -> str:
        same = [*self.series, "target", "case_key", *self._tracks[len(self.series) :]]
        same += ["shape", "band", "issued", "own_fate"]
        content: Sequence[str] = [*BOUNDS, *self.keys[len(self._tracks) :]]
        over = f"OVER (PARTITION BY {', '.join(same)} ORDER BY {', '.join(content)})"
        fates = [
            (f"own_fate <> {Fate.COUNTED}", "own_fate"),
            (f"rank() {over} > 1 OR cume_dist() {over} < 1", Fate.CLASHING),
            (f"row_number() {over} > 1", Fate.REPEATED),
            (disputed, Fate.DISPUTED),
        ]
        return first_of(fates, Fate.COUNTED)


def step(rows: str, **added: str) -> str:
    columns = ", ".join(f"{value} AS {name}" for name, value in added.items())
    return f"SELECT r.*, {columns} FROM ({rows}) r"
