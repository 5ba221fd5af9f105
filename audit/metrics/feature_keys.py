"""Features as keys to split by, in bins with round edges."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Floats, Ints
from ..stats.bins import few_values, readable_edges
from ..store.catalog import Catalog
from ..store.features import some_names
from ..store.row_source import in_place_source
from . import features
from .keys import RowKey, check_keys, labels_at, unknown_keys


class FeatureKeys:
    """Those among some keys that are features. A logged one wins over a built-in of its name."""

    def __init__(self, catalog: Catalog, keys: Sequence[str], logged: Callable[[str], list[str]]):
        """`logged` gives some features of the log, with the one asked for if it is there."""
        self._catalog, self.names = catalog, unknown_keys(catalog, keys)
        self._logged = {feature for name in self.names for feature in logged(name)}
        check_keys(catalog, keys, "--by", features=[*features.OF_THE_BAND, *sorted(self._logged)])

    @staticmethod
    def of_store(connection: sa.Connection, catalog: Catalog, keys: Sequence[str]) -> "FeatureKeys":
        def logged(name: str) -> list[str]:
            sources = {s.source for s in catalog.series.values() if s.live and s.source}
            in_place = [
                n for source in sources for n in in_place_source(connection, source).features
            ]
            return in_place + (some_names(connection, name) or some_names(connection))

        return FeatureKeys(catalog, keys, logged)

    def with_values(self, rows: pd.DataFrame) -> pd.DataFrame:
        """For scored rows in key order, before any are left out."""
        columns = {}
        for name in self.names:
            is_logged = name in self._logged
            known = (
                features.known_afterwards(rows)
                if is_logged
                else features.built_in(self._catalog, rows)
            )
            columns[_column(name)] = known.get(name, math.nan)
        return frames.assign(rows, columns) if columns else rows

    def bins(self, batches: Iterable[pd.DataFrame]) -> dict[str, RowKey]:
        """One set of bins for all the batches, which come from `with_values`."""
        if not self.names:
            return {}
        values = frames.concat(frames.only(rows, *map(_column, self.names)) for rows in batches)
        return {name: _binned(name, frames.values(values, _column(name))) for name in self.names}


def _column(name: str) -> str:
    return f"feature:{name}"


def _binned(name: str, values: Floats) -> RowKey:
    """A feature with few values has a bin for each. Rows without it come last, with no label."""
    if (edges := few_values(values)) is not None:
        labels = [f"{value:.7g}" for value in edges]
    else:
        edges = readable_edges(values)
        ends = [f"{edge:.12g}" for edge in edges]
        labels = [f"up to {ends[0]}", *map("{} to {}".format, ends, ends[1:]), f"over {ends[-1]}"]

    def codes(rows: pd.DataFrame) -> Ints:
        numbers = frames.values(rows, _column(name))
        return pd.Series(edges.searchsorted(numbers)).mask(pd.isna(numbers), len(labels)).to_numpy()

    return RowKey(codes, partial(labels_at, [*labels, None]), "")
