"""Regularized aps: the score gains `rank_penalty` for each rank past `free_ranks`."""

import numpy as np

from ...array_types import Floats, Ints
from ..recipe import Recipe
from .aps import Aps


class Raps(Aps):
    name = "raps"
    does = "Like aps, with a penalty that keeps long sets short."
    score_title = "Probability summed down to the true class, plus its penalty"
    summed = "probabilities and rank penalties"

    def penalty(self, rank: Ints, recipe: Recipe) -> Floats:
        return np.asarray(recipe.rank_penalty * np.maximum(rank - recipe.free_ranks, 0))


METHOD = Raps()
