"""A log that Trino makes up by itself, with every kind of outcome, and the same rows from numpy."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

ZONE = "Europe/Brussels"
_PRIME = 2**31 - 1


@dataclass(frozen=True)
class GeneratedLog:
    """One row per series and target, less one in a thousand. Feeder 1 drifts from `drift_day`."""

    series: int
    minutes: int
    start: str
    drift_day: int

    @property
    def per_day(self):
        return 24 * 60 // self.minutes

    def query(self, days):
        return f"""
        SELECT 'feeder ' || CAST(s AS VARCHAR) AS series, 'day-ahead' AS horizon, 0.9e0 AS level,
               target_time,
               target_time + IF(kind = 0, INTERVAL '2' HOUR, INTERVAL '-1' DAY) AS issued_at,
               CASE kind WHEN 1 THEN 100e0 WHEN 2 THEN 130e0 ELSE 82e0 END AS lower,
               CASE kind WHEN 1 THEN 100e0 WHEN 3 THEN infinity() ELSE 118e0 END AS upper,
               IF(kind <> 4, 80 + noise / 100e0
                             + IF(s = 1 AND d >= {self.drift_day}, 9, 0)) AS actual,
               IF((d + s) % 3 = 0, 'wet', 'dry') AS weather
        FROM (SELECT *, chance % 1000 AS kind, chance / 1000 % 4000 AS noise
              FROM (SELECT *, (seed * seed % {_PRIME} + s) * seed % {_PRIME} AS chance
                    FROM (SELECT s, d, ((s * 10000 + d) * 10000 + i) * 48271 % {_PRIME} AS seed,
                                 date_add('minute', (d * {self.per_day} + i) * {self.minutes},
                                          TIMESTAMP '{self.start} 00:00:00 UTC') AS target_time
                          FROM UNNEST(sequence(1, {self.series})) AS a (s),
                               UNNEST(sequence({days.start}, {days.stop - 1})) AS b (d),
                               UNNEST(sequence(0, {self.per_day - 1})) AS c (i))))
        WHERE kind <> 5"""

    def frame(self, s, days):
        slot = np.arange(days.start * self.per_day, days.stop * self.per_day)
        d, i = np.divmod(slot, self.per_day)
        seed = ((s * 10000 + d) * 10000 + i) * 48271 % _PRIME
        chance = (seed * seed % _PRIME + s) * seed % _PRIME
        kind, noise = chance % 1000, chance // 1000 % 4000
        target = pd.Timestamp(self.start, tz="UTC") + pd.to_timedelta(slot * self.minutes, "min")
        drift = 9 * ((s == 1) & (d >= self.drift_day))
        columns = {
            "series": f"feeder {s}",
            "horizon": "day-ahead",
            "level": 0.9,
            "target_time": target,
            "issued_at": target + pd.to_timedelta(np.where(kind == 0, 2, -24), "h"),
            "lower": np.select([kind == 1, kind == 2], [100, 130], 82.0),
            "upper": np.select([kind == 1, kind == 3], [100, np.inf], 118),
            "actual": np.where(kind == 4, np.nan, 80 + noise / 100 + drift),
            "weather": np.where((d + s) % 3 == 0, "wet", "dry"),
        }
        return pd.DataFrame(columns)[kind != 5]
