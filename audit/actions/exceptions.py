"""Backtests, and the exception register."""

from collections.abc import Iterable

import pandas as pd

from .. import times
from ..actors import Role
from ..alerts.responses import checked_text
from ..errors import ChangedError, InputError, OptionError
from ..labels import Conditions
from ..metrics import backtests, exceptions
from ..metrics.rows import with_track_keys
from ..metrics.selection import Day, Selection
from ..store import explanations
from ..store.catalog import Catalog
from .base import Actions

OBSERVATIONS = 250
_LISTED = (
    *("id", "series", "model", "horizon", "level", "first", "last", "misses", "side", "bound"),
    *("actual", "largest", "size", "energy", "unit", "status", "explanation", "explained_by"),
    "explained_at",
)


class ExceptionActions(Actions):
    def backtest(
        self,
        last: int | str | None = None,
        *,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
    ) -> pd.DataFrame:
        """Each track's Basel zone and classical tests on its `last` observations, by default 250.

        `kupiec` tests the rate of exceptions, `christoffersen` their independence and `joint`
        both. Each is a likelihood ratio beside its p-value, and assumes independent rows.
        """
        selection = Selection.parse(where, since, until)
        with self._reading() as (connection, catalog):
            return backtests.backtest(connection, catalog, selection, _observations(last))

    def backtest_rows(
        self,
        last: int | str | None = None,
        *,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
    ) -> pd.DataFrame:
        """The `rows` of one track's backtest, with the `exceptions` so far and zone limits."""
        selection = Selection.parse(where, since, until)
        with self._reading() as (connection, catalog):
            return backtests.backtest_rows(connection, catalog, selection, _observations(last))

    def exceptions(
        self,
        *,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
        unexplained: bool = False,
    ) -> pd.DataFrame:
        """Each run of misses, with its size and any explanation. For a daily or slower band of
        95% or more, each miss. `size` sums the distances outside the band, in the series' unit,
        and `energy` is that over time for a rate: MWh for MW."""
        selection = Selection.parse(where, since, until)
        with self._reading() as (connection, catalog):
            runs = exceptions.register(connection, catalog, selection)
        return _table(catalog, _open(runs) if unexplained else runs)

    def explain(
        self,
        ids: str | Iterable[str] = (),
        *,
        note: str,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
        misses: int | None = None,
    ) -> pd.DataFrame:
        """Explain the exceptions with some ids, or else all in some days that lack an explanation.

        No figure changes. An earlier explanation gives way, and stays in the event log.
        With `misses`, it is refused unless they still hold that many.
        """
        self._require(Role.OPERATOR, "explain an exception")
        ids = list(dict.fromkeys([ids] if isinstance(ids, str) else ids))
        selection = Selection.parse(where, since, until)
        if not (note := checked_text(note)):
            raise OptionError("An explanation needs words.", "Give them with {note}.")
        if (selection != Selection.parse()) if ids else None in (since, until):
            raise InputError(
                "Say what to explain: either ids, or --since, --until and any --where."
            )
        with self._changing() as (connection, catalog):
            if ids:
                runs = pd.concat(exceptions.find(connection, catalog, id_) for id_ in ids)
            elif (runs := _open(exceptions.register(connection, catalog, selection))).empty:
                raise InputError(
                    "No exception there lacks an explanation. To replace one, give its id."
                )
            if misses not in (None, total := int(runs["misses"].sum())):
                raise ChangedError(
                    f"The misses there have gone from {misses:,} to {total:,} since you looked, so "
                    "nothing was recorded. Look again, and repeat it."
                )
            explanations.add(connection, catalog, runs, note, actor=self.actor, now=self.now())
        noted = runs.assign(explanation=note, explained_by=self.actor.name, explained_at=self.now())
        return _table(catalog, noted.assign(status=exceptions.EXPLAINED))


def _open(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs["status"] != exceptions.EXPLAINED]


def _observations(last: int | str | None) -> int:
    text = str(OBSERVATIONS if last is None else last).strip()
    if not text.isdecimal() or len(text) > 9 or not int(text):
        raise InputError(f"{last!r:.40} is not a number of observations. Write it as --last 250.")
    return int(text)


def _table(catalog: Catalog, runs: pd.DataFrame) -> pd.DataFrame:
    """With local times, or days for daily and slower series."""
    track, above = runs["track"], runs["above"].astype(float)
    sides = [(above == runs["misses"], "above"), (above == 0, "below"), (above > 0, "both")]
    table = runs.assign(
        **{end: exceptions.target_texts(catalog, track, runs[end]) for end in ("first", "last")},
        side=pd.Series(None, runs.index, "str").case_when(sides),
        unit=pd.array(catalog.per_track(track, lambda t: catalog.owner(t).unit, object), "str"),
        explained_at=runs["explained_at"].map(times.instant_text, na_action="ignore").astype("str"),
    )
    return with_track_keys(catalog, table)[list(_LISTED)]
