"""A log that Trino makes up by itself, with every kind of outcome and both clock changes."""

ZONE = "Europe/Brussels"


def generated_log(*, series, days, minutes, start="2024-01-01"):
    """A query for one row per series and target, less about one in a thousand."""
    per_day = 24 * 60 // minutes
    return f"""
    SELECT 'feeder ' || CAST(s AS VARCHAR) AS series, 'day-ahead' AS horizon, 0.9e0 AS level,
           target_time,
           target_time + IF(kind = 0, INTERVAL '2' HOUR, INTERVAL '-1' DAY) AS issued_at,
           CASE kind WHEN 1 THEN 100e0 WHEN 2 THEN 130e0 ELSE 82e0 END AS lower,
           CASE kind WHEN 1 THEN 100e0 WHEN 3 THEN infinity() ELSE 118e0 END AS upper,
           IF(kind <> 4, 80e0 + noise / 100e0 + IF(s = 1 AND 4 * d > 3 * {days}, 9, 0)) AS actual,
           IF((d + s) % 3 = 0, 'wet', 'dry') AS weather
    FROM (SELECT *, chance % 1000 AS kind, chance / 1000 % 4000 AS noise
          FROM (SELECT s, d, date_add('minute', (d * {per_day} + i) * {minutes},
                                      TIMESTAMP '{start} 00:00:00 UTC') AS target_time,
                       bitwise_right_shift(from_big_endian_64(xxhash64(to_big_endian_64(
                           (s * 10000 + d) * 10000 + i))), 1) AS chance
                FROM UNNEST(sequence(1, {series})) AS a (s),
                     UNNEST(sequence(0, {days - 1})) AS b (d),
                     UNNEST(sequence(0, {per_day - 1})) AS c (i)))
    WHERE kind <> 5"""
