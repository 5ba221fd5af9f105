"""The levels and quantiles that a table's rows give, read by a load's parser."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..errors import InputError
from ..ingest.parsing.cells import RowFaults
from ..ingest.parsing.forecasts import row_levels
from .sql import NO_NUMBER, case_when, double, is_in
from .table import InPlaceTable, by_column

_MOST_SPELLINGS = 200


class LevelCodes:
    """Numbers the levels, so that the engine takes spellings such as 90 and 0.9 for one.

    A spelling is a row's values in the table's `level_columns`.
    """

    def __init__(self, table: InPlaceTable, spellings: Sequence[Sequence[Any]]) -> None:
        if len(spellings) > _MOST_SPELLINGS:
            raise InputError(
                f"has over {_MOST_SPELLINGS} different values of {', '.join(table.level_columns)}. "
                "Check that this is the promised coverage, and round it in a query."
            )
        self._table = table
        by_level = defaultdict(list)  # by level, lower quantile and upper quantile
        reader = table.cell_reader(by_column(table.level_columns, spellings), len(spellings))
        for band in (band for band in table.mapping.bands if band.quantiles is None):
            faults = RowFaults(len(spellings))
            levels = zip(*row_levels(reader, band, faults), strict=True)
            for spelling, level, is_bad in zip(spellings, levels, faults.bad, strict=True):
                if not is_bad:
                    by_level[level].append(list(spelling))
        self._quantiles = [level[1:] for level in by_level]
        self.spellings: list[list[list[Any]]] = list(by_level.values())  # by code

    def code(self) -> str:
        """SQL for a row's `level_code`, which is -1 if its level cannot be used."""
        columns = [self._table.label(name) for name in self._table.level_columns]
        cases = (
            (" AND ".join(map(is_in, columns, ([value] for value in spelling))) or "TRUE", code)
            for code, spellings in enumerate(self.spellings)
            for spelling in spellings
        )
        return case_when(cases, -1)

    def quantile(self, side: int) -> str:
        """SQL for the quantile of the lower (0) or upper (1) bound, from `level_code`."""
        cases = (
            (f"level_code = {code}", double(quantiles[side]))
            for code, quantiles in enumerate(self._quantiles)
        )
        return case_when(cases, NO_NUMBER)
