"""cqr's margin, averaged over a circular block bootstrap of the calibration window."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ...array_types import Floats, Ints
from ..calibration_window import NewWindow, RefittedWindow
from ..rank import conformal_rank, fewest_scores
from ..replay import ReplayInput
from .base import BandMethod

RESAMPLES = 200
BLOCK_PERIODS = 3  # misses come in runs that outlast a day


class Bootstrap(BandMethod):
    name = "bootstrap"
    does = "Like cqr, with the margin averaged over resampled blocks of days."
    guarantees = "Nothing in finite samples. It shows how uncertain the margin is."
    assumes = "Errors are stationary, and dependent over a few days at most."
    steerable = False

    def window(self, log: ReplayInput, alpha: float) -> NewWindow:
        size, fewest = log.window_size(alpha), fewest_scores(alpha)
        return partial(BootstrapWindow, size=size, fewest=fewest, period=log.period)


@dataclass
class BootstrapWindow(RefittedWindow):
    """The rank rule's mean over resampled blocks of periods, and its spread between resamples."""

    period: int
    refit_every = 168

    def fit(self, scores: Floats, rows: Ints, alpha: float) -> float:
        n, times = len(scores), self.timeline.target_time[rows]
        k = conformal_rank(n, alpha)
        period = np.append(0, np.cumsum(np.diff(times // self.period) != 0))
        count = int(period[-1]) + 1
        length = min(BLOCK_PERIODS, max(count // 10, 1))
        # Seeded by the data's size, so that a replay can be repeated.
        starts = np.random.default_rng(count).integers(count, size=(RESAMPLES, count // length, 1))
        drawn = (starts + np.arange(length)) % count + count * np.arange(RESAMPLES)[:, None, None]
        copies = np.bincount(drawn.ravel(), minlength=RESAMPLES * count).reshape(RESAMPLES, count)
        order = np.argsort(scores)
        mass = np.cumsum(copies[:, period[order]], axis=1)
        margins = scores[order[(mass * n < mass[:, -1:] * k).sum(axis=1)]]
        self.standard_error = float(margins.std())
        return float(margins.mean())


METHOD = Bootstrap()
