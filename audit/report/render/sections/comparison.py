"""Whether each model did better than the baseline."""

from collections.abc import Iterator
from dataclasses import asdict

from ....text.comparison import conclusion, tally_words
from ....text.numbers import UNKNOWN, amount, percent
from ...data.comparison import MOST_SERIES_ROWS
from ...data.results import ModelComparison
from ..content import ReportContent
from ..document import Block, heading, note, paragraph, table
from ..words import count

_MOST_TOLD = 2
_OMISSION = (
    " Logged quantiles that are neither a bound nor a median are left out here, so covaudit's "
    "compare command, which scores them, may conclude otherwise."
)


def comparison_summary(report: ReportContent) -> Iterator[Block]:
    """For the first page."""
    lines, against = report.results.comparison, str(report.results.terms.against)
    if not lines:
        return
    if len(lines) > _MOST_TOLD:
        words = f"{tally_words([line.verdict for line in lines], against)} See section 2."
        yield paragraph(words + _omission(report), lead="Models.")
        return
    for line in lines:
        scope = f" for {line.series}" if line.series and len(report.units) > 1 else ""
        words = conclusion(asdict(line), against, _unit(report, line))
        yield paragraph(words + _omission(report), lead=f"Models{scope}.")


def comparison(report: ReportContent) -> Iterator[Block]:
    def cells(line: ModelComparison) -> list[str]:
        unit = _unit(report, line)
        low, high = amount(line.difference_low), amount(line.difference_high)
        return [
            f"{line.series or 'All series'}, {line.model}",
            line.verdict,
            count(line.n),
            *(amount(wis, unit) for wis in (line.wis, line.wis_against)),
            percent(line.skill),
            UNKNOWN if line.difference_low is None else f"{low} to {high}",
        ]

    lines, against = report.results.comparison, report.results.terms.against
    if against is None:
        return
    yield heading(f"Models against {against}", level=2)
    if lines is None:
        yield paragraph(
            f"Models are not compared where a series has over {MOST_SERIES_ROWS:,} rows. A report "
            "on a narrower selection compares them."
        )
    elif not lines:
        yield paragraph(
            f"No other model shares a target and a quantile with {against}.{_omission(report)}"
        )
    else:
        header = ["*Model", "Finding", ">Shared", ">WIS", ">Baseline", ">Skill", ">Difference, 95%"]
        yield from table(header, lines, cells)
        yield note(
            "The weighted interval score (WIS) charges for width and for misses, so lower is "
            "better. It is taken on the targets, bounds and medians that both models gave. Skill "
            "is the share of the baseline's WIS that a model saved. Among equal models, chance "
            f"alone decides up to one line in 20.{_omission(report)}"
        )


def _omission(report: ReportContent) -> str:
    return _OMISSION if report.results.terms.lone_quantiles else ""


def _unit(report: ReportContent, line: ModelComparison) -> str | None:
    units = {report.units.get(line.series)} if line.series else {*report.units.values()}
    return units.pop() if len(units) == 1 else None
