"""cqr's margin, averaged over a circular block bootstrap of the calibration window."""

from dataclasses import dataclass
from functools import lru_cache, partial
from math import isqrt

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
        k, times = conformal_rank(len(scores), alpha), self.timeline.target_time[rows]
        period = np.append(0, np.cumsum(np.diff(times // self.period) != 0))
        order = np.argsort(scores)
        margins = scores[order[_places(period[order], _copies(int(period[-1]) + 1), k)]]
        self.standard_error = float(margins.std())
        return float(margins.mean())


@lru_cache(maxsize=4)
def _copies(count: int) -> Floats:
    """Per resample, how often it holds each of `count` periods."""
    length = min(BLOCK_PERIODS, max(count // 10, 1))
    # Seeded by the data's size, so that a replay can be repeated.
    starts = np.random.default_rng(count).integers(count, size=(RESAMPLES, count // length, 1))
    drawn = (starts + np.arange(length)) % count + count * np.arange(RESAMPLES)[:, None, None]
    return np.bincount(drawn.ravel(), minlength=RESAMPLES * count).reshape(-1, count).astype(float)


def _places(period: Ints, copies: Floats, k: int) -> Ints:
    """Per resample, the first of n ordered scores by which it has a share k/n of its size.

    Counting score by score would cost n for each. So the chunk of √n scores is found first.
    """
    n, count = len(period), copies.shape[1]
    width = isqrt(n)
    cells = np.bincount(np.arange(n) // width * count + period, minlength=-(-n // width) * count)
    # Not `@`, whose threads cost more than so small a product.
    reached = np.einsum("rp,cp->rc", copies, cells.reshape(-1, count).astype(float)).cumsum(axis=1)
    wanted = reached[:, -1:] * k
    chunk = (reached * n < wanted).sum(axis=1, keepdims=True)
    before = np.take_along_axis(reached, chunk - 1, axis=1) * (chunk > 0)
    in_chunk = period.take(chunk * width + np.arange(width), mode="clip")
    reached = before + np.take_along_axis(copies, in_chunk, axis=1).cumsum(axis=1)
    return np.asarray(chunk[:, 0] * width + (reached * n < wanted).sum(axis=1))


METHOD = Bootstrap()
