"""Two simulated years of weather and demand: a mild one to learn from, then one that ends hot.

Every draw is counted back from today, so the same story unfolds whatever the date.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..array_types import Floats

YEAR = 365
DAYS = 2 * YEAR
HOURS = 24 * DAYS
HEATWAVE_DAYS = 9
HOT_DAY = 10  # the °C that one adds
# Above this, in °C, people who seldom use air conditioning turn it on.
SWELTERING = 34
EVENING = (17, 18, 19)

# Each has a value for every simulated hour.
HOUR_OF_DAY = np.arange(HOURS) % 24
DAYS_AGO = DAYS - 1 - np.arange(HOURS) // 24
SEASON = np.cos(2 * np.pi * DAYS_AGO / YEAR)  # 1 in high summer, which is now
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


def persistent_noise(
    random: np.random.Generator, autocorrelation: float, size: int = HOURS
) -> Floats:
    """An autoregression with unit variance, as a filter cut off where its weights vanish."""
    weights = autocorrelation ** np.arange(100)
    shocks = random.standard_normal(size + len(weights) - 1)
    return np.asarray(np.convolve(shocks, weights, "valid") / np.linalg.norm(weights))


def temperature(region: Region, random: np.random.Generator) -> Floats:
    days_left = np.arange(HOURS)[::-1] / 24
    spells = np.interp(np.arange(HOURS) / 24, np.arange(DAYS), persistent_noise(random, 0.7, DAYS))
    heatwave = np.clip((HEATWAVE_DAYS - days_left) / 3, 0, 1)
    afternoon = np.cos(2 * np.pi * (HOUR_OF_DAY - 15) / 24)
    usual = 19 + 5 * SEASON + 5 * afternoon + HOT_DAY * np.isin(DAYS_AGO, region.hot_days)
    return np.asarray(usual + 1.6 * spells * (1 - heatwave) + region.heatwave * heatwave)


def demand(region: Region, heat: Floats, weekend: Floats, random: np.random.Generator) -> Floats:
    hour = HOUR_OF_DAY
    routine = 0.10 * np.exp(-(((hour - 8.5) / 3) ** 2)) + 0.2 * np.exp(-(((hour - 18) / 3.5) ** 2))
    comfort = 0.014 * np.maximum(heat - 22, 0) + 0.01 * np.maximum(15 - heat, 0)
    unforeseen = region.air_conditioning * np.maximum(heat - SWELTERING, 0)
    noise = 0.018 * persistent_noise(random, 0.75)
    noise *= np.where(np.isin(hour, EVENING), region.evening_noise, 1)
    noise *= np.where(LOGGED, region.noise_since_calibration, 1)
    share = 0.88 + routine - 0.06 * weekend + comfort + unforeseen + noise
    return np.asarray(region.size * share)


def clear_sky() -> Floats:
    """The sun's strength from 0 to 1, and exactly 0 at night."""
    half_day = 6 + 1.2 * SEASON
    angle = np.pi / 2 * np.abs(HOUR_OF_DAY - 12) / half_day
    return np.asarray(np.where(angle < 1.45, np.cos(angle), 0) * (0.85 + 0.15 * SEASON))
