"""Reviewing a week, month, quarter or year. Nothing here writes."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..labels import Conditions, Where
from ..metrics import review
from ..metrics.selection import Selection
from ..named_periods import label
from ..store.catalog import Catalog
from .base import Actions

_MOST_TRACKS_SEARCHED = 50


class ReviewActions(Actions):
    def review(self, period: str = "quarter", *, where: Conditions = None) -> pd.DataFrame:
        """Each track in a period: whether it `delivered` its floor, its misses and their cost.

        `period` is written as 2024, 2024-Q1, 2024-01 or 2024-W05. "quarter" and so on mean the
        newest that is over. The columns that end in `_before` are of the period before it.
        """
        conditions, tolerance = Where.parse(where), self.settings.reports.tolerance_for
        with self._reading() as (connection, catalog):
            chosen = _period(catalog, conditions, period)
            return review.review(connection, catalog, conditions, chosen, tolerance)

    def review_periods(
        self, length: str = "quarter", *, where: Conditions = None
    ) -> tuple[list[str], str]:
        """The periods that can be reviewed, newest first, and the one that `length` stands for."""
        with self._reading() as (_, catalog):
            known = review.periods(catalog, Selection.parse(where).tracks(catalog), length)
            usual = _period(catalog, Where.parse(where), length)
        return [*map(label, known[::-1])], label(usual)

    def largest_episodes(
        self,
        period: str = "quarter",
        *,
        where: Conditions = None,
        reviewed: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """A period's largest runs of misses. Of a fleet, on the tracks that missed by most.

        `reviewed` is the `review` of the same period and tracks, if it is at hand.
        """
        conditions = Where.parse(where)
        table = self.review(period, where=where) if reviewed is None else reviewed
        outside = table["shortfall_energy"] + table["surplus_energy"]
        outside = outside.fillna(table["shortfall"] + table["surplus"])
        table = table.assign(outside=outside, misses=table["n"] * (1 - table["picp"]))
        order = ["cost", "outside" if table["unit"].nunique(dropna=False) == 1 else "misses"]
        worst = table.sort_values(order, ascending=False)["track_id"].head(_MOST_TRACKS_SEARCHED)
        with self._reading() as (connection, catalog):
            selection = review.during(conditions, _period(catalog, conditions, period))
            return review.largest_episodes(connection, catalog, selection, catalog.tracks_in(worst))

    def savings(self, period: str = "quarter", *, where: Conditions = None) -> pd.DataFrame:
        """What corrections changed in a period: raw bounds (`_before`) against corrected ones.

        The `basis` is "served" for each track whose log shows what went out, and "replayed" for
        each approved correction of which it shows nothing.
        """
        from ..corrections.impact import receipts
        from ..corrections.listing import live_tracks, select_corrections

        conditions = Where.parse(where)
        with self._reading() as (connection, catalog):
            selection = review.during(conditions, _period(catalog, conditions, period))
            served = review.served_against_raw(connection, catalog, selection)
            unlogged = [
                correction
                for correction in select_corrections(connection, catalog, where, None, self.now())
                if not any(track.has_served for track in live_tracks(catalog, correction))
            ]
            days = selection.first or 0, selection.last or 0
            replayed = [
                receipt.summary for receipt in receipts(connection, catalog, unlogged, days)
            ]
        rows: list[Mapping[Any, Any]] = [
            *served.assign(basis="served").to_dict("records"),
            *replayed,
        ]
        table = pd.DataFrame([row for row in rows if row["n"]])
        if len(table):
            before, after = (table[name].astype(float) for name in ("cost_before", "cost_after"))
            table["cost_saved"] = before - after
        return table


def _period(catalog: Catalog, where: Where, text: str) -> pd.Period:
    return review.parse_period(catalog, Selection(where).tracks(catalog), str(text).strip())
