"""How many calibration scores a promise needs, and what a given number of them gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import pandas as pd

from ..conformal.planning import LARGEST_SIZE, CoverageLaw, size_needed
from ..conformal.rank import fewest_scores
from ..errors import InputError
from ..levels import DIGITS, central_quantiles, parse_level, parse_share

Share = float | str
_CURVE_POINTS = 40


@dataclass(frozen=True)
class CoverageGoal:
    """Coverage within `tolerance` of `level`, for a share `confidence` of calibration sets."""

    level: float
    tolerance: float
    confidence: float

    @staticmethod
    def parse(level: Share, tolerance: Share | None, confidence: Share) -> "CoverageGoal":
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
        return CoverageGoal(nominal, within, sure)

    @cached_property
    def needed(self) -> int:
        low, high = self.level - self.tolerance, self.level + self.tolerance
        return size_needed(self.level, low, high, self.confidence)

    def table(self, sizes: Iterable[int] = ()) -> pd.DataFrame:
        """One row per calibration size; by default for the size that is needed."""
        law = CoverageLaw.of([checked_size(size) for size in sizes] or [self.needed], self.level)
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
        fewest, steps = fewest_scores(1 - self.level), _CURVE_POINTS - 1
        sizes = (round(fewest * (most / fewest) ** (step / steps)) for step in range(steps + 1))
        return self.table(sorted({*sizes, self.needed}))

    def distribution(self, size: int) -> pd.DataFrame:
        """The density of coverage, on a grid that holds nearly all of it. Empty if it is 100%."""
        coverage, density = CoverageLaw.of(checked_size(size), self.level).density()
        return pd.DataFrame({"coverage": coverage, "density": density})


def checked_size(size: object) -> int:
    if not isinstance(size, Integral) or not 1 <= int(size) <= LARGEST_SIZE:
        raise InputError(f"The size is {size}. Give a whole number from 1 to {LARGEST_SIZE:,}.")
    return int(size)
