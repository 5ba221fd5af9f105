"""Showing and declaring the facts of series."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
import sqlalchemy as sa

from ..actors import Role
from ..errors import InputError
from ..labels import Conditions, Where, natural
from ..metrics.coverage import coverage
from ..metrics.scoring import PRESENT
from ..metrics.selection import Selection
from ..series import declarations, listing
from ..store.catalog import Catalog, Series
from .base import Actions

if TYPE_CHECKING:
    from ..ingest.loading.entries import InSettings

INFER = "infer"  # in place of a fact's value, takes its declaration back
_FIGURES = ("n", "covered", "pending", "late", "excluded", "missing")


class SeriesActions(Actions):
    def series(self, *, where: Conditions = None) -> pd.DataFrame:
        """Each series with its facts. `declared` names those that were not inferred."""
        scope = Where.parse(where)
        with self._reading() as (_, catalog):
            live = [series for series in catalog.series.values() if series.live]
        rows = [
            {
                "series": s.name,
                **listing.shown_facts(s),
                "declared": ", ".join(listing.declared_facts(s)),
            }
            for s in sorted(live, key=lambda series: natural(series.name))
            if scope.allows({**s.labels, "series": s.name})
        ]
        return pd.DataFrame(rows, columns=["series", *listing.FACTS, "declared"])

    def set_series(
        self, name: str | Sequence[str], *, dry_run: bool = False, reason: str = "", **facts: Any
    ) -> pd.DataFrame:
        """Declare facts of a series, for the rows that it has and for all later ones.

        Args:
            name: The series, or several.
            dry_run: Only say what would change.
            reason: Why, for the event log.
            **facts: The keys of `[[series]]` in the settings: `timezone`, `period`, `period_from`,
                `unit`, `stamps`, `utc`, `calendar`, `resample`, `gate` and so on. The value
                "infer" takes a declaration back.

        Returns:
            Each fact and figure that changes: `series`, `what`, `before` and `after`.
        """
        from ..ingest.loading.declaring import set_facts

        self._require(Role.OPERATOR, "declare a series' facts")
        given, names = _parsed(facts), [name] if isinstance(name, str) else list(name)
        with self.store.read():
            pass
        with self.store.rehearse() if dry_run else self.store.write() as connection:
            catalog = Catalog.read(connection)
            chosen = _named(catalog, names)
            before = _figures(connection, catalog, chosen)
            changes = set_facts(
                connection,
                catalog,
                chosen,
                given,
                in_settings(self),
                reason=reason[:500],
                actor=self.actor,
                now=self.now(),
            )
            after = _figures(connection, catalog, chosen)
        rows: list[tuple[object, ...]] = [*changes]
        rows += [
            (*key, before.get(key), value)
            for key, value in after.items()
            if before.get(key) != value
        ]
        return pd.DataFrame(rows, columns=["series", "what", "before", "after"], dtype=object)


def in_settings(actions: Actions) -> "InSettings":
    """What `[[series]]` declares of a series. A later entry overrules an earlier one."""
    entries = [
        (
            entry,
            Where(entry.match),
            declarations.of_facts(entry.model_dump(exclude={"name", "match"}, exclude_none=True)),
        )
        for entry in (actions.settings.series if actions.config else ())
    ]

    def declared(series: Series) -> dict[str, Any]:
        return {
            key: value
            for entry, scope, declaration in entries
            if entry.name in (None, series.name)
            and scope.allows({**series.labels, "series": series.name})
            for key, value in declaration.items()
        }

    return declared


def apply_settings(actions: Actions) -> None:
    """Bring the store's series in line with `[[series]]`, should that have been edited."""
    if not (actions.config and actions.settings.series and actions.store.exists()):
        return
    from ..ingest.loading import declaring

    declared = in_settings(actions)
    with actions.store.read() as connection:
        if not declaring.unapplied(Catalog.read(connection), declared):
            return
    with actions.store.write() as connection:
        catalog = Catalog.read(connection)
        declaring.apply_settings(
            connection, catalog, declared, actor=actions.actor, now=actions.now()
        )


def _parsed(facts: dict[str, Any]) -> dict[str, Any]:
    from pydantic import ValidationError

    from ..settings.section import faults_in_words
    from ..settings.series import SeriesFacts

    facts = {name: value for name, value in facts.items() if value not in (None, (), [])}
    if unknown := facts.keys() - SeriesFacts.model_fields.keys() or not facts:
        wrong = f"{min(unknown)} is not a fact of a series. " if isinstance(unknown, set) else ""
        raise InputError(f"{wrong}Give one or more of: {', '.join(SeriesFacts.model_fields)}.")
    inferred = {name: None for name, value in facts.items() if value in (INFER, [INFER], (INFER,))}
    try:
        checked = SeriesFacts(**{n: v for n, v in facts.items() if n not in inferred})
    except ValidationError as error:
        raise InputError(faults_in_words(error)) from None
    return declarations.of_facts(checked.model_dump(exclude_none=True) | inferred)


def _named(catalog: Catalog, names: Sequence[str]) -> list[Series]:
    from difflib import get_close_matches

    known = {series.name: series for series in catalog.series.values() if series.live}
    for name in names:
        if name not in known:
            close = get_close_matches(name, sorted(known)[:5000]) or sorted(known)[:5]
            raise InputError(
                f"No series is called {name!r:.200}. There are, for example: {', '.join(close)}. "
                "For one that is still to come, give its facts with its first load, or under "
                "[[series]]."
            )
    if not names:
        raise InputError("Name a series.")
    return [known[name] for name in dict.fromkeys(names)]


def _figures(
    connection: sa.Connection, catalog: Catalog, chosen: Sequence[Series]
) -> dict[tuple[str, str], object]:
    """By series and name, over all of a series' tracks."""
    names = {series.id: series.name for series in chosen}
    if not any(track.series_id in names for track in catalog.audited_tracks()):
        return {}
    selection = Selection.parse({"series": list(names.values())})
    tracks = pd.concat(
        coverage(connection, catalog, ["series", "model", "horizon"], selection, PRESENT)
    )
    totals = (
        tracks.groupby("series")[list(_FIGURES)]
        .sum()
        .assign(tracks=tracks.groupby("series").size())
    )
    shares = (totals["covered"] / totals["n"]).round(4).astype(object).where(totals["n"] > 0, None)
    by_series = totals.astype(object).assign(picp=shares).to_dict("index")
    return {
        (str(s), str(what)): value for s, row in by_series.items() for what, value in row.items()
    }
