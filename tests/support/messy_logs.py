"""Awkward logs and every kind of recipe, for property tests of the corrections."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from replays import DAY, HOUR, Log

from covaudit.conformal.methods import INTERVAL_METHODS
from covaudit.conformal.recipe import Recipe


@st.composite
def messy_logs(draw):
    """Gaps, late and revised actuals, zero-width and crossed rows, any lead and shape of band."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    step = draw(st.sampled_from([HOUR, 6 * HOUR, DAY, 7 * DAY]))
    n = 800 if step == HOUR else 220
    target = np.sort(rng.choice(n + 20, n, replace=False)) * step
    batch = step * draw(st.sampled_from([1, 4, 24]))
    issued = target // batch * batch - step * draw(st.integers(0, 5))
    mid = rng.normal(draw(st.sampled_from([0, 6])), 1, n)
    half = rng.choice([0, -0.2, 1, 1.5, 2, 2.5], n, p=[0.05, 0.03, 0.23, 0.23, 0.23, 0.23])
    tails = draw(st.sampled_from([(0.1, 0.1), (0.05, 0.2), (0, 0.1), (0.2, 0)]))
    row = np.sort(np.append(rng.choice(n, n - 10, replace=False), rng.choice(n, 30)))
    late = pd.Series(rng.integers(0, 4 * step, len(row)) * (rng.random(len(row)) < 0.4))
    return Log(
        target,
        issued,
        mid - half if tails[0] else np.full(n, -np.inf),
        mid + half if tails[1] else np.full(n, np.inf),
        mid,
        tails,
        step,
        point=draw(st.sampled_from([None, mid + rng.normal(0, 0.2, n)])),
        scale=draw(st.sampled_from([None, rng.uniform(0.5, 2, n)])),
        group=rng.choice([0.5, 1, 3], n, p=[0.6, 0.35, 0.05]),
        versions=(
            row,
            target[row] + step + late.groupby(row).cumsum().to_numpy(),
            (mid[row] + rng.normal(0, 1.5, len(row))).round(1),
        ),
    )


RECIPES = [
    *(Recipe(method=name, by=by) for name in INTERVAL_METHODS for by in (None, "group")),
    Recipe(method="aci", by="hour", uncapped=True),
    Recipe(method="aci", by="group", only=["1.0"], separate_tails=True),
    Recipe(pooled=True),
    Recipe(method="weighted", weight="group"),
    Recipe(method="split", aci=True, minimum=-1, maximum=8),
]
RECIPE_CASES = [
    pytest.param(
        recipe,
        id=f"{recipe.method}-{recipe.by or recipe.weight}",
        marks=[pytest.mark.slow] * bool(recipe.by and recipe.method != "aci"),
    )
    for recipe in RECIPES
]
