"""A report's figures and times in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ... import times
from ...store.catalog import SET
from ...text.numbers import UNKNOWN, amount, percent
from ...text.states import EMPTY_SETS, day_words
from ..data.results import Results, worst_first
from ..data.slices import Row
from ..data.terms import Terms, TrackTerms
from ..data.verdicts import NOT_MET
from ..seal.json_files import unpacked
from ..seal.manifest import Record

# From this level on, a tenth of a point is a large part of the promised miss rate.
_FINE_FROM = 0.99
# What is asked of every track, and not only of those that are shown.
_BRIEF = ("verdict", "level", "floor", "n", "due", "without_exclusions", "page")


class Subject:
    """A track's terms and its figures, most of which stay packed unless it is shown."""

    def __init__(self, terms: TrackTerms, content: bytes) -> None:
        self.terms, self._content = terms, content
        figures = unpacked(content)
        self._brief = {name: figures[name] for name in _BRIEF}
        self.rank, self.tested_at_hour = worst_first(figures), bool(figures["backtests_at_hour"])

    @cached_property
    def figures(self) -> Row:
        return dict(unpacked(self._content))

    def __getitem__(self, name: str) -> Any:
        return self._brief[name] if name in self._brief else self.figures[name]

    @property
    def sets(self) -> bool:
        return self.terms.kind == SET

    @property
    def weak_parts(self) -> list[str]:
        """Its hours and groups that are clearly under target, unless the whole track is."""
        page = self["page"]
        if not page or self["verdict"] == NOT_MET:
            return []
        split = {"hour": page["hours"] or [], **page["groups"]}
        under = (f"{k}={c['value']}" for k, cells in split.items() for c in cells if c["under"])
        return [name for name in under if name != EMPTY_SETS]

    def share(self, value: float | None) -> str:
        return share(value, self.terms.level)

    def points(self, value: float) -> str:
        return f"{self.share(value).removesuffix('%')} points"

    def width(self, value: float | None) -> str:
        return f"{value:.2f}" if self.sets and value is not None else amount(value, self.terms.unit)


@dataclass(frozen=True)
class Material:
    """All that a document is made from."""

    results: Results
    record: Record

    @cached_property
    def terms(self) -> Terms:
        return Terms.model_validate(self.results["terms"])

    @cached_property
    def tracks(self) -> list[Subject]:
        """Worst first."""
        found = map(Subject, self.terms.tracks, self.results["tracks"])
        return sorted(found, key=lambda track: track.rank)

    @cached_property
    def paged(self) -> list[Subject]:
        return [track for track in self.tracks if track["page"]]

    @cached_property
    def zones(self) -> list[str]:
        return sorted({track.zone for track in self.terms.tracks})

    @property
    def clock_zone(self) -> str:
        return self.zones[0] if len(self.zones) == 1 else "UTC"

    @property
    def period(self) -> str:
        return f"{day_words(self.terms.first)} to {day_words(self.terms.last)}"

    def when(self, instant: int) -> str:
        return clock_time(times.instant_text(instant, self.clock_zone))


def share(value: float | None, level: float) -> str:
    return f"{value:.2%}" if value is not None and level >= _FINE_FROM else percent(value)


def interval(cell: Row, level: float) -> str:
    if cell["picp_low"] is None:
        return UNKNOWN
    return f"{share(cell['picp_low'], level)} to {share(cell['picp_high'], level)}"


def count(number: int | None) -> str:
    return UNKNOWN if number is None else f"{number:,}"


def p_value(value: float | None) -> str:
    return UNKNOWN if value is None else "< 0.001" if value < 0.001 else f"{value:.3f}"


def clock_time(iso: str) -> str:
    return iso[: len("2024-01-31T17:00")].replace("T", " ")


def zone_words(zone: str) -> str:
    return f"UTC{zone}" if zone[:1] in "+-" else zone


def some(examples: Sequence[str], total: int) -> str:
    more = total - len(examples)
    return "; ".join(examples) + (f"; and {more:,} more" if more > 0 else "")


def who(name: str, *, verified: bool) -> str:
    return f"{name} (signed in)" if verified else name
