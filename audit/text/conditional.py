"""Where conditional coverage falls short, in words."""

import pandas as pd

from ..metrics.conditional import LOW, UNDER
from .numbers import percent
from .states import slice_words, some_of


def cells_words(cells: pd.DataFrame, key: str) -> str:
    """The lowest cell comes first, even where it is too small to be called under target."""

    def location(subset: pd.DataFrame) -> str:
        values = subset["value"].tolist()
        if key == "width_bin":
            return f"in fifth{'s' * (len(values) > 1)} {some_of(values)}"
        return slice_words([f"{key}={value}" for value in values])

    def figure(subset: pd.DataFrame) -> str:
        worst = subset.iloc[0]
        lowest = "as low as " * (len(subset) > 1)
        return f"{lowest}{percent(worst['picp_active'])} of {worst['n_active']:,}"

    ranked = cells.sort_values(["picp_active", "n_active"], ascending=[True, False])
    lowest = ranked[ranked["verdict"].isin([LOW, UNDER])][:1]
    under = ranked[ranked["verdict"] == UNDER]
    parts = []
    if (lowest["verdict"] == LOW).any():
        parts.append(f"Lowest {location(lowest)}: {figure(lowest)}, on too few days to be sure.")
    if not under.empty:
        parts.append(f"Under target {location(under)}: {figure(under)}.")
    return " ".join(parts) or f"None of the {len(cells):,} is clearly under target."
