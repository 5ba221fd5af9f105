"""What a band's past says of a day that is still to come: its weak spots, and its experience."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..array_types import Bools, Floats, Ints
from .miss_model import MissModel, PastKnot, fit_misses, inside
from .weak_spots import FEWEST_DAYS, Features, Term, count_days, find_spots, meets, raised

AT_RISK_ODDS = 1.9  # a flagged day's odds of a miss, over those promised and over the usual ones
RECENT_DAYS = 7  # if these missed far more than usual, so will the next
_RECENT_SIGMAS = 3
_PRIOR_ROWS = 30  # that pull a rate towards the wider one
_END_SHARE = 0.02  # of the rows, which make up each end of a feature's range
# Records are common. Unless the feature is known to matter at that end, one counts only if it is
# beyond the old one by this share of the range.
_FAR = 0.2
# The band has failed beyond an end if it missed so many rows there, at so many times the odds.
_FEWEST_FAILED, _FAILED_ODDS = 5, 9
_ALL_SEASONS = 300  # days. Until a log has them, every spring and autumn sets harmless records


class KnownSpot(NamedTuple):
    terms: Sequence[Term]
    rows: int
    picp: float
    picp_elsewhere: float


class End(NamedTuple):
    """One end of the range over which a band has been scored."""

    feature: str
    sign: int  # 1 for the highest value, and -1 for the lowest
    extreme: float
    span: float
    matters: bool  # towards this end lies a weak spot, or the forecast moves

    def is_passed_by(self, value: float) -> bool:
        margin = (0 if self.matters else _FAR) * self.span + 1e-9 * abs(self.extreme)
        return self.sign * (value - self.extreme) > margin

    def farthest(self, features: Features) -> float:
        outermost = np.fmax if self.sign > 0 else np.fmin
        return float(outermost.reduce(features.get(self.feature, ()), initial=self.extreme))


class RiskModel(NamedTuple):
    rows: int
    usual: float  # the miss rate of all of them
    noise: float  # the variance of its recent days' miss rate, times their rows
    spots: Sequence[KnownSpot]
    ends: Sequence[End]
    misses: MissModel | None  # only a confirmed spot shows that features say anything

    @staticmethod
    def from_json(stored: Sequence[Any]) -> "RiskModel":
        rows, usual, noise, spots, ends, misses = stored
        spots = [KnownSpot([Term(*term) for term in terms], *rest) for terms, *rest in spots]
        misses = misses and MissModel([PastKnot(*hinge) for hinge in misses[0]], misses[1])
        return RiskModel(rows, usual, noise, spots, [End(*end) for end in ends], misses)

    def lasting_rate(self, recent: Bools) -> float:
        """The miss rate that goes on from recent rows: their excess, less what chance gives."""
        if not len(recent) or (excess := np.count_nonzero(recent) / len(recent) - self.usual) <= 0:
            return 0
        real = 1 - _RECENT_SIGMAS**2 * self.noise / len(recent) / excess**2
        return float(self.usual + real * excess) if real > 0 else 0

    def passed_ends(self, features: Features) -> list[End]:
        return [end for end in self.ends if end.is_passed_by(end.farthest(features))]


class NewExtreme(NamedTuple):
    end: End
    value: float  # the day's own
    failed: Bools  # the misses of the rows that went beyond the end lately, if the band failed them


class DayOutlook(NamedTuple):
    expected_coverage: float  # NaN where the log gives no ground for one
    spot: KnownSpot | None  # the one that puts the day at risk
    records: Sequence[NewExtreme]


def _shrunk(missed: Bools, prior: float) -> float:
    return float((missed.sum() + _PRIOR_ROWS * prior) / (len(missed) + _PRIOR_ROWS))


def fit(
    features: Features,
    cycles: Mapping[str, int],
    ranged: Collection[str],
    forecast: Floats | None,
    day: Ints,
    missed: Bools,
    alpha: float,
) -> RiskModel:
    """From scored rows in order of time. Only the `ranged` features can set a record."""
    conditions = find_spots(features, cycles, day, missed, alpha)
    spots = [
        KnownSpot(terms, int(rows.sum()), 1 - missed[rows].mean(), 1 - missed[~rows].mean())
        for terms in conditions
        for rows in [meets(terms, features)]
    ]
    weak = {term[:2] for terms in conditions for term in terms}
    ends = [
        end._replace(matters=end.matters or (name, relation) in weak)
        for name in ranged
        for sign, relation in ((1, ">"), (-1, "<="))
        if (end := _end(name, sign, features[name], forecast, day))
    ]
    misses = fit_misses(conditions, features, cycles, missed) if conditions else None
    usual, block = _shrunk(missed, alpha), np.unique(day // RECENT_DAYS, return_inverse=True)[1]
    noise = (np.bincount(block, missed - usual) ** 2).sum() / max(len(day), 1)
    return RiskModel(len(day), usual, max(float(noise), usual * (1 - usual)), spots, ends, misses)


def _end(name: str, sign: int, values: Floats, forecast: Floats | None, day: Ints) -> End | None:
    given = np.isfinite(values)
    if count_days(day[given]) < FEWEST_DAYS:
        return None
    outwards = sign * values[given]
    count = max(10, int(_END_SHARE * len(outwards)))
    at_end = outwards >= np.partition(outwards, -count)[-count]
    moves = False
    if forecast is not None and forecast is not values and np.ptp(day[given]) >= _ALL_SEASONS:
        forecast = forecast[given]
        moves = abs(forecast[at_end].mean() - forecast.mean()) > forecast.std() > 0
    extreme, span = float(sign * outwards.max()), float(np.ptp(outwards))
    return End(name, sign, extreme, span, bool(moves))


def _record(end: End, value: float, since_fit: Features, missed: Bools, weak: float) -> NewExtreme:
    """Rows scored since the fit move the end, unless the band failed them.

    Or else a heatwave's first days would clear its last ones.
    """
    values = since_fit.get(end.feature, np.full(len(missed), np.nan))
    beyond = missed[end.sign * (values - end.extreme) > 0]
    if beyond.sum() >= _FEWEST_FAILED and beyond.mean() > weak:
        return NewExtreme(end, value, beyond)
    return NewExtreme(end._replace(extreme=end.farthest(since_fit)), value, beyond[:0])


def judge_day(
    model: RiskModel,
    features: Features,
    rows: int,
    alpha: float,
    since_fit: Features,
    missed_since_fit: Bools,
    recent: Bools,
) -> DayOutlook:
    """`since_fit` has the features of the rows that were scored after the model's and before the
    day's issue, and `recent` the misses of the last days. Those put no day at risk: a fault
    that is under way is for the monitors.
    """
    rate, worst = model.usual, None
    if model.misses:
        rates = model.misses.rates([spot.terms for spot in model.spots], features, rows)
        if (rate := float(rates.mean())) >= raised(max(alpha, model.usual), AT_RISK_ODDS):
            met = [(inside(spot.terms, features, rows), spot) for spot in model.spots]
            met = [(rows_in, spot) for rows_in, spot in met if rows_in.any()]
            worst = max(met, key=lambda pair: rates[pair[0]].sum())[1] if met else None
    weak = raised(max(alpha, model.usual), _FAILED_ODDS)
    records = [
        _record(end, end.farthest(features), since_fit, missed_since_fit, weak)
        for end in model.passed_ends(features)
    ]
    records = [record for record in records if record.end.is_passed_by(record.value)]
    expected = 1 - max(rate, model.lasting_rate(recent))
    return DayOutlook(expected if model.rows and not records else np.nan, worst, records)
