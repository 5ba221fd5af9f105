"""The evidence in a count of misses."""

from ..array_types import Array, Floats
from ..deferred import np, special


def log_ratio(rows: Array | int, misses: Array | int, rate: float) -> Floats:
    """The binomial log likelihood ratio of the observed miss rate against `rate`."""
    of_hits = special.rel_entr(rows - misses, rows * (1 - rate))
    return np.asarray(special.rel_entr(misses, rows * rate) + of_hits)
