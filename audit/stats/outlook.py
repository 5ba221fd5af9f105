"""What a band's past says of a day that is still to come: its weak spots, and its experience."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..array_types import Bools, Floats, Ints
from .weak_spots import FEWEST_DAYS, WEAK_ODDS, Features, Term, find_spots, meets, raised

AT_RISK_ODDS = 2.25  # a flagged day's odds of a miss, over those promised and over the usual ones
_PRIOR_ROWS = 30  # that pull a rate towards the wider one
_GRADES = (0.5, 0.85)  # where a spot's rows are cut, from its threshold outwards
_END_SHARE = 0.02  # of the rows, which make up each end of a feature's range
# Records are common, so one counts only if it is beyond the old one by this share of the range:
# a little where the feature is known to matter at that end, and else a lot.
_NEAR, _FAR = 0.02, 0.15


class KnownSpot(NamedTuple):
    terms: Sequence[Term]
    rows: int
    picp: float
    picp_elsewhere: float
    # The miss rate by how deep a row lies in the spot, in the order of `_depth`.
    depths: Sequence[float]
    miss_rates: Sequence[float]


class End(NamedTuple):
    """One end of the range over which a band has been scored."""

    feature: str
    sign: int  # 1 for the highest value, and -1 for the lowest
    extreme: float
    span: float
    matters: bool  # towards this end the band misses more, or the forecast moves
    miss_rate: float

    def is_passed_by(self, value: float) -> bool:
        margin = (_NEAR if self.matters else _FAR) * self.span + 1e-9 * abs(self.extreme)
        return self.sign * (value - self.extreme) > margin

    def farthest(self, features: Features) -> float:
        values = np.append(features.get(self.feature, []), self.extreme)
        return float(self.sign * np.fmax.reduce(self.sign * values))


class RiskModel(NamedTuple):
    rows: int
    usual: float  # the miss rate of all of them
    elsewhere: float  # that of the rows in no weak spot
    spots: Sequence[KnownSpot]
    ends: Sequence[End]

    @staticmethod
    def from_json(stored: Sequence[Any]) -> "RiskModel":
        rows, usual, elsewhere, spots, ends = stored
        spots = [KnownSpot([Term(*term) for term in terms], *rest) for terms, *rest in spots]
        return RiskModel(rows, usual, elsewhere, spots, [End(*end) for end in ends])

    def passed_ends(self, features: Features) -> list[End]:
        return [end for end in self.ends if end.is_passed_by(end.farthest(features))]


class DayOutlook(NamedTuple):
    expected_coverage: float
    spot: KnownSpot | None  # the one that puts the day at risk
    records: Sequence[tuple[End, float]]  # each end that it passes, and its own value


def _shrunk(missed: Bools, prior: float) -> float:
    return float((missed.sum() + _PRIOR_ROWS * prior) / (len(missed) + _PRIOR_ROWS))


def _depth(terms: Sequence[Term], features: Features) -> Floats:
    """Grows from the threshold of a spot's first numeric term, where it has one."""
    term = min(terms, key=lambda term: term.relation == "in")
    return features[term.feature] * {">": 1, "<=": -1, "in": 0}[term.relation]


def fit(
    features: Features,
    cycles: Mapping[str, int],
    ranged: Collection[str],
    forecast: Floats,
    day: Ints,
    missed: Bools,
    alpha: float,
) -> RiskModel:
    """From scored rows in order of time. Only the `ranged` features can set a record."""
    left, spots = np.ones(len(day), bool), []
    for terms in find_spots(features, cycles, day, missed, alpha):
        inside = meets(terms, features)
        depth, own = _depth(terms, features)[inside & left], missed[inside & left]
        grade = np.quantile(depth, _GRADES).searchsorted(depth)
        grades = [grade == number for number in np.unique(grade)]
        figures = int(inside.sum()), 1 - missed[inside].mean(), 1 - missed[~inside].mean()
        depths = [float(np.median(depth[rows])) for rows in grades]
        rates = [_shrunk(own[rows], own.mean()) for rows in grades]
        spots.append(KnownSpot(terms, *figures, depths, rates))
        left &= ~inside
    ends = [
        end
        for name in ranged
        for sign in (1, -1)
        if (end := _end(name, sign, features[name], forecast, day, missed, alpha))
    ]
    return RiskModel(len(day), _shrunk(missed, alpha), _shrunk(missed[left], alpha), spots, ends)


def _end(
    name: str, sign: int, values: Floats, forecast: Floats, day: Ints, missed: Bools, alpha: float
) -> End | None:
    given = np.isfinite(values)
    if np.count_nonzero(np.diff(day[given])) + 1 < FEWEST_DAYS:
        return None
    outwards = sign * values[given]
    count = max(10, int(_END_SHARE * len(outwards)))
    at_end = outwards >= np.partition(outwards, -count)[-count]
    rate, forecast = _shrunk(missed[given][at_end], alpha), forecast[given]
    moves = abs(forecast[at_end].mean() - forecast.mean()) > forecast.std() > 0
    matters = bool(moves or rate >= raised(max(alpha, missed.mean()), WEAK_ODDS))
    return End(name, sign, float(sign * outwards.max()), float(np.ptp(outwards)), matters, rate)


def judge_day(
    model: RiskModel, features: Features, rows: int, since_fit: Features, alpha: float
) -> DayOutlook:
    """`since_fit` has the rows that were scored after the model's, and before the day's issue."""
    rates, left, excess = np.full(rows, model.elsewhere), np.ones(rows, bool), []
    for spot in model.spots:
        if all(term.feature in features for term in spot.terms):
            inside = left & meets(spot.terms, features)
            depth = _depth(spot.terms, features)[inside]
            rates[inside] = np.interp(depth, spot.depths, spot.miss_rates)
            excess.append(((rates[inside] - model.elsewhere).sum(), spot))
            left &= ~inside
    is_weak = rates.mean() >= raised(max(alpha, model.usual), AT_RISK_ODDS)
    worst = max(excess, key=lambda pair: pair[0])[1] if is_weak and excess else None
    records = []
    for fitted in model.passed_ends(features):
        end, value = fitted._replace(extreme=fitted.farthest(since_fit)), fitted.farthest(features)
        if end.is_passed_by(value):
            records.append((end, value))
            beyond = end.sign * (features[end.feature] - end.extreme) > 0
            rates[beyond] = np.maximum(rates[beyond], end.miss_rate)
    return DayOutlook(float(1 - rates.mean()), worst, records)
