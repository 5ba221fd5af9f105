"""The results and the record as the sections read them, and their figures and times in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from ... import times, zones
from ...metrics import exceptions
from ...periods import Period
from ...stats.slices import EMPTY_SETS
from ...store.catalog import SET, Catalog
from ...text import exceptions as exception_words
from ...text.numbers import UNKNOWN, amount, counted, percent, total
from ...text.states import day_words
from ..data.record import Explanation, LogEntry, ReportRecord
from ..data.results import MissRun, PooledCoverage, Results, SliceFigures, TrackResult
from ..data.terms import Terms, TrackTerms
from ..data.verdicts import DELIVERED, FELL_SHORT, MET, NOT_MET, lead_periods
from .document import Block, table

Coverage = TrackResult | SliceFigures | PooledCoverage

COVERAGE_HEADER = (">Rows", ">Coverage", ">95% interval")
# From this level on, a tenth of a point is a large part of the promised miss rate.
_TWO_DECIMALS_FROM = 0.99
# Not strftime's, which follow the locale.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


@dataclass(frozen=True)
class ReportedTrack:
    number: int
    terms: TrackTerms
    result: TrackResult
    report_terms: Terms
    catalog: Catalog

    @property
    def delivery(self) -> str:
        return {True: DELIVERED, False: FELL_SHORT, None: "not judged"}[self.result.delivered]

    @property
    def covered(self) -> float | None:
        """The share that decides its delivery: with the zero-width rows only if they fail it."""
        result = self.result
        by_all_rows = result.delivered is False and (result.picp or 0) < (result.picp_active or 1)
        return result.picp if by_all_rows else result.picp_active

    @property
    def against_floor(self) -> str:
        covered, floor = self.covered, self.result.floor
        if covered is None:
            return "no forecast with a band of some width was scored"
        shares = self.share(covered), self.share(floor)
        if shares[0] == shares[1] and not self.result.delivered:
            shares = f"{covered:.4%}", f"{floor:.4%}"
        return "covered {} against a floor of {}".format(*shares)

    @property
    def is_complete(self) -> bool:
        return (self.result.scored_share or 0) >= self.report_terms.least_scored

    @property
    def chance_interval(self) -> str:
        low, high = self.result.chance_low, self.result.chance_high
        return UNKNOWN if low is None else f"{self.share(low)} to {self.share(high)}"

    @property
    def chance_words(self) -> str:
        verdict = self.result.verdict
        if verdict == NOT_MET:
            return "Chance cannot explain the shortfall, so the target was not met."
        if verdict == MET:
            return "The margin is more than chance could explain, so the target was met."
        if self.result.delivered is None or self.result.ground == "incomplete":
            return (
                f"Only {percent(self.result.scored_share or 0)} of the forecasts due were scored."
            )
        what = "margin" if self.result.delivered else "shortfall"
        return f"Chance could explain a {what} of that size, so the evidence is inconclusive."

    @property
    def basel_zone(self) -> str | None:
        """Only where its assumption of independent rows is usual: for daily one-step bounds."""
        track, tests = self.catalog.tracks[self.number], self.result.backtests
        daily = self.terms.period == "1d" and not (self.is_set or self.report_terms.cases)
        return tests.zone if daily and lead_periods(self.catalog, track) == 1 else None

    @property
    def basel_words(self) -> str:
        tests, zone = self.result.backtests, self.basel_zone
        return (
            exception_words.zone_words(zone, tests.misses, tests.n, self.terms.level)
            if zone
            else ""
        )

    @property
    def is_itemised(self) -> bool:
        return exceptions.is_itemised(self.catalog, self.catalog.tracks[self.number])

    def miss_words(self) -> Iterator[str]:
        """What its misses came to, and the worst of them."""
        runs = [run for run in self.result.exceptions or () if run.size]
        if not runs or self.is_set:
            return
        size, worst = sum(run.size or 0 for run in runs), max(runs, key=lambda run: run.size or 0)
        yield f"Actuals lay {self.total(size)} outside the band in all."
        which = (
            "miss" if worst.misses == 1 else f"run, of {counted(worst.misses, 'miss', 'misses')},"
        )
        yield f"The largest {which} was {self.dates(worst)}, with {self.total(worst.size)}."

    def when(self, instant: int) -> str:
        zone = self.report_terms.sealed_zone(self.terms.zone)
        return self._clock(times.instant_text(instant, zone))

    def dates(self, run: MissRun) -> str:
        first, last = self._clock(run.first), self._clock(run.last)
        return first if first == last else f"{first} to {last.removeprefix(first[:11])}"

    def _clock(self, iso: str) -> str:
        return clock_time(iso) if Period.parse(self.terms.period).sub_daily else iso[:10]

    def total(self, value: float | None) -> str:
        period = Period.parse(self.terms.period)
        return UNKNOWN if value is None else total(value, self.terms.unit, period)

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
        pairs, catalog = zip(terms.tracks, self.results.tracks, strict=True), terms.catalog()
        tracks = (ReportedTrack(n, *pair, terms, catalog) for n, pair in enumerate(pairs))
        return sorted(tracks, key=lambda track: track.result.rank)

    @cached_property
    def paged_tracks(self) -> list[ReportedTrack]:
        return [track for track in self.tracks if track.result.page]

    @cached_property
    def zones(self) -> list[str]:
        return sorted({track.zone for track in self.results.terms.tracks})

    def counted(self, delivery: str) -> int:
        return self.results.deliveries[delivery]

    @cached_property
    def register(self) -> dict[int, list[RegisterLine]]:
        """By track: its listed exceptions, each with the newest explanation that touches it."""

        def instant(iso: str) -> int:
            return int(datetime.fromisoformat(iso).timestamp())

        runs = [(n, run) for n, t in enumerate(self.results.tracks) for run in t.exceptions or ()]
        given, ends = self.record.explanations, ["track", "first", "last"]
        found = [(n, instant(run.first), instant(run.last)) for n, run in runs]
        said = pd.DataFrame([(e.track, e.first, e.last) for e in given], columns=ends, dtype=int)
        joined = exceptions.with_explanations(
            pd.DataFrame(found, columns=ends, dtype=int), said.assign(place=said.index)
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
