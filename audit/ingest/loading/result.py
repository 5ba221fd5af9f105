"""What a load reports to its caller."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
import sqlalchemy as sa

from ...series.listing import FactChange
from ...store.catalog import Catalog, Series, Track
from ...store.loads import Load
from ..parsed import Finding, Reading


@dataclass(frozen=True)
class LoadResult:
    """What loading one source did."""

    load: Load
    reading: Reading
    skipped: int  # input rows that are not part of the log, such as totals
    rejected: pd.DataFrame  # line, reason, text
    regrouped: int  # duplicate forecasts that came with other groups than the stored ones
    series: list[Series]
    tracks: list[Track]
    forecasts: int  # how many were new
    actuals: int
    first_day: int | None  # the local days that its rows lie in
    last_day: int | None
    findings: Sequence[Finding] = ()  # on the last of the sources loaded together, about them all
    changes: Sequence[FactChange] = ()  # of series that were there before
    same_as: int | None = None  # a standing load that had the very same content
    outdated: int = 0  # how many of that content's actuals were revised since


# Told what is being done, and what share of it is done where that is known.
Progress = Callable[[str, float | None], None]
# Called inside the load's transaction, after each source is written. Roll-ups may lag.
AfterLoad = Callable[[sa.Connection, Catalog, LoadResult], None]
