"""The little that PostgreSQL and Trino spell differently."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from .sql import double

# Kinds of column. An INSTANT has a zone or an offset, and a LOCAL_TIME has neither.
INSTANT, LOCAL_TIME, DATE = "instant", "local time", "date"
INTEGER, REAL, NUMBER, TEXT, BOOLEAN = "integer", "real", "number", "text", "boolean"
STAMPS, NUMBERS = (INSTANT, LOCAL_TIME, DATE), (INTEGER, REAL, NUMBER)

# By the name of a type, without its precision. Any other type is read as text.
KINDS = {
    "timestamp with time zone": INSTANT,
    **dict.fromkeys(("timestamp", "timestamp without time zone"), LOCAL_TIME),
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint"), INTEGER),
    **dict.fromkeys(("double", "double precision", "numeric", "decimal"), NUMBER),
    "date": DATE,
    "real": REAL,
    "boolean": BOOLEAN,
}


@dataclass(frozen=True)
class Dialect:
    """The texts are templates for `str.format`, most of which take one expression."""

    setup: Sequence[str]  # statements to run first
    text: str
    type_of: str
    instant_seconds: str  # since 1970, of a stamp with a zone
    local_seconds: str  # and of one without, as if it were UTC
    instant_literal: str
    shortest_digits: str  # of a 4-byte float, which is how a driver would hand it over
    minute_bits: str  # an aggregate: one bit for each minute that occurs
    keep_group: str  # takes a text and a pattern, and replaces each match by its first group
    checksum: Callable[[Mapping[str, str]], str]  # an aggregate, from each expression's kind


def _trino_checksum(kinds: Mapping[str, str]) -> str:
    """Trino's own hash of a row takes a blank for zero, and misses values that swap rows."""
    hashes = (
        f"to_ieee754_64(coalesce({double(column)}, nan()))"
        if kind in NUMBERS
        else f"xxhash64(to_utf8(coalesce(CAST({column} AS VARCHAR), '')))"
        for column, kind in kinds.items()
    )
    return f"to_hex(checksum(xxhash64(concat({', '.join(hashes)}))))"


DIALECTS = {
    "postgresql": Dialect(
        # Compiling these long expressions takes more time than it saves.
        setup=("SET LOCAL jit = off", "SET LOCAL standard_conforming_strings = on"),
        text="CAST({} AS TEXT)",
        type_of="CAST(pg_typeof({}) AS TEXT)",
        instant_seconds="date_part('epoch', {})",
        local_seconds="date_part('epoch', {})",
        instant_literal="TIMESTAMP WITH TIME ZONE '{}+00'",
        shortest_digits="CAST({} AS TEXT)",
        minute_bits="bit_or(CAST(1 AS BIGINT) << CAST({} AS INTEGER))",
        keep_group=r"regexp_replace({}, '{}', '\1', 'g')",
        checksum=lambda kinds: f"sum(hashtextextended(CAST(ROW({', '.join(kinds)}) AS TEXT), 0))",
    ),
    "trino": Dialect(
        setup=(),
        text="CAST({} AS VARCHAR)",
        type_of="typeof({})",
        instant_seconds="to_unixtime({})",
        local_seconds="to_unixtime(with_timezone(CAST({} AS TIMESTAMP(6)), 'UTC'))",
        instant_literal="TIMESTAMP '{} UTC'",
        shortest_digits="nullif(format('%s', {}), 'null')",
        minute_bits="bitwise_or_agg(bitwise_left_shift(CAST(1 AS BIGINT), CAST({} AS INTEGER)))",
        keep_group="regexp_replace({}, '{}', '$1')",
        checksum=_trino_checksum,
    ),
}
