"""The shape of the `adaptive` method: where errors sit and how far they spread, learned online.

Two small regressions, each on what was known when a forecast was issued. They find out for
themselves how much the newest error says at this lead, so nothing is set by the feedback delay.
Both answers are sums of the row's own terms, which is what lets a rule state them.
"""

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..times import DAY, HOUR
from .bands import Bands, Shape
from .feedback import Timeline
from .smoothing import Recall, Ridge, fading_sums

# Errors are counted in a unit that is mostly the row's own half-width and partly the usual one,
# since at dawn a solar band can be next to nothing.
OWN_WIDTH = 0.8
LARGEST_ERROR = 3.0  # in those units: one bad meter reading must not move the band far
ABSURD = 100
SPREAD_HALF_LIFE = 35
# A week's errors beyond this multiple of the expected size widen the band at once. The regression
# alone would wait for a history of such breaks.
USUAL_WEEK = 1.15
LEAST_SPREAD = 0.35  # of the slot's usual one
YOUNG_PERIODS, YOUNG_ROWS = 21, 100
NEVER = np.iinfo(np.int64).min
_NEARBY_HOURS = {offset: float(np.exp(-(offset**2) / 4.5)) for offset in range(-2, 3)}


def cycle(step: int) -> tuple[str | None, int]:
    """The key whose values ("slots") get a shape each, and how many there are."""
    return ("hour", 24) if step < DAY else ("weekday", 7) if step == DAY else (None, 1)


def learn_shape(timeline: Timeline, bands: Bands, step: int) -> Shape:
    """One shape per row, followed by one per slot for the next issue."""
    timeline = timeline.keep_versions(_plausible(timeline, bands))
    learner = _Learner(timeline, bands, step)
    shift, by_weekday = learner.bias()
    centred = Shape(shift, {}, weekday_shift=by_weekday).at(slice(len(bands.lower)))
    centre = centred.place(bands, "mid")[0]
    spread, least = learner.spread(timeline.actual - centre[timeline.row])
    return Shape(shift, spread, least, learner.usual_mid, by_weekday)


def _plausible(timeline: Timeline, bands: Bands) -> Bools:
    """False where a width or an error is absurd beside the recent ones' geometric mean.
    One placeholder such as 999999 would otherwise distort the usual width for months."""
    mid, half_width = (bands.terms[name][timeline.row] for name in ("mid", "half_width"))
    size = np.maximum(half_width, np.abs(timeline.actual - mid))
    logs = np.log(size, out=np.zeros(len(size)), where=size > 0)
    total, count = fading_sums(np.full(len(size), 0.99), np.array([logs, size > 0]))
    return np.asarray((size == 0) | (logs <= _ratio(total, count) + np.log(ABSURD)))


def fresh_until(timeline: Timeline, step: int) -> Ints:
    """Per row, and last for the next issue: the latest target that the known errors still speak
    for. That is twice as far past the newest actual as this track's forecasts usually lie, or NEVER
    while the log is young."""
    known = np.append(timeline.known[timeline.issue], timeline.known[-1])
    newest = np.maximum.accumulate(timeline.target_time[timeline.row])[np.maximum(known - 1, 0)]
    span = newest - timeline.target_time[timeline.row[0]]
    young = (span < YOUNG_PERIODS * max(step, DAY)) | (known < YOUNG_ROWS)
    if young[-1]:
        return np.full(len(known), NEVER)
    gap = ((timeline.target_time - newest[:-1]).clip(min=0) * (known[:-1] > 0))[timeline.row]
    overall = Recall(timeline, known, np.zeros_like(known), slots=1, neighbours={0: 1})
    usual = overall.mean(gap.astype(float), 28 * max(step, DAY))
    return np.where(young, NEVER, newest + (np.round(2 * usual / step).astype(np.int64) + 1) * step)


