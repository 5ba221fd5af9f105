"""The section on the logged quantiles, which the Track and Compare pages share."""

import pandas as pd

from covaudit.charts.quantiles import quantile_chart
from covaudit.text.numbers import level_words, percent

from .. import widgets


def render(table: pd.DataFrame, name: str) -> None:
    """`table` is `quantiles` by model, and `name` that of its download."""
    if table.empty:
        return
    detail = f"{_finding(table)} A triangle is off beyond chance. Upright lines are intervals."
    widgets.section_with_download("Each logged quantile", detail, table, name)
    widgets.chart(quantile_chart, table, alt="The share of actuals under each logged quantile")


def _finding(table: pd.DataFrame) -> str:
    off = table[table["off"]]
    if off.empty:
        return "No quantile is clearly off."
    nearest = off["quantile"].clip(off["under"], off["at_most"])
    place = int((nearest - off["quantile"]).abs().argmax())
    worst, share = off.iloc[place], nearest.iloc[place]
    whose = f"{worst['model']}'s" if table["model"].nunique() > 1 else "the"
    return (
        f"Off: {len(off):,} of {len(table):,}. Furthest is {whose} "
        f"{level_words(worst['quantile'])} quantile, too "
        f"{'high' if share > worst['quantile'] else 'low'}: {percent(share)} of "
        f"{worst['n']:,} actuals stayed under it."
    )
