"""The replays of one forecast's levels, nested as they would be served."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from itertools import chain

import pandas as pd

from .. import frames
from ..array_types import Floats
from ..conformal.replay import Replay
from ..conformal.side_by_side import consecutive_slices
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
    rows = frames.concat(map(partial(_served_rows, names), levels, results))
    served = rows[["served_lower", "served_upper"]].to_numpy().T
    flags = rows["has_rule"].to_numpy(), rows["counts"].to_numpy()
    bounds, _ = nested(levels[0].log.catalog, rows, served, *flags)
    parts = (bounds[:, part] for part in consecutive_slices(len(r.lower) for r in results))
    return [
        _NestedTrial(
            **{f.name: getattr(trial, f.name) for f in fields(trial)}, alone=trial, bounds=part
        )
        for trial, part in zip(levels, parts, strict=True)
    ]


def _served_rows(names: Sequence[str], trial: Trial, result: Replay) -> pd.DataFrame:
    served = {
        "served_lower": result.lower,
        "served_upper": result.upper,
        "has_rule": result.corrected,
        "counts": bool(result.rule and result.rule.decimals == 0),
    }
    return pd.DataFrame({name: trial.log[name] for name in names} | served, copy=False)


def nested_members(pools: Sequence[PooledTrial]) -> list[Iterator[Trial]]:
    """Each pool's `parts`, nested with those of the pools of their other levels."""
    by_method = defaultdict(list)
    for part in (part for pool in pools for part in pool.parts):
        by_method[part.recipe.method].append(part)
    served: dict[int, Trial] = {}  # by the identity of the part
    for parts in chain.from_iterable(map(_with_series_in_common, by_method.values())):
        served |= zip(map(id, parts), nested_trials(parts), strict=True)
    return [(served[id(part)].transient() for part in pool.parts) for pool in pools]


def _with_series_in_common(parts: Sequence[Trial]) -> list[list[Trial]]:
    """The parts in groups whose ranges of series do not overlap, so that few are nested at once."""
    groups: list[list[Trial]] = []
    reached = -1
    series = [[track.series_id for track in part.log.tracks] for part in parts]
    for ids, part in sorted(zip(series, parts, strict=True), key=lambda pair: min(pair[0])):
        if min(ids) > reached:
            groups.append([])
        groups[-1].append(part)
        reached = max(reached, *ids)
    return groups
