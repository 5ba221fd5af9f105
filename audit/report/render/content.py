"""The results and the record as the sections read them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from ... import times, zones
from ...metrics import exceptions
from ...text.dates import clock_time, day_words
from ..data.record import Explanation, LogEntry, ReportRecord
from ..data.results import MissRun, Results
from .document import Block, table
from .track import ReportedTrack
from .words import who


class RegisterLine(NamedTuple):
    run: MissRun
    status: str
    said: Explanation | None


@dataclass(frozen=True)
class ReportContent:
    results: Results
    record: ReportRecord

    @cached_property
    def tracks(self) -> list[ReportedTrack]:
        """Worst first."""
        terms = self.results.terms
        pairs, catalog = zip(terms.tracks, self.results.tracks, strict=True), terms.catalog
        tracks = (ReportedTrack(n, *pair, terms, catalog) for n, pair in enumerate(pairs))
        return sorted(tracks, key=lambda track: track.result.rank)

    @cached_property
    def paged_tracks(self) -> list[ReportedTrack]:
        return [track for track in self.tracks if track.result.page]

    @cached_property
    def units(self) -> dict[str | None, str | None]:
        """By series."""
        return {track.series: track.unit for track in self.results.terms.tracks}

    @cached_property
    def register(self) -> dict[int, list[RegisterLine]]:
        """By track: its listed exceptions, each with the newest explanation that touches it."""

        def instant(iso: str) -> int:
            return int(datetime.fromisoformat(iso).timestamp())

        runs = [(n, run) for n, t in enumerate(self.results.tracks) for run in t.exceptions or ()]
        given, ends = self.record.explanations, ["track", "first", "last"]
        spans = [(n, instant(run.first), instant(run.last)) for n, run in runs]
        said = pd.DataFrame([(e.track, e.first, e.last) for e in given], columns=ends, dtype=int)
        joined = exceptions.with_explanations(
            self.results.terms.catalog,
            pd.DataFrame(spans, columns=ends, dtype=int),
            said.assign(place=said.index),
        )
        lines = defaultdict(list)
        for (n, run), status, place in zip(runs, joined["status"], joined["place"], strict=True):
            lines[n].append(
                RegisterLine(run, status, None if pd.isna(place) else given[int(place)])
            )
        return lines

    @property
    def period(self) -> str:
        return f"{day_words(self.results.terms.first)} to {day_words(self.results.terms.last)}"

    def when(self, instant: int) -> str:
        zone = zones.sealed(self.results.terms.clock_zone, self.record.clock_offsets or [[0, 0]])
        return clock_time(times.instant_text(instant, zone))

    def log_table(self, entries: list[LogEntry]) -> list[Block]:
        def cells(entry: LogEntry) -> list[str]:
            return [self.when(entry.at), who(entry.actor, verified=entry.verified), entry.what]

        return table(["When", "Who", "*What"], entries, cells, rest_in="manifest.json")
