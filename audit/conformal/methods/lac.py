"""Least ambiguous classifier: a class's score is 1 − p."""

import numpy as np

from ...array_types import Bools, Floats
from ..recipe import Recipe
from .base import SetMethod


class Lac(SetMethod):
    name = "lac"
    does = "Keeps every class whose probability passes a threshold: the smallest sets."
    score_title = "1 − the true class's probability"

    def scores(self, probabilities: Floats, recipe: Recipe) -> tuple[Floats, Bools]:
        return 1 - probabilities, np.zeros(probabilities.shape, bool)

    def suggestion(self, threshold: float) -> str:
        return f"Keep every class with a probability of at least {1 - threshold:.3g}"


METHOD = Lac()
