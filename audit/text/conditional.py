"""Where conditional coverage falls short, in words."""

from typing import Any

import pandas as pd

from ..metrics.conditional import LOW, UNDER
from .names import some_of
from .numbers import counted, level_words, percent
from .states import slice_words


def cells_words(cells: pd.DataFrame, key: str) -> str:
    """The lowest cell and its figure, then how sure that is, then any others that are low."""
    ranked = cells.sort_values(["picp_active", "n_active"], ascending=[True, False])
    lowest, others = ranked.iloc[0], ranked[1:]
    under = ranked[ranked["verdict"] == UNDER]
    parts = []
    if lowest["verdict"] != UNDER:
        doubt = _doubt(lowest, among=len(cells))
        parts.append(f"Lowest {_location(ranked[:1], key)}: {_figure(lowest)}, {doubt}.")
        if lowest["verdict"] != LOW and len(low := others[others["verdict"] == LOW][:1]):
            parts.append(f"Low {_location(low, key)}: {_figure(low.iloc[0])}.")
    if len(under):
        figure = _figure(under.iloc[0])
        if len(under) > 1:
            figure = f"as low as {figure} {_location(under[:1], key)}"
        parts.append(f"Under target {_location(under, key)}: {figure}, which is beyond chance.")
    return " ".join(parts)


def zero_width_words(cells: pd.DataFrame, with_zero_width: pd.DataFrame, key: str) -> str:
    """What `cells` leave out. The others are the same cells with those rows counted."""
    whole = with_zero_width.set_index("value")
    shown = cells.set_index("value").reindex(whole.index)
    rows = whole["n_active"] - shown["n_active"].fillna(0)
    misses = _misses(whole) - _misses(shown).fillna(0)
    if not rows.any():
        return ""
    words = f" Left out: {counted(int(rows.sum()), 'zero-width row')}"
    if not misses.any():
        return f"{words}, all covered."
    worst = _location(pd.DataFrame({"value": [misses.idxmax()]}), key)
    return (
        f"{words} with {counted(int(misses.sum()), 'miss', 'misses')}, "
        f"{int(misses.max()):,} of them {worst}."
    )


def _misses(cells: pd.DataFrame) -> "pd.Series[float]":
    return (cells["n_active"] * (1 - cells["picp_active"])).round()


def _location(cells: pd.DataFrame, key: str) -> str:
    values = cells["value"].tolist()
    if key == "width_bin":
        return f"in fifth{'s' * (len(values) > 1)} {some_of(values)}"
    return slice_words([f"{key}={value}" for value in values])


def _figure(cell: Any) -> str:
    return f"{percent(cell['picp_active'])} of {cell['n_active']:,}"


def _doubt(cell: Any, among: int) -> str:
    target = level_words(cell["level"])
    if cell["picp_active"] >= cell["level"]:
        return f"which meets the target of {target}"
    interval = f"95% interval {percent(cell['picp_low'])} to {percent(cell['picp_high'])}"
    chance = f"which for the lowest of {among:,} may be chance"
    doubt = "on too few days to be sure" if cell["verdict"] == LOW else chance
    return f"against {target}, {doubt} ({interval})"
