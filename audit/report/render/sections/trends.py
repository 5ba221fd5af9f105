"""Section 5: the tracks side by side, by month, by group and across levels."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from ....text.names import subject_name
from ....text.numbers import UNKNOWN, level_words
from ...data.results import PooledCoverage, SliceFigures
from ..charts import reliability_chart
from ..content import ReportContent
from ..document import PAGE_WIDTH, Block, charts, heading, note, paragraph, table
from ..words import COVERAGE_HEADER, count, coverage_cells, date_label, share

_MONTHS_ACROSS, _CURVES_ACROSS = 6, 3
_POOL_HEADER = (">Level", ">Tracks", *COVERAGE_HEADER, "Finding")


def trends(report: ReportContent) -> Iterator[Block]:
    yield heading("5. Trend, groups and reliability")
    yield paragraph(
        "Each track's page in section 2 has its trend, hours, groups and worst episodes. "
        "This section sets the tracks side by side."
    )
    yield heading("Coverage by month, with its rows", level=2)
    yield from _months(report)
    yield from _groups(report.results.groups)
    yield heading("Reliability across levels", level=2)
    yield from _reliability(report.results.reliability)


def _months(report: ReportContent) -> Iterator[Block]:
    def by_month(months: Sequence[SliceFigures | PooledCoverage], level: float) -> dict[str, str]:
        return {str(m.from_): f"{share(m.picp_active, level)} ({m.n_active:,})" for m in months}

    paged = report.paged_tracks
    lines = [(t.terms.title, by_month(t.result.by_month, t.terms.level)) for t in paged]
    for pool in filter(_has_several_tracks, report.results.levels):
        months = [month for month in report.results.months if month.level == pool.level]
        title = f"All {pool.tracks:,} tracks at {level_words(pool.level)}"
        lines.append((title, by_month(months, pool.level)))
    starts = sorted({start for _, cells in lines for start in cells})
    across = math.ceil(len(starts) / math.ceil(len(starts) / _MONTHS_ACROSS)) if starts else 1
    for first in range(0, len(starts), across):
        shown = starts[first : first + across]
        rows = [
            [title, *(cells.get(start, UNKNOWN) for start in shown)]
            for title, cells in lines
            if cells.keys() & shown
        ]
        header = ["*Track", *(f">{date_label(start)}" for start in shown)]
        yield from table(header, rows, list, most=len(rows))


def _groups(groups: dict[str, list[PooledCoverage]]) -> Iterator[Block]:
    """Only groups that tell something which no track's page does."""
    rows = [
        [f"{key} = {pool.value}", *_pool_cells(pool)]
        for key, pools in groups.items()
        if len({pool.value for pool in pools}) > 1
        and any(_has_several_tracks(pool) for pool in pools if pool.value)
        for pool in pools
        if pool.value
    ]
    if rows:
        yield heading("Coverage by group, across tracks", level=2)
        yield from table(["*Group", *_POOL_HEADER], sorted(rows, key=lambda row: not row[-1]), list)
        yield note("These intervals rest on the period's own days, without its history.")


def _reliability(pools: list[PooledCoverage]) -> Iterator[Block]:
    width = PAGE_WIDTH // _CURVES_ACROSS
    drawn = [
        (name, reliability_chart(curve, width=width))
        for name, levels in groupby(pools, _forecast_name)
        if len(curve := [pool for pool in levels if pool.n_active]) > 1
    ]
    for first in range(0, len(drawn), _CURVES_ACROSS):
        yield charts(drawn[first : first + _CURVES_ACROSS], width=width)
    if drawn:
        yield note("Coverage (up) against the promised level (across). On the diagonal they agree.")
    else:
        yield paragraph(
            "No forecast was scored at more than one level, so there is no curve to draw."
        )
    if drawn or (len(pools) > 1 and any(map(_has_several_tracks, pools))):
        rows = [[_forecast_name(pool), *_pool_cells(pool)] for pool in pools]
        yield from table(["*Forecast", *_POOL_HEADER], rows, list)


def _has_several_tracks(pool: PooledCoverage) -> bool:
    return pool.tracks is not None and pool.tracks > 1


def _forecast_name(pool: PooledCoverage) -> str:
    labels = {"model": pool.model or "", "horizon": pool.horizon or ""}
    return subject_name({"series": pool.series or "All series", **labels})


def _pool_cells(pool: PooledCoverage) -> list[str]:
    finding = "under target" if pool.under else ""
    return [level_words(pool.level), count(pool.tracks), *coverage_cells(pool, pool.level), finding]
