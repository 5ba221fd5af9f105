"""Sentences on periods, reserves and what corrections saved."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from .metrics import total_text
from .numbers import counted

_EVEN = 0.9  # February has this share of the rows of March, or a little more


def reserve_notes(table: pd.DataFrame) -> list[str]:
    notes = []
    if thin := int(table["thin"].sum()):
        notes.append(
            f"Too few rows for this reliability in {counted(thin, 'line')}: what was needed there "
            "is the largest error seen, and a longer log may need more."
        )
    if middle := int(table["from_middle"].sum()):
        notes.append(
            f"Margins are from the band's middle in {counted(middle, 'row')} with neither a point "
            "forecast nor a median."
        )
    if (table["n"] == 0).any():
        notes.append("A band with an open side has no margins unless a point forecast is logged.")
    return notes


def misses_change(figures: Mapping[Any, Any]) -> str:
    """From a receipt's figures: how far actuals lay outside the band in all, before and after."""
    changes = []
    for name in ("shortfall", "surplus"):
        if pd.notna(figures[f"{name}_before"]) and pd.notna(figures[f"{name}_after"]):
            sides = (total_text(name, figures, figures["unit"], s) for s in ("_before", "_after"))
            changes.append("{} from {} to {}".format(name, *sides))
    return f"It took the {', and the '.join(changes)}." if changes else ""


def delivery_words(table: pd.DataFrame) -> tuple[str, str]:
    """The answer of a review, and a line on the period before."""
    period, before = table.iloc[0][["period", "period_before"]]
    if not (judged := table["delivered"].count()):
        return f"Nothing was scored in {period}", "Choose another period."
    answer = f"{period}: {table['delivered'].sum():,} of {counted(judged, 'track')} delivered"
    detail = f"Nothing was scored in {before}."
    if earlier := table["delivered_before"].count():
        detail = f"In {before}, {table['delivered_before'].sum():,} of {earlier:,} did."
    return (
        f"{answer} {'its' if judged == 1 else 'their'} floor",
        f"{detail} {_cost_words(table)}".strip(),
    )


def uneven_words(table: pd.DataFrame) -> str:
    """A warning where a review's totals differ because one period has far more rows."""
    period, before = table.iloc[0][["period", "period_before"]]
    now, earlier = table[["n", "n_before"]].sum()
    if not 0 < min(now, earlier) < _EVEN * max(now, earlier):
        return ""
    return (
        f"The totals are not like for like: {period} has {counted(now, 'scored row')} and "
        f"{before} has {earlier:,}."
    )


def _cost_words(table: pd.DataFrame) -> str:
    """Two models or levels of one series price the same misses twice, so those have no total."""
    priced = table[table["cost"].notna()]
    if (
        priced.empty
        or not priced["series"].is_unique
        or priced["currency"].nunique(dropna=False) > 1
    ):
        return ""
    sums = priced[["cost", "cost_before"]].sum(skipna=False).to_dict()
    sums["currency"] = priced["currency"].iloc[0]
    now, before = (total_text("cost", sums, None, suffix) for suffix in ("", "_before"))
    scope = "" if len(priced) == len(table) else f" of the {len(priced):,} with prices"
    return (
        f"The cost{scope} was {now}{f', against {before}' * bool(pd.notna(sums['cost_before']))}."
    )