class _Learner:
    """Arrays hold one value per question: each row, then each slot of the next issue."""

    def __init__(self, timeline: Timeline, bands: Bands, step: int) -> None:
        key, slots = cycle(step)
        self.timeline, self.row, self.step = timeline, timeline.row, step
        self.period = max(step, DAY)
        self.per_period = self.period // step
        self.per_slot = max(HOUR / step, 1)
        # Memories of a slot are longer where it comes round only once a week.
        self.turn = self.period * (4 if key == "weekday" else 1)
        self.known = np.append(timeline.known[timeline.issue], [timeline.known[-1]] * slots)
        self.mid, self.half, self.point = (
            np.append(bands.terms[name], np.zeros(slots)) for name in ("mid", "half_width", "point")
        )

        def recall(key: str | None, count: int, neighbours: dict[int, float]) -> Recall:
            own = bands.keys[key].codes if key else np.zeros(len(bands.lower), np.int64)
            slot: Ints = np.append(own, np.arange(slots) % count)
            return Recall(timeline, self.known, slot, slots=count, neighbours=neighbours)

        self.overall = recall(None, 1, {0: 1})
        self.same = recall(key, slots, {0: 1})
        self.near = recall(key, slots, _NEARBY_HOURS) if key == "hour" else self.same
        self.weekday = recall("weekday", 7, {0: 1}) if key == "hour" else None
        self.error = timeline.actual - self.mid[self.row]
        half = self.half[self.row]
        self.usual_half = self.overall.mean(half, 28 * self.period)
        # A one-sided band without a point forecast has no width, so its errors set the unit.
        self.usual_unit = self.usual_half
        if not half.all():
            widths = np.where(half > 0, half, np.abs(self.error))
            self.usual_unit = self.overall.mean(widths, 28 * self.period)
        self.steady = (1 - OWN_WIDTH) * self.usual_unit
        self.unit = OWN_WIDTH * self.half + self.steady
        self.seen = self.same.mean(np.ones(len(half)), 14 * self.turn) > 0.5
        self.usual_mid = self.same.mean(self.mid[self.row], 14 * self.turn, trust=1e-40)
        self.lift = (self.mid - self.usual_mid) * self.seen

    def _ridge(self, half_life: float, penalty: float) -> Ridge:
        """The half-life is in periods, and the penalty is worth that many periods of data. One
        row a period says less than a day of hourly rows, so it is trusted less."""
        block = max(self.per_period, 4)
        return Ridge(block, half_life * self.per_period / block, penalty * max(self.per_period, 8))

    def bias(self) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """The expected error in the row's terms: by its slot, and by its weekday besides."""
        period, turn, trust = self.period, self.turn, self.per_slot
        error = _ratio(self.error, self.unit[self.row]).clip(-LARGEST_ERROR, LARGEST_ERROR)
        nearby = self.near.mean(error, 7 * turn, trust=2 * trust)
        same = self.same.mean(error, 14 * turn, trust=2 * trust)
        slot_half = self.same.mean(self.half[self.row], 14 * turn)
        newest_row = self.row[np.maximum(self.known - 1, 0)]
        weekday = np.zeros(len(self.known))
        if self.weekday:
            weekday = self.weekday.mean(error, 84 * period, trust=2 * self.per_period)
        features = np.array(
            [
                self.overall.mean(error, self.step / 3),
                self.overall.mean(error, 3 * max(self.step, HOUR)),
                self.overall.mean(error, period),
                self.overall.mean(error, 7 * period),
                self.near.mean(error, 1.5 * turn, trust=trust),
                nearby,
                self.near.mean(error, 28 * turn, trust=4 * trust),
                same,
                # How much of the newest error was only its own hour's habit.
                nearby[newest_row] * (self.known > 0),
                same[newest_row] * (self.known > 0),
                weekday,
                # Forecasts that swing too far, or too little, and bands that lean when wide.
                _ratio(self.lift, 2 * self.unit),
                _ratio((self.half - slot_half) * self.seen, 2 * self.unit),
                _ratio(self.point - self.mid, self.unit),
            ]
        )
        # Wide rows weigh more in the interval score; large errors are tempered as in Huber's loss.
        weight = _ratio(self.unit, self.usual_unit)[self.row].clip(max=3) / abs(error).clip(min=1)
        slopes = self._ridge(180, 0.3).fit(self.timeline, self.known, features, error, weight)
        # Errors come in runs, so the first weeks show patterns that are not there.
        slopes *= self.known / (self.known + 10 * self.per_period)
        units = (features[:-4] * slopes[:-4]).sum(axis=0)
        by_lift, by_half = slopes[-3:-1] * self.seen / 2
        shift = {
            "constant": units * self.steady - by_lift * self.usual_mid - by_half * slot_half,
            "half_width": units * OWN_WIDTH + by_half,
            "mid": by_lift - slopes[-1],
            "point": slopes[-1],
        }
        if not self.weekday:
            return shift, {}
        units = weekday * slopes[-4]
        return shift, {"constant": units * self.steady, "half_width": units * OWN_WIDTH}

    def spread(self, residual: Floats) -> tuple[dict[str, Floats], Floats]:
        """The expected size of a residual in the row's terms, and its floor."""
        row, trust = self.row, self.per_slot
        long, long_turn = SPREAD_HALF_LIFE * self.period, SPREAD_HALF_LIFE * self.turn
        in_units = _ratio(np.abs(residual), self.unit[row]).clip(max=LARGEST_ERROR)
        size = in_units * self.unit[row]
        overall = self.overall.mean(in_units, long, prior=0.5, trust=self.per_period)
        nearby = self.near.mean(in_units, long_turn, prior=overall, trust=4 * trust)
        expected = nearby * self.unit
        usual = self.near.mean(size, long_turn, prior=self.overall.mean(size, long), trust=trust)

        surprise = _ratio(size, expected[row]).clip(max=6)
        memories = ((3 * max(self.step, HOUR), 0.1), (1.5 * self.period, 1), (7 * self.period, 1))
        unrest = np.array([self.overall.mean(surprise - 1, age, trust=t) for age, t in memories])
        usual_week = USUAL_WEEK if self.per_period > 1 else 2 * USUAL_WEEK - 1
        broken = np.maximum(unrest[-1] + 1 - usual_week, 0)

        # A forecast far from its slot's usual level, as on a hot day, is often a less certain one.
        lift = self.lift
        usual_lift = self.near.mean(np.abs(lift)[row], long_turn)
        per_lift = self.seen * _ratio(usual, usual_lift + 0.6 * usual)

        has_width = self.usual_half > 0
        features = np.vstack(
            [
                unrest,
                _ratio(overall * self.half - expected, expected) * has_width,
                _ratio(usual - expected, expected),
                _ratio(per_lift * lift, expected),
                _ratio(per_lift * (np.abs(lift) - usual_lift), expected),
            ]
        )
        prior = np.array([0, 0, 0.1, 0.1, 0.3, 0, 0])
        slopes = self._ridge(240, 15).fit(
            self.timeline, self.known, features, surprise - 1, expected[row] > 0, prior
        )
        by_half, by_usual = slopes[3] * has_width, slopes[4]
        by_lift, by_distance = slopes[5:] * per_lift
        per_unit = nearby * (1 + broken + (unrest * slopes[:3]).sum(axis=0) - by_half - by_usual)
        constant = by_usual * usual - by_lift * self.usual_mid - by_distance * usual_lift
        terms = {
            "constant": per_unit * self.steady + constant,
            "half_width": per_unit * OWN_WIDTH + by_half * overall,
            "mid": by_lift,
            "distance": by_distance,
        }
        least = LEAST_SPREAD * self.same.mean(size, long_turn, prior=usual, trust=0.1)
        return terms, least


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0)
