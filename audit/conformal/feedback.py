"""Which actuals were known at each issue. Every method sees actuals only through a Timeline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from ..array_types import Array, Bools, Floats, Ints


@dataclass(frozen=True)
class Categories:
    """A text value per row, as positions in `names`. -1 is no value."""

    codes: Ints
    names: Sequence[str]

    @staticmethod
    def of(codes: Floats, names: Sequence[str]) -> "Categories":
        """From positions among which NaN is no value."""
        return Categories(np.nan_to_num(codes, nan=-1).astype(np.int64), names)

    def take(self, rows: Ints | Bools | slice) -> "Categories":
        return Categories(self.codes[rows], self.names)

    @staticmethod
    def joined(parts: Sequence["Categories"]) -> "Categories":
        """The rows of all the parts, one after the other."""
        names = list(dict.fromkeys(name for part in parts for name in part.names))
        if all(len(part.names) == len(names) and [*part.names] == names for part in parts):
            return Categories(np.concatenate([part.codes for part in parts]), names)
        code_of = {name: code for code, name in enumerate(names)}
        codes = [np.array([*map(code_of.get, part.names), -1])[part.codes] for part in parts]
        return Categories(np.concatenate(codes), names)

    def in_order_of(self, track: Ints) -> "Categories":
        """With the names as they would be if each track's were `joined`."""
        first = np.full(len(self.names) + 1, track.max(initial=0))
        np.minimum.at(first, self.codes, track)
        order = np.argsort(first[:-1], kind="stable")
        codes = np.append(np.argsort(order), -1)[self.codes]
        return Categories(codes, [self.names[code] for code in order])

    def varies_within(self, track: Ints) -> bool:
        """Whether any track has two values. Its rows follow each other."""
        codes, track = self.codes[self.codes >= 0], track[self.codes >= 0]
        return bool(((codes[1:] != codes[:-1]) & (track[1:] == track[:-1])).any())

    def among(self, names: Sequence[str]) -> Bools:
        """Which rows have one of these values."""
        return np.array([*(name in names for name in self.names), False])[self.codes]

    def members(self) -> list[tuple[str, Ints]]:
        """Each name that occurs, with its rows in order."""
        order = np.argsort(self.codes, kind="stable")
        edges = np.searchsorted(self.codes[order], np.arange(len(self.names) + 1))
        ranges = zip(self.names, edges[:-1], edges[1:], strict=True)
        return [(name, order[start:stop]) for name, start, stop in ranges if stop > start]


@dataclass(frozen=True)
class Feedback:
    """Per version of an actual: the score that a window learns, and how ACI judges the band."""

    score: Floats
    needed: Floats  # the smallest margin with which the row is a hit
    raw_miss: Bools  # the judgement if the row went out uncorrected

    def take(self, versions: Ints) -> "Feedback":
        return Feedback(self.score[versions], self.needed[versions], self.raw_miss[versions])


