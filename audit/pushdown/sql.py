"""Pieces of SQL that PostgreSQL and Trino spell alike."""

import math
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.sql.compiler import SQLCompiler

from ..stats.outcomes import Values


def double(value: float | str) -> str:
    """A number, or an expression, as a double. NaN becomes NULL."""
    if isinstance(value, str):
        return f"CAST({value} AS DOUBLE PRECISION)"
    if math.isnan(value):
        return double("NULL")
    return double(f"'{float(value)!r}'".replace("inf", "Infinity"))


INFINITY, NO_NUMBER = double(math.inf), double(math.nan)
NAN = double("'NaN'")  # equal to itself in PostgreSQL, and to nothing in Trino


def finite(number: str) -> str:
    """NULL in place of an infinity."""
    return case_when([(f"abs({number}) < {INFINITY}", number)])


def literal(value: str | int | float) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return double(value) if isinstance(value, float) else str(value)


def is_in(column: str, values: Iterable[str | int | float | None]) -> str:
    """Unlike SQL's IN, a None among the values matches NULL."""
    distinct = set(values)
    literals = sorted(literal(value) for value in distinct if value is not None)
    tests = [f"{column} IN ({', '.join(literals)})"] if literals else []
    return any_of([*tests, f"{column} IS NULL"] if None in distinct else tests)


def any_of(tests: Iterable[str]) -> str:
    return f"({' OR '.join(tests) or 'FALSE'})"


def case_when(cases: Iterable[tuple[str, object]], otherwise: object = "NULL") -> str:
    """The value of the first test that holds."""
    whens = " ".join(f"WHEN {test} THEN {value}" for test, value in cases)
    return f"CASE {whens} ELSE {otherwise} END" if whens else str(otherwise)


def over(partition: Iterable[str], order: Iterable[str] = ()) -> str:
    order_by = ", ".join(order)
    return f"OVER (PARTITION BY {', '.join(partition)}{order_by and f' ORDER BY {order_by}'})"


def with_columns(query: str, **columns: str) -> str:
    """The query's rows with more columns, which are computed from those that it has."""
    added = ", ".join(f"{expression} AS {name}" for name, expression in columns.items())
    return f"SELECT r.*, {added} FROM ({query}) r"


class _FormulaCompiler(SQLCompiler):
    def visit_truediv_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        """A division by zero gives a blank. In PostgreSQL it would fail the whole query."""
        left, right = (self.process(side, **options) for side in (binary.left, binary.right))
        return f"{left} / nullif({double(right)}, 0)"


class SqlOperations:
    """`stats.outcomes.Operations` on SQL expressions, in which a blank is NULL."""

    @staticmethod
    def column(name: str) -> Values:
        return sa.literal_column(name, sa.Double)

    @staticmethod
    def text(expression: Values) -> str:
        options = {"literal_binds": True}
        return str(_FormulaCompiler(DefaultDialect(), expression, compile_kwargs=options))

    def count(self, holds: Values) -> Values:
        return self.first((holds, 1))

    def first(self, *cases: tuple[Values, int]) -> Values:
        return sa.case(*cases, else_=0)

    def where(self, holds: Values, then: Values, otherwise: Values) -> Values:
        return sa.case((holds, then), else_=otherwise)

    def maximum(self, left: Values, right: Values) -> Values:
        return self.where(left < right, right, left)  # PostgreSQL's GREATEST would skip a blank

    def isinf(self, values: Values) -> Values:
        return sa.func.abs(values) == self.column(INFINITY)

    def isnan(self, values: Values) -> Values:
        return values.is_(None) | values.is_not_distinct_from(self.column(NAN))

    def any(self, holds: Values) -> bool:
        return True
