"""A correction method with its options. A correction stores the fields of its recipe."""

from dataclasses import dataclass, field
from math import isfinite
from typing import Any

from ..errors import InputError
from .methods import INTERVAL_METHODS, METHOD_NAMES, PLAIN_ACI, SET_METHODS, get_method

BY_CLASS = "class"
WINDOW_SCORES, WINDOW_PERIODS, LARGEST_WINDOW = 1000, 28, 1_000_000


def _option(usage: str, help: str, default: object = None, *, hashed: bool = True) -> Any:
    """A field that is also a command's option. `help` may quote its `{default}`."""
    metadata = {"usage": usage, "help": help.format(default=default)}
    return field(default=default, hash=hashed, metadata=metadata)


def _choices(names: tuple[str, ...]) -> str:
    return f"{', '.join([f'{names[0]} (the default)', *names[1:-1]])} or {names[-1]}"


_METHOD_HELP = (
    f"{_choices(INTERVAL_METHODS)}; for sets {_choices(SET_METHODS)}. `recalibrate` also takes all."
)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """None means the method's default."""

    method: str = _option("--method M", _METHOD_HELP, INTERVAL_METHODS[0])
    by: str | None = _option("--by KEY", "Mondrian: hour, weekday, a group or class.")
    only: list[str] | None = _option(  # noqa: RUF009 (it returns a field)
        "--only VALUE",
        "Correct this value of --by, or this hour, and leave the rest raw. Repeatable.",
        hashed=False,
    )
    pooled: bool = _option("--pooled", "Let short series share a margin on scaled errors.", False)
    separate_tails: bool = _option("--separate-tails", "Give each bound its own margin.", False)
    aci: bool = _option("--aci", "Steer a fixed-level method's level with ACI.", False)
    gamma: float | None = _option("--gamma G", "ACI's step per issue.")
    uncapped: bool = _option("--uncapped", "Let ACI's band become infinite.", False)
    window: int | None = _option("--window N", "Use the newest N scores.")
    half_life: float | None = _option(
        "--half-life DAYS",
        "weighted: a score's weight halves in this many days, or periods if longer.",
    )
    weight: str | None = _option(
        "--weight GROUP", "weighted: the group that holds each row's weight."
    )
    estimate_weights: bool = _option(
        "--estimate-weights", "weighted: estimate likelihood ratios from the features.", False
    )
    minimum: float | None = _option("--minimum X", "No bound goes below this.")
    maximum: float | None = _option("--maximum X", "No bound goes above this.")
    rank_penalty: float = _option(
        "--rank-penalty X", "raps: the penalty per rank. Default: {default}.", 0.01
    )
    free_ranks: int = _option(
        "--free-ranks N", "raps: the ranks without penalty. Default: {default}.", 2
    )

    def __post_init__(self) -> None:
        if isinstance(self.only, list):  # hours are often given as numbers
            object.__setattr__(self, "only", [str(value) for value in self.only])
        if fault := self._fault():
            raise InputError(fault)

    def _fault(self) -> str | None:
        if self.method not in METHOD_NAMES:
            return f"{self.method!r} is not a method. Choose from {', '.join(METHOD_NAMES)}."
        method = get_method(self.method)
        limits = [limit for limit in (self.minimum, self.maximum) if limit is not None]
        if self.gamma is not None and not 0 <= self.gamma <= 1:
            return f"gamma is {self.gamma}. Give a step from 0 to 1, such as 0.05."
        if self.window is not None and not 1 <= self.window <= LARGEST_WINDOW:
            return f"window is {self.window}. Give a number of scores from 1 to {LARGEST_WINDOW:,}."
        if self.half_life is not None and not 0.01 <= self.half_life <= 1e6:
            return f"half-life is {self.half_life}. Give a number of periods, such as 28."
        if not method.takes_weights and (self.by_weight or self.half_life is not None):
            names = " or ".join(name for name in METHOD_NAMES if get_method(name).takes_weights)
            return f"Weights and a half-life are options of the method {names}. Choose that."
        if not method.steerable and (self.aci or self.gamma):
            return f"{self.method} holds its level fixed. Leave out gamma and aci, or choose aci."
        if self.weight is not None and self.estimate_weights:
            return "Weights are either logged or estimated. Leave out one of the two options."
        if self.by_weight and self.by is not None:
            return "Weights already adapt the margin to each row. Leave out `by`."
        if self.only is not None and not (isinstance(self.only, list) and self.only):
            return "`only` takes a list of values, such as ['7', '8']."
        if self.only and (
            self.slice_key is None or (self.for_sets and self.by in (None, BY_CLASS))
        ):
            return "`only` names values of an hour, weekday or group. Say which with `by`."
        if self.for_sets and (self.pooled or self.separate_tails):
            return "`pooled` and `separate_tails` are options for bands. Leave them out for sets."
        if not all(map(isfinite, limits)) or limits != sorted(set(limits)):
            return "The limits must be finite, and the minimum under the maximum."
        if not 0 <= self.rank_penalty <= 1 or self.free_ranks < 0:
            return "The rank penalty must be from 0 to 1, and the free ranks 0 or more."
        return None

    @property
    def for_sets(self) -> bool:
        return self.method in SET_METHODS

    @property
    def by_weight(self) -> bool:
        return self.weight is not None or self.estimate_weights

    @property
    def keys(self) -> list[str]:
        """The keys that it looks up for each row."""
        return [key for key in (self.by, self.weight) if key is not None]

    @property
    def slice_key(self) -> str | None:
        """The key whose values it corrects apart, and the verdict therefore looks at apart."""
        return self.by or (None if self.pooled else get_method(self.method).treats_apart)

    @property
    def guarantor(self) -> str:
        """The method whose guarantee holds: ACI's, where it steers a level that would be fixed."""
        method = get_method(self.method)
        return PLAIN_ACI if not method.step and method.steering(self, 0.1).step else self.method

    def window_size(self, rows_per_period: int, alpha: float, series: int = 1) -> int:
        """By default 1,000 scores, or more where those would span few days or few misses."""
        from .rank import fewest_scores  # here, as `--help` must not wait for numpy

        fewest = fewest_scores(alpha)
        if self.window is None:
            rows = WINDOW_PERIODS * min(rows_per_period, 288) * series
            return max(WINDOW_SCORES, rows, 5 * fewest)
        if self.window < fewest:
            raise InputError(
                f"A window of {self.window} scores is too small for this level. "
                f"Give at least {fewest}."
            )
        return self.window
