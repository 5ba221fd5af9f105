"""Collecting from entries the evidence of their series' facts: see evidence.py.

`read` holds the columns that say how each entry's stamps are read: see stamps.py.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..array_types import Array, Bools, Vector
from ..times import DAY, MINUTE, NO_OFFSET, NO_TIME
from . import evidence
from .evidence import Observed, observe
from .stamps import BandSpec, Written, ends_period, has

# Numbers that loggers and formats write for "no value".
_CODES = np.array(
    [
        *(10**digits - 1 + rest for digits in range(2, 11) for rest in (0, 0.9, 0.99)),
        *(888, 8888, 7777, 6999, 32767, 32768, 65535, 2**31 - 1, 2**31, 1e20, 1e30, 9.96921e36),
    ]
)
# A look at their leading bits rules out most numbers, in a fifth of the time of a search.
_TRAILING_BITS = 44
_BEGINS_A_CODE = np.zeros(2**63 >> _TRAILING_BITS, bool)
_BEGINS_A_CODE[_CODES.view(np.int64) >> _TRAILING_BITS] = True


def looks_like_a_code(values: Vector) -> Bools:
    """Which values are, but for their sign, among the usual codes for a missing value."""
    sizes = abs(np.asarray(values, float))
    is_code = _BEGINS_A_CODE.take(sizes.view(np.int64) >> _TRAILING_BITS)
    places = np.flatnonzero(is_code)
    is_code[places] = np.isin(sizes[places], _CODES)
    return is_code


def offsets(rows: pd.DataFrame, read: Mapping[str, Array], *, are_actuals: bool) -> Observed:
    """The evidence of the time zone: the days on which each UTC offset was written."""
    observed = []
    for name, stamp, east in (
        (evidence.OFFSET_DAYS, "stamp", "offset"),
        (evidence.ISSUE_OFFSET_DAYS, "moment", "moment_east"),
    )[: 2 - are_actuals]:
        if stamp in rows and (read[east] != NO_OFFSET).any():
            written, offset = rows[stamp].to_numpy(), read[east]
            given = (offset != NO_OFFSET) & (written != NO_TIME)
            days = (written - offset)[given] // DAY
            observed += observe(name, rows["series"].to_numpy()[given], days, offset[given])
    return observed


def clock_times(
    rows: pd.DataFrame, read: Mapping[str, Array], bands: Sequence[BandSpec], *, are_actuals: bool
) -> Observed:
    """The evidence of every other fact: targets and issue times on the series' clock."""
    series, wall, rule = rows["series"].to_numpy(), read["wall"], read["rule"]
    ends = ends_period(rule)
    observed = observe(evidence.LAST_DAYS, series[ends], wall[ends] // DAY)
    if are_actuals:
        coded = looks_like_a_code(rows["actual"])
        observed += observe(
            evidence.CODES, series[coded], wall[coded], rows["actual"].to_numpy()[coded]
        )
        return observed + observe(evidence.ACTUALS, series, wall)
    band = rows["band"].to_numpy()
    of_bands = pd.Categorical([spec.model for spec in bands])
    models = pd.Categorical.from_codes(of_bands.codes.take(band), dtype=of_bands.dtype)
    by_model = observe(evidence.MODEL_TARGETS, series, wall, models)
    targets = {id_: runs for _, by_series in by_model for id_, runs in by_series.items()}
    if len(targets) == sum(len(by_series) for _, by_series in by_model):  # one model to a series
        observed.append((evidence.TARGETS, targets))
    else:
        observed += observe(evidence.TARGETS, series, wall)
    if (issued := read.get("moment_wall")) is None:
        return observed + by_model
    is_issued = issued != NO_TIME
    observed += observe(evidence.LEAD_DAYS, series[is_issued], (wall - issued)[is_issued] // DAY)
    cutoff = has(rule, Written.CUTOFF) & is_issued
    observed += observe(evidence.CUTOFF_LEADS, series[cutoff], (wall - issued)[cutoff])
    derived = np.array([not spec.horizon for spec in bands], bool)[band] & is_issued
    minutes = issued[derived] // MINUTE * MINUTE
    return observed + by_model + observe(evidence.ISSUES, series[derived], minutes, models[derived])