@dataclass(frozen=True)
class Timeline:
    """A track's forecasts ("rows") and the versions of their actuals in the order they arrived.

    An issue is the rows with one issue time. One more, the next issue, comes last: it knows every
    version, and its margin is the current rule's.
    """

    target_time: Ints  # per row
    issued_at: Ints
    row: Ints  # per version, from here on
    known_at: Ints
    actual: Floats  # for a set, the position of the label among the classes

    @classmethod
    def of(
        cls,
        *,
        target_time: Ints,
        issued_at: Ints,
        period_end: Ints,
        row: Ints,
        known_at: Ints,
        actual: Floats,
    ) -> "Timeline":
        """Versions of one row must come oldest first. None is known before its period ends, and
        a nowcast does not get to see its own."""
        usable = np.maximum(known_at, np.maximum(period_end, issued_at + 1)[row])
        order = np.lexsort((target_time[row], usable))
        order = order[~np.isnan(actual[order])]
        return cls(target_time, issued_at, row[order], usable[order], actual[order])

    @staticmethod
    def joined(parts: Sequence["Timeline"]) -> "Timeline":
        """The rows of many tracks one after the other, and their versions as they arrived."""
        starts = np.cumsum([0, *(len(part.target_time) for part in parts[:-1])])
        row = np.concatenate([part.row + start for part, start in zip(parts, starts, strict=True)])
        target_time, issued_at, known_at, actual = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("target_time", "issued_at", "known_at", "actual")
        )
        order = np.lexsort((target_time[row], known_at))
        return Timeline(target_time, issued_at, row[order], known_at[order], actual[order])

    def as_of(self, moment: int) -> Self:
        return self.keep_versions(self.known_at <= moment)

    def keep_versions(self, kept: Bools | Ints) -> Self:
        return replace(
            self, row=self.row[kept], known_at=self.known_at[kept], actual=self.actual[kept]
        )

    def take(self, rows: Ints, versions: Ints) -> Self:
        """Some rows, in order, with their versions."""
        return replace(
            self,
            target_time=self.target_time[rows],
            issued_at=self.issued_at[rows],
            row=np.searchsorted(rows, self.row[versions]),
            known_at=self.known_at[versions],
            actual=self.actual[versions],
        )

    @property
    def spans(self) -> Ints:
        """Where each track's versions start, and the last one's stop. See `SideBySide`."""
        return np.array([0, len(self.row)])

    def scan(self, running: Callable[..., Array], *values: Array) -> Array:
        """A running sum or the like, along a last axis of versions. Each track has its own."""
        return running(*values)

    def per_row(self, of_tracks: Array) -> Array:
        """Each track's value in a shape that fits the rows."""
        return of_tracks

    def first_rows(self) -> Ints:
        """Each track's."""
        return np.zeros(1, np.int64)

    @property
    def _issue_clock(self) -> tuple[Ints, Ints]:
        """When the rows were issued and the versions known, on a clock that puts them in order."""
        return self.issued_at, self.known_at

    @cached_property
    def _issues(self) -> tuple[Ints, Ints]:
        """The distinct issue times, and each row's place among them."""
        issued_at = self._issue_clock[0]
        gaps = np.diff(issued_at, prepend=issued_at[:1] - 1)
        if (gaps >= 0).all():  # as in most logs, which spares a sort
            return issued_at[gaps > 0], np.cumsum(gaps > 0) - 1
        return np.unique(issued_at, return_inverse=True)

    @property
    def issue(self) -> Ints:
        """Per row, the number of its issue."""
        return self._issues[1]

    @cached_property
    def _arrived(self) -> Ints:
        return np.searchsorted(self._issue_clock[1], self._issues[0], "right")

    @cached_property
    def known(self) -> Ints:
        """Per issue, how many versions were known at or before its time."""
        return np.append(self._arrived, len(self.row))

    @property
    def known_to_rows(self) -> Ints:
        """The same per row, and then for the next issue."""
        return np.append(self.known[self.issue], self.known[len(self._arrived) :])

    @cached_property
    def issue_follows(self) -> Bools:
        """For each number of versions, whether an issue knows exactly so many. True for 0."""
        follows = np.zeros(len(self.row) + 1, bool)
        follows[self.known] = follows[0] = True
        return follows

    @cached_property
    def newest_known(self) -> Ints:
        """The versions that are the newest to some issue. A running figure is read after these."""
        return np.flatnonzero(self.issue_follows[1:])

    @cached_property
    def reading(self) -> Ints:
        """Per row and then for the next issue, how many of `newest_known` it knows."""
        return (np.cumsum(self.issue_follows) - 1)[self.known_to_rows]

    def at_issues(self, readings: Array, at_first: float) -> Array:
        """Per row and then for the next issue, from a value after each of `newest_known`."""
        return np.asarray(np.append(at_first, readings)[self.reading])

    @property
    def delay(self) -> Ints:
        """Per version, how many issues went out, its own included, before it was known."""
        between = np.diff(self._arrived, prepend=0, append=len(self.row))
        return np.repeat(np.arange(len(between)), between) - self.issue[self.row]

    @cached_property
    def previous(self) -> Ints:
        """Per version, the version that it revises, or -1."""
        revised = np.flatnonzero(np.bincount(self.row)[self.row] > 1)
        if not len(revised):
            return np.broadcast_to(np.int64(-1), len(self.row))
        previous = np.full(len(self.row), -1)
        order = revised[np.argsort(self.row[revised], kind="stable")]
        again = np.flatnonzero(np.diff(self.row[order]) == 0) + 1
        previous[order[again]] = order[again - 1]
        return previous

    def in_force(self, known: int) -> Ints:
        """Of the first `known` versions, those that none of the others revises."""
        revised = self.previous[self.revisions[self.revisions < known]]
        return np.delete(np.arange(known), revised)

    @cached_property
    def firsts(self) -> Ints:
        """The versions that revise none."""
        return np.flatnonzero(self.previous < 0)

    @cached_property
    def revisions(self) -> Ints:
        return np.flatnonzero(self.previous >= 0)

    @cached_property
    def arrival(self) -> Ints:
        """Per version, its row's place in the order in which rows first got an actual."""
        if not len(self.revisions):
            return self.firsts
        of_row = np.zeros(len(self.issued_at), np.int64)
        of_row[self.row[self.firsts]] = np.arange(len(self.firsts))
        return of_row[self.row]

    def leads(self, step: int, versions: slice = slice(None)) -> Ints:
        """Per version, the seconds from its issue to the end of its period, and one at least."""
        row = self.row[versions]
        return np.asarray(np.maximum(self.target_time[row] - self.issued_at[row], 0) + step)

    @cached_property
    def advances(self) -> Ints:
        """Per version, how far the newest target with an actual has moved on."""
        clock = self.scan(partial(np.maximum.accumulate, axis=-1), self.target_time[self.row])
        return self.scan(lambda times: np.diff(times, prepend=times[..., :1]), clock)

    def net(self, values: Floats) -> Floats:
        """What each version adds to a running sum: a revision takes its predecessor's out."""
        if not len(self.revisions):
            return values
        change = values.copy()
        change[self.revisions] -= values[self.previous[self.revisions]]
        return change

    def newest(self, values: Array) -> Floats:
        """Per row, the value of its newest version, or NaN."""
        last = self.in_force(len(self.row))
        of_row = np.full(len(self.issued_at), np.nan)
        of_row[self.row[last]] = values[last]
        return of_row
