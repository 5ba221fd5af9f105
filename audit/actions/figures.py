"""Asking for figures."""

from collections.abc import Iterable, Iterator

import pandas as pd

from ..frames import join_pieces
from ..labels import Conditions
from ..levels import parse_share
from ..metrics import comparison, coverage, paired, quantiles, reserve, rolling, rows
from ..metrics.coverage import Moment, viewpoint_as_of
from ..metrics.groups import calendar_keys, group_keys
from ..metrics.keys import parse_keys
from ..metrics.selection import Day, Selection
from .base import Actions

Keys = str | Iterable[str] | None


class FigureActions(Actions):
    def coverage(
        self,
        by: Keys = None,
        *,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
        as_of: Moment = None,
        raw: bool = False,
        ignore_exclusions: bool = False,
    ) -> pd.DataFrame:
        """Coverage, width and the other metrics, with one row per level and combination of keys.

        Args:
            by: Keys such as "series,hour", or groups. By default, each track.
            where: Conditions, such as {"series": "north"}.
            since: The first local day to count, such as "2024-01-01".
            until: The last one.
            as_of: Use only what was known at this time.
            raw: Score the raw bounds where served ones are logged.
            ignore_exclusions: Count excluded rows too.
        """
        options = {"raw": raw, "ignore_exclusions": ignore_exclusions}
        return join_pieces(
            self.coverage_pieces(by, where=where, since=since, until=until, as_of=as_of, **options)
        )

    def coverage_pieces(
        self,
        by: Keys = None,
        *,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
        as_of: Moment = None,
        raw: bool = False,
        ignore_exclusions: bool = False,
    ) -> Iterator[pd.DataFrame]:
        """`coverage` a few series at a time, for printing a table of any length."""
        selection = Selection.parse(where, since, until)
        keys = parse_keys(by, coverage.DEFAULT_KEYS)
        with self._reading() as (connection, catalog):
            viewpoint = viewpoint_as_of(catalog, as_of, raw=raw)
            yield from coverage.coverage(
                connection, catalog, keys, selection, viewpoint, ignore_exclusions=ignore_exclusions
            )

    def rolling(
        self,
        window: str | int = "7d",
        *,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
    ) -> pd.DataFrame:
        """Per track and local day, the figures over the trailing window."""
        return join_pieces(self.rolling_pieces(window, where=where, since=since, until=until))

    def rolling_pieces(
        self,
        window: str | int = "7d",
        *,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
    ) -> Iterator[pd.DataFrame]:
        """`rolling` a few series at a time, for printing a table of any length."""
        selection, days = Selection.parse(where, since, until), rolling.window_days(window)
        with self._reading() as (connection, catalog):
            yield from rolling.rolling(connection, catalog, days, selection)

    def compare(
        self,
        by: Keys = None,
        *,
        against: str | None = None,
        common: bool = False,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
        as_of: Moment = None,
    ) -> pd.DataFrame:
        """WIS and its parts. `common` keeps only the targets and quantiles that all models gave.

        `against` names a model. Each other one is then scored on what the two share, and gains
        its `difference` in WIS (negative is better) with a 95% interval, its `skill`, which is
        1 - wis / wis_against, and a `verdict`: better, worse or unclear.
        """
        keys = parse_keys(by, comparison.DEFAULT_KEYS)
        selection = Selection.parse(where, since, until)
        with self._reading() as (connection, catalog):
            viewpoint = viewpoint_as_of(catalog, as_of)
            catalog = comparison.as_logged(catalog, selection)
            if against is None:
                return comparison.compare(
                    connection, catalog, keys, selection, viewpoint, common=common
                )
            return paired.compare_against(
                connection, catalog, keys, selection, viewpoint, str(against), common=common
            )

    def reliability(
        self,
        by: Keys = None,
        *,
        common: bool = False,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
        as_of: Moment = None,
    ) -> pd.DataFrame:
        """The reliability curve: each model's coverage at each level."""
        keys = parse_keys(by, comparison.DEFAULT_KEYS)
        if not common:
            return self.coverage(keys, where=where, since=since, until=until, as_of=as_of)
        selection = Selection.parse(where, since, until)
        with self._reading() as (connection, catalog):
            viewpoint = viewpoint_as_of(catalog, as_of)
            return comparison.reliability(connection, catalog, keys, selection, viewpoint)

    def quantiles(
        self,
        by: Keys = None,
        *,
        common: bool = False,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
        as_of: Moment = None,
        raw: bool = False,
    ) -> pd.DataFrame:
        """For each logged quantile, the shares of actuals `under` it (<) and `at_most` it (<=).

        It is `off` if chance cannot explain that its quantile lies outside those two. The
        arguments are those of `coverage` and `compare`.
        """
        keys, selection = (
            parse_keys(by, coverage.DEFAULT_KEYS),
            Selection.parse(where, since, until),
        )
        with self._reading() as (connection, catalog):
            viewpoint = viewpoint_as_of(catalog, as_of, raw=raw)
            return quantiles.quantiles(
                connection, catalog, keys, selection, viewpoint, common=common
            )

    def reserve(
        self,
        reliability: float | str = "0.99",
        by: Keys = None,
        *,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
        as_of: Moment = None,
        raw: bool = False,
    ) -> pd.DataFrame:
        """Per track and any keys, the margins up and down from the point forecast.

        `up_needed` is the smallest that would have held a share `reliability` of the actuals, and
        `up_held` the band's own, on average. Likewise down.
        """
        share = parse_share(reliability, "reliability", "0.99 or 99%")
        selection = Selection.parse(where, since, until)
        with self._reading() as (connection, catalog):
            viewpoint = viewpoint_as_of(catalog, as_of, raw=raw)
            return reserve.reserve(
                connection, catalog, share, parse_keys(by, ()), selection, viewpoint
            )

    def tracks(self, *, where: Conditions = None) -> pd.DataFrame:
        """Each track with its unit, zone, period, range of days and any retirement."""
        with self._reading() as (_, catalog):
            return rows.list_tracks(catalog, Selection.parse(where).tracks(catalog))

    def groups(self) -> list[str]:
        """The names of the groups that figures can be split by."""
        with self._reading() as (_, catalog):
            return sorted({*group_keys(catalog), *calendar_keys(catalog)})

    def rows(
        self,
        *,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
        as_of: Moment = None,
    ) -> pd.DataFrame:
        """The rows behind a figure: each forecast that was due, and what became of it."""
        selection = Selection.parse(where, since, until)
        with self._reading() as (connection, catalog):
            viewpoint = viewpoint_as_of(catalog, as_of)
            return rows.list_rows(connection, catalog, selection, viewpoint)
