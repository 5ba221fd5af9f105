"""Conditions of one or two terms under which a band misses more than it promises.

Rows are in order of time. Alternate weeks form two halves: a condition is searched for in one, and
counts only if the other confirms it. Its rows are then set aside, and the search begins again.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from math import comb
from typing import Literal, NamedTuple

import numpy as np

from ..array_types import Array, Bools, Floats, Ints
from .bins import quantile_edges
from .design_effect import trailing_dependence, wilson

FEWEST_DAYS = 28
WEAK_ODDS = 2  # a weak spot's odds of a miss, over those promised
_MOST_SPOTS = 4
_FEWEST_ROWS, _FEWEST_CONFIRMING_DAYS = 8, 3  # in a half
_LARGEST_SHARE = 2 / 3
_BLOCK_DAYS, _MEMORY_DAYS = 7, 28
_CANDIDATES = 3  # from each half
# A condition stands if chance is this unlikely in the other half, and in both halves together.
# The second allows for the search, which is worth some hundreds of independent tries.
_CHANCE_HELD_OUT, _CHANCE_IN_ALL = 0.05, 1e-4
_CHANCE_OF_EACH_TERM = 0.005  # of two, among the rows that meet the other
# Heat comes on summer afternoons, but it is the better name: the calendar must clearly beat it.
_CYCLE_WEIGHT = 0.5

Features = Mapping[str, Floats]


class Term(NamedTuple):
    feature: str
    relation: Literal[">", "<=", "in"]
    values: Sequence[float]  # the threshold, or the members in order

    def holds(self, features: Features) -> Bools:
        numbers = features[self.feature]
        if self.relation == "in":
            return np.isin(numbers, self.values)
        return numbers > self.values[0] if self.relation == ">" else numbers <= self.values[0]


def meets(terms: Sequence[Term], features: Features) -> Bools:
    return np.asarray(np.logical_and.reduce([term.holds(features) for term in terms]))


def coverage_of(day: Ints, missed: Bools) -> tuple[int, float, float, float]:
    """The number of rows, their coverage, and its 95% interval, which allows for runs of misses."""
    day = np.unique(day, return_inverse=True)[1]
    rows, misses = np.bincount(day), np.bincount(day, missed)
    n, hits = rows.sum(keepdims=True), (rows - misses).sum(keepdims=True)
    runs = trailing_dependence(np.array([len(rows)]), rows, misses)
    low, high = wilson(hits, n, runs.effect, runs.freedom)
    return int(n[0]), float(hits[0] / n[0]), float(low[0]), float(high[0])


def raised(rate: float, odds: float) -> float:
    """The rate whose odds are so many times this one's."""
    return odds * rate / (1 - rate + odds * rate)


@cache
def _runs(cycle: int) -> tuple[list[list[int]], Floats]:
    """Every run of neighbours on a cycle, shortest first, and which values each holds."""
    runs = [[(a + i) % cycle for i in range(n)] for n in range(1, cycle) for a in range(cycle)]
    return runs, np.array([np.bincount(run, minlength=cycle) for run in runs], float)


class _Cuts:
    """The terms that one feature offers. `members` has a row for each, and a column per bin."""

    def __init__(self, name: str, values: Floats, cycle: int | None, missed: Bools) -> None:
        self._name, self._cycle = name, cycle
        if cycle:
            self.members, codes = _runs(cycle)[1], values
        else:
            self._edges = quantile_edges(values)
            at_most = np.tri(len(self._edges), len(self._edges) + 1)
            self.members = np.vstack([1 - at_most, at_most])
            codes = self._edges.searchsorted(values).astype(float)
        self.bins = self.members.shape[1]
        # Each bin has a cell for its hits and one for its misses. Blank values come last.
        self.cells = 2 * np.where(np.isnan(values), self.bins, codes).astype(np.int64) + missed

    def term(self, place: int) -> Term:
        if self._cycle:
            return Term(self._name, "in", _runs(self._cycle)[0][place])
        is_at_most, edge = divmod(place, len(self._edges))
        return Term(self._name, "<=" if is_at_most else ">", [float(self._edges[edge])])

    def places(self, like: Term | None) -> slice:
        """Of the terms that point the same way."""
        if like is None or self._cycle:
            return slice(0, len(self.members))
        start = len(self._edges) * (like.relation == "<=")
        return slice(start, start + len(self._edges))


