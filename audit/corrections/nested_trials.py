"""The replays of one forecast's levels, nested as they would be served."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..array_types import Floats
from ..conformal.replay import Replay
from ..conformal.verdict import Verdict
from ..store.rows import FORECAST_KEY
from .backtest import Trial
from .pools import PooledTrial
from .serving import nested


@dataclass(frozen=True, kw_only=True)
class _NestedTrial(Trial):
    """Its verdict and suggestion stay those of the level alone, which is what gets approved."""

    alone: Trial
    bounds: Floats

    @cached_property
    def result(self) -> Replay:
        assert isinstance(self.alone.result, Replay)
        return replace(self.alone.result, lower=self.bounds[0], upper=self.bounds[1])

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return self.alone.verdicts

    @cached_property
    def suggestions(self) -> list[str]:
        return self.alone.suggestions


def nested_trials(levels: Sequence[Trial]) -> Sequence[Trial]:
    results = [trial.result for trial in levels if isinstance(trial.result, Replay)]
    if len(results) < 2:
        return levels
    names = [n for n in (*FORECAST_KEY, "lower", "upper") if any(n in t.log.rows for t in levels)]
    rows = {name: np.hstack([trial.log[name] for trial in levels]) for name in names}
    sizes = [len(result.lower) for result in results]
    counts = [bool(result.rule and result.rule.decimals == 0) for result in results]
    bounds, _ = nested(
        levels[0].log.catalog,
        pd.DataFrame(rows, copy=False),
        np.hstack([(result.lower, result.upper) for result in results]),
        np.hstack([result.corrected for result in results]),
        np.repeat(counts, sizes),
    )
    parts = np.split(bounds, np.cumsum(sizes)[:-1], axis=1)
    return [
        _NestedTrial(
            **{f.name: getattr(trial, f.name) for f in fields(trial)}, alone=trial, bounds=part
        )
        for trial, part in zip(levels, parts, strict=True)
    ]


def nested_members(pools: Sequence[PooledTrial]) -> list[list[Trial]]:
    """Each pool's `parts`, nested with those of the pools of their other levels."""
    by_method = defaultdict(list)
    for part in (part for pool in pools for part in pool.parts):
        by_method[part.recipe.method].append(part)
    nested_ones = {method: iter(nested_trials(parts)) for method, parts in by_method.items()}
    return [[next(nested_ones[pool.recipe.method]) for _ in pool.parts] for pool in pools]
