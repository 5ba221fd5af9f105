"""The stages of a load, and the three ways of running them.

1. stage (staging.py): read each source to its end, and hand it back in batches of whole series
2. make entries (entries.py): the rows as written, and what the source declares of their series
3. settle facts (rederive.py): from those, and all that the store has; stored rows may move
4. resolve keys (resolve_keys.py): give each entry its UTC instants and its track
5. deduplicate (deduplicate.py): decide which entries count, among these and the stored ones
6. ask (questions.py, period_questions.py, code_questions.py): refuse what could be read in two ways
7. write (writing.py): store what changed, and recompute the roll-ups of its days
8. check (sanity_checks.py): look for likely mistakes, such as another unit or a shifted clock

`load_sources` runs them all, each source through a `Loader`. `score_source` and `resolve_source`
need no store.
"""

import inspect
import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from ... import frames
from ...actors import Actor
from ...metrics.rollups import Backlog
from ...series import declarations, schedule
from ...series.evidence import Evidence
from ...series.facts import settle_facts, settle_zones
from ...settings.load_options import NO_CODES, LoadOptions
from ...store.catalog import DATING_FACTS, Catalog, Series
from ...store.engine import Store
from ...store.spans import Spans
from ..parsed import Source
from .code_questions import ask_about_codes
from .codes import known_codes
from .deduplicate import actual_fates, forecast_fates
from .encoding import BandSpecs
from .entries import InSettings, LogRows, SourceEntries, with_passes_of_lines
from .loader import Loader
from .period_questions import ask_about_periods
from .rejections import LineTracker
from .resolve_keys import Fate, learn_times, learn_zones, resolve, series_of
from .result import AfterLoad, LoadResult, Progress
from .sanity_checks import find_mistakes
from .spill import Spill, spill_file
from .staging import StagedSource
from .writing import score_rows

# Forecasts. A real load looks at a few, and for grave mistakes only, so that it stays quick.
_DRY_RUN_CHECKS, _LOAD_CHECKS = 1_000_000, 10_000


def _silent(what: str, share: float | None) -> None:
    """Shows no progress."""


def _no_settings(series: Series) -> dict[str, object]:
    return {}


def load_sources(
    store: Store,
    sources: Sequence[Source],
    options: LoadOptions,
    *,
    actor: Actor,
    now: Callable[[], int],
    in_settings: InSettings = _no_settings,
    dry_run: bool = False,
    progress: Progress = _silent,
    after: AfterLoad | None = None,
) -> list[LoadResult]:
    """Load all the sources or none, each as a load of its own. A dry run is rolled back."""
    results: list[LoadResult] = []
    codes_of = None if NO_CODES in options.missing else known_codes(store, in_settings)
    with spill_file() as spill:
        staged = [StagedSource(source, spill, progress, codes_of) for source in sources]
        with store.rehearse() if dry_run else store.write() as connection:
            catalog, last_seen = Catalog.read(connection), dict[int, tuple[Evidence, str]]()
            backlog = Backlog()
            for source in staged:
                loader = Loader(
                    connection,
                    catalog,
                    source,
                    options,
                    in_settings=in_settings,
                    earlier=results,
                    backlog=backlog,
                    actor=actor,
                    now=now(),
                )
                for batch in source.batches():
                    loader.add(batch)
                    progress(f"Writing {source.name}", batch.share_done)
                results.append(loader.finish())
                last_seen |= {s.id: (loader.log.evidence, source.name) for s in results[-1].series}
                if after:
                    after(connection, catalog, results[-1])
            for series_id, (evidence, name) in last_seen.items():  # a later file may have told
                ask_about_periods(catalog, evidence, [series_id], name)
            backlog.rebuild(connection, catalog)
            catalog.save(connection)  # scoring sets may add groups
            most_rows = _DRY_RUN_CHECKS if dry_run else _LOAD_CHECKS
            findings = find_mistakes(connection, catalog, results, most_rows=most_rows)
    if results:
        results[-1] = replace(results[-1], findings=[f for f in findings if dry_run or f.grave])
    return results


