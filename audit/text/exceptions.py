"""Backtests and the exception register in words."""

import pandas as pd

from ..metrics.exceptions import EXPLAINED
from .numbers import UNKNOWN, counted, size_text


def basel_words(zone: str, exceptions: int, rows: int, level: float) -> str:
    return (
        f"{zone.capitalize()} zone: {counted(exceptions, 'exception')} in "
        f"{counted(rows, 'observation')}, against {rows * (1 - level):,.1f} expected."
    )


def register_summary(table: pd.DataFrame) -> str:
    """Of a table of `exceptions`."""
    explained, misses = int((table["status"] == EXPLAINED).sum()), int(table["misses"].sum())
    holding = f" with {counted(misses, 'miss', 'misses')}" if misses > len(table) else ""
    return f"{counted(len(table), 'exception')}{holding}: {explained:,} explained."


def size_texts(table: pd.DataFrame) -> list[str]:
    """For each of `exceptions`. A set has no such size."""
    lines = table[["side", "size", "energy", "unit"]].fillna({"side": "", "unit": ""})
    return [
        size_text(*sizes) if side else UNKNOWN for side, *sizes in lines.itertuples(index=False)
    ]
