"""The little that PostgreSQL and Trino spell differently, and the scoring rules' SQL operations."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from ..stats.outcomes import Values

INSTANT, CLOCK, DATE = "instant", "clock", "date"  # a clock reading has no offset
INTEGER, REAL, NUMBER, TEXT, FLAG = "integer", "real", "number", "text", "flag"
STAMPS, NUMBERS = (INSTANT, CLOCK, DATE), (INTEGER, REAL, NUMBER)

# By the name of a type, without its precision. Any other is read as text.
KINDS = {
    "timestamp with time zone": INSTANT,
    **dict.fromkeys(("timestamp", "timestamp without time zone"), CLOCK),
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint"), INTEGER),
    **dict.fromkeys(("double", "double precision", "numeric", "decimal"), NUMBER),
    "date": DATE,
    "real": REAL,
    "boolean": FLAG,
}


def double(value: float | str) -> str:
    """A number, or an expression, as a double."""
    if isinstance(value, str):
        return f"CAST({value} AS DOUBLE PRECISION)"
    if math.isnan(value):
        return double("NULL")
    return double(f"'{float(value)!r}'".replace("inf", "Infinity"))


def literal(value: str | int | float) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return double(value) if isinstance(value, float) else str(value)


def among(column: str, values: Iterable[str | int | float | None]) -> str:
    distinct = set(values)
    given = sorted(literal(value) for value in distinct if value is not None)
    tests = [f"{column} IN ({', '.join(given)})"] * bool(given)
    return any_of([*tests, *[f"{column} IS NULL"] * (None in distinct)])


def any_of(tests: Iterable[str]) -> str:
    return f"({' OR '.join(tests) or 'FALSE'})"


def first_of(cases: Iterable[tuple[str, object]], otherwise: object = "NULL") -> str:
    whens = " ".join(f"WHEN {test} THEN {value}" for test, value in cases)
    return f"CASE {whens} ELSE {otherwise} END" if whens else str(otherwise)


@dataclass(frozen=True)
class Engine:
    """Each text is a template for one expression."""

    preparation: Sequence[str]
    text: str
    type_of: str
    seconds: Mapping[str, str]  # since 1970, by kind of stamp
    moments: Mapping[str, str]  # the other way, from an ISO time
    shortest_digits: str  # of a 4-byte float, which is how a driver would hand it over
    minute_bits: str
    checksum: Callable[[Sequence[tuple[str, str]]], str]  # of rows, in any order


def _postgresql_checksum(columns: Sequence[tuple[str, str]]) -> str:
    row = ", ".join(column for column, _ in columns)
    return f"sum(hashtextextended(CAST(ROW({row}) AS TEXT), 0))"


def _trino_checksum(columns: Sequence[tuple[str, str]]) -> str:
    """Trino's own hash of a row takes a blank for zero, and misses values that swap rows."""
    parts = (
        f"to_ieee754_64(coalesce({double(column)}, nan()))"
        if kind in NUMBERS
        else f"xxhash64(to_utf8(coalesce(CAST({column} AS VARCHAR), '')))"
        for column, kind in columns
    )
    return f"to_hex(checksum(xxhash64(concat({', '.join(parts)}))))"


ENGINES = {
    "postgresql": Engine(
        # Compiling these long expressions takes more time than it saves.
        preparation=("SET LOCAL jit = off", "SET LOCAL standard_conforming_strings = on"),
        text="CAST({} AS TEXT)",
        type_of="CAST(pg_typeof({}) AS TEXT)",
        seconds=dict.fromkeys(STAMPS, "date_part('epoch', {})"),
        moments={
            INSTANT: "TIMESTAMP WITH TIME ZONE '{}+00'",
            **dict.fromkeys((CLOCK, DATE), "TIMESTAMP '{}'"),
        },
        shortest_digits="CAST({} AS TEXT)",
        minute_bits="bit_or(CAST(1 AS BIGINT) << CAST({} AS INTEGER))",
        checksum=_postgresql_checksum,
    ),
    "trino": Engine(
        preparation=(),
        text="CAST({} AS VARCHAR)",
        type_of="typeof({})",
        seconds={
            INSTANT: "to_unixtime({})",
            **dict.fromkeys(
                (CLOCK, DATE), "to_unixtime(with_timezone(CAST({} AS TIMESTAMP(6)), 'UTC'))"
            ),
        },
        moments={INSTANT: "TIMESTAMP '{} UTC'", **dict.fromkeys((CLOCK, DATE), "TIMESTAMP '{}'")},
        shortest_digits="nullif(format('%s', {}), 'null')",
        minute_bits="bitwise_or_agg(bitwise_left_shift(CAST(1 AS BIGINT), CAST({} AS INTEGER)))",
        checksum=_trino_checksum,
    ),
}


class Sql:
    """`stats.outcomes.Operations` on expressions. A blank is NULL, and NaN has been made one."""

    @staticmethod
    def column(name: str) -> Values:
        return sa.literal_column(name, sa.Double)

    @staticmethod
    def text(expression: Values) -> str:
        """Both engines read this much of PostgreSQL's spelling."""
        dialect: Any = postgresql.dialect
        return str(expression.compile(dialect=dialect(), compile_kwargs={"literal_binds": True}))

    def count(self, holds: Values) -> Values:
        return self.first((holds, 1))

    def first(self, *cases: tuple[Values, int]) -> Values:
        return sa.case(*cases, else_=0)

    def where(self, holds: Values, then: Values, otherwise: Values) -> Values:
        return sa.case((holds, then), else_=otherwise)

    def maximum(self, one: Values, other: Values) -> Values:
        return self.where(one < other, other, one)  # PostgreSQL's GREATEST would skip a blank

    def isinf(self, values: Values) -> Values:
        return sa.func.abs(values) == self.column(double(math.inf))

    def isnan(self, values: Values) -> Values:
        return values.is_(None)

    def any(self, holds: Values) -> bool:
        return True
