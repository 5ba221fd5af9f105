"""Declaring facts of series that have rows, by `series set` or by the settings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from ...actors import Actor
from ...errors import InputError
from ...series import declarations
from ...series.declarations import Declaration
from ...series.listing import FactChange
from ...store import events, facts, loads
from ...store.catalog import Catalog, Series
from .entries import InSettings
from .period_questions import ask_about_periods
from .rederive import declare, update_facts
from .writing import LogWriter

DECLARED = "series.declared"


def set_facts(
    connection: sa.Connection,
    catalog: Catalog,
    all_series: Sequence[Series],
    given: Declaration,
    in_settings: InSettings,
    *,
    reason: str,
    actor: Actor,
    now: int,
) -> list[FactChange]:
    """Make facts hold for every row of the series, whatever their loads said."""
    newest_load = loads.newest_at(connection, events.head(connection)[0])
    for series in all_series:
        if series.source:
            raise InputError(
                f"{series.name!r} is audited in place. Give its facts to the source "
                f"{series.source!r} in the settings."
            )
        settled = in_settings(series)
        if keys := sorted(
            key for key in given.keys() & settled.keys() if given[key] != settled[key]
        ):
            raise InputError(
                f"[[series]] in the settings gives {series.name!r} its {keys[0]}. Change it there."
            )
    declared = {series: declarations.replacing(series, given, newest_load) for series in all_series}
    event = {"facts": dict(given), "reason": reason}
    return _declare(connection, catalog, declared, event, actor=actor, now=now)


def unapplied(catalog: Catalog, in_settings: InSettings) -> dict[Series, Declaration]:
    """What the settings declare of series, and the store does not yet have."""
    wanted = ((s, in_settings(s)) for s in catalog.series.values() if s.live and not s.source)
    return {
        series: declaration
        for series, declaration in wanted
        if declaration
        and declarations.combined(series.declared, declarations.as_json(declaration))
        != series.declared
    }


def apply_settings(
    connection: sa.Connection, catalog: Catalog, in_settings: InSettings, *, actor: Actor, now: int
) -> None:
    if declared := unapplied(catalog, in_settings):
        _declare(connection, catalog, declared, {"reason": "The settings"}, actor=actor, now=now)


def _declare(
    connection: sa.Connection,
    catalog: Catalog,
    declared: Mapping[Series, Declaration],
    event: Mapping[str, object],
    *,
    actor: Actor,
    now: int,
) -> list[FactChange]:
    log, alike = LogWriter(connection, catalog, events.head(connection)[0] + 1), defaultdict(list)
    for series, declaration in declared.items():
        alike[declarations.as_json(declaration)].append(series.id)
    for text, ids in alike.items():
        declare(log, text, ids, None)
    update_facts(log, list(declared))
    for series in declared:
        if not {"period", "resample"}.isdisjoint(key.split()[0] for key in declared[series]):
            ask_about_periods(catalog, log.evidence, [series.id], "that")
    log.finish()
    changes = log.changed_facts()
    data = {**event, "series": [series.name for series in declared], "changes": changes}
    events.append(connection, DECLARED, data, actor=actor, now=now)
    return changes


def follow_model_names(connection: sa.Connection, catalog: Catalog, ids: Sequence[int]) -> None:
    """After a model of these series was renamed. The catalog must know of that."""
    texts = facts.read_evidence(connection, ids)
    facts.save_evidence(connection, {i: declarations.renamed(catalog, t) for i, t in texts.items()})
    for series in map(catalog.series.__getitem__, ids):
        schemes = {catalog.current_name("model", m): s for m, s in series.schemes.items()}
        declared = declarations.renamed(catalog, series.declared)
        catalog.update(series, declared=declared, horizon_schemes=declarations.as_json(schemes))
    catalog.save(connection)
