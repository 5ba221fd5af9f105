"""Recording what went wrong in a load that nobody watches, so that it becomes a data alert."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd
import sqlalchemy as sa

from ..errors import CovauditError
from ..store import load_faults
from ..store.engine import Store
from ..store.load_faults import DOUBTED, REFUSED, REJECTED, LoadFault
from ..times import DAY
from .loading.result import LoadResult

# How long a fault lasts whose repair cannot be seen. Friday's is still there on Monday.
QUIET_SECONDS = 3 * DAY
_SAMPLE_ROWS, _SAMPLE_CHARACTERS, _REASON_CHARACTERS = 10, 400, 1000


@dataclass(frozen=True)
class Feed:
    """A source that is synced, or a token that posts."""

    name: str
    is_synced: bool

    @staticmethod
    def of_source(name: str) -> "Feed":
        return Feed(f"Source {name}", is_synced=True)

    def note_load(
        self, connection: sa.Connection, result: LoadResult, followed: pd.DataFrame | None = None
    ) -> None:
        """Record a load's rejected rows and its doubts.

        `followed` stands in for its rejected rows: those whose repair the caller will report.
        """
        load, series = result.load, [series.id for series in result.series]
        ends_at = load.loaded_at + QUIET_SECONDS
        fault = LoadFault(
            0, self.name, DOUBTED, "", load.loaded_at, ends_at, "", [], series, load.id
        )
        for doubt in result.findings:
            told = replace(fault, reason=_cut(doubt.message), samples=[*map(_cut, doubt.samples)])
            load_faults.add(connection, replace(told, topic=doubt.kind))
        rejected = result.rejected if followed is None else followed
        if rejected.empty:
            return
        first = rejected.drop_duplicates("reason").head(_SAMPLE_ROWS // 2).index
        shown = rejected.loc[first.append(rejected.index[:_SAMPLE_ROWS]).unique()[:_SAMPLE_ROWS]]
        samples = [
            f"{_cut(text, _SAMPLE_CHARACTERS)}: {_cut(reason)}"
            for text, reason in zip(shown["text"], shown["reason"], strict=True)
        ]
        fault = replace(fault, kind=REJECTED, reason=samples[0], samples=samples)
        if followed is None:  # the same rows, sent again, are no new fault
            fault = replace(fault, topic=str(samples), row_count=load.rejected)
        else:
            fault = replace(fault, topic=str(load.id), row_count=len(followed), ends_at=None)
        load_faults.add(connection, fault)

    def note_refusal(
        self, store: Store, error: CovauditError, now: int, series_ids: Sequence[int] = ()
    ) -> None:
        """A source's refusal lasts until it is synced, whatever its message says meanwhile."""
        reason = _cut(str(error))
        topic, ends_at = ("", None) if self.is_synced else (reason, now + QUIET_SECONDS)
        fault = LoadFault(0, self.name, REFUSED, topic, now, ends_at, reason, [], [*series_ids])
        with store.write() as connection:
            load_faults.add(connection, fault)

    def note_acceptance(self, store: Store) -> None:
        with store.read() as connection:
            refusals = load_faults.awaiting_repair(connection, self.name, REFUSED)
        if refusals:
            with store.write() as connection:
                load_faults.faults.save(connection, [replace(r, mended=True) for r in refusals])


def _cut(text: str, length: int = _REASON_CHARACTERS) -> str:
    """One line that any store can hold."""
    text = " ".join(text.replace("\0", " ").encode(errors="replace").decode().split())
    return text if len(text) <= length else f"{text[:length]}..."
