"""Round numbers at which to cut a feature. A bin holds its upper edge, and not its lower one."""

import numpy as np

from ..array_types import Floats

_TAIL = np.array([0.005, 0.01, 0.02, 0.03, 0.04, 0.05, 0.065, 0.08])
_FINE = np.concatenate([[0], _TAIL, np.linspace(0.1, 0.9, 25), 1 - _TAIL[::-1], [1]])
FEW_VALUES = 12


def _round_step(size: Floats) -> Floats:
    """The largest of 1, 2 or 5 times a power of ten that is no more than each size."""
    power = 10 ** np.floor(np.log10(size))
    return np.asarray(power * np.select([size >= 5 * power, size >= 2 * power], [5, 2], 1))


def _without_noise(edges: Floats) -> Floats:
    return np.unique([float(f"{edge:.12g}") + 0.0 for edge in edges.tolist()])


def quantile_edges(values: Floats, shares: Floats = _FINE) -> Floats:
    """Quantiles, each rounded as far as its neighbours allow. `shares` run from 0 to 1."""
    ordered = np.sort(values[np.isfinite(values)])
    distinct = ordered[np.flatnonzero(np.diff(ordered, append=np.inf))]
    if len(distinct) <= FEW_VALUES:
        return distinct[:-1]
    quantiles = np.unique(ordered[(shares * (len(ordered) - 1)).astype(int)])
    gaps = np.diff(quantiles)
    steps = _round_step(np.minimum(gaps[1:], gaps[:-1]))
    return _without_noise(np.append(np.round(quantiles[1:-1] / steps) * steps, _heap(ordered)))


def _heap(ordered: Floats) -> Floats:
    """The least value, if many rows have it, as hours without rain do."""
    return ordered[: int(ordered[0] == ordered[len(ordered) // 20])]


def few_values(values: Floats) -> Floats | None:
    """The distinct finite ones in order, if they are few enough for a bin each."""
    distinct = np.unique(values[np.isfinite(values)])
    return distinct if len(distinct) <= FEW_VALUES else None


def readable_edges(values: Floats) -> Floats:
    """For about ten bins of one round width, unless most rows would then share a bin."""
    values = values[np.isfinite(values)]
    low, high = np.quantile(values, [0.002, 0.998])
    if high > low:
        step = _round_step(np.array((high - low) / 5))
        edges = _without_noise(step * np.arange(np.floor(low / step) + 1, np.ceil(high / step)))
        if np.bincount(edges.searchsorted(values)).max() <= len(values) / 2:
            return edges
    return quantile_edges(values, np.array([0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.99, 1]))
