"""The results and the record, as the sections read them."""

from dataclasses import dataclass
from functools import cached_property

from ... import times
from ...stats.slices import EMPTY_SETS
from ...store.catalog import SET
from ...text.numbers import amount
from ...text.states import day_words
from ..data.record import LogEntry, ReportRecord
from ..data.results import Results, TrackResult
from ..data.terms import TrackTerms
from ..data.verdicts import NOT_MET
from .document import Block, table
from .wording import clock_time, share, who


@dataclass(frozen=True)
class ReportedTrack:
    terms: TrackTerms
    result: TrackResult

    @property
    def is_set(self) -> bool:
        return self.terms.kind == SET

    @property
    def weak_slices(self) -> list[str]:
        """Its hours and groups that are clearly under target, unless the whole track is."""
        page = self.result.page
        if not page or self.result.verdict == NOT_MET:
            return []
        by_key = {"hour": page.hours or [], **page.groups}
        names = (f"{key}={s.value}" for key, slices in by_key.items() for s in slices if s.under)
        return [name for name in names if name != EMPTY_SETS]

    def share(self, value: float | None) -> str:
        return share(value, self.terms.level)

    def width(self, value: float | None) -> str:
        is_size = self.is_set and value is not None
        return f"{value:.2f}" if is_size else amount(value, self.terms.unit)


@dataclass(frozen=True)
class ReportContent:
    results: Results
    record: ReportRecord

    @cached_property
    def tracks(self) -> list[ReportedTrack]:
        """Worst first."""
        tracks = map(ReportedTrack, self.results.terms.tracks, self.results.tracks)
        return sorted(tracks, key=lambda track: track.result.rank)

    @cached_property
    def paged_tracks(self) -> list[ReportedTrack]:
        return [track for track in self.tracks if track.result.page]

    @cached_property
    def zones(self) -> list[str]:
        return sorted({track.zone for track in self.results.terms.tracks})

    @property
    def clock_zone(self) -> str:
        return self.zones[0] if len(self.zones) == 1 else "UTC"

    @property
    def period(self) -> str:
        return f"{day_words(self.results.terms.first)} to {day_words(self.results.terms.last)}"

    def when(self, instant: int) -> str:
        return clock_time(times.instant_text(instant, self.clock_zone))

    def log_table(self, entries: list[LogEntry]) -> list[Block]:
        def cells(entry: LogEntry) -> list[str]:
            return [self.when(entry.at), who(entry.actor, verified=entry.verified), entry.what]

        return table(["When", "Who", "*What"], entries, cells, rest_in="manifest.json")
