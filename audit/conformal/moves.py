"""How far a rule moves the bounds of some forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..array_types import Bools, Floats, Ints
from .bands import Bands
from .feedback import Categories
from .rule import BandRule
from .smoothing import ratio


class Move(NamedTuple):
    """By how much the "lower" and the "upper" bound rise on average, of those that a band has."""

    rise: dict[str, float]
    varies: bool  # from one forecast to the next

    def size(self, beside: "Move | None" = None) -> float:
        return sum(abs(by - (beside.rise[side] if beside else 0)) for side, by in self.rise.items())

    @property
    def widening(self) -> float:
        return self.rise.get("upper", 0) - self.rise.get("lower", 0)


class Forecasts:
    """The `chosen` forecasts of a log, on which to try rules. Its bounds have a line for each of
    the band's `sides`."""

    def __init__(self, bands: Bands, target_time: Ints, chosen: Bools) -> None:
        self.rows = np.flatnonzero(chosen)
        self.bands, self._target_time = bands.take(self.rows), target_time[self.rows]
        self.sides = list(compress(("lower", "upper"), bands.sides))

    @cached_property
    def raw(self) -> Floats:
        return np.compress(self.bands.sides, [self.bands.lower, self.bands.upper], axis=0)

    def under(self, rule: BandRule, bands: Bands | None = None) -> Floats:
        bounds = rule.apply(bands or self.bands, self._target_time)
        return np.compress(self.bands.sides, bounds, axis=0)

    def depends_on(self, column: str, rule: BandRule) -> bool:
        """Whether the rule would give other bounds without `point` or `scale`."""
        blank: dict[str, Any] = {column: None}
        without = self.under(rule, replace(self.bands, **blank))
        return not np.allclose(self.under(rule), without, rtol=1e-9, atol=0)

    def distance_between(self, rule: BandRule, other: BandRule) -> float:
        first, second = self.under(rule), self.under(other)
        differ = first != second  # which two infinite bounds do not
        return float(np.abs(first[differ] - second[differ]).sum())

    def distance_from(self, actual: Floats) -> float:
        """Of the raw bounds from the log's actuals. A band's middle stands in for a blank one."""
        actual = actual[self.rows]
        return float(np.abs(self.raw - np.where(np.isnan(actual), self.raw.mean(0), actual)).sum())


@dataclass(frozen=True)
class Moves:
    """The rise of each bound of some forecasts."""

    parts: Sequence[Forecasts]
    rise: Floats
    rule_number: Ints  # per forecast

    @staticmethod
    def under_one_rule(parts: Sequence[Forecasts], rule: BandRule) -> "Moves":
        rise = np.hstack([forecasts.under(rule) - forecasts.raw for forecasts in parts])
        return Moves(parts, rise, np.zeros(rise.shape[1], np.int64))

    @staticmethod
    def side_by_side(forecasts: Forecasts, under_rules: Floats, track: Ints) -> "Moves":
        """From a log's `Replay.under_rules`. Each rule has the number of its `track`."""
        bounds = np.compress(forecasts.bands.sides, under_rules[:, forecasts.rows], axis=0)
        return Moves([forecasts], bounds - forecasts.raw, track[forecasts.rows])

    @property
    def without_rule(self) -> set[int]:
        return set(self.rule_number[np.isnan(self.rise[0])].tolist())

    def in_widths(self) -> "Moves | None":
        """In shares of each band's width, if all have one."""
        widths = np.hstack([2 * forecasts.bands.terms["half_width"] for forecasts in self.parts])
        return replace(self, rise=self.rise / widths) if (widths > 0).all() else None

    def means(self, key: str | None) -> dict[int, tuple[Move, dict[str, Move]]]:
        """By rule, the mean move, and that for each value of the key."""
        means: dict[int, tuple[Move, dict[str, Move]]] = {
            number: (move, {}) for number, move in self._by(self.rule_number, self.rise).items()
        }
        if key:
            values = Categories.joined([forecasts.bands.keys[key] for forecasts in self.parts])
            given, count = values.codes >= 0, len(values.names)
            places, pairs = pd.factorize((self.rule_number * count + values.codes)[given])
            of_pairs = self._by(places, self.rise[:, given]).values()
            for pair, move in zip(pairs.tolist(), of_pairs, strict=True):
                means[pair // count][1][values.names[pair % count]] = move
        return means

    def _by(self, group: Ints, rise: Floats) -> dict[int, Move]:
        order = np.argsort(group, kind="stable")
        groups, starts, sizes = np.unique(group[order], return_index=True, return_counts=True)
        with np.errstate(invalid="ignore"):
            total, low, high = (
                reduce.reduceat(rise[:, order], starts, axis=1)
                for reduce in (np.add, np.minimum, np.maximum)
            )
            varies = np.asarray(high - low > 0.01 * np.maximum(high, -low)).sum(axis=0) > 0
        sides = self.parts[0].sides
        means = (dict(zip(sides, mean, strict=True)) for mean in (total / sizes).T.tolist())
        return dict(zip(groups.tolist(), map(Move, means, varies.tolist()), strict=True))


def subset_if_all_hours(rows: Bools, subset: Bools, *, track: Ints, hour: Ints) -> Bools:
    """For each track, the `subset` of its rows if that holds all their hours, and else the rows."""
    slot = 24 * track + hour
    lacks_an_hour = np.isin(track, track[rows][~np.isin(slot[rows], slot[subset])])
    return np.where(lacks_an_hour, rows, subset)


def sums_by_track(
    amounts: Sequence[Floats], track: Ints, tracks: int, widths: Floats | None = None
) -> Floats:
    """Per track, the sum of each of the amounts without its blanks; with `widths`, in those."""
    lines = np.array(amounts) if widths is None else ratio(np.array(amounts), widths)
    return np.array([np.bincount(track, line, tracks) for line in np.nan_to_num(lines)], float).T
