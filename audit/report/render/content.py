"""The results and the record as the sections read them, and their figures and times in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from ... import times
from ...stats.slices import EMPTY_SETS
from ...store.catalog import SET
from ...text.numbers import UNKNOWN, amount, percent
from ...text.states import day_words
from ..data.record import LogEntry, ReportRecord
from ..data.results import PooledCoverage, Results, SliceFigures, TrackResult
from ..data.terms import TrackTerms
from ..data.verdicts import NOT_MET
from .document import Block, table

Coverage = TrackResult | SliceFigures | PooledCoverage

COVERAGE_HEADER = (">Rows", ">Coverage", ">95% interval")
# From this level on, a tenth of a point is a large part of the promised miss rate.
_TWO_DECIMALS_FROM = 0.99
# Not strftime's, which follow the locale.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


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


def share(value: float | None, level: float) -> str:
    return f"{value:.2%}" if value is not None and level >= _TWO_DECIMALS_FROM else percent(value)


def points(value: float, level: float) -> str:
    return share(value, level).replace("%", " points")


def coverage_interval(figures: Coverage, level: float) -> str:
    if figures.picp_low is None:
        return UNKNOWN
    return f"{share(figures.picp_low, level)} to {share(figures.picp_high, level)}"


def coverage_cells(figures: Coverage, level: float) -> list[str]:
    """What goes under `COVERAGE_HEADER` in a table."""
    coverage = share(figures.picp_active, level)
    return [count(figures.n_active), coverage, coverage_interval(figures, level)]


def count(number: float | None) -> str:
    return UNKNOWN if number is None else f"{round(number):,}"


def clock_time(iso: str) -> str:
    return iso[: len("2024-01-31T17:00")].replace("T", " ")


def date_label(first_day: str | None, *, week: bool = False) -> str:
    """Such as "Jan 2024" for a month, and "8 Jan" for a week."""
    day = date.fromisoformat(str(first_day))
    month = _MONTHS[day.month - 1]
    return f"{day.day} {month}" if week else f"{month} {day.year}"


def zone_words(zone: str) -> str:
    return f"UTC{zone}" if zone[:1] in "+-" else zone


def listed(examples: Sequence[str], total: int) -> str:
    more = total - len(examples)
    return "; ".join(examples) + (f"; and {more:,} more" if more > 0 else "")


def who(name: str, *, verified: bool) -> str:
    return f"{name} (signed in)" if verified else name
