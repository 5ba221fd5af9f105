"""Adaptive prediction sets: a class's score is the probability summed from the likeliest class
down to it, with ties in order of name."""

import numpy as np

from ...array_types import Bools, Floats, Ints
from ..recipe import Recipe
from .base import SetMethod


class Aps(SetMethod):
    name = "aps"
    does = "Keeps the likeliest classes up to a total probability, and always the first."
    guarantees = "Coverage of at least the level."
    score_title = "Probability summed down to the true class"
    summed = "probabilities"

    def scores(self, probabilities: Floats, recipe: Recipe) -> tuple[Floats, Bools]:
        """The first class is always kept, or the surest cases would get an empty set."""
        order = np.argsort(-probabilities, axis=1, kind="stable")
        rank = np.argsort(order, axis=1) + 1
        totals = np.cumsum(np.take_along_axis(probabilities, order, axis=1), axis=1)
        return np.take_along_axis(totals, rank - 1, axis=1) + self.penalty(rank, recipe), rank == 1

    def penalty(self, rank: Ints, recipe: Recipe) -> Floats | float:
        return 0

    def suggestion(self, threshold: float) -> str:
        total = f"their {self.summed} add up to at most {threshold:.4g}"
        return f"Keep the likeliest classes while {total}"


METHOD = Aps()
