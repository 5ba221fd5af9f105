"""The levels and quantiles that a table's rows give, read by the rules of a load."""

from collections.abc import Sequence
from typing import Any

from ..errors import InputError
from ..ingest.parsing.cells import Faults
from ..ingest.parsing.forecasts import row_levels
from .dialects import among, first_of
from .table import Table

_MOST_SPELLINGS = 200


class Shares:
    """Spellings that mean the same, such as 90 and 0.9, are one shape to the engine."""

    def __init__(self, table: Table, spellings: Sequence[Sequence[Any]]) -> None:
        if len(spellings) > _MOST_SPELLINGS:
            raise InputError(
                f"has over {_MOST_SPELLINGS} different values of {', '.join(table.shares)}. "
                "Check that this is the promised coverage, and round it in a query."
            )
        self._table = table
        self._spellings: dict[tuple[float, ...], list[Sequence[Any]]] = {}
        for band in (band for band in table.plan.bands if band.quantiles is None):
            rows, faults = len(spellings), Faults(len(spellings))
            values = {name: [one[i] for one in spellings] for i, name in enumerate(table.shares)}
            shapes = zip(*row_levels(table.cells(values, rows), band, faults), strict=True)
            for spelling, shape, bad in zip(spellings, shapes, faults.bad, strict=True):
                if not bad:
                    self._spellings.setdefault(tuple(map(float, shape)), []).append(spelling)
        self.quantiles = [(low, high) for _, low, high in self._spellings]
        self.usable = [list(one) for found in self._spellings.values() for one in found]
        self.examples = [found[0] for found in self._spellings.values()]

    @property
    def shape(self) -> str:
        """A row's place in `quantiles`, or -1 if its level cannot be used."""
        columns = [self._table.name(name) for name in self._table.shares]
        cases = (
            (" AND ".join(map(among, columns, ([value] for value in spelling))) or "TRUE", place)
            for place, spellings in enumerate(self._spellings.values())
            for spelling in spellings
        )
        return first_of(cases, -1)
