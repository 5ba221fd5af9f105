"""The drift detector: a Shiryaev-Roberts mixture on each period's count of misses.

Misses come in runs, within a period and across periods. Within one, the count is modelled as
beta-binomial, so one wild day weighs less than several bad ones. Across periods, the evidence is
divided by how persistent the monitor's miss rate has been. Both are learnt from the monitor's own
past, starting from cautious values, in a few running sums.
"""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from ..array_types import Array, Bools, Floats

# A fault multiplies the odds of a miss. For a 90% band these are coverage of 0.85, 0.69 and 0.31.
ODDS = np.array([1.6, 4.0, 20.0])[:, None]
WEIGHTS = np.array([0.2, 0.7, 0.1])[:, None]
# A lasting fault spreads its misses more evenly over periods than healthy bad luck does.
EVENNESS = np.array([1.1, 1.4, 1.0])[:, None]
# A severe fault shows within a few periods, before slow swings can add up.
PERSISTENCE_POWER = np.array([1.0, 0.7, 0.5])[:, None]
# Sets the false-alert rate to the budget under the hardest of the benchmark's error models.
MARGIN = 1.35
# Dividing a budget by c takes c times the evidence if rows are independent. Their runs make
# strong evidence commoner than that, so each fault needs c to the power 1 + TAIL·ln c. Periods
# of a single row have runs only across periods, and take a share of the excess.
TAIL = np.array([0.2, 0.06, 0.022])[:, None]
SINGLE_ROW_TAIL = 0.3
# In a large fleet some track always has three wild days, or has underrated its runs. So there one
# period gives at most a + b/ln c of log evidence, or d/ρ if its rows are nearly independent.
MOST_PER_PERIOD = 2.5, 3.0, 0.2

MEMORY_PERIODS = 365
REFRESH_PERIODS = 7
PRIOR_CORRELATION, PRIOR_CORRELATION_PERIODS = 0.4, 6
PRIOR_PERSISTENCE, PRIOR_PERSISTENCE_PERIODS = 1.8, 60
RECENT_RATE_DECAY = 0.5
LARGEST_PERSISTENCE = 5.0
_CERTAIN = 1e100


def threshold(
    alpha: Array | float, *, periods_per_year: Array | float, budget: Array | float
) -> Floats:
    """The evidence at which to fire, for a budget of false alerts a year.

    Both corrections are empirical: a low level and a small budget need more evidence than the
    plain ratio gives.
    """
    periods = np.maximum(periods_per_year, 52)  # or one miss in a quarterly log would fire
    return np.asarray(MARGIN * (1 + 4 * alpha**2) * periods / np.minimum(budget, budget**1.2))


def raised_rate(alpha: Array, odds: Array | float) -> Floats:
    """The miss rate whose odds are so many times those of α."""
    return np.asarray(odds * alpha / (1 + alpha * (odds - 1)))


def binomial_ratio(rows: Array, misses: Array, alpha: Array) -> Floats:
    """Per fault in ODDS and per monitor: log Bin(m | n, faulty) − log Bin(m | n, α)."""
    return np.asarray(misses * np.log(ODDS) - rows * np.log(1 + alpha * (ODDS - 1)))


def beta_binomial_ratio(rows: Array, misses: Array, alpha: Array, correlation: Array) -> Floats:
    """The same for rows that are correlated within their period."""
    rate = np.vstack([alpha, raised_rate(alpha, ODDS)])
    size = (1 / correlation - 1) * np.vstack([[1], EVENNESS])
    likelihood = _beta_binomial(rows, misses, rate, size)
    return np.asarray(likelihood[1:] - likelihood[0])


def _beta_binomial(rows: Array, misses: Array, rate: Array, size: Array) -> Floats:
    """The log likelihood, without the binomial coefficient."""
    from scipy.special import betaln

    a, b = rate * size, (1 - rate) * size
    return np.asarray(betaln(a + misses, b + rows - misses) - betaln(a, b))


