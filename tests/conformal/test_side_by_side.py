"""Side by side, each track gets to the last bit what it gets alone."""

from dataclasses import replace

import numpy as np
import pytest
from replays import DAY, Log

from covaudit.conformal.bands import Bands
from covaudit.conformal.feedback import Timeline
from covaudit.conformal.recipe import Recipe
from covaudit.conformal.replay import replay
from covaudit.conformal.side_by_side import SideBySide

RECIPES = [
    Recipe(),
    Recipe(window=12, separate_tails=True),
    Recipe(method="aci", uncapped=True),
    Recipe(method="normalized", window=15, maximum=9),
]


def untidy(rng, tails):
    """Of any length and size, with gaps, zeros, zero-width rows, and late and revised actuals."""
    n, size = rng.choice([1, 3, 12, 40, 80]), rng.choice([1e-4, 1, 1, 1e6])
    target = (np.sort(rng.choice(n + 10, n, replace=False)) + rng.integers(-50, 50)) * DAY
    mid, half = rng.normal(2, 1, n), rng.choice([0, 1, 1, 2], n) * (rng.random() > 0.1)
    row = np.sort(rng.choice(n, rng.choice([0, n, n + n // 5])))
    known_at = np.maximum.accumulate(target[row] + rng.integers(0, 4, len(row)) * DAY)
    actual = (mid[row] + rng.normal(0, 2, len(row))).clip(min=rng.choice([0, -np.inf]))
    lower = (mid - half) * size if tails[0] else np.full(n, -np.inf)
    issued, versions = target - rng.integers(0, 6, n) * DAY, (row, known_at, actual * size)
    log = Log(target, issued, lower, (mid + half) * size, mid, tails, DAY, versions=versions)
    return replace(log, scale=rng.uniform(0.5, 2, n) * size)


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("tails", [(0.1, 0.1), (0, 0.2)])
def test_bounds_and_rules_are_those_of_each_track_alone(recipe, tails):
    rng = np.random.default_rng(len(recipe.method))
    logs = [untidy(rng, tails) for _ in range(30)]
    logs[7] = replace(logs[7], upper=logs[7].upper * 1e100)  # its squares must not reach the next
    track = np.arange(len(logs)).repeat([len(log.target) for log in logs])
    timeline = SideBySide.split(Timeline.joined([log.timeline() for log in logs]), track)
    together = replay(timeline, Bands.joined([log.bands() for log in logs]), recipe, step=DAY)
    rules = 0
    for number, log in enumerate(logs):
        alone, own = replay(log.timeline(), log.bands(), recipe, step=DAY), track == number
        for name in ("lower", "upper", "corrected", "capped", "score"):
            np.testing.assert_array_equal(getattr(together, name)[own], getattr(alone, name))
        if alone.rule:
            expected, rules = alone.rule.apply(log.bands(), log.target), rules + 1
            np.testing.assert_array_equal(together.under_rules[:, own], expected)
        else:
            assert np.isnan(together.under_rules[:, own][:, log.bands().correctable]).all()
    assert rules >= 3
