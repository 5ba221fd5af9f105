"""The demo's forecaster: models fitted and calibrated on the mild year, and what they logged."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..arrays import Array, Floats
from ..conformal.rank import conformal_quantile
from . import world
from .world import Region, Timeline

LEVEL = 0.9
REGIONS = (
    Region("Inland", "west", 2400, seed=3, heatwave=14, air_conditioning=0.014),
    Region("Metro", "east", 5200, seed=44, heatwave=9, air_conditioning=0.006),
    Region("Suburbs", "east", 1800, seed=2, evening_noise=3),
    Region("Harbour", "east", 900, seed=1, noise_since_calibration=0.55),
    Region("Islands", "east", 140, seed=6, silent_days=4),
    Region("Coast", "east", 1500, seed=52),
    Region("Highlands", "west", 650, seed=9),
)
HOUR_AHEAD = ("Inland", "Coast", "Highlands")
# Here a challenger runs beside the model, at several levels.
CONTESTED = "Coast"
SOLAR_SEED, CONGESTION_SEED = 8, 5
CLASSES = np.array(["clear", "busy", "overload"])


def demand_log(timeline: Timeline, now: pd.Timestamp) -> pd.DataFrame:
    return pd.concat(log for region in REGIONS for log in _region_logs(timeline, region, now))


def _region_logs(timeline: Timeline, region: Region, now: pd.Timestamp) -> Iterator[pd.DataFrame]:
    random = np.random.default_rng(region.seed)
    heat = world.temperature(timeline, region, random)
    actual = world.demand(timeline, region, heat, random)
    expected_heat = heat + 0.5 * world.persistent_noise(random, 0.8)
    day_ahead = _from_weather(timeline, expected_heat, actual)
    points = {("regression", "day-ahead"): day_ahead}
    if region.name in HOUR_AHEAD:
        # An hour before its target, the newest whole hour is the one before last.
        newest_error = np.roll(actual - day_ahead, 2)
        points["regression", "hour-ahead"] = _fitted(timeline, [day_ahead, newest_error], actual)
    if region.name == CONTESTED:
        rougher_heat = heat + 2 * world.persistent_noise(random, 0.8)
        points["challenger", "day-ahead"] = _from_weather(timeline, rougher_heat, actual)

    for (model, horizon), point in points.items():
        contested = region.name == CONTESTED and horizon == "day-ahead"
        for level in (0.5, 0.8, LEVEL) if contested else (LEVEL,):
            margin = conformal_quantile(abs(actual - point)[timeline.calibration], alpha=1 - level)
            columns = {"series": region.name, "model": model, "level": level, "area": region.area}
            yield _log(
                timeline,
                horizon,
                now,
                actual.round(1),
                silent_days=region.silent_days,
                lower=(point - margin).round(1),
                upper=(point + margin).round(1),
                point=point.round(1),
                weather=np.where(expected_heat > 33, "hot", "mild"),
                **columns,
            )


def solar_log(timeline: Timeline, now: pd.Timestamp) -> pd.DataFrame:
    """The band scales with the sun, so at night it is [0, 0]."""
    random = np.random.default_rng(SOLAR_SEED)
    ceiling = 320 * world.clear_sky(timeline)
    foreseen, surprise = (world.persistent_noise(random, memory) for memory in (0.95, 0.6))
    actual = ceiling * np.clip(0.68 + 0.1 * foreseen + 0.06 * surprise, 0, 1)
    point = _fitted(timeline, [ceiling, ceiling * foreseen], actual)
    daylight = timeline.calibration & (ceiling > 0)
    share = conformal_quantile(abs(actual - point)[daylight] / ceiling[daylight], alpha=1 - LEVEL)
    return _log(
        timeline,
        "day-ahead",
        now,
        actual.round(2),
        lower=np.maximum(point - share * ceiling, 0).round(2),
        upper=(point + share * ceiling).round(2),
        point=point.round(2),
        series="Solar farm",
        model="regression",
        level=LEVEL,
        area="west",
    )


def congestion_log(timeline: Timeline, now: pd.Timestamp) -> pd.DataFrame:
    """Sets of the likely classes. One threshold for all classes short-changes the rare one."""
    random = np.random.default_rng(CONGESTION_SEED)
    foreseen = world.persistent_noise(random, 0.7)
    label = np.searchsorted([0.5, 2.2], foreseen + 0.8 * random.standard_normal(world.HOURS))
    # Linear discriminant analysis of the class on the foreseen flow.
    seen, known = foreseen[timeline.training], label[timeline.training]
    counts = np.bincount(known)
    means = np.bincount(known, seen) / counts
    odds = counts * np.exp(-((foreseen[:, None] - means) ** 2) / (2 * np.var(seen - means[known])))
    chances = (odds / odds.sum(axis=1, keepdims=True)).round(4)
    scores = 1 - chances[np.arange(world.HOURS), label]
    members = 1 - chances <= conformal_quantile(scores[timeline.calibration], alpha=1 - LEVEL)
    names = CLASSES.tolist()
    return _log(
        timeline,
        "day-ahead",
        now,
        CLASSES[label],
        prediction_set=["|".join(CLASSES[row]) or "[]" for row in members],
        probabilities=[json.dumps(dict(zip(names, row, strict=True))) for row in chances.tolist()],
        series="Tie-line congestion",
        model="classifier",
        level=LEVEL,
        area="west",
    )


def _from_weather(timeline: Timeline, heat: Floats, actual: Floats) -> Floats:
    calendar = [*np.eye(24)[timeline.hour].T, timeline.weekend]
    return _fitted(
        timeline, [*calendar, np.maximum(heat - 22, 0), np.maximum(15 - heat, 0)], actual
    )


def _fitted(timeline: Timeline, features: list[Array], actual: Floats) -> Floats:
    design = np.column_stack(features)
    weights = np.linalg.lstsq(design[timeline.training], actual[timeline.training])[0]
    return np.asarray(design @ weights)


def _log(
    timeline: Timeline,
    horizon: str,
    now: pd.Timestamp,
    actual: Array,
    *,
    silent_days: int = 0,
    **columns: object,
) -> pd.DataFrame:
    """What had been issued by now, with the actuals, which arrive overnight for the day before."""
    stamps, hour = timeline.stamps, pd.Timedelta(hours=1)
    issued = stamps - hour if horizon == "hour-ahead" else stamps.normalize() - 14 * hour
    measured = timeline.days_ago > silent_days
    log = pd.DataFrame({"target_time": stamps, "issued_at": issued, "horizon": horizon, **columns})
    log["actual"] = pd.Series(actual).where(measured)
    return log[timeline.logged & (issued <= now)]