def count_days(day: Array) -> int:
    """How many distinct ones some rows in order of time have."""
    return int(np.count_nonzero(np.diff(day))) + 1


def _evidence(rows: Floats, misses: Floats, rate: float) -> Floats:
    """The log likelihood ratio of these misses against a rate."""
    counts, expected = np.array([misses, rows - misses]), np.outer([rate, 1 - rate], rows)
    return np.asarray((counts * np.log(np.maximum(counts, 1) / expected)).sum(axis=0))


class _Candidate(NamedTuple):
    evidence: float
    terms: list[Term]


class _Search:
    def __init__(
        self, features: Features, cycles: Mapping[str, int], day: Ints, missed: Bools, alpha: float
    ) -> None:
        self.features, self.missed, self.alpha = features, missed, alpha
        self.day = np.cumsum(np.diff(day, prepend=day[0]) > 0)
        cuts = {name: _Cuts(name, features[name], cycles.get(name), missed) for name in features}
        self.cuts = {name: cut for name, cut in cuts.items() if len(cut.members)}
        sizes, residual = np.bincount(self.day), missed - missed.mean()
        shared = (np.bincount(self.day, residual) ** 2).sum() - residual @ residual
        pairs = (sizes * (sizes - 1.0)).sum()
        self.daily_correlation = max(0, shared / max(pairs * residual.var(), 1e-9))

    def spots(self) -> Iterator[list[Term]]:
        left, half = np.ones(len(self.day), bool), self.day // _BLOCK_DAYS % 2 == 0
        while confirmed := [*self._confirmed(left, half), *self._confirmed(left, ~half)]:
            terms = max(confirmed).terms
            yield terms
            left &= ~self._meets(terms)

    def _confirmed(self, scope: Bools, half: Bools) -> Iterator[_Candidate]:
        """The best conditions in one half of the scope, as far as the other bears them out."""
        searched, held_out, names = scope & half, scope & ~half, list(self.cuts)
        singles = self._ranked(searched, [], names)[:_CANDIDATES]
        for _, terms in singles:
            for pair in self._ranked(searched, terms, names)[:1]:
                if pair > singles[0] and all(
                    self._is_weak(pair.terms, held_out & self._meets([term]), _CHANCE_OF_EACH_TERM)
                    for term in pair.terms
                ):
                    terms = pair.terms
            if self._is_weak(terms, held_out, _CHANCE_HELD_OUT):
                for refined in self._refined(terms, scope):
                    if self._is_weak(refined.terms, scope, _CHANCE_IN_ALL):
                        yield refined

    def _refined(self, terms: list[Term], scope: Bools) -> list[_Candidate]:
        """The same condition, with its thresholds placed by both halves."""
        best = [_Candidate(0, terms)]
        for term in terms:
            best = best and self._ranked(scope, best[0].terms[1:], [term.feature], like=term)
        return best

    def _meets(self, terms: Sequence[Term]) -> Bools:
        return meets(terms, self.features)

    def _ranked(
        self, scope: Bools, given: list[Term], names: Sequence[str], like: Term | None = None
    ) -> list[_Candidate]:
        """The given terms with each feature's best, by the evidence that their rows are weak."""
        rows = np.flatnonzero(scope & self._meets(given) if given else scope)
        if not len(rows):
            return []
        day, in_scope = self.day[rows], np.count_nonzero(scope)
        most, usual = _LARGEST_SHARE * in_scope, np.count_nonzero(scope & self.missed) / in_scope
        weak = max(raised(self.alpha, WEAK_ODDS), usual)
        candidates = []
        for name in names:
            cuts, places = self.cuts[name], self.cuts[name].places(like)
            cells, members = cuts.cells[rows], cuts.members[places]
            counts = np.bincount(cells, minlength=2 * cuts.bins + 2).reshape(-1, 2)
            hits, misses = (members @ counts[:-1]).T
            n = hits + misses
            fits = (n >= _FEWEST_ROWS) & (n <= most) & (n < len(rows)) & (misses > weak * n)
            if len(fitting := np.flatnonzero(fits)):
                evidence = _evidence(n[fitting], misses[fitting], weak)
                place = int(fitting[evidence.argmax()])
                # Rows that share a day say less, so that one bad day outbids no lasting pattern.
                sizes = np.bincount(day, np.append(members[place], 0).repeat(2)[cells])
                effect = 1 + self.daily_correlation * (sizes @ sizes / n[place] - 1)
                terms = [*given, cuts.term(places.start + place)]
                weight = _CYCLE_WEIGHT if all(term.relation == "in" for term in terms) else 1
                candidates.append(_Candidate(float(weight * evidence.max() / effect), terms))
        return sorted(candidates, reverse=True)

    def _is_weak(self, terms: Sequence[Term], scope: Bools, chance: float) -> bool:
        """Whether these rows miss more than promised, and more than the rest, beyond chance."""
        from scipy.special import betainc

        condition = self._meets(terms)
        inside, outside = condition & scope, ~condition & scope
        rows, misses = inside.sum(), self.missed[inside].sum()
        if (
            not misses
            or not outside.any()
            or count_days(self.day[inside]) < _FEWEST_CONFIRMING_DAYS
        ):
            return False
        rates = np.array([self.alpha, self.missed[scope].mean()])
        # Against the scope's own rate, the rows are drawn without replacement.
        weights = np.array([1, scope.sum() / outside.sum()])

        def tail(effect: float) -> float:
            k, n = misses * weights / effect, rows * weights / effect
            return float(betainc(k, n - k + 1, rates).max())

        return tail(1) <= chance and tail(self._effect(condition, inside)) <= chance

    def _effect(self, condition: Bools, inside: Bools) -> float:
        """The design effect of these rows: how the misses' autocorrelation adds up over them."""
        missed, size = self.missed, len(self.day)
        residual = missed - np.where(condition, missed[condition].mean(), missed[~condition].mean())
        lags = int(min(_MEMORY_DAYS / (self.day[-1] + 1), 1 / 4) * size)
        length = 1 << (size + lags).bit_length()
        spectra = np.abs(np.fft.rfft(np.array([residual, inside]), length)) ** 2
        covariance, pairs = np.fft.irfft(spectra, length)[:, :lags]
        if covariance[0] < 1e-9:  # every row inside missed, and no other
            return float(inside.sum() / count_days(self.day[inside]))
        summed = (1 - np.arange(lags) / lags) @ (covariance * pairs) / (covariance[0] * pairs[0])
        return max(1.0, float(2 * summed - 1))


def _least_chance(misses: int, alpha: float) -> float:
    """What a condition could show at best: every miss, in as few rows as it may have."""
    rows = max(misses, _FEWEST_ROWS)
    return sum(
        comb(rows, k) * alpha**k * (1 - alpha) ** (rows - k) for k in range(misses, rows + 1)
    )


def find_spots(
    features: Features, cycles: Mapping[str, int], day: Ints, missed: Bools, alpha: float
) -> list[list[Term]]:
    """`cycles` gives the number of values of each feature that counts round, as hours do."""
    if count_days(day) < FEWEST_DAYS or missed.all() or not missed.any():
        return []
    if _least_chance(int(missed.sum()), alpha) > _CHANCE_IN_ALL:  # as on most short series
        return []
    return list(islice(_Search(features, cycles, day, missed, alpha).spots(), _MOST_SPOTS))
