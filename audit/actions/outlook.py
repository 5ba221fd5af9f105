"""Asking where a band fails, and whether the days to come are such."""

import pandas as pd

from ..labels import Conditions
from ..metrics.features import known_afterwards
from ..metrics.scoring import scan
from ..metrics.selection import Day, Selection
from .base import Actions
from .standing import parse_labels


class OutlookActions(Actions):
    def features(self, *, where: Conditions = None) -> list[str]:
        """The names of the features that were logged with these tracks or their actuals."""
        with self._reading() as (connection, catalog):
            batches = scan(
                connection, catalog, Selection.parse(where).spans(catalog), features=True
            )
            return sorted({name for rows in batches for name in known_afterwards(rows).columns})

    def weak_spots(
        self,
        *,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
        pooled: bool = False,
    ) -> pd.DataFrame:
        """The conditions under which each track misses more than it promises, worst first.

        Each was found on some days and confirmed on others. With `pooled`, they are those of each
        model, horizon and level over all its series.
        """
        from ..outlook.weak_spots import pooled_weak_spots, weak_spots

        selection = Selection.parse(where, since, until)
        with self._reading() as (connection, catalog):
            return (pooled_weak_spots if pooled else weak_spots)(connection, catalog, selection)

    def outlook(
        self,
        *,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
        replay: bool = False,
    ) -> pd.DataFrame:
        """Per track and day with pending forecasts: the coverage to expect, and any risk.

        Nothing is used that was unknown when the forecasts were issued. With `replay`, each past
        day as it looked then, beside the `picp` that it came to.
        """
        from ..outlook import days
        from ..outlook.models import Models

        with self._reading() as (connection, catalog):
            selection = Selection.parse(parse_labels(connection, where), since, until)
            if replay:
                return days.replay(connection, catalog, selection)
            spans, models = selection.spans(catalog), Models(connection, catalog)
            return days.outlook(connection, catalog, spans, models, self.now())

    def days_at_risk(self) -> pd.DataFrame:
        """The rows of `outlook` that a check announces."""
        from ..outlook.days import outlook, watched
        from ..outlook.models import Models

        with self._reading() as (connection, catalog):
            models = Models(connection, catalog)
            spans = watched(catalog)
            return outlook(connection, catalog, spans, models, self.now(), only_at_risk=True)

    def outlook_score(
        self, *, where: Conditions = None, since: Day = None, until: Day = None
    ) -> pd.DataFrame:
        """Per level, how the days that the outlook flagged turned out, and how the others did."""
        from ..outlook.days import score

        return score(self.outlook(where=where, since=since, until=until, replay=True))
