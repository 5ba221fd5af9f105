"""Simulations on one track: what its guarantee is worth, and what coverage is normal."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ..array_types import Floats
from ..conformal.planning import CoverageLaw, Splits, central_range, measured_range
from ..conformal.rank import fewest_scores
from ..conformal.sets import BY_CLASS
from ..errors import InputError, OptionError
from ..levels import DIGITS, parse_share
from ..metrics.groups import row_group_keys
from ..settings.policy import Rules
from ..stats import detector
from ..stats.simulation import FEWEST_MISSES, FEWEST_PERIODS, MissSimulator, wait_within
from ..store.catalog import SET
from .sample_size import CoverageGoal, Share, checked_size
from .track_scores import TrackScores

WEEK, MONTH = 7, 30
# As multiples of the promised miss rate: 86%, 80% and 70% for a 90% band.
_USUAL_DROPS = (1.4, 2, 3)


@dataclass(frozen=True)
class TrackPlan:
    """Simulations on one track. Each is seeded, so the same question gets the same answer."""

    name: str
    promise: CoverageGoal
    log: TrackScores
    rules: Rules
    seed: int = 0
    caution: float = 1  # by how much the fleet's budget divides the track's own

    patience = 365  # how many periods a simulated drop is given to raise an alert

    @property
    def score_count(self) -> int:
        return len(self.log.scores)

    @property
    def span(self) -> int:
        """Days in one of its periods."""
        return self.log.catalog.period_of(self.log.track).days

    def split_coverages(self, size: int | None = None) -> dict[str, Floats]:
        """The coverage of every simulated split, by the order of its scores."""
        splits = self._splits(size)
        return {
            "shuffled": splits.shuffled(),
            "time-ordered": splits.in_time_order(self.log.first_informed()),
        }

    def splits(self, size: int | None = None) -> pd.DataFrame:
        """Coverage after calibrating on `size` scores: in theory, shuffled and in time order."""
        splits, level, confidence = self._splits(size), self.promise.level, self.promise.confidence
        exact = measured_range(splits.size, splits.tested, level, confidence)
        rows = [("exact", 0, float(CoverageLaw.of(splits.size, level).mean), *exact)]
        for order, coverages in self.split_coverages(size).items():
            if len(coverages):
                rows.append(
                    (order, len(coverages), coverages.mean(), *central_range(coverages, confidence))
                )
        names = ["order", "splits", "coverage_mean", "coverage_low", "coverage_high"]
        table = pd.DataFrame(rows, columns=names).assign(n=splits.size, n_tested=splits.tested)
        return table[[names[0], "n", "n_tested", *names[1:]]]

    def keys(self) -> list[str]:
        """What its rows can usefully be split by, the most telling first."""
        groups = sorted(row_group_keys(self.log.catalog))
        keys = [BY_CLASS] * (self.log.track.kind == SET) + [*groups, "hour", "width_bin"]
        return [key for key in (*keys, "weekday", "month") if self.log.groups(key)[0].any()]

    def groups(self, by: str | None = None, size: int | None = None) -> pd.DataFrame:
        """Each group's coverage under one threshold for all, and under one of its own."""
        splits, key = self._splits(size), by or [*self.keys(), "month"][0]
        group, labels = self.log.groups(key)
        # As in a correction: the shared threshold is what fails a rare class, so it never gets it.
        of_class = key == BY_CLASS and self.log.track.kind == SET
        shared, mondrian, too_small = splits.by_group(group, fall_back=not of_class)
        rows = pd.Series(group).value_counts().sort_index().to_numpy()
        figures = {"n": splits.size, "rows": rows, "coverage_marginal": shared}
        figures |= {"coverage_mondrian": mondrian, "chance_too_small": too_small}
        return pd.DataFrame({"by": key, "group": labels, **figures})

    def normal(self, observed: Share | None = None) -> pd.DataFrame:
        """The range of a week and a month if the level holds, and how unusual `observed` is.

        Without `observed`, the track's own newest week and month are judged.
        """
        from scipy.stats import binom

        given = None if observed is None else parse_share(observed, "coverage", "0.87 or 87%")
        rows = []
        for periods in (WEEK, MONTH):
            coverages = self._simulator.windows(periods, self.seed)
            newest = self.log.period > self.log.period[-1] - periods
            seen = float((~self.log.missed[newest]).mean()) if given is None else given
            n = round(periods * self._simulator.rows.mean())
            low, high = central_range(coverages, self.promise.confidence)
            naive = (
                hits / n for hits in binom.interval(self.promise.confidence, n, self.promise.level)
            )
            as_low = (coverages <= seen + 1e-9).mean()
            rows.append((periods, n, low, high, *naive, seen, as_low, seen < low))
        names = ["periods", "rows", "coverage_low", "coverage_high", "independent_low"]
        names += ["independent_high", "coverage_observed", "chance_as_low", "unusual"]
        return pd.DataFrame(rows, columns=names)

    def drops(self, to: Iterable[Share] = ()) -> pd.DataFrame:
        """For each lasting drop, the periods until an alert: the median, and in 9 runs of 10."""
        level = self.promise.level
        coverages = [parse_share(share, "coverage", "0.8 or 80%") for share in to]
        if any(coverage >= level for coverage in coverages):
            raise InputError(f"A drop must be to a coverage under the level, {level:.1%}.")
        usual = {max(round(1 - ratio * (1 - level), DIGITS), 0) for ratio in _USUAL_DROPS}
        coverages = coverages or sorted(usual, reverse=True)
        budget = self.rules.false_alerts_per_year
        threshold = detector.threshold(1 - level, periods_per_year=365 / self.span, budget=budget)
        delays = self._simulator.delays(
            coverages, float(threshold), self.patience, self.seed, self.caution
        )
        median, most = (
            pd.Series(wait_within(delays, share), dtype="Int64") for share in (0.5, 0.9)
        )
        figures = {"periods_median": median, "periods_90": most}
        chances = {f"chance_within_{n}": (delays <= n).mean(axis=1) for n in (WEEK, MONTH)}
        return pd.DataFrame({"coverage": coverages, **figures, **chances})

    @cached_property
    def _simulator(self) -> MissSimulator:
        """The newest week is left out, so that a bad one cannot vouch for itself."""
        period, level = self.log.period, self.promise.level
        earlier = period <= period[-1] - WEEK
        if period[-1] + 1 < FEWEST_PERIODS + WEEK or earlier.sum() * (1 - level) < FEWEST_MISSES:
            raise InputError(
                f"It takes {FEWEST_PERIODS + WEEK} days (or longer periods) with scored forecasts, "
                f"and {round(FEWEST_MISSES / (1 - level)):,} rows before the newest {WEEK}, to "
                f"learn how misses run. This track has {period[-1] + 1} and {earlier.sum():,}. "
                "Load more history."
            )
        return MissSimulator.learn(
            period[earlier], self.log.normalized_score[earlier], level, self.seed
        )

    def _splits(self, size: int | None) -> Splits:
        scores, level = self.log.scores, self.promise.level
        if pd.isna(scores).any():
            raise OptionError(
                "Sets can be recalibrated only from class probabilities, which some of these rows "
                "lack.",
                "Log them as `probabilities`, or leave out those rows with {since}.",
            )
        fewest = fewest_scores(1 - level)
        if size is None:
            size = max(min(self.promise.needed, len(scores) // 3), fewest)
        tested = min(max(checked_size(size), 100), (len(scores) - size) // 2)
        if tested < 1:
            raise InputError(
                f"This track has {len(scores):,} scores, too few to calibrate on {size:,} and "
                f"test on others. {'Give a smaller size' if size > fewest else 'Load more'}."
            )
        return Splits(scores, level, size, tested, self.seed)
