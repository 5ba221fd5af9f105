"""What a comparison of models concludes, and what a mere ranking cannot."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ..metrics.paired import BETTER, UNCLEAR, WORSE
from ..stats.design_effect import FEWEST_PERIODS
from .numbers import amount, counted, percent

_MOST_SENTENCES = 6
_NO_COMMON_GROUND = (
    "The models share no target and quantile. Choose others with --where, or compare their "
    "coverage with --reliability."
)


def verdict_words(row: Mapping[Any, Any], against: str) -> str:
    """For a rival's line of `compare --against`."""
    if row["verdict"] == UNCLEAR:
        return f"It is unclear whether {row['model']} is better than {against}"
    return f"{row['model']} is {row['verdict']} than {against}"


def evidence_words(row: Mapping[Any, Any], against: str, unit: str | None = None) -> str:
    if not row["n"]:
        return "No forecast that they share has its actual yet."
    if pd.isna(row["difference"]):
        return "Their WIS cannot be compared across units or infinite bands."
    shared = f"on {counted(row['n'], 'shared forecast')}"
    text = (
        f"Its WIS is {amount(row['wis'], unit)} and {against}'s {amount(row['wis_against'], unit)}"
    )
    if row["difference"] and pd.notna(row["skill"]):
        text += f", so {percent(abs(row['skill']))} {'lower' if row['skill'] > 0 else 'higher'}"
    if pd.isna(row["difference_low"]):
        return f"{text}, {shared}. A verdict takes {FEWEST_PERIODS} days with scored forecasts."
    ends = f"{amount(row['difference_low'])} to {amount(row['difference_high'], unit)}"
    return f"{text}, {shared}. The 95% interval of the difference is {ends}."


def conclusion(row: Mapping[Any, Any], against: str, unit: str | None = None) -> str:
    return f"{verdict_words(row, against)}. {evidence_words(row, against, unit)}"


def tally_words(verdicts: Sequence[str], against: str) -> str:
    counts = (f"{verdicts.count(verdict):,} {verdict}" for verdict in (BETTER, WORSE, UNCLEAR))
    return f"Against {against}: {', '.join(counts)}."


def conclusions(table: pd.DataFrame, against: str) -> list[str]:
    """A sentence for each rival's line, or for many lines their counts."""
    rivals, keys = table[table["model"] != against], _other_keys(table)
    if rivals.empty:
        return [_NO_COMMON_GROUND]
    if len(rivals) > _MOST_SENTENCES:
        chance = "Among equal models, chance alone decides up to one line in 20."
        pooled = " For one verdict per model, use --by model." * bool(keys)
        return [f"{tally_words(rivals['verdict'].tolist(), against)} {chance}{pooled}"]
    lines = []
    for row in rivals.to_dict("records"):
        scope = ", ".join(f"{key} {row[key]}" for key in keys if pd.notna(row[key]))
        lines.append(f"{scope}: " * bool(scope) + conclusion(row, against))
    return lines


def ranking_hints(table: pd.DataFrame, *, common: bool) -> list[str]:
    """For `compare` without a baseline, whose lowest WIS may not be the best model."""
    if table.empty:
        return [_NO_COMMON_GROUND] * common
    if "model" not in table:
        return []
    rivals = table.assign(quantiles=table["quantiles"].round(6)).groupby(
        [*(table[key] for key in _other_keys(table)), [0] * len(table)], dropna=False
    )
    if rivals.size().max() < 2:
        return []
    faults = {
        "forecast different targets": not table["same_targets"].all(),
        "give different quantiles": not common and rivals["quantiles"].nunique().max() > 1,
    }
    cure = "--against MODEL says whether a model is better, on common targets and quantiles."
    if unlike := " and ".join(fault for fault, holds in faults.items() if holds):
        return [f"These models {unlike}, so their WIS is not like for like. Use --common. {cure}"]
    return [f"This is a ranking, not a test. {cure}"]


def _other_keys(table: pd.DataFrame) -> Sequence[str]:
    names = list(table.columns)
    return [name for name in names[: names.index("n")] if name != "model"]
