"""results.json, computed from rows.csv. Issuing and verifying both run this, and nothing else."""

from collections import Counter
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ... import times
from ...arrays import Ints, number
from ...columns import Columns
from ...legacy import figures
from ...legacy.selection import TRACK_KEYS
from ...levels import DIGITS
from ...stats import outcomes
from ...stats.design_effect import wilson
from ...store import exclusions
from ...text.export import records
from ..seal.bundle import sha256
from . import backtests as sequences
from . import verdicts
from .batch import Batch
from .history import Recall
from .pools import Pools
from .results import Results
from .rows import read_rows, words_of
from .slices import Row, Slicer
from .terms import Terms

PARTS_OF_DUE = ("n", "pending", "missing", "late", "excluded")
_COMPARED = ("n", "covered", "picp", "n_active", "picp_active", "mpiw", "interval_score")
# A period this short has too few months for a trend, so its weeks are given too.
_WEEKLY_UP_TO = 120
packed = unpacked = copy
_SCORED = ("outcome", "width", "score")


def compute(path: Path, terms: Terms, recall: Recall) -> tuple[Results, list[str]]:
    """The results, and the faults of rows whose stated outcome is not what their values give."""
    tally = _Tally(terms, recall)
    for rows, ends_batch in read_rows(path, terms, tally.catalog):
        tally.add(rows)
        if ends_batch:
            tally.close_batch()
    return tally.results(sha256(path)), tally.faults


def worst_first(track: Row) -> tuple[int, float]:
    """By verdict, then by how far coverage fell short in standard errors, which weighs evidence."""
    shortfall = np.inf
    if track["n_active"]:
        covered = min(track["picp"], track["picp_active"])
        variance = track["level"] * (1 - track["level"]) / track["observations"]
        shortfall = (track["level"] - covered) / variance**0.5
    return verdicts.VERDICTS.index(track["verdict"]), -round(shortfall, DIGITS)


