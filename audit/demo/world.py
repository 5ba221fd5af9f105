"""Two simulated years of weather and demand: a mild one to learn from, then one that ends hot.

Every draw is counted back from today, so the same story unfolds whatever the date.
"""

from dataclasses import dataclass
from math import cos, exp, pi

import pandas as pd

from ..stats.toy_models import Noise

YEAR = 365
DAYS = 2 * YEAR
HOURS = 24 * DAYS
HEATWAVE_DAYS = 9
HOT_DAY = 10  # the °C that one adds
# Above this, in °C, people who seldom use air conditioning turn it on.
SWELTERING = 34
EVENING = (17, 18, 19)

# Each has a value for every simulated hour.
HOUR = pd.Series(range(HOURS))
HOUR_OF_DAY = HOUR % 24
DAYS_AGO = DAYS - 1 - HOUR // 24
SEASON = (2 * pi * DAYS_AGO / YEAR).map(cos)  # 1 in high summer, which is now
LOGGED = DAYS_AGO < YEAR
TRAINING = ~LOGGED & (DAYS_AGO // 7 % 2 == 0)
CALIBRATION = ~LOGGED & ~TRAINING


@dataclass(frozen=True)
class Region:
    name: str
    area: str
    size: float  # mean demand in MW
    seed: int
    heatwave: float = 0.0  # the °C that the heatwave adds here
    air_conditioning: float = 0.0  # extra demand for each sweltering degree, as a share
    evening_noise: float = 1.0
    noise_since_calibration: float = 1.0
    silent_days: int = 0  # for how long its meter feed has been dead
    hot_days: tuple[int, ...] = ()  # so many days before its last one
    days_ahead: int = 0  # how far beyond today it has been forecast


def local_hours(now: pd.Timestamp, days_ahead: int = 0) -> pd.DatetimeIndex:
    """The simulated hours, which run to the end of today or of a later day."""
    end = now.normalize() + pd.Timedelta(days=days_ahead, hours=23)
    return pd.date_range(end=end, periods=HOURS, freq="h", unit="s")


def temperature(region: Region, noise: Noise) -> pd.Series:
    days_left = (HOURS - 1 - HOUR) / 24
    spells = noise.persistent(DAYS, 0.7).reindex(HOUR / 24).interpolate().set_axis(HOUR.index)
    heatwave = ((HEATWAVE_DAYS - days_left) / 3).clip(0, 1)
    afternoon = (2 * pi * (HOUR_OF_DAY - 15) / 24).map(cos)
    usual = 19 + 5 * SEASON + 5 * afternoon + HOT_DAY * DAYS_AGO.isin(region.hot_days)
    return usual + 1.6 * spells * (1 - heatwave) + region.heatwave * heatwave


def demand(region: Region, heat: pd.Series, weekend: pd.Series, noise: Noise) -> pd.Series:
    routine = 0.10 * _daily_peak(8.5, 3) + 0.2 * _daily_peak(18, 3.5)
    comfort = 0.014 * (heat - 22).clip(lower=0) + 0.01 * (15 - heat).clip(lower=0)
    unforeseen = region.air_conditioning * (heat - SWELTERING).clip(lower=0)
    error = 0.018 * noise.persistent(HOURS, 0.75)
    error[HOUR_OF_DAY.isin(EVENING)] *= region.evening_noise
    error[LOGGED] *= region.noise_since_calibration
    return region.size * (0.88 + routine - 0.06 * weekend + comfort + unforeseen + error)


def _daily_peak(hour: float, width: float) -> pd.Series:
    return (-(((HOUR_OF_DAY - hour) / width) ** 2)).map(exp)


def clear_sky() -> pd.Series:
    """The sun's strength from 0 to 1, and exactly 0 at night."""
    half_day = 6 + 1.2 * SEASON
    angle = pi / 2 * abs(HOUR_OF_DAY - 12) / half_day
    return angle.map(cos).where(angle < 1.45, 0) * (0.85 + 0.15 * SEASON)
