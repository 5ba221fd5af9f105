"""Small logs for tests."""

import numpy as np
import pandas as pd


def hourly_log(days=10, *, series="north", start="2024-01-01", misses=(), level=0.9, **columns):
    """A band of [90, 110] whose actual is 100, or 120 at the positions in `misses`."""
    stamps = pd.date_range(start, periods=24 * days, freq="h", tz="UTC")
    actual = np.full(len(stamps), 100.0)
    actual[list(misses)] = 120.0
    base = {"series": series, "target_time": stamps, "level": level, "lower": 90.0, "upper": 110.0}
    return pd.DataFrame(base | {"actual": actual} | columns)


def only(table):
    """The one row of a table."""
    assert len(table) == 1, table
    return table.iloc[0]
