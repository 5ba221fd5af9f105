"""Split conformal prediction tried many times on one track's own scores."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..array_types import Array, Floats, Ints
from .planning import ranks
from .rank import conformal_quantile

_MOST_SPLITS, _FEWEST_SPLITS, _SCORES_DRAWN = 1000, 100, 10_000_000


@dataclass(frozen=True)
class Splits:
    """Each split calibrates on `size` scores, and is measured on `tested` others."""

    scores: Floats  # in time order
    level: float
    size: int
    tested: int

    @property
    def count(self) -> int:
        affordable = _SCORES_DRAWN // (self.size + self.tested)
        return min(max(affordable, _FEWEST_SPLITS), _MOST_SPLITS)

    def shuffled(self, rng: np.random.Generator) -> Floats:
        """Each split's coverage. Shuffling makes any scores exchangeable: the guarantee holds."""
        return np.array([self._coverage(*split) for split in self._draws(rng)])

    def in_time_order(self, informed_from: Ints) -> Floats:
        """The same for runs of consecutive scores, spread evenly over the track's history.

        `informed_from` is as `first_informed` gives it.
        """
        starts = informed_from[self.size - 1 :]
        possible = np.flatnonzero(starts + self.tested <= len(self.scores))
        chosen = possible[:: max(len(possible) // self.count, 1)]
        return np.array(
            [
                self._coverage(slice(first, first + self.size), slice(start, start + self.tested))
                for first, start in zip(chosen, starts[chosen], strict=True)
            ]
        )

    def by_group(
        self, group: Ints, rng: np.random.Generator, *, fall_back: bool
    ) -> tuple[Floats, Floats, Floats]:
        """Per group, over shuffled splits: coverage under one shared threshold, coverage under
        the group's own (Mondrian), and the share of splits in which it was too small for that.

        A group that is too small takes the shared threshold if `fall_back`, else an infinite one.
        """
        groups = int(group.max()) + 1
        rank_for = ranks(np.arange(self.size + 1), self.level)
        order = np.lexsort((self.scores, group))
        place = np.argsort(order)
        tested, shared_hits, mondrian_hits, too_small = np.zeros((4, groups))
        for calibration, test in self._draws(rng):
            shared = conformal_quantile(self.scores[calibration], 1 - self.level)
            sizes = np.bincount(group[calibration], minlength=groups)
            enough = rank_for[sizes] <= sizes
            kth = (np.cumsum(sizes) - sizes + rank_for[sizes] - 1)[enough]
            mondrian = np.full(groups, shared if fall_back else np.inf)
            mondrian[enough] = self.scores[order[np.sort(place[calibration])[kth]]]
            scores, test_group = self.scores[test], group[test]
            tested += np.bincount(test_group, minlength=groups)
            shared_hits += np.bincount(test_group, scores <= shared, groups)
            mondrian_hits += np.bincount(test_group, scores <= mondrian[test_group], groups)
            too_small += ~enough
        with np.errstate(invalid="ignore"):
            return shared_hits / tested, mondrian_hits / tested, too_small / self.count

    def _draws(self, rng: np.random.Generator) -> Iterator[tuple[Ints, Ints]]:
        for _ in range(self.count):
            drawn = rng.choice(len(self.scores), self.size + self.tested, replace=False)
            yield drawn[: self.size], drawn[self.size :]

    def _coverage(self, calibration: Array | slice, test: Array | slice) -> float:
        threshold = conformal_quantile(self.scores[calibration], 1 - self.level)
        return float(np.mean(self.scores[test] <= threshold))


def first_informed(issued_at: Ints, period_end: Ints) -> Ints:
    """For each row, the first later one from which on all were issued after its period ended."""
    earliest_from_here = np.minimum.accumulate(issued_at[::-1])[::-1]
    return np.maximum(
        np.searchsorted(earliest_from_here, period_end), np.arange(len(issued_at)) + 1
    )
