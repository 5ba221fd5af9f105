"""The correction methods: what each does, guarantees and assumes, and the options they take."""

from dataclasses import dataclass
from math import isfinite
from typing import Literal

from ..errors import InputError
from .aci import Steering

Base = Literal["band", "point", "mid"]

WINDOW_SCORES, WINDOW_PERIODS, LARGEST_WINDOW = 1000, 28, 1_000_000
_EXCHANGEABLE = "New errors are like the recent ones, in any order (exchangeable)."
_FINITE_SAMPLE = "Coverage of at least the level, and less than 1/(n+1) above it."
_AT_LEAST = "Coverage of at least the level."


@dataclass(frozen=True)
class Method:
    name: str
    does: str
    guarantees: str
    assumes: str
    base: Base | None  # what the margin is added to; None for prediction sets
    step: float = 0  # ACI's default γ for a 90% band with prompt feedback


METHODS = {
    method.name: method
    for method in (
        Method(
            "adaptive",
            "Learns the band's bias and spread by hour and from the newest errors, then steers "
            "each tail with ACI. For its first three weeks it is aci.",
            "Each tail's long-run miss rate meets its target, except while the margin is capped.",
            "Nothing about the errors for coverage; the gain needs patterns that last.",
            "mid",
            step=0.005,
        ),
        Method(
            "aci",
            "Moves both bounds by a margin whose level rises after misses and falls after hits.",
            "The long-run miss rate meets the target, except while the margin is capped.",
            "Nothing about the errors. It promises nothing for a given week or hour.",
            "band",
            step=0.05,
        ),
        Method(
            "split",
            "Replaces the band by the point forecast plus or minus one margin.",
            _FINITE_SAMPLE,
            _EXCHANGEABLE,
            "point",
        ),
        Method(
            "normalized",
            "Like split, with the margin in units of the logged scale or the half-width.",
            _FINITE_SAMPLE,
            _EXCHANGEABLE,
            "point",
        ),
        Method(
            "cqr",
            "Moves both bounds out or in by one margin.",
            _FINITE_SAMPLE,
            _EXCHANGEABLE,
            "band",
        ),
        Method(
            "weighted",
            "Like cqr, with recent errors, or those with a large weight, counting for more.",
            "Coverage of at least the level, less a term that grows with the weighted drift.",
            "Errors drift slowly, or the weight column is the true likelihood ratio.",
            "band",
        ),
        Method(
            "bootstrap",
            "Like cqr, with the margin averaged over resampled blocks of days.",
            "Nothing in finite samples. It shows how uncertain the margin is.",
            "Errors are stationary, and dependent over a few days at most.",
            "band",
        ),
        Method(
            "lac",
            "Keeps every class whose probability passes a threshold: the smallest sets.",
            _FINITE_SAMPLE,
            _EXCHANGEABLE,
            None,
        ),
        Method(
            "aps",
            "Keeps the likeliest classes up to a total probability, and always the first.",
            _AT_LEAST,
            _EXCHANGEABLE,
            None,
        ),
        Method(
            "raps",
            "Like aps, with a penalty that keeps long sets short.",
            _AT_LEAST,
            _EXCHANGEABLE,
            None,
        ),
    )
}
INTERVAL_METHODS = tuple(name for name, method in METHODS.items() if method.base)
SET_METHODS = tuple(name for name, method in METHODS.items() if not method.base)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A method with its options. None means the default."""

    method: str = "adaptive"
    by: str | None = None
    aci: bool = False  # steer the level of a method that would hold it fixed
    gamma: float | None = None
    uncapped: bool = False
    window: int | None = None  # scores
    half_life: float | None = None  # periods
    weight: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    rank_penalty: float = 0.01
    free_ranks: int = 2

    def __post_init__(self) -> None:
        weighted, resampled = self.method == "weighted", self.method == "bootstrap"
        limits = [limit for limit in (self.minimum, self.maximum) if limit is not None]
        faults = {
            f"{self.method!r} is not a method. Choose from {', '.join(METHODS)}.": (
                self.method not in METHODS
            ),
            f"gamma is {self.gamma}. Give a step from 0 to 1, such as 0.05.": (
                self.gamma is not None and not 0 <= self.gamma <= 1
            ),
            f"window is {self.window}. Give a number of scores from 1 to {LARGEST_WINDOW:,}.": (
                self.window is not None and not 1 <= self.window <= LARGEST_WINDOW
            ),
            f"half-life is {self.half_life}. Give a number of periods, such as 28.": (
                self.half_life is not None and not 0.01 <= self.half_life <= 1e6
            ),
            "A weight column and a half-life are options of the method weighted. Choose that.": (
                not weighted and (self.weight is not None or self.half_life is not None)
            ),
            f"{self.method} holds its level fixed. Leave out gamma and aci, or choose aci.": (
                (weighted or resampled) and (self.aci or bool(self.gamma))
            ),
            "A weight column already adapts the margin to each row. Leave out `by`.": (
                self.weight is not None and self.by is not None
            ),
            "The limits must be finite, and the minimum under the maximum.": (
                not all(map(isfinite, limits)) or limits != sorted(set(limits))
            ),
            "The rank penalty must be from 0 to 1, and the free ranks 0 or more.": (
                not 0 <= self.rank_penalty <= 1 or self.free_ranks < 0
            ),
        }
        for message, found in faults.items():
            if found:
                raise InputError(message)

    @property
    def for_sets(self) -> bool:
        return self.method in SET_METHODS

    @property
    def steered(self) -> bool:
        """Whether ACI moves the level of a method that would hold it fixed."""
        return not METHODS[self.method].step and self.steering(0.1).step > 0

    def steering(self, alpha: float) -> Steering:
        """The default step shrinks with α, or one miss would cap a 99% band for months."""
        step = METHODS[self.method].step or (METHODS["aci"].step if self.aci else 0)
        adaptive = self.method == "adaptive"
        full_step_from = 0.05 if adaptive else 0.1  # adaptive steers each tail on its own
        return Steering(
            alpha,
            step * min(alpha / full_step_from, 1) if self.gamma is None else self.gamma,
            suit_delay=self.gamma is None,
            cap=not self.uncapped,
            in_warm_up=not adaptive,
        )

    def window_size(self, rows_per_period: int, fewest: int) -> int:
        """By default 1,000 scores, or more where those would span few days or few misses."""
        if self.window is None:
            return max(WINDOW_SCORES, WINDOW_PERIODS * min(rows_per_period, 288), 5 * fewest)
        if self.window < fewest:
            raise InputError(
                f"A window of {self.window} scores is too small for this level. "
                f"Give at least {fewest}."
            )
        return self.window
