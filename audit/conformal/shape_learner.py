"""Where a band's errors sit and how far they spread, learned from what was known at each issue.

Two ridge regressions. Each regressor is a weighted sum of the row's own terms, so the predictions
are too, which is what lets a rule state them. To learn from something new, add a regressor.
"""

from collections.abc import Sequence

import numpy as np

from ..array_types import Floats, Ints
from ..times import DAY, HOUR
from .bands import Bands, Shape, Terms
from .feedback import Timeline
from .smoothing import NO_PRIOR, FadingMeans, Ridge, ratio

# Errors are divided by a normalizer: mostly the row's own half-width and partly the usual one,
# since at dawn a solar band can be next to nothing.
OWN_WIDTH = 0.8
HALF_WIDTH_IN_ERRORS = 1.5  # the least normalizer, in mean absolute errors
LARGEST_ERROR = 3.0  # once normalized: one bad meter reading must not move the band far
SPREAD_HALF_LIFE = 35
# A week's errors beyond this multiple of the expected size widen the band at once. The regression
# alone would wait for a history of such breaks.
USUAL_WEEK = 1.3
LEAST_SPREAD = 0.35  # of the slot's usual one
YEAR = 365.25 * DAY
_NEARBY_HOURS = {offset: float(np.exp(-(offset**2) / 4.5)) for offset in range(-2, 3)}


def learn_shape(timeline: Timeline, bands: Bands, step: int) -> Shape:
    learner = _Learner(timeline, bands, step)
    shift, by_weekday = learner.bias()
    expected_error = learner.value(shift) + learner.value(by_weekday)
    spread, least = learner.spread(learner.error - expected_error[timeline.row])
    return Shape(shift, spread, least, learner.usual_mid, by_weekday, *_cycle(step))


def _cycle(step: int) -> tuple[str | None, int]:
    """The key whose values ("slots") get a shape each, and how many there are."""
    return ("hour", 24) if step < DAY else ("weekday", 7) if step == DAY else (None, 1)


def _times(terms: Terms, factor: Floats | float) -> Terms:
    return {name: weight * factor for name, weight in terms.items()}


def _sum(parts: Sequence[Terms]) -> Terms:
    total: dict[str, Floats | float] = {}
    for part in parts:
        for name, weight in part.items():
            total[name] = total.get(name, 0.0) + weight
    return total


