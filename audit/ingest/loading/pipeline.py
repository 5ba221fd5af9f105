"""The stages of a load, and the three ways of running them.

1. stage (staging.py): read each source to its end, and hand it back in batches of whole series
2. resolve keys (resolve_keys.py): give each row its series, UTC instants, groups and track
3. deduplicate (deduplicate.py): drop the rows that are known, and reject those that contradict
4. write (writing.py): store the rest, and recompute the roll-ups of their days
5. check (sanity_checks.py): look for likely mistakes, such as another unit or a shifted clock

`load_sources` runs them all. `score_source` stops after the third, `resolve_source` the second.
"""

import inspect
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ... import frames
from ...actors import Actor
from ...metrics import scoring
from ...metrics.versions import ordered_versions
from ...series import schedule
from ...settings.load_options import LoadOptions
from ...store.catalog import Catalog
from ...store.engine import Store
from ...store.spans import Spans
from ..parsed import Source
from .deduplicate import deduplicate
from .rejections import LineTracker
from .resolve_keys import NO_ROWS, KeyResolver, LogRows
from .result import AfterLoad, LoadResult, Progress
from .sanity_checks import find_mistakes
from .spill import Spill, spill_file
from .staging import StagedSource
from .writing import LoadWriter

# Forecasts. A real load looks at a few, and for grave mistakes only, so that it stays quick.
_DRY_RUN_CHECKS, _LOAD_CHECKS = 1_000_000, 10_000


def _silent(what: str, share: float | None) -> None:
    """Shows no progress."""


def load_sources(
    store: Store,
    sources: Sequence[Source],
    options: LoadOptions,
    *,
    actor: Actor,
    now: Callable[[], int],
    dry_run: bool = False,
    progress: Progress = _silent,
    after: AfterLoad | None = None,
) -> list[LoadResult]:
    """Load all the sources or none, each as a load of its own. A dry run is rolled back."""
    results = []
    with spill_file() as spill:
        staged = [StagedSource(source, spill, progress) for source in sources]
        with store.rehearse() if dry_run else store.write() as connection:
            catalog = Catalog.read(connection)
            for source in staged:
                writer = LoadWriter(connection, catalog, source, actor=actor, now=now())
                lines = LineTracker(catalog, source)
                for rows in _resolved_batches(catalog, source, options, lines, progress):
                    stored = writer.read_stored(rows)
                    own = writer.earlier_loads() if source.reading.withdraws else ()
                    new = deduplicate(rows, stored.rows, lines, source.reading, own)
                    writer.write(new, stored)
                lines.refuse_if_unfit(strict=options.strict)
                results.append(writer.finish(lines))
                if after:
                    after(connection, catalog, results[-1])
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
    catalog, staged = Catalog(), StagedSource(source, Spill(), _silent)
    lines = LineTracker(catalog, staged)
    batches = [
        reduce(_score(catalog, deduplicate(rows, NO_ROWS, lines, source.reading).new))
        for rows in _resolved_batches(catalog, staged, options, lines, whole_series=True)
    ]
    lines.refuse_if_unfit(strict=options.strict)
    if len(rejected := lines.rejected()):
        _warn_caller(
            f"{len(rejected):,} of {staged.rows:,} rows were rejected and are not counted. "
            f"Row {rejected['line'][0]}: {rejected['reason'][0]}"
        )
    return catalog, batches


@dataclass(frozen=True)
class ResolvedSource(LogRows):
    """A source's rows, duplicates included, each with the `line` that it came from."""

    rejected: pd.DataFrame  # line, reason, text


def resolve_source(catalog: Catalog, source: Source, options: LoadOptions) -> ResolvedSource:
    """Give a source's rows the keys that a load would. This changes `catalog`: do not save it."""
    with spill_file() as spill:
        staged = StagedSource(source, spill, _silent)
        lines = LineTracker(catalog, staged)
        batches = [NO_ROWS, *_resolved_batches(catalog, staged, options, lines)]
    return ResolvedSource(
        frames.concat(batch.forecasts for batch in batches),
        frames.concat(batch.actuals for batch in batches),
        lines.rejected(),
    )


def _resolved_batches(
    catalog: Catalog,
    source: StagedSource,
    options: LoadOptions,
    lines: LineTracker,
    progress: Progress = _silent,
    *,
    whole_series: bool = False,
) -> Iterator[LogRows]:
    resolver = KeyResolver(catalog, source, options, lines)
    for batch in source.batches(whole_series=whole_series):
        yield _without_context(resolver.resolve(batch), source.reading.context)
        progress(f"Writing {source.name}", batch.share_done)


def _without_context(rows: LogRows, context: Sequence[int]) -> LogRows:
    """A pair of quantiles stays if either of its lines has changed."""
    if not context:
        return rows
    lines = frames.only(rows.forecasts, "line", "other_line")
    return LogRows(
        frames.keep(rows.forecasts, ~lines.isin([*context, -1]).all(axis=1)),
        frames.keep(rows.actuals, ~rows.actuals["line"].isin(context)),
    )


def _score(catalog: Catalog, rows: LogRows) -> pd.DataFrame:
    is_band = catalog.are_audited(rows.forecasts["track"])
    forecasts = frames.keep(frames.only(rows.forecasts, *scoring.FORECAST_COLUMNS), is_band)
    schedule.observe(catalog, forecasts)
    spans = Spans.of(catalog, catalog.tracks_in(forecasts["track"]))
    actuals = frames.only(rows.actuals, *scoring.ACTUAL_COLUMNS)
    versions = ordered_versions(catalog, actuals, load_times=np.zeros(1, np.int64))
    skipped = schedule.skipped_targets(catalog, spans, forecasts)
    return scoring.score(catalog, forecasts, versions, skipped=skipped)


def _warn_caller(message: str) -> None:
    """Point the warning at the nearest line outside this package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "covaudit":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)
