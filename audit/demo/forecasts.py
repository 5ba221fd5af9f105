"""The demo's forecaster: models fitted and calibrated on the mild year, and what they logged."""

import json
from collections.abc import Iterator
from itertools import compress
from math import inf

import pandas as pd

from ..conformal.rank import conformal_quantile
from ..stats.toy_models import Noise, class_probabilities, regression
from . import world
from .world import CALIBRATION, HOURS, TRAINING, Region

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
CLASSES = ["clear", "busy", "overload"]


def demand_log(now: pd.Timestamp) -> pd.DataFrame:
    return pd.concat(log for region in REGIONS for log in _region_logs(region, now))


def _region_logs(region: Region, now: pd.Timestamp) -> Iterator[pd.DataFrame]:
    noise = Noise(region.seed)
    weekend = pd.Series(world.local_hours(now, region.days_ahead).day_of_week >= 5, dtype=float)
    heat = world.temperature(region, noise)
    actual = world.demand(region, heat, weekend, noise)
    expected_heat = heat + 0.5 * noise.persistent(HOURS, 0.8)
    day_ahead = _from_weather(weekend, expected_heat, actual)
    points = {("regression", "day-ahead"): day_ahead}
    if region.name in HOUR_AHEAD:
        # An hour before its target, the newest whole hour is the one before last.
        newest_error = (actual - day_ahead).iloc[world.HOUR - 2].set_axis(actual.index)
        points["regression", "hour-ahead"] = _fitted([day_ahead, newest_error], actual)
    if region.name == CHALLENGED:
        rougher_heat = heat + 2 * noise.persistent(HOURS, 0.8)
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
                weather=(expected_heat > 33).map({True: "hot", False: "mild"}),
                temperature=expected_heat.round(1),
                series=region.name,
                model=model,
                level=level,
                area=region.area,
            )


def solar_log(now: pd.Timestamp) -> pd.DataFrame:
    """The band scales with the sun, so at night it is [0, 0]."""
    noise = Noise(SOLAR_SEED)
    ceiling = 320 * world.clear_sky()
    foreseen, surprise = noise.persistent(HOURS, 0.95), noise.persistent(HOURS, 0.6)
    actual = ceiling * (0.68 + 0.1 * foreseen + 0.06 * surprise).clip(0, 1)
    point = _fitted([ceiling, ceiling * foreseen], actual)
    daylight = CALIBRATION & (ceiling > 0)
    share = conformal_quantile(abs(actual - point)[daylight] / ceiling[daylight], alpha=1 - LEVEL)
    return _log(
        now,
        "day-ahead",
        actual.round(2),
        lower=(point - share * ceiling).clip(lower=0).round(2),
        upper=(point + share * ceiling).round(2),
        point=point.round(2),
        series="Solar farm",
        model="regression",
        level=LEVEL,
        area="west",
    )


def congestion_log(now: pd.Timestamp) -> pd.DataFrame:
    """Sets of the likely classes. One threshold for all classes short-changes the rare one."""
    noise = Noise(CONGESTION_SEED)
    foreseen = noise.persistent(HOURS, 0.7)
    flow = foreseen + 0.8 * noise.independent(HOURS)
    label = pd.cut(flow, [-inf, 0.5, 2.2, inf], labels=CLASSES)
    chances = class_probabilities(foreseen, label, TRAINING).round(4)
    scores = 1 - chances.where(pd.get_dummies(label)).sum(axis=1)
    members = 1 - chances <= conformal_quantile(scores[CALIBRATION], alpha=1 - LEVEL)
    return _log(
        now,
        "day-ahead",
        label.astype("str"),
        prediction_set=["|".join(compress(CLASSES, row)) or "[]" for row in members.to_numpy()],
        probabilities=[*map(json.dumps, chances.to_dict("records"))],
        series="Tie-line congestion",
        model="classifier",
        level=LEVEL,
        area="west",
    )


def _from_weather(weekend: pd.Series, heat: pd.Series, actual: pd.Series) -> pd.Series:
    hours = pd.get_dummies(world.HOUR_OF_DAY, dtype=float)
    return _fitted([hours, weekend, (heat - 22).clip(lower=0), (15 - heat).clip(lower=0)], actual)


def _fitted(features: list[pd.Series | pd.DataFrame], actual: pd.Series) -> pd.Series:
    return regression(pd.concat(features, axis=1), actual, TRAINING)


def _log(
    now: pd.Timestamp,
    horizon: str,
    actual: pd.Series,
    silent_days: int = 0,
    days_ahead: int = 0,
    **columns: object,
) -> pd.DataFrame:
    """What had been issued by now, with the actuals, which arrive overnight for the day before."""
    stamps, hour = world.local_hours(now, days_ahead), pd.Timedelta(hours=1)
    day_before = stamps.normalize() - (24 if days_ahead else 14) * hour
    issued = stamps - hour if horizon == "hour-ahead" else day_before
    log = pd.DataFrame({"target_time": stamps, "issued_at": issued, "horizon": horizon, **columns})
    log["actual"] = actual.where(silent_days + days_ahead < world.DAYS_AGO)
    return log[world.LOGGED & (issued <= now)]