class _Learner:
    """Arrays hold one value per query: each row, then each slot of the next issue."""

    def __init__(self, timeline: Timeline, bands: Bands, step: int) -> None:
        key, slots = _cycle(step)
        self.timeline, self.row, self.step = timeline, timeline.row, step
        self.period = max(step, DAY)
        self.per_period = self.period // step
        self.per_slot = max(HOUR / step, 1)
        # One row a period must be remembered for longer, to say as much as a day of hours.
        self.memory = 4 if self.per_period == 1 else 1
        self.slot_period = self.period * self.memory
        self.known = np.append(timeline.known[timeline.issue], [timeline.known[-1]] * slots)
        self.terms = {name: np.append(term, np.zeros(slots)) for name, term in bands.terms.items()}
        self.terms["constant"] = np.ones(len(self.known))
        mid, half = (self.terms[name][self.row] for name in ("mid", "half_width"))

        def means_by(key: str | None, count: int, neighbours: dict[int, float]) -> FadingMeans:
            of_row = bands.keys[key].codes if key else np.zeros(len(bands.lower), np.int64)
            slot: Ints = np.append(of_row, np.arange(slots) % count)
            return FadingMeans(timeline, self.known, slot, slots=count, neighbours=neighbours)

        self.overall = means_by(None, 1, {0: 1})
        self.same_slot = means_by(key, slots, {0: 1})
        self.near_slots = means_by(key, slots, _NEARBY_HOURS) if key == "hour" else self.same_slot
        self.weekday = means_by("weekday", 7, {0: 1}) if key == "hour" else None
        self.error = timeline.actual - mid
        self.usual_half = self.overall.mean(half, 28 * self.period)
        # A one-sided band without a point forecast has no width, so its errors set the normalizer.
        self.usual_normalizer = self.usual_half
        if not half.all():
            widths = np.where(half > 0, half, np.abs(self.error))
            self.usual_normalizer = self.overall.mean(widths, 28 * self.period)
        # So do those of a band that is far too narrow, such as a raw ensemble's.
        usual_error = self.overall.mean(np.abs(self.error), 28 * self.period)
        too_narrow = np.maximum(HALF_WIDTH_IN_ERRORS * usual_error - self.usual_normalizer, 0)
        floor = (1 - OWN_WIDTH) * self.usual_normalizer + too_narrow
        self.usual_normalizer = self.usual_normalizer + too_narrow
        self.normalizer_terms: Terms = {"constant": floor, "half_width": OWN_WIDTH}
        self.normalizer = self.value(self.normalizer_terms)
        self.slot_seen = self.same_slot.count(14 * self.slot_period) > NO_PRIOR
        self.usual_mid = self.same_slot.mean(mid, 14 * self.slot_period, prior_weight=1e-40)
        self.terms["distance"] = np.abs(self.terms["mid"] - self.usual_mid)
        self.mid_anomaly = self._above("mid", self.usual_mid)
        # Forecasts that are in flight together share their errors, so each says less.
        self.independence = 1 / np.maximum(timeline.leads(step) / (2 * self.period), 1)

    def value(self, terms: Terms) -> Floats:
        zeros = np.zeros(len(self.known))
        return sum((weight * self.terms[name] for name, weight in terms.items()), zeros)

    def _above(self, term: str, usual: Floats) -> Terms:
        """How far a term lies above what is usual in its slot, once there is such a thing."""
        return {term: self.slot_seen.astype(float), "constant": -usual * self.slot_seen}

    def _ridge(self, half_life: float, penalty: float) -> Ridge:
        """The half-life is in periods, and the penalty is worth that many periods of data."""
        block = max(self.per_period, 4)
        blocks = half_life * self.memory * self.per_period / block
        return Ridge(block, blocks, penalty * max(self.per_period, 4))

    def bias(self) -> tuple[Terms, Terms]:
        """The expected error in the row's terms: by its slot, and by its weekday besides."""
        period, slot_period, per_slot = self.period, self.slot_period, self.per_slot
        row, overall, near_slots = self.row, self.overall, self.near_slots
        error = ratio(self.error, self.normalizer[row]).clip(-LARGEST_ERROR, LARGEST_ERROR)
        nearby = near_slots.mean(error, 7 * slot_period, prior_weight=2 * per_slot)
        same = self.same_slot.mean(error, 14 * slot_period, prior_weight=2 * per_slot)
        newest_row = row[np.maximum(self.known - 1, 0)]
        past_errors = [
            overall.mean(error, self.step / 3),
            overall.mean(error, 3 * max(self.step, HOUR)),
            overall.mean(error, period),
            overall.mean(error, 7 * period),
            near_slots.mean(error, 1.5 * slot_period, prior_weight=per_slot),
            nearby,
            near_slots.mean(error, 28 * slot_period, prior_weight=4 * per_slot),
            same,
            # How much of the newest error was only its own hour's habit.
            nearby[newest_row] * (self.known > 0),
            same[newest_row] * (self.known > 0),
        ]
        slot_half = self.same_slot.mean(self.terms["half_width"][row], 14 * slot_period)
        of_row = [
            # Forecasts that swing too far, or too little, and bands that lean when wide.
            _times(self.mid_anomaly, 0.5),
            _times(self._above("half_width", slot_half), 0.5),
            {"point": 1.0, "mid": -1.0},
        ]
        weekday = np.zeros(len(self.known))
        if self.weekday:
            weekday = self.weekday.mean(error, 84 * period, prior_weight=2 * self.per_period)
        else:  # with one row a period, the forecast's own ramp and the season tell too
            mid = self.terms["mid"][row]
            lately = (overall.mean(mid, age * period, prior_weight=1e-40) for age in (0.4, 3))
            of_row += [_times(self._above("mid", usual), 0.3) for usual in lately]
            angle = 2 * np.pi * self.timeline.target_time[newest_row] / YEAR
            past_errors += [0.3 * wave(angle) * (self.known > 0) for wave in (np.sin, np.cos)]
        normalized = [ratio(self.value(terms), self.normalizer) for terms in of_row]
        # Wide rows weigh more in the interval score; large errors are tempered as in Huber's loss.
        weight = ratio(self.normalizer, self.usual_normalizer)[row].clip(max=3) / abs(error).clip(
            min=1
        )
        regressors = np.array([weekday, *past_errors, *normalized])
        slopes = self._ridge(180, 0.3).fit(
            self.timeline, self.known, regressors, error, weight * self.independence
        )
        # Errors come in runs, so the first weeks show patterns that are not there.
        seen = np.append(0, self.independence.cumsum())[self.known]
        slopes *= seen / (seen + 10 * self.per_period)
        of_past = slice(1, -len(of_row))
        normalized_shift = (regressors[of_past] * slopes[of_past]).sum(axis=0)
        shift = _sum(
            [
                _times(self.normalizer_terms, normalized_shift),
                *map(_times, of_row, slopes[-len(of_row) :]),
            ]
        )
        return shift, _times(self.normalizer_terms, weekday * slopes[0]) if self.weekday else {}

    def spread(self, residual: Floats) -> tuple[Terms, Floats]:
        """The expected size of a residual in the row's terms, and its floor."""
        row, per_slot = self.row, self.per_slot
        long = SPREAD_HALF_LIFE * self.memory * self.period
        long_for_slot = SPREAD_HALF_LIFE * self.slot_period
        normalized = ratio(np.abs(residual), self.normalizer[row]).clip(max=LARGEST_ERROR)
        size = normalized * self.normalizer[row]
        overall = self.overall.mean(normalized, long, prior=0.5, prior_weight=self.per_period)
        slot_weight = per_slot * self.memory**2
        nearby = self.near_slots.mean(
            normalized, long_for_slot, prior=overall, prior_weight=4 * slot_weight
        )
        start = _times(self.normalizer_terms, nearby)
        expected = self.value(start)
        usual = self.near_slots.mean(
            size, long_for_slot, prior=self.overall.mean(size, long), prior_weight=slot_weight
        )

        relative_size = ratio(size, expected[row]).clip(max=6)
        half_lives = ((3 * max(self.step, HOUR), 0.1), (1.5 * self.period, 1), (7 * self.period, 1))
        volatility = [
            self.overall.mean(relative_size - 1, age, prior_weight=t) for age, t in half_lives
        ]
        break_size = np.maximum(volatility[-1] + 1 - USUAL_WEEK, 0)

        # A forecast far from its slot's usual level, as on a hot day, is often a less certain one.
        usual_anomaly = self.near_slots.mean(
            np.abs(self.value(self.mid_anomaly))[row], long_for_slot
        )
        per_anomaly = ratio(usual, usual_anomaly + 0.6 * usual)
        from_start = _times(start, -1)
        # Each regressor, with its slope before there is any data.
        priors = [
            *zip((_times(start, recent) for recent in volatility), (0, 0, 0.1), strict=True),
            (_times(_sum([{"half_width": overall}, from_start]), np.sign(self.usual_half)), 0.1),
            (_sum([{"constant": usual}, from_start]), 0.3),
            (_times(self.mid_anomaly, per_anomaly), 0),
            (_times(self._above("distance", usual_anomaly), per_anomaly), 0),
        ]
        regressors = np.array([ratio(self.value(terms), expected) for terms, _ in priors])
        slopes = self._ridge(240, 15).fit(
            self.timeline,
            self.known,
            regressors,
            relative_size - 1,
            (expected[row] > 0) * self.independence,
            np.array([prior for _, prior in priors]),
        )
        learned = (_times(terms, slope) for (terms, _), slope in zip(priors, slopes, strict=True))
        least = LEAST_SPREAD * self.same_slot.mean(
            size, long_for_slot, prior=usual, prior_weight=0.1
        )
        return _sum([_times(start, 1 + break_size), *learned]), least