class _Tally:
    """Takes whole tracks a batch at a time, and keeps the rows of only those that get a page."""

    def __init__(self, terms: Terms, recall: Recall) -> None:
        self.terms, self.catalog = terms, terms.catalog()
        self.faults: list[str] = []
        self._slicer = Slicer(self.catalog, recall)
        self._batch = Batch()
        self._tracks: dict[int, bytes] = {}
        self._ranks: dict[int, tuple[int, float]] = {}
        self._verdicts, self._totals = dict.fromkeys(verdicts.VERDICTS, 0), Counter[str]()
        self._paged: dict[int, Columns] = {}
        self._effect, self._freedom = np.ones((2, len(terms.tracks)))
        self._pools = Pools(terms, self.catalog)
        self._excluded: dict[int, Counter[str]] = {one.id: Counter() for one in terms.exclusions}
        self._earliest: dict[int, int] = {}

    def add(self, rows: Columns) -> None:
        words = words_of(self.catalog, rows)
        self.faults += [
            f"Row {rows['line'][i]:,} of rows.csv says {rows['stated'][i]!r:.40}, "
            f"but its values make it {words[i]!r}."
            for i in np.flatnonzero(words != rows["stated"])[:3]
        ]
        self._count_excluded(rows.take(rows["outcome"] & outcomes.EXCLUDED > 0))
        self._batch.add(Columns(rows, outside=sequences.distance_outside(rows)))

    def close_batch(self) -> None:
        rows, self._batch = self._batch.rows(), Batch()
        cell, firsts = number(rows["track"])
        numbers = rows["track"][firsts]
        daily = self._slicer.evidence("", [(n, "") for n in numbers.tolist()], cell, rows)
        self._effect[numbers], self._freedom[numbers] = figures.design_effects(daily, len(numbers))
        self._pools.add(numbers.tolist(), daily, rows)
        for n, track in zip(numbers.tolist(), self._judged(numbers, cell, rows), strict=True):
            self._tracks[n], self._ranks[n] = packed(track), worst_first(track)
            self._verdicts[track["verdict"]] += 1
            self._totals.update({name: track[name] for name in ("due", *PARTS_OF_DUE)})
        self._keep_worst(numbers, Columns({n: c for n, c in rows.items() if "raw_" not in n}))

    def results(self, rows_sha256: str) -> Results:
        if absent := [t.title for n, t in enumerate(self.terms.tracks) if n not in self._tracks]:
            raise ValueError(f"rows.csv has no row of {absent[0]}")
        self._add_details()
        used = sorted(self._slicer.used, key=lambda one: (one.track, one.key))
        return Results(
            **{
                "verdicts": self._verdicts,
                "totals": dict(self._totals),
                "tracks": list(self._tracks.values()),
                **self._pools.results(),
                "exclusions": [
                    {"id": one, "first_outcome_at": self._earliest.get(one)}
                    | {name: counted[name] for name in ("rows", "hits", "misses")}
                    for one, counted in self._excluded.items()
                ],
                "rows_sha256": rows_sha256,
                "terms": self.terms,
                "history": used,
            }
        )

    def _judged(self, numbers: Ints, cell: Ints, rows: Columns) -> list[Row]:
        own = [self.terms.tracks[n] for n in numbers.tolist()]
        effect, freedom = self._effect[numbers], self._freedom[numbers]

        def measure(scored: Columns) -> pd.DataFrame:
            return self._slicer.measure(numbers, cell, scored, effect, freedom)

        names = pd.DataFrame([track.key for track in own], columns=list(TRACK_KEYS))
        table = names.assign(horizon=names["horizon"].mask(names["horizon"] == "")).join(
            measure(rows)
        )
        banded = measure(Columns(rows, count=outcomes.is_active(rows["outcome"])))
        table["below_active"], table["above_active"] = banded["below"], banded["above"]
        table["due"] = np.bincount(cell)
        table["scored_share"] = table["n"] / (table["due"] - table["excluded"])
        table["floor"] = [round(max(t.level - t.tolerance, 0), DIGITS) for t in own]
        table["design_effect"], table["freedom"] = effect, freedom
        table["observations"] = table["n_active"] / effect
        table["all_rows_low"], table["all_rows_high"] = _with_zero_width(cell, rows, table)
        table["verdict"], table["ground"] = verdicts.judge(table, self.terms.least_scored)
        limits = verdicts.detectable(
            table["floor"].to_numpy(), table["observations"].to_numpy(), freedom
        )
        table["smallest_shortfall"], table["likely_shortfall"] = table["level"].to_numpy() - limits

        kept = Columns(rows, outcome=rows["outcome"] & ~np.uint8(outcomes.EXCLUDED))
        raw = Columns({n: rows.get(f"raw_{n}", rows[n]) for n in _SCORED})
        unexcluded, unserved = (
            records(measure(one)[list(_COMPARED)]) if wanted else []
            for one, wanted in ((kept, table["excluded"].any()), (raw, any(t.served for t in own)))
        )
        targets, alpha = sequences.by_target(self.catalog, rows), 1 - table["level"].to_numpy()
        tested, daily = sequences.backtest(targets, numbers, alpha), []
        targets = sequences.at_hour(self.catalog, targets, self.terms.backtest_hour)
        if any(sub_daily := [*map(self._sub_daily, numbers.tolist())]):
            daily = sequences.backtest(targets, numbers, alpha)
        month = times.month_start(times.month_number(rows["day"]))
        months = self._slicer.by_date(rows, month, self._effect, self._freedom)
        return [
            track
            | {
                "without_exclusions": unexcluded[i] if track["excluded"] else None,
                "raw_bounds": unserved[i] if own[i].served else None,
                "backtests": tested[i],
                "backtests_at_hour": daily[i] if sub_daily[i] else None,
                "months": months[numbers[i]],
                "page": None,
            }
            for i, track in enumerate(records(table))
        ]

    def _sub_daily(self, track: int) -> bool:
        return self.catalog.owner(self.catalog.tracks[track]).calendar.period.sub_daily

    def _count_excluded(self, rows: Columns) -> None:
        if not rows.size:
            return
        tracks = self.catalog.of_tracks(rows["track"])
        outcome, ended = (
            rows["outcome"] & ~np.uint8(outcomes.EXCLUDED),
            tracks.period_end(rows["target_time"]),
        )
        for one in self.terms.standing_exclusions():
            inside = exclusions.excluded(self.catalog, tracks, rows, [one])
            if inside.any():
                scored, misses = (
                    int(f(outcome[inside]).sum()) for f in (outcomes.is_scored, outcomes.is_miss)
                )
                self._excluded[one.id].update(
                    rows=int(inside.sum()), hits=scored - misses, misses=misses
                )
                earliest = int(ended[inside].min())
                self._earliest[one.id] = min(earliest, self._earliest.get(one.id, earliest))

    def _keep_worst(self, numbers: Ints, rows: Columns) -> None:
        ranked = sorted([*self._paged, *numbers.tolist()], key=self._ranks.__getitem__)
        self._paged = {
            n: self._paged.get(n) or rows.take(rows["track"] == n)
            for n in ranked[: self.terms.track_pages]
        }

    def _add_details(self) -> None:
        """Where there are more tracks than pages, a track that met its target gets none."""
        every = len(self._tracks) <= self.terms.track_pages
        for n in sorted(self._paged):
            track = unpacked(self._tracks[n])
            if every or track["verdict"] != verdicts.MET:
                self._tracks[n] = packed(track | {"page": self._details(n, self._paged[n])})

    def _details(self, track: int, rows: Columns) -> Row:
        weeks, hours = None, None
        calendar = self.catalog.owner(self.catalog.tracks[track]).calendar
        if self.terms.last - self.terms.first < _WEEKLY_UP_TO and calendar.period.days <= 7:
            monday = np.maximum(rows["day"] - times.weekday(rows["day"]), self.terms.first)
            weeks = self._slicer.by_date(rows, monday, self._effect, self._freedom)[track]
        if calendar.period.sub_daily:
            hours = self._slicer.by_key("hour", rows).get(track)
        keys = (key for key in self.terms.groups if key not in self.terms.tracks[track].labels)
        groups = {key: self._slicer.by_key(key, rows).get(track) for key in keys}
        return {
            "weeks": weeks,
            "hours": hours,
            "groups": {key: cells for key, cells in groups.items() if cells},
            "episodes": sequences.worst_episodes(self.catalog, rows),
        }


def _with_zero_width(cell: Ints, rows: Columns, table: pd.DataFrame) -> list[Any]:
    """An interval for all scored rows, where some have zero width. It rests on the period alone."""
    if not table["zero_width"].any():
        return [np.nan, np.nan]
    shapeless = Columns(day=rows["day"], outcome=rows["outcome"] & ~np.uint8(outcomes.SHAPE))
    noise = figures.design_effects(figures.daily_evidence(cell, shapeless), len(table))
    bounds = wilson(table["covered"].to_numpy(), table["n"].to_numpy(), *noise)
    return [np.where(table["zero_width"] > 0, bound, np.nan) for bound in bounds]
