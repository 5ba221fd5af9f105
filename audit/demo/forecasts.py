"""The demo's forecaster: models fitted and calibrated on the mild year, and what they logged."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..array_types import Array, Floats
from ..conformal.rank import conformal_quantile
from . import world
from .world import CALIBRATION, TRAINING, Region

LEVEL = 0.9
_HOT = (0, 38, 45, 52, 315, 322, 330, 337, 344, 351, 358)
REGIONS = (
    Region("Inland", "west", 2400, seed=3, heatwave=14, air_conditioning=0.014),
    Region("Metro", "east", 5200, seed=44, heatwave=9, air_conditioning=0.006),
    Region("Suburbs", "east", 1800, seed=2, evening_noise=3),
    Region("Harbour", "east", 900, seed=1, noise_since_calibration=0.55),
    Region("Islands", "east", 140, seed=6, silent_days=4),
    Region("Coast", "east", 1500, seed=52),
    # Healthy today. Its band failed on the hot days of the past year, and tomorrow is one.
    Region("Highlands", "west", 650, seed=9, air_conditioning=0.012, hot_days=_HOT, days_ahead=1),
)
HOUR_AHEAD = ("Inland", "Coast", "Highlands")
# Here a challenger runs beside the model, at several levels.
CHALLENGED = "Coast"
SOLAR_SEED, CONGESTION_SEED = 8, 5
CLASSES = np.array(["clear", "busy", "overload"])


def demand_log(now: pd.Timestamp) -> pd.DataFrame:
    return pd.concat(log for region in REGIONS for log in _region_logs(region, now))


def _region_logs(region: Region, now: pd.Timestamp) -> Iterator[pd.DataFrame]:
    random = np.random.default_rng(region.seed)
    weekend = np.asarray(world.local_hours(now, region.days_ahead).day_of_week >= 5, float)
    heat = world.temperature(region, random)
    actual = world.demand(region, heat, weekend, random)
    expected_heat = heat + 0.5 * world.persistent_noise(random, 0.8)
    day_ahead = _from_weather(weekend, expected_heat, actual)
    points = {("regression", "day-ahead"): day_ahead}
    if region.name in HOUR_AHEAD:
        # An hour before its target, the newest whole hour is the one before last.
        newest_error = np.roll(actual - day_ahead, 2)
        points["regression", "hour-ahead"] = _fitted([day_ahead, newest_error], actual)
    if region.name == CHALLENGED:
        rougher_heat = heat + 2 * world.persistent_noise(random, 0.8)
        points["challenger", "day-ahead"] = _from_weather(weekend, rougher_heat, actual)

    for (model, horizon), point in points.items():
        challenged = region.name == CHALLENGED and horizon == "day-ahead"
        for level in (0.5, 0.8, LEVEL) if challenged else (LEVEL,):
            margin = conformal_quantile(abs(actual - point)[CALIBRATION], alpha=1 - level)
            yield _log(
                now,
                horizon,
                actual.round(1),
                region.silent_days,
                region.days_ahead,
                lower=(point - margin).round(1),
                upper=(point + margin).round(1),
                point=point.round(1),
                weather=np.where(expected_heat > 33, "hot", "mild"),
                temperature=expected_heat.round(1),
                series=region.name,
                model=model,
                level=level,
                area=region.area,
            )


def solar_log(now: pd.Timestamp) -> pd.DataFrame:
    """The band scales with the sun, so at night it is [0, 0]."""
    random = np.random.default_rng(SOLAR_SEED)
    ceiling = 320 * world.clear_sky()
    foreseen, surprise = world.persistent_noise(random, 0.95), world.persistent_noise(random, 0.6)
    actual = ceiling * np.clip(0.68 + 0.1 * foreseen + 0.06 * surprise, 0, 1)
    point = _fitted([ceiling, ceiling * foreseen], actual)
    daylight = CALIBRATION & (ceiling > 0)
    share = conformal_quantile(abs(actual - point)[daylight] / ceiling[daylight], alpha=1 - LEVEL)
    return _log(
        now,
        "day-ahead",
        actual.round(2),
        lower=np.maximum(point - share * ceiling, 0).round(2),
        upper=(point + share * ceiling).round(2),
        point=point.round(2),
        series="Solar farm",
        model="regression",
        level=LEVEL,
        area="west",
    )


def congestion_log(now: pd.Timestamp) -> pd.DataFrame:
    """Sets of the likely classes. One threshold for all classes short-changes the rare one."""
    random = np.random.default_rng(CONGESTION_SEED)
    foreseen = world.persistent_noise(random, 0.7)
    label = np.searchsorted([0.5, 2.2], foreseen + 0.8 * random.standard_normal(world.HOURS))
    # Linear discriminant analysis of the class on the foreseen flow.
    train_flow, train_label = foreseen[TRAINING], label[TRAINING]
    counts = np.bincount(train_label)
    means = np.bincount(train_label, train_flow) / counts
    variance = np.var(train_flow - means[train_label])
    odds = counts * np.exp(-((foreseen[:, None] - means) ** 2) / (2 * variance))
    chances = (odds / odds.sum(axis=1, keepdims=True)).round(4)
    scores = 1 - chances[np.arange(world.HOURS), label]
    members = 1 - chances <= conformal_quantile(scores[CALIBRATION], alpha=1 - LEVEL)
    names = CLASSES.tolist()
    return _log(
        now,
        "day-ahead",
        CLASSES[label],
        prediction_set=["|".join(CLASSES[row]) or "[]" for row in members],
        probabilities=[json.dumps(dict(zip(names, row, strict=True))) for row in chances.tolist()],
        series="Tie-line congestion",
        model="classifier",
        level=LEVEL,
        area="west",
    )


def _from_weather(weekend: Floats, heat: Floats, actual: Floats) -> Floats:
    calendar = [*np.eye(24)[world.HOUR_OF_DAY].T, weekend]
    return _fitted([*calendar, np.maximum(heat - 22, 0), np.maximum(15 - heat, 0)], actual)


def _fitted(features: list[Array], actual: Floats) -> Floats:
    design = np.column_stack(features)
    weights = np.linalg.lstsq(design[TRAINING], actual[TRAINING])[0]
    return np.asarray(design @ weights)


def _log(
    now: pd.Timestamp,
    horizon: str,
    actual: Array,
    silent_days: int = 0,
    days_ahead: int = 0,
    **columns: object,
) -> pd.DataFrame:
    """What had been issued by now, with the actuals, which arrive overnight for the day before."""
    stamps, hour = world.local_hours(now, days_ahead), pd.Timedelta(hours=1)
    day_before = stamps.normalize() - (24 if days_ahead else 14) * hour
    issued = stamps - hour if horizon == "hour-ahead" else day_before
    log = pd.DataFrame({"target_time": stamps, "issued_at": issued, "horizon": horizon, **columns})
    log["actual"] = pd.Series(actual).where(silent_days + days_ahead < world.DAYS_AGO)
    return log[world.LOGGED & (issued <= now)]
