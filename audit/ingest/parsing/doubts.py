"""Signs in a source's values that its columns do not mean what their names say."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

import pandas as pd

from ... import frames
from ...array_types import Floats
from ...errors import Option, OptionError
from ..mapping.bands import SET_LEVEL, members_or_percentiles
from ..mapping.bound_names import parse_bound_name
from ..mapping.column_mapping import ColumnMapping
from ..mapping.members import numbered_run
from ..mapping.summary import names_period_end
from ..parsed import Reading
from .cells import CellReader, RowFaults

_ALPHA = re.compile(r"alpha|signif|miscover|error|risk|α", re.I)
_FEWEST_SCORED = 20


class Doubts:
    """Gathers evidence batch by batch, and at the end refuses the source with a question."""

    def __init__(self, mapping: ColumnMapping) -> None:
        self._mapping = mapping
        by_name = not mapping.has("lower") and not mapping.has("upper")
        columns = [column for band in mapping.bands for column in band.columns if by_name]
        named = [(parse_bound_name(column), column) for column in columns]
        ordered = [c for _, c in sorted((n.number, c) for n, c in named if n and n.letter_p)]
        self._ends = [ordered[0], ordered[-1]] if len(ordered) > 1 else []
        self._numbered = list(numbered_run(columns).values())  # P1 to P99, or to P100
        self._end_steps, self._numbered_steps = Counter[str](), Counter[str]()
        self._levels: set[float] = set()
        self._scored, self._inside, self._promised = 0, 0, 0.0

    def observe(self, cells: CellReader, forecasts: pd.DataFrame, actual: Floats) -> None:
        self._end_steps += _steps(cells, self._ends)
        self._numbered_steps += _steps(cells, self._numbered)
        if not _level_alone(self._mapping) or max(self._levels, default=0) > 0.5:
            return
        bands = frames.keep(forecasts, forecasts["kind"].array != "quantile")
        self._levels.update(bands["level"].unique().tolist())
        if max(self._levels, default=0) > 0.5:
            return
        actual = actual[cells.batch.lines.searchsorted(bands["line"])]
        lower, upper, level = (bands[name].to_numpy() for name in ("lower", "upper", "level"))
        scored = (lower < upper) & pd.notna(actual)
        self._scored += int(scored.sum())
        # Without ties, which let any narrow band of counts cover most of them.
        self._inside += int(((lower < actual) & (actual < upper)).sum())
        self._promised += float(level[scored].sum())

    def ask(self, reading: Reading) -> None:
        # Quantiles cross now and then, and members half of the time.
        if 3 * self._numbered_steps["down"] > self._numbered_steps["up"]:
            raise members_or_percentiles(self._numbered)
        if self._end_steps["down"] > self._end_steps["up"]:
            low, high = self._ends
            raise OptionError(
                f"has {low} above {high} in most rows, as if they named chances of being exceeded.",
                "If so, add {} {} and {}.",
                *(Option("map", "lower", high), Option("map", "upper", low), SET_LEVEL),
            )
        if self._scored < _FEWEST_SCORED:
            ask_about_levels(self._mapping, self._levels)
        elif _are_narrow(self._levels) and self._covers_like_alpha:
            raise _not_levels(self._mapping, self._levels, self._inside / self._scored)
        self._ask_about_stamps(reading)

    @property
    def _covers_like_alpha(self) -> bool:
        """Most actuals are inside, and by four standard errors more than were promised."""
        surplus = self._inside - self._promised
        return 2 * self._inside > self._scored and surplus > 2 * math.sqrt(self._scored)

    def _ask_about_stamps(self, reading: Reading) -> None:
        """Mapping a column says nothing of which end of its period a stamp labels."""
        mapping, options = self._mapping, self._mapping.options
        declared = options.forecast_stamps if mapping.has_forecasts else options.actual_stamps
        is_settled = declared or options.stamps or reading.stamps == "end" or reading.dates_only
        if names_period_end(mapping) and not is_settled:
            raise OptionError(
                f"has its times in {mapping.columns['target_time'][-1]}, which is named as if they "
                "ended their periods.",
                "Add {} if they do, or else {}.",
                *(Option("stamps", value=end) for end in ("end", "start")),
            )


def ask_about_levels(mapping: ColumnMapping, levels: Collection[float]) -> None:
    """Without actuals to judge by, narrow levels are believed only if the user named them so."""
    if _level_alone(mapping) and _are_narrow(levels) and "level" in mapping.columns:
        is_mapped = "level" in mapping.options.map
        if not is_mapped or _ALPHA.search(mapping.columns["level"][0]):
            raise _not_levels(mapping, levels, None)


def _steps(cells: CellReader, columns: Sequence[str]) -> Counter[str]:
    """How often a value is over the one in the column before it, and how often under."""
    steps = Counter[str]()
    for before, after in pairwise(cells.numbers(name, RowFaults(cells.rows)) for name in columns):
        steps.update(up=int((after > before).sum()), down=int((after < before).sum()))
    return steps


def _level_alone(mapping: ColumnMapping) -> bool:
    """Whether a band's level is given with nothing to confirm it."""
    has_bounds = bool(mapping.bands) or mapping.has("prediction_set")
    confirmed = any(map(mapping.has, ("alpha", "lower_quantile", "upper_quantile")))
    return has_bounds and mapping.has("level") and not confirmed


def _are_narrow(levels: Collection[float]) -> bool:
    return bool(levels) and min(levels) < 0.5 and max(levels) <= 0.5


def _not_levels(
    mapping: ColumnMapping, levels: Collection[float], covered: float | None
) -> OptionError:
    column = mapping.columns.get("level", (None,))[0]
    shown = ", ".join(f"{level * 100:g}%" for level in sorted(levels)[:5])
    cause = f"has only bands of {shown}" + (f" by its column {column}" if column else "")
    cause += "." if covered is None else f", and yet they cover {covered:.0%}."
    cure, options = "If that is the share of misses, add {}", [Option("map", "alpha", column)]
    if column:
        cure += " in place of any level; if it holds series ids, {} {}"
        options += [Option("map", "series", column), SET_LEVEL]
    else:
        options = [Option("set", "level", f"{1 - min(levels):g}")]
    confirmation = Option("map", "level", column)
    if covered is not None or "level" in mapping.options.map:
        confirmation = Option("set", "lower_quantile", f"{(1 - max(levels)) / 2:g}")
    return OptionError(cause, cure + ". If they are that narrow, add {}.", *options, confirmation)
