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

    def note_rejections(
        self, connection: sa.Connection, result: LoadResult, followed: pd.DataFrame | None = None
    ) -> None:
        """`followed` stands in for the load's rejected rows: the caller will see them mended."""
        load, rejected = result.load, result.rejected if followed is None else followed
        if rejected.empty:
            return
        # One of each reason first, and each reason once.
        shown = rejected.sort_values("reason", key=pd.Series.duplicated, kind="stable")[
            :_SAMPLE_ROWS
        ]
        reasons = (": " + shown["reason"].map(_cut)).mask(shown["reason"].duplicated(), "")
        samples = [
            _cut(text, _SAMPLE_CHARACTERS) + reason
            for text, reason in zip(shown["text"], reasons, strict=True)
        ]
        # The same rows, sent again, are no new fault.
        fault = self._fault(result, REJECTED, str(samples), samples[0], samples)
        if followed is None:
            fault = replace(fault, row_count=load.rejected)
        else:
            fault = replace(fault, row_count=len(followed), topic=str(load.id), ends_at=None)
        load_faults.add(connection, fault)

    def note_doubts(self, connection: sa.Connection, result: LoadResult) -> None:
        for doubt in result.findings:
            samples = [_cut(sample) for sample in doubt.samples]
            fault = self._fault(result, DOUBTED, doubt.kind, _cut(doubt.message), samples)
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

    def _fault(
        self, result: LoadResult, kind: str, topic: str, reason: str, samples: list[str]
    ) -> LoadFault:
        at, series = result.load.loaded_at, [series.id for series in result.series]
        lasting = at, at + QUIET_SECONDS
        return LoadFault(
            0, self.name, kind, topic, *lasting, reason, samples, series, result.load.id
        )


def _cut(text: str, length: int = _REASON_CHARACTERS) -> str:
    """One line that any store can hold."""
    text = " ".join(text.replace("\0", " ").encode(errors="replace").decode().split())
    return text if len(text) <= length else f"{text[:length]}..."