def score_source(
    source: Source,
    options: LoadOptions,
    reduce: Callable[[pd.DataFrame], pd.DataFrame] = lambda rows: rows,
) -> tuple[Catalog, list[pd.DataFrame]]:
    """Score a source as if it were loaded into an empty store, and warn of rejected rows.

    Returns the catalog, and the scored rows in batches of whole series, each put through `reduce`.
    """
    catalog, staged, batches = Catalog(), StagedSource(source, Spill(), _silent), []
    lines = LineTracker(catalog, staged)
    for rows, evidence in _resolved(catalog, staged, options):
        judged = LogRows(
            *(
                judge(part) if len(part) else part
                for judge, part in zip((forecast_fates, actual_fates), rows, strict=True)
            )
        )
        ask_about_periods(catalog, evidence, evidence.sets, source.name)
        ask_about_codes(catalog, evidence, judged, source.name)
        for part in judged:
            lines.note_rejections(part)
        batches.append(reduce(_score(catalog, LogRows(*map(_counting, judged)))))
    lines.refuse_if_unfit(strict=options.strict)
    if len(rejected := lines.rejected()):
        _warn_caller(
            f"{len(rejected):,} of {staged.rows:,} rows were rejected and are not counted. "
            f"Row {rejected['line'][0]}: {rejected['reason'][0]}"
        )
    return catalog, batches


@dataclass(frozen=True)
class ResolvedSource:
    """A source's rows, duplicates included, each with the `line` that it came from."""

    forecasts: pd.DataFrame
    actuals: pd.DataFrame
    rejected: pd.DataFrame  # line, reason, text


def resolve_source(catalog: Catalog, source: Source, options: LoadOptions) -> ResolvedSource:
    """Give a source's rows the keys that a load would, by the facts that their series have now.

    This changes `catalog`: do not save it.
    """
    with spill_file() as spill:
        staged = StagedSource(source, spill, _silent)
        lines = LineTracker(catalog, staged)
        batches = [rows for rows, _ in _resolved(catalog, staged, options)]
    tables = []
    for parts in zip(*batches, strict=True) if batches else ((), ()):
        rows = frames.concat(parts)
        lines.note_rejections(rows)
        tables.append(_counting(rows))
    return ResolvedSource(tables[0], tables[1], lines.rejected())


def _resolved(
    catalog: Catalog, source: StagedSource, options: LoadOptions
) -> Iterator[tuple[LogRows, Evidence]]:
    """Batches of whole series. A series that the catalog has keeps the facts that its rows gave."""
    bands, stored = BandSpecs(), dict(catalog.series)
    source_entries = SourceEntries(catalog, source, options, bands)
    for batch in source.batches(whole_series=True):
        entries, evidence = source_entries.of(batch), Evidence()
        evidence.fetch(ids := series_of(entries))
        in_batch = [catalog.series[id_] for id_ in ids]
        for declaration, of_series in source_entries.declarations(in_batch, _no_settings):
            declarations.apply(catalog, declaration, of_series)
        learn_zones(catalog, bands, evidence, entries)
        settle_zones(catalog, evidence, [i for i in ids if i not in stored or options.timezone])
        learn_times(catalog, bands, evidence, entries)
        settle_facts(catalog, evidence, ids)
        for old in (stored[id_] for id_ in ids if id_ in stored):
            new = catalog.series[old.id]
            kept = (
                "actual_periods",
                *DATING_FACTS,
                *(() if options.period else ("period", "period_changes")),
            )
            schemes = json.dumps({**new.schemes, **old.schemes})
            catalog.update(
                new, horizon_schemes=schemes, **{name: getattr(old, name) for name in kept}
            )
        forecasts = resolve(catalog, bands, entries.forecasts, are_actuals=False)
        actuals = with_passes_of_lines(entries.actuals, forecasts, "passes")
        yield LogRows(forecasts, resolve(catalog, bands, actuals, are_actuals=True)), evidence


def _counting(rows: pd.DataFrame) -> pd.DataFrame:
    return frames.keep(rows, frames.values(rows, "fate") == Fate.USED)


def _score(catalog: Catalog, rows: LogRows) -> pd.DataFrame:
    track = frames.values(rows.forecasts, "track")
    targets = frames.select(rows.forecasts, "track", "target_time")
    schedule.observe(catalog, frames.keep(targets, catalog.are_audited(track)))
    spans = Spans.of(catalog, [t for t in catalog.tracks_in(track) if t.rows])
    return score_rows(catalog, spans, rows, {}, [])


def _warn_caller(message: str) -> None:
    """Point the warning at the nearest line outside this package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "covaudit":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)
