"""The load pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from ...actors import Actor
from ...columns import Columns
from ...store.catalog import Catalog
from ...store.engine import Store
from ..parsed import Options, Source
from .loader import Loader
from .rejections import Ledger
from .resolve_keys import Placer
from .result import AfterLoad, LoadResult, Progress
from .sanity_checks import examine
from .spill import scratch_file
from .staging import Staged


def _silent(what: str, share: float | None) -> None:
    pass


def load_sources(
    store: Store,
    sources: Sequence[Source],
    options: Options,
    *,
    actor: Actor,
    now: Callable[[], int],
    dry_run: bool = False,
    progress: Progress = _silent,
    after: AfterLoad | None = None,
) -> list[LoadResult]:
    results = []
    with scratch_file() as scratch:
        staged = [Staged(source, scratch, progress) for source in sources]
        with store.rehearse() if dry_run else store.write() as connection:
            catalog = Catalog.read(connection)
            for source in staged:
                loader = Loader(connection, catalog, source, options)
                done = loader.run(actor=actor, now=now(), progress=progress)
                results.append(LoadResult(**vars(done) | {"rejected": pd.DataFrame(done.rejected)}))
                if after:
                    after(connection, catalog, results[-1])
            found = examine(connection, catalog, results, most_rows=10**6 if dry_run else 10**4)
    findings = [finding for finding in found if dry_run or finding.grave]
    return [*results[:-1], *(replace(last, findings=findings) for last in results[-1:])]


@dataclass(frozen=True)
class ResolvedSource:
    forecasts: pd.DataFrame
    actuals: pd.DataFrame
    rejected: pd.DataFrame


def resolve_source(catalog: Catalog, source: Source, options: Options) -> ResolvedSource:
    with scratch_file() as scratch:
        staged = Staged(source, scratch, _silent)
        ledger = Ledger(catalog, staged.rejected)
        placer = Placer(catalog, staged.name, staged.names, staged.reading, options, ledger)
        placed = [placer.place(batch) for batch, _ in staged.batches()]
    forecasts = Columns.concat([Columns(), *(batch.forecasts for batch in placed)])
    actuals = Columns.concat([Columns(), *(batch.actuals for batch in placed)])
    return ResolvedSource(*map(pd.DataFrame, (forecasts, actuals, ledger.rejected())))
