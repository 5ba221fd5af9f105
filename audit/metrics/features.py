"""Features as columns of numbers, for rows that were read with `details` or `features`."""

import pandas as pd

from .. import frames
from ..store.features import decode


def logged(rows: pd.DataFrame) -> pd.DataFrame:
    """Those that came with the forecasts, and so were known at issue. NaN where a row lacks one."""
    return decode(frames.select(rows, "features")["features"])


def observed(rows: pd.DataFrame) -> pd.DataFrame:
    """Those that came with the actuals. They may explain, and must never predict."""
    return decode(frames.select(rows, "actual_features")["actual_features"])


def known_afterwards(rows: pd.DataFrame) -> pd.DataFrame:
    """Both kinds. Where a row has a feature both ways, the forecast's value counts."""
    return logged(rows).combine_first(observed(rows))
