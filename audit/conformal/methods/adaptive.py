"""The default method: learn where the errors sit and how far they spread, then steer each tail.

Two small regressions, each on what was known when a forecast was issued. They find out for
themselves how much the newest error says at this lead, so nothing is set by the feedback delay.
Both predictions are weighted sums of the row's own terms, which is what lets a rule state them.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...array_types import Bools, Floats, Ints
from ...times import DAY, HOUR
from ..bands import Bands, Shape
from ..calibration_window import NewWindow, SlidingWindow
from ..feedback import Timeline
from ..rank import fewest_scores
from ..replay import PER_ROW, Replay, ReplayInput
from ..smoothing import FadingMeans, Ridge, fading_sums
from . import aci
from .base import BandMethod

WARM_UP_PERIODS, WINDOW_PERIODS, LARGEST_WINDOW = 7, 730, 20_000
# Errors are counted in a unit that is mostly the row's own half-width and partly the usual one,
# since at dawn a solar band can be next to nothing.
OWN_WIDTH = 0.8
LARGEST_ERROR = 3.0  # in those units: one bad meter reading must not move the band far
ABSURD = 100  # times the usual size of a width or an error
SPREAD_HALF_LIFE = 35
# A week's errors beyond this multiple of the expected size widen the band at once. The regression
# alone would wait for a history of such breaks.
USUAL_WEEK = 1.15
LEAST_SPREAD = 0.35  # of the slot's usual one
YOUNG_PERIODS, YOUNG_ROWS = 21, 100
NEVER = np.iinfo(np.int64).min
_NEARBY_HOURS = {offset: float(np.exp(-(offset**2) / 4.5)) for offset in range(-2, 3)}


class Adaptive(BandMethod):
    name = "adaptive"
    does = (
        "Learns the band's bias and spread by hour and from the newest errors, then steers "
        "each tail with ACI. For its first three weeks it is aci."
    )
    guarantees = (
        "Each tail's long-run miss rate meets its target, except while the margin is capped."
    )
    assumes = "Nothing about the errors for coverage; the gain needs patterns that last."
    score_title = "Error, in multiples of its expected size"
    treats_apart = "hour"
    base = "mid"
    separate_tails = True
    step = 0.005
    full_step_from = 0.05  # one tail of a 90% band
    steers_in_warm_up = False

    def shape(self, log: ReplayInput) -> Shape:
        bands = log.bands
        timeline = log.timeline.keep_versions(_plausible(log.timeline, bands))
        learner = _ShapeLearner(timeline, bands, log.step)
        shift, by_weekday = learner.bias()
        centred = Shape(shift, {}, weekday_shift=by_weekday).at(slice(len(bands.lower)))
        centre = centred.place(bands, "mid")[0]
        spread, least = learner.spread(timeline.actual - centre[timeline.row])
        return Shape(shift, spread, least, learner.usual_mid, by_weekday, *_cycle(log.step))

    def window(self, log: ReplayInput, alpha: float) -> NewWindow:
        """A long one: the scores are already adjusted for drift, so old ones stay useful."""
        size, fewest = log.window_size(alpha), fewest_scores(alpha)
        if not log.recipe.window:
            size = max(size, min(WINDOW_PERIODS * log.rows_per_period, LARGEST_WINDOW))
        warm_up = min(max(fewest, WARM_UP_PERIODS * min(log.rows_per_period, 24)), size)
        # Only the pooled window, which is over the whole timeline, waits out the warm-up.
        return lambda timeline, scores: SlidingWindow(
            timeline, scores, size=size, fewest=warm_up if timeline is log.timeline else fewest
        )

    def replay(self, log: ReplayInput) -> Replay:
        """Plain ACI stands in while the log is too young to show patterns, and wherever the newest
        errors are older than usual, as when the meter feed is down or the rule is not refreshed."""
        plain, until = aci.METHOD.replay(log), _fresh_until(log.timeline, log.step)
        if until[-1] == NEVER:
            return plain
        learned = super().replay(log)
        fresh = learned.corrected & (log.timeline.target_time <= until[:-1])
        columns: dict[str, Any] = {
            name: np.where(fresh, getattr(learned, name), getattr(plain, name)) for name in PER_ROW
        }
        if learned.rule is None:
            return replace(plain, **columns)
        rule = replace(learned.rule, until=int(until[-1]), then=plain.rule)
        return replace(learned, **columns, rule=rule)


def _cycle(step: int) -> tuple[str | None, int]:
    """The key whose values ("slots") get a shape each, and how many there are."""
    return ("hour", 24) if step < DAY else ("weekday", 7) if step == DAY else (None, 1)


def _plausible(timeline: Timeline, bands: Bands) -> Bools:
    """False where a width or an error is absurd beside the recent ones' geometric mean.
    One placeholder such as 999999 would otherwise distort the usual width for months."""
    mid, half_width = (bands.terms[name][timeline.row] for name in ("mid", "half_width"))
    size = np.maximum(half_width, np.abs(timeline.actual - mid))
    logs = np.log(size, out=np.zeros(len(size)), where=size > 0)
    total, count = fading_sums(np.full(len(size), 0.99), np.array([logs, size > 0]))
    return np.asarray((size == 0) | (logs <= _ratio(total, count) + np.log(ABSURD)))


def _fresh_until(timeline: Timeline, step: int) -> Ints:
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
    overall = FadingMeans(timeline, known, np.zeros_like(known), slots=1, neighbours={0: 1})
    usual = overall.mean(gap.astype(float), 28 * max(step, DAY))
    return np.where(young, NEVER, newest + (np.round(2 * usual / step).astype(np.int64) + 1) * step)


class _ShapeLearner:
    """Arrays hold one value per query: each row, then each slot of the next issue."""

    def __init__(self, timeline: Timeline, bands: Bands, step: int) -> None:
        key, slots = _cycle(step)
        self.timeline, self.row, self.step = timeline, timeline.row, step
        self.period = max(step, DAY)
        self.per_period = self.period // step
        self.per_slot = max(HOUR / step, 1)
        # A slot is remembered for longer where it comes round only once a week.
        self.slot_period = self.period * (4 if key == "weekday" else 1)
        self.known = np.append(timeline.known[timeline.issue], [timeline.known[-1]] * slots)
        self.mid, self.half_width, self.point = (
            np.append(bands.terms[name], np.zeros(slots)) for name in ("mid", "half_width", "point")
        )

        def means_by(key: str | None, count: int, neighbours: dict[int, float]) -> FadingMeans:
            of_row = bands.keys[key].codes if key else np.zeros(len(bands.lower), np.int64)
            slot: Ints = np.append(of_row, np.arange(slots) % count)
            return FadingMeans(timeline, self.known, slot, slots=count, neighbours=neighbours)

        self.overall = means_by(None, 1, {0: 1})
        self.same_slot = means_by(key, slots, {0: 1})
        self.near_slots = means_by(key, slots, _NEARBY_HOURS) if key == "hour" else self.same_slot
        self.weekday = means_by("weekday", 7, {0: 1}) if key == "hour" else None
        self.error = timeline.actual - self.mid[self.row]
        half = self.half_width[self.row]
        self.usual_half = self.overall.mean(half, 28 * self.period)
        # A one-sided band without a point forecast has no width, so its errors set the unit.
        self.usual_unit = self.usual_half
        if not half.all():
            widths = np.where(half > 0, half, np.abs(self.error))
            self.usual_unit = self.overall.mean(widths, 28 * self.period)
        self.unit_floor = (1 - OWN_WIDTH) * self.usual_unit
        self.unit = OWN_WIDTH * self.half_width + self.unit_floor
        self.slot_seen = self.same_slot.mean(np.ones(len(half)), 14 * self.slot_period) > 0.5
        self.usual_mid = self.same_slot.mean(
            self.mid[self.row], 14 * self.slot_period, prior_weight=1e-40
        )
        # How far a forecast lies above its slot's usual level.
        self.lift = (self.mid - self.usual_mid) * self.slot_seen

    def _ridge(self, half_life: float, penalty: float) -> Ridge:
        """The half-life is in periods, and the penalty is worth that many periods of data. One
        row a period says less than a day of hourly rows, so it is trusted less."""
        block = max(self.per_period, 4)
        return Ridge(block, half_life * self.per_period / block, penalty * max(self.per_period, 8))

    def bias(self) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """The expected error in the row's terms: by its slot, and by its weekday besides."""
        period, slot_period, per_slot = self.period, self.slot_period, self.per_slot
        error = _ratio(self.error, self.unit[self.row]).clip(-LARGEST_ERROR, LARGEST_ERROR)
        nearby = self.near_slots.mean(error, 7 * slot_period, prior_weight=2 * per_slot)
        same = self.same_slot.mean(error, 14 * slot_period, prior_weight=2 * per_slot)
        slot_half = self.same_slot.mean(self.half_width[self.row], 14 * slot_period)
        newest_row = self.row[np.maximum(self.known - 1, 0)]
        weekday = np.zeros(len(self.known))
        if self.weekday:
            weekday = self.weekday.mean(error, 84 * period, prior_weight=2 * self.per_period)
        features = np.array(
            [
                self.overall.mean(error, self.step / 3),
                self.overall.mean(error, 3 * max(self.step, HOUR)),
                self.overall.mean(error, period),
                self.overall.mean(error, 7 * period),
                self.near_slots.mean(error, 1.5 * slot_period, prior_weight=per_slot),
                nearby,
                self.near_slots.mean(error, 28 * slot_period, prior_weight=4 * per_slot),
                same,
                # How much of the newest error was only its own hour's habit.
                nearby[newest_row] * (self.known > 0),
                same[newest_row] * (self.known > 0),
                weekday,
                # Forecasts that swing too far, or too little, and bands that lean when wide.
                _ratio(self.lift, 2 * self.unit),
                _ratio((self.half_width - slot_half) * self.slot_seen, 2 * self.unit),
                _ratio(self.point - self.mid, self.unit),
            ]
        )
        # Wide rows weigh more in the interval score; large errors are tempered as in Huber's loss.
        weight = _ratio(self.unit, self.usual_unit)[self.row].clip(max=3) / abs(error).clip(min=1)
        slopes = self._ridge(180, 0.3).fit(self.timeline, self.known, features, error, weight)
        # Errors come in runs, so the first weeks show patterns that are not there.
        slopes *= self.known / (self.known + 10 * self.per_period)
        units = (features[:-4] * slopes[:-4]).sum(axis=0)
        by_lift, by_half = slopes[-3:-1] * self.slot_seen / 2
        shift = {
            "constant": units * self.unit_floor - by_lift * self.usual_mid - by_half * slot_half,
            "half_width": units * OWN_WIDTH + by_half,
            "mid": by_lift - slopes[-1],
            "point": slopes[-1],
        }
        if not self.weekday:
            return shift, {}
        units = weekday * slopes[-4]
        return shift, {"constant": units * self.unit_floor, "half_width": units * OWN_WIDTH}

    def spread(self, residual: Floats) -> tuple[dict[str, Floats], Floats]:
        """The expected size of a residual in the row's terms, and its floor."""
        row, per_slot = self.row, self.per_slot
        long, long_for_slot = SPREAD_HALF_LIFE * self.period, SPREAD_HALF_LIFE * self.slot_period
        in_units = _ratio(np.abs(residual), self.unit[row]).clip(max=LARGEST_ERROR)
        size = in_units * self.unit[row]
        overall = self.overall.mean(in_units, long, prior=0.5, prior_weight=self.per_period)
        nearby = self.near_slots.mean(
            in_units, long_for_slot, prior=overall, prior_weight=4 * per_slot
        )
        expected = nearby * self.unit
        usual = self.near_slots.mean(
            size, long_for_slot, prior=self.overall.mean(size, long), prior_weight=per_slot
        )

        relative_size = _ratio(size, expected[row]).clip(max=6)
        half_lives = ((3 * max(self.step, HOUR), 0.1), (1.5 * self.period, 1), (7 * self.period, 1))
        volatility = np.array(
            [self.overall.mean(relative_size - 1, age, prior_weight=t) for age, t in half_lives]
        )
        usual_week = USUAL_WEEK if self.per_period > 1 else 2 * USUAL_WEEK - 1
        break_size = np.maximum(volatility[-1] + 1 - usual_week, 0)

        # A forecast far from its slot's usual level, as on a hot day, is often a less certain one.
        lift = self.lift
        usual_lift = self.near_slots.mean(np.abs(lift)[row], long_for_slot)
        per_lift = self.slot_seen * _ratio(usual, usual_lift + 0.6 * usual)

        has_width = self.usual_half > 0
        features = np.vstack(
            [
                volatility,
                _ratio(overall * self.half_width - expected, expected) * has_width,
                _ratio(usual - expected, expected),
                _ratio(per_lift * lift, expected),
                _ratio(per_lift * (np.abs(lift) - usual_lift), expected),
            ]
        )
        prior = np.array([0, 0, 0.1, 0.1, 0.3, 0, 0])
        slopes = self._ridge(240, 15).fit(
            self.timeline, self.known, features, relative_size - 1, expected[row] > 0, prior
        )
        by_half, by_usual = slopes[3] * has_width, slopes[4]
        by_lift, by_distance = slopes[5:] * per_lift
        per_unit = nearby * (
            1 + break_size + (volatility * slopes[:3]).sum(axis=0) - by_half - by_usual
        )
        constant = by_usual * usual - by_lift * self.usual_mid - by_distance * usual_lift
        terms = {
            "constant": per_unit * self.unit_floor + constant,
            "half_width": per_unit * OWN_WIDTH + by_half * overall,
            "mid": by_lift,
            "distance": by_distance,
        }
        least = LEAST_SPREAD * self.same_slot.mean(
            size, long_for_slot, prior=usual, prior_weight=0.1
        )
        return terms, least


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0)


METHOD = Adaptive()