@dataclass(frozen=True)
class Detector:
    """Many monitors, one per column. The fields are views of a checkpoint's rows, in order."""

    evidence: Floats  # R, one row per fault
    # R if rows were independent. It caps the evidence, because the beta-binomial alone would take
    # an unusually steady miss rate for a fault even when it is on target.
    independent_evidence: Floats
    periods_seen: Floats  # those with rows
    sums: Floats  # decayed sums of 1, x, x², 1/n, z and x·z, for miss rate x and recent rate z
    recent_rate: Floats  # an exponential average of the miss rate
    dependence: Floats  # correlation of rows within a period, and persistence across periods
    next_dependence: Floats  # the same, held back so that a fault cannot explain itself away

    SIZES = (len(ODDS), len(ODDS), 1, 6, 1, 2, 2)

    @classmethod
    def over(cls, memory: Floats) -> "Detector":
        """A detector that works in place on `sum(SIZES)` rows. Zeros are a new monitor."""
        parts = (memory[first:end] for first, end in pairwise(accumulate(cls.SIZES, initial=0)))
        return cls(*(part[0] if len(part) == 1 else part for part in parts))

    def observe(
        self, rows: Array, misses: Array, alpha: Array, *, learn: Bools, caution: Array | float = 1
    ) -> Floats:
        """Take one period, and return the mixture's evidence. No rows change nothing."""
        has_rows = rows > 0
        if (due := has_rows & (self.periods_seen.astype(np.int64) % REFRESH_PERIODS == 0)).any():
            self._refresh(np.flatnonzero(due))
        correlation, persistence = self.dependence
        ratio = binomial_ratio(rows, misses, alpha)
        _accumulate(self.independent_evidence, ratio, has_rows)
        many = np.flatnonzero(rows > 1)  # for one row the two ratios agree
        ratio[:, many] = beta_binomial_ratio(*(x[many] for x in (rows, misses, alpha, correlation)))
        ratio /= np.maximum(persistence, 1) ** PERSISTENCE_POWER
        if np.any(np.greater(caution, 1)):
            np.minimum(ratio, _most_per_period(correlation, caution), out=ratio)
        _accumulate(self.evidence, ratio, has_rows)
        self._learn(rows, misses, alpha, has_rows, learn & has_rows)
        return self._weighted(WEIGHTS)

    def mixture(self, rows: Array, caution: Array | float) -> Floats:
        """The evidence that counts after a period of so many rows, with the budget so divided."""
        tail = TAIL * np.where(rows > 1, 1, SINGLE_ROW_TAIL)
        return self._weighted(WEIGHTS / caution ** (1 + tail * np.log(caution)))

    def likely_rate(self, alpha: Array) -> Floats:
        """The faults' miss rates, averaged by their evidence."""
        weights = WEIGHTS * self.evidence
        return np.asarray(np.average(raised_rate(alpha, ODDS), axis=0, weights=weights))

    def health(self, rows: Array, misses: Array, alpha: Array, fault_rate: Array) -> Floats:
        """One period's log evidence for α against a fault, which is taken like the middle one."""
        correlation, persistence = self.dependence
        size = 1 / correlation - 1
        ratio = _beta_binomial(rows, misses, alpha, size)
        ratio -= _beta_binomial(rows, misses, fault_rate, size * EVENNESS[1])
        return np.asarray(ratio / persistence ** PERSISTENCE_POWER[1])

    def forget(self, columns: Array) -> None:
        self.evidence[:, columns] = self.independent_evidence[:, columns] = 0

    def _weighted(self, weights: Floats) -> Floats:
        both = (self.evidence, self.independent_evidence)
        return np.asarray(np.minimum(*((weights * evidence).sum(axis=0) for evidence in both)))

    def _learn(
        self, rows: Array, misses: Array, alpha: Array, has_rows: Bools, learn: Bools
    ) -> None:
        per_row = 1 / np.maximum(rows, 1)
        rate = misses * per_row
        recent = np.where(self.periods_seen > 0, self.recent_rate, alpha)
        keep = 1 - learn / MEMORY_PERIODS
        terms = (learn, rate, rate * rate, per_row, recent, rate * recent)
        for total, term in zip(self.sums, terms, strict=True):
            total *= keep
            total += learn * term
        self.recent_rate[:] = np.where(
            has_rows, rate + RECENT_RATE_DECAY * (recent - rate), self.recent_rate
        )
        self.periods_seen[:] += has_rows

    def _refresh(self, due: Array) -> None:
        latest = _estimate_dependence(self.sums[:, due])
        self.dependence[:, due] = np.where(
            self.periods_seen[due] > 0, self.next_dependence[:, due], latest
        )
        self.next_dependence[:, due] = latest


def observe_columns(
    memory: Floats, rows: Array, misses: Array, alpha: Array, *, learn: Bools, caution: Array
) -> Floats:
    """`Detector.observe` on the columns that have rows, which few of a group's values may have."""
    if rows.all():
        return Detector.over(memory).observe(rows, misses, alpha, learn=learn, caution=caution)
    columns, evidence = np.flatnonzero(rows), np.zeros(len(rows))
    part = memory.take(columns, axis=1)
    evidence[columns] = Detector.over(part).observe(
        rows[columns],
        misses[columns],
        alpha[columns],
        learn=learn[columns],
        caution=caution[columns],
    )
    memory[:, columns] = part
    return evidence


def _most_per_period(correlation: Floats, caution: Array | float) -> Floats:
    a, b, d = MOST_PER_PERIOD
    with np.errstate(divide="ignore"):
        return np.asarray(np.maximum(a + b / np.log(caution), d / correlation))


def _accumulate(evidence: Floats, log_ratio: Floats, has_rows: Bools) -> None:
    """Shiryaev-Roberts: R ← (R + 1)·likelihood ratio."""
    np.minimum((evidence + has_rows) * np.exp(np.minimum(log_ratio, 50)), _CERTAIN, out=evidence)


def _estimate_dependence(sums: Floats) -> Floats:
    """Correlation within a period and persistence across periods, each shrunk to its prior.

    Var(x) = p(1−p)·(1/n + ρ(1 − 1/n)) gives ρ. Persistence is 1 + 2·Σ λ^(j−1)·corr(x_t, x_(t−j)).
    """
    periods = sums[0]
    rate, square, per_row, recent, product = sums[1:] / np.maximum(periods, 1)
    variance, bernoulli = square - rate**2, rate * (1 - rate)
    # All hits, or all misses, say nothing about runs.
    informative = np.where(bernoulli > 1e-12, periods, 0)
    excess_variance = variance / np.maximum(bernoulli, 1e-12) - per_row
    correlation = excess_variance / np.maximum(1 - per_row, 1e-9)
    autocorrelation = (product - rate * recent) / np.maximum(variance, 1e-12)
    persistence = 1 + 2 * autocorrelation / (1 - RECENT_RATE_DECAY)
    prior_periods = PRIOR_CORRELATION_PERIODS / (1 + informative / 30)  # ρ is soon known well
    correlation = _shrink(correlation.clip(0, 1), informative, PRIOR_CORRELATION, prior_periods)
    persistence = _shrink(persistence, informative, PRIOR_PERSISTENCE, PRIOR_PERSISTENCE_PERIODS)
    return np.array([correlation, persistence.clip(1, LARGEST_PERSISTENCE)])


def _shrink(estimate: Floats, periods: Floats, prior: float, weight: Floats | float) -> Floats:
    return (estimate * periods + prior * weight) / (periods + weight)
