"""What a correction does to a band, in words: the largest change first, and then its price."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from ..periods import Period
from ..times import HOUR
from .corrections import slice_text
from .dates import WEEKDAYS, period_words
from .names import some_of
from .numbers import amount, counted, size_text
from .states import slice_words

if TYPE_CHECKING:
    from ..conformal.moves import Move

MOVING = "The move is today's value of a margin that changes with each new actual."
# In shares of the largest change: slices that differ by less are not told apart, and a smaller
# change of width is not told.
_UNLIKE, _SLIGHT = 0.25, 0.02
_BEYOND = {"upper": "the shortfall (actuals above the band)", "lower": "the surplus (below it)"}


class Outside(NamedTuple):
    """The sums of actuals beyond each bound over the newest periods, before and after."""

    periods: int
    sums: Mapping[str, Sequence[float]]
    in_widths: bool  # since the tracks differ in unit


@dataclass(frozen=True)
class SizeWording:
    unit: str | None
    period: Period
    relative: bool  # moves are shares of the band's width

    def move(self, value: float) -> str:
        return (
            f"{abs(value):.1%} of the band's width"
            if self.relative
            else amount(abs(value), self.unit)
        )


def band_suggestion(
    overall: Move,
    key: str | None,
    slices: Mapping[str, Move],
    outside: Outside | None,
    sizes: SizeWording,
    *,
    error: float,
) -> str:
    """From the move of the newest forecasts, and that of each value of `key`."""
    if not all(map(isfinite, overall.rise.values())):
        return "Uncapped, the next band is infinite: no known error is large enough for its level."
    largest = max(move.size() for move in (overall, *slices.values()))
    if not largest:
        return "Leave the band as it is for now."
    if key and any(move.size(overall) > _UNLIKE * largest for move in slices.values()):
        name = max(slices, key=lambda name: slices[name].size())
        lead = _move_words(slices[name], sizes, f" {slice_text(key, name)}")
        sentences = [f"{lead}.", _other_slices(key, slices, name, sizes)]
    else:
        precision = f" (standard error {sizes.move(error)})" if isfinite(error) else ""
        sentences = [f"{_move_words(overall, sizes, '')}{precision}."]
    return " ".join([*sentences, *([_outside_words(outside, sizes)] if outside else [])])


def by_features(names: Sequence[str]) -> str:
    return f"The band also moves with each forecast's {some_of(names)}, most where that is unusual."


def _move_words(move: Move, sizes: SizeWording, where: str) -> str:
    rise, amounts = move.rise, set(map(sizes.move, move.rise.values()))
    average = ", on average over the newest forecasts" if move.varies else ""
    if len(rise) == 2 and len(amounts) == 1 and rise["lower"] * rise["upper"] < 0:
        verb = "Widen" if move.widening > 0 else "Narrow"
        return f"{verb} each side by {amounts.pop()}{where}{average}"
    steps = " and ".join(
        f"the {side} bound {'up' if by > 0 else 'down'} by {sizes.move(by)}"
        for side, by in sorted(rise.items(), key=lambda pair: -abs(pair[1]))
        if by
    )
    if len(rise) == 2 and move.widening < -_SLIGHT * move.size():
        return f"Narrow the band by {sizes.move(move.widening)}{where}{average}: move {steps}"
    return f"Move {steps}{where}{average}"


def _other_slices(key: str, slices: Mapping[str, Move], largest: str, sizes: SizeWording) -> str:
    if not any(move.size() for name, move in slices.items() if name != largest):
        return "Elsewhere it stays as it is."
    slight, parts = _SLIGHT * slices[largest].size(), []
    for verb, sign in (("narrows", -1), ("widens", 1)):
        by = {name: sign * move.widening for name, move in slices.items()}
        by = {name: change for name, change in by.items() if change > slight}
        if by:
            mean = sizes.move(fmean(by.values())) + " on average" * (len(by) > 1)
            parts.append(f"{verb} {_places(key, sorted(by, key=lambda n: -by[n]))} (by {mean})")
        elif sign < 0:
            parts.append("narrows nowhere")
    return f"That is the largest change. The band {' and '.join(parts)}."


def _places(key: str, names: list[str]) -> str:
    if key == "hour":
        return slice_words([f"hour={name}" for name in names])
    if key == "weekday":
        return "on " + ", ".join(f"{WEEKDAYS[day]}s" for day in sorted(map(int, names)))
    return f"for {key} {some_of(names)}"


def _outside_words(outside: Outside, sizes: SizeWording) -> str:
    def size(value: float) -> str:
        if outside.in_widths:
            return amount(value, "widths")
        return size_text(value, value * sizes.period.seconds / HOUR, sizes.unit)

    changes = [
        f"{name} from {size(outside.sums[side][0])} to {size(outside.sums[side][1])}"
        for side, name in _BEYOND.items()
        if side in outside.sums
    ]
    span = period_words(outside.periods, sizes.period.days)
    return f"Over the last {span} it would have taken {', and '.join(changes)}."


def correction_name(listed: Mapping[str, Any]) -> str:
    """Of a row of `corrections list`, such as "Correction 3 (aci by hour, window=48)"."""
    recipe = listed["method"] + (f" by {listed['by']}" if listed["by"] else "")
    pool = listed["pool"] and f"pooled over {counted(listed['tracks'], 'track')}"
    return (
        f"Correction {listed['id']} ({', '.join(filter(None, [recipe, listed['options'], pool]))})"
    )
