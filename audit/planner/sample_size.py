"""The planner's tables: for a promise alone, and for a promise tried on one track."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..conformal.planning import LARGEST_SIZE, CoverageLaw, measured_range, size_needed
from ..conformal.rank import fewest_scores
from ..conformal.sets import BY_CLASS
from ..conformal.splits import Splits
from ..errors import InputError
from ..legacy.selection import row_group_keys
from ..levels import DIGITS, central_quantiles, parse_level
from ..settings.policy import Rules
from ..stats import detector
from ..stats.simulation import FEWEST_MISSES, FEWEST_PERIODS, MissSimulator
from ..store.catalog import SET
from .track_scores import TrackScores

Share = float | str
WEEK, MONTH = 7, 30
PATIENCE_PERIODS = 365
# As multiples of the promised miss rate: 86%, 80% and 70% for a 90% band.
_USUAL_DROPS = (1.4, 2, 3)
_CURVE_POINTS = 40


def parse_share(value: Share, name: str, example: str) -> float:
    """A share from 0 to 1, spelled as a level may be."""
    if (text := str(value).replace(" ", "")) in ("0", "0.0", "0%", "1.0", "100", "100%"):
        return float(text[0])
    try:
        return parse_level(value)
    except InputError:
        raise InputError(f"{text!r} is not a {name}. Write it as {example}.") from None


@dataclass(frozen=True)
class Promise:
    """Coverage within `tolerance` of `level`, for a share `confidence` of calibration sets."""

    level: float
    tolerance: float
    confidence: float

    @staticmethod
    def parse(level: Share, tolerance: Share | None, confidence: Share) -> "Promise":
        nominal, sure = parse_level(level), parse_share(confidence, "confidence", "0.9 or 90%")
        within = round((1 - nominal) / 10, DIGITS + 1)
        if tolerance is not None:
            within = parse_share(tolerance, "tolerance", "0.01 or 1%")
        if not 0 < within < 0.5:
            raise InputError(
                f"A tolerance of {within:.0%} promises nothing that can be planned for. "
                "Write half a point as 0.005 or 0.5%."
            )
        if not 0.5 <= sure < 1:
            raise InputError(f"The confidence is {sure:.0%}. Give at least 50% and under 100%.")
        return Promise(nominal, within, sure)

    @cached_property
    def needed(self) -> int:
        low, high = self.level - self.tolerance, self.level + self.tolerance
        return size_needed(self.level, low, high, self.confidence)

    def table(self, sizes: Iterable[int] = ()) -> pd.DataFrame:
        """One row per calibration size; by default for the size that is needed."""
        law = CoverageLaw.of([_checked(size) for size in sizes] or [self.needed], self.level)
        low, high = self.level - self.tolerance, self.level + self.tolerance
        lowest, highest = map(law.quantile, central_quantiles(self.confidence))
        return pd.DataFrame(
            {
                "level": self.level,
                "tolerance": self.tolerance,
                "confidence": self.confidence,
                "n_needed": self.needed,
                "n_needed_floor": size_needed(self.level, low, 1, self.confidence),
                "n_minimum": fewest_scores(1 - self.level),
                "n": law.size,
                "rank": law.rank,
                "coverage_mean": law.mean,
                "coverage_low": lowest,
                "coverage_high": highest,
                "chance_within": law.between(low, high),
                "chance_short": law.below(low),
            }
        )

    def curve(self) -> pd.DataFrame:
        """Coverage against calibration size, from the fewest scores to well past those needed."""
        most = min(10 * self.needed, LARGEST_SIZE)
        sizes = np.geomspace(fewest_scores(1 - self.level), most, _CURVE_POINTS).round()
        return self.table(sorted({*sizes.astype(int).tolist(), self.needed}))

    def distribution(self, size: int) -> pd.DataFrame:
        """The density of coverage, on a grid that holds nearly all of it. Empty if it is 100%."""
        law = CoverageLaw.of(_checked(size), self.level)
        edges = np.unique(np.linspace(law.quantile(1e-4), law.quantile(1 - 1e-4), 201))
        density = np.diff(law.below(edges)) / np.diff(edges)
        return pd.DataFrame({"coverage": (edges[1:] + edges[:-1]) / 2, "density": density})


def _checked(size: object) -> int:
    if not isinstance(size, Integral) or not 1 <= int(size) <= LARGEST_SIZE:
        raise InputError(f"The size is {size}. Give a whole number from 1 to {LARGEST_SIZE:,}.")
    return int(size)


@dataclass(frozen=True)
class TrackPlan:
    """Simulations on one track. Each is seeded, so the same question gets the same answer."""

    name: str
    promise: Promise
    log: TrackScores
    rules: Rules
    seed: int = 0

    @property
    def span(self) -> int:
        """Days in one of its periods."""
        return self.log.catalog.owner(self.log.track).calendar.period.days

    def split_coverages(self, size: int | None = None) -> dict[str, Floats]:
        """The coverage of every simulated split, by the order of its scores."""
        splits = self._splits(size)
        return {
            "shuffled": splits.shuffled(self._rng()),
            "time-ordered": splits.in_time_order(self.log.first_informed()),
        }

    def splits(self, size: int | None = None) -> pd.DataFrame:
        """Coverage after calibrating on `size` scores: in theory, shuffled and in time order."""
        splits, level, confidence = self._splits(size), self.promise.level, self.promise.confidence
        exact = measured_range(splits.size, splits.tested, level, confidence)
        rows = [("exact", 0, float(CoverageLaw.of(splits.size, level).mean), *exact)]
        for order, found in self.split_coverages(size).items():
            if len(found):
                rows.append((order, len(found), found.mean(), *self._range(found)))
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
        shared, own, too_small = splits.by_group(group, self._rng(), fall_back=not of_class)
        figures = {"n": splits.size, "rows": np.bincount(group), "coverage_marginal": shared}
        figures |= {"coverage_mondrian": own, "chance_too_small": too_small}
        return pd.DataFrame({"by": key, "group": labels, **figures})

    def normal(self, observed: Share | None = None) -> pd.DataFrame:
        """The range of a week and a month if the level holds, and how unusual `observed` is.

        Without `observed`, the track's own newest week and month are judged.
        """
        from scipy.stats import binom

        given = None if observed is None else parse_share(observed, "coverage", "0.87 or 87%")
        rows = []
        for periods in (WEEK, MONTH):
            found = self._outlook.windows(periods, self._rng())
            newest = self.log.period > self.log.period[-1] - periods
            seen = float(np.mean(~self.log.missed[newest])) if given is None else given
            n = round(periods * self._outlook.rows.mean())
            low, high = self._range(found)
            naive = binom.interval(self.promise.confidence, n, self.promise.level)
            as_low = np.mean(found <= seen + 1e-9)
            rows.append((periods, n, low, high, *np.divide(naive, n), seen, as_low, seen < low))
        names = ["periods", "rows", "coverage_low", "coverage_high", "independent_low"]
        names += ["independent_high", "coverage_observed", "chance_as_low", "unusual"]
        return pd.DataFrame(rows, columns=names)

    def drops(self, to: Iterable[Share] = ()) -> pd.DataFrame:
        """For each lasting drop, the periods until an alert: the median, and in 9 runs of 10."""
        level = self.promise.level
        coverages = [parse_share(one, "coverage", "0.8 or 80%") for one in to]
        if any(coverage >= level for coverage in coverages):
            raise InputError(f"A drop must be to a coverage under the level, {level:.1%}.")
        usual = {max(round(1 - ratio * (1 - level), DIGITS), 0) for ratio in _USUAL_DROPS}
        coverages = coverages or sorted(usual, reverse=True)
        threshold = detector.threshold(
            np.array(1 - level),
            periods_per_year=365 / self.span,
            budget=self.rules.false_alerts_per_year,
        )
        delays = self._outlook.delays(
            np.array(coverages), float(threshold), PATIENCE_PERIODS, self._rng()
        )
        waits = np.quantile(delays, [0.5, 0.9], axis=1, method="inverted_cdf")
        median, most = (pd.array(np.where(np.isinf(w), np.nan, w), dtype="Int64") for w in waits)
        figures = {"periods_median": median, "periods_90": most}
        chances = {f"chance_within_{n}": (delays <= n).mean(axis=1) for n in (WEEK, MONTH)}
        return pd.DataFrame({"coverage": coverages, **figures, **chances})

    @cached_property
    def _outlook(self) -> MissSimulator:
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
        return MissSimulator.learn(period[earlier], self.log.strain[earlier], level, self._rng())

    def _splits(self, size: int | None) -> Splits:
        scores, level = self.log.scores, self.promise.level
        if np.isnan(scores).any():
            raise InputError(
                "Sets can be recalibrated only from class probabilities, which some of these rows "
                "lack. Log them as `probabilities`, or leave out those rows with --since."
            )
        fewest = fewest_scores(1 - level)
        if size is None:
            size = max(min(self.promise.needed, len(scores) // 3), fewest)
        tested = min(max(_checked(size), 100), (len(scores) - size) // 2)
        if tested < 1:
            raise InputError(
                f"This track has {len(scores):,} scores, too few to calibrate on {size:,} and "
                f"test on others. {'Give a smaller size' if size > fewest else 'Load more'}."
            )
        return Splits(scores, level, size, tested)

    def _range(self, coverages: Floats) -> Floats:
        shares = central_quantiles(self.promise.confidence)
        return np.asarray(np.quantile(coverages, shares, method="inverted_cdf"))

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)
