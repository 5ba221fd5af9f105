"""A fleet's budget of false alerts, shared among the tracks that it had on each day.

A day's share depends on no later day, so tracks that join leave the past as it was.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..array_types import Floats, Vector

# Caution rises in steps, so that one more track seldom changes it and has the log replayed.
STEP = 1.1


@dataclass(frozen=True)
class FleetBudget:
    """By how much each monitor's own budget is divided: its caution, which is 1 at first."""

    steps: list[list[float]]  # each day on which the caution changes, and its new value

    @staticmethod
    def share(
        fleet_budget: float, budgets: Sequence[float], first: Sequence[int], last: Sequence[int]
    ) -> "FleetBudget":
        """Among tracks with these budgets of their own, each from its first day to its last."""
        days, change = np.unique(np.append(first, np.add(last, 1)), return_inverse=True)
        asked = np.bincount(change, np.append(budgets, np.negative(budgets))).cumsum()
        power = np.ceil(np.log(np.maximum(asked / fleet_budget, 1)) / np.log(STEP) - 1e-6)
        steps = np.column_stack([days, STEP**power])
        return FleetBudget(steps[np.diff(power, prepend=0) != 0].tolist())

    def caution_on(self, days: Vector | int) -> Floats:
        starts, cautions = np.reshape(self.steps, (-1, 2)).T
        return np.asarray(np.append(1.0, cautions)[starts.searchsorted(days, "right")])

    def first_difference(self, other: "FleetBudget") -> int | None:
        """The first day on which the two give another caution."""
        differing = {*map(tuple, self.steps)} ^ {*map(tuple, other.steps)}
        return int(min(differing)[0]) if differing else None
