"""Bringing a source's roll-ups up to date: ask its engine first, then write under the lock."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from ..columns import Columns
from ..errors import InputError
from ..ingest.loading.rejections import too_many_clashes
from ..ingest.loading.spill import Scratch
from ..legacy import in_place, rollups
from ..legacy.in_place import Spelled, Synced
from ..store.catalog import Catalog
from ..store.exclusions import Exclusion
from ..store.spans import FIRST_DAY, LAST_DAY, Spans
from ..times import DAY
from . import rollups as cells
from .checksums import NO_DAY, Survey, survey
from .clock import Clock
from .deduplicate import REASONS, Fate, Sifting
from .levels import Shares
from .resolve_keys import Placement, Tally
from .rollups import Part, Vintages
from .table import Table
from .writing import Writer

ALL_DAYS = (FIRST_DAY, LAST_DAY)


class PeriodChangedError(Exception):
    """The days that were not recomputed may now score differently."""


class Refresh:
    """Of the `days`, those whose rows have changed, or with `forced` all of them."""

    def __init__(
        self, table: Table, last: Synced, definition: str, days: tuple[int, int], *, forced: bool
    ) -> None:
        self._table, self._name = table, last.name
        self._redefined = last.definition != definition
        days = ALL_DAYS if self._redefined else days
        whole = days == ALL_DAYS
        self._afresh = self._redefined or (forced and whole)
        self.survey: Survey = survey(table, "TRUE" if whole else table.on_days(*days))
        found = self.survey.digests
        if whole and not found and last.digests:
            raise InputError(
                "has no rows, so the figures of the last sync are kept. If that is as it should "
                f"be, remove them with `covaudit loads undo {last.loads[0]}`."
            )
        kept = {
            day: digest
            for day, digest in last.digests.items()
            if not whole and (day == NO_DAY or not days[0] <= int(day) <= days[1])
        }
        digests = kept | found
        self.changed = {
            d for d in {*digests, *last.digests} if digests.get(d) != last.digests.get(d)
        }
        wanted = {*self.changed, *(found if forced or self._redefined else ())} - {NO_DAY}
        self.days = sorted(map(int, wanted))
        note = f"Audited in place. Days that its engine computed: {len(wanted):,}."
        if emptied := len(self.changed - {*digests, NO_DAY}):
            note += f" Days that have lost all their rows there, and so here: {emptied:,}."
        self.reading = replace(table.reading, notes=[*table.reading.notes, note])
        shares, reach = self.survey.shares, self.survey.reach
        if not whole:
            shares = [*last.shares, *(one for one in shares if one not in last.shares)]
            reach = [*reach, *last.reach]
        reach = [min(reach, default=0), max(reach, default=0)]
        self._shares = Shares(table, shares)
        self.synced = replace(
            last, definition=definition, digests=digests, shares=self._shares.usable, reach=reach
        )
        self._forced = [days] * forced
        self.is_needed = bool(self.changed or self.days or forced)
        self._parts: list[tuple[Part, Callable[[], Columns]]] = []

    def compute(
        self,
        catalog: Catalog,
        standing: Sequence[Exclusion],
        vintages: Vintages,
        scratch: Scratch,
        progress: Callable[[float], None],
    ) -> None:
        table, clock = self._table, Clock(self._table.zone, *self.synced.reach)
        windows = (exclusion.window(table.zone) for exclusion in standing)
        edges = sorted({edge for first, last in windows for edge in (first, last + 1)})
        runs = list(self.survey.parts(set(self.days), len(table.plan.bands)))
        for place, days in enumerate(runs):
            progress(place / len(runs))
            near = [edge for edge in edges if days[0] - 1 <= edge // DAY <= days[1] + 1]
            sifting = Sifting(table, self._shares, clock, table.on_days(*days))
            part = cells.compute(sifting, days, vintages, near)
            if place == 0 and len(runs) > 1:  # a mistake in the settings should show at once
                trial = self._placement(catalog.copy(), standing)
                trial.settle_calendars([part])
                trial.place(part)
            self._parts.append((replace(part, cells=Columns()), scratch.keep(part.cells)))

    def _computed(self) -> Iterator[Part]:
        return (replace(part, cells=recall()) for part, recall in self._parts)

    def _placement(self, catalog: Catalog, standing: Sequence[Exclusion]) -> Placement:
        if self._redefined:
            in_place.forget_settings(catalog, self._name)
        return Placement(self._table, self._shares, catalog, self._name, standing)

    def write(
        self,
        connection: sa.Connection,
        catalog: Catalog,
        standing: Sequence[Exclusion],
        scratch: Scratch,
        seq: int,
    ) -> Tally:
        """The errors that ask for another attempt come before anything is written."""
        before = in_place.series_of(catalog, self._name)
        held = Spans.of(catalog, in_place.tracks_of(catalog, self._name))
        placement = self._placement(catalog, standing)
        placement.settle_calendars(self._computed())
        if not self._afresh and any(s.period != catalog.series[s.id].period for s in before):
            raise PeriodChangedError
        placed = [(p.days, [*map(scratch.keep, placement.place(p))]) for p in self._computed()]
        tally = self._checked(placement.tally)
        if self._afresh:
            rollups.clear(connection, Spans(held.owner, held.first - 1, held.last), seq)
            in_place.save_targets(connection, self._name, ALL_DAYS, Columns())
            in_place.forget(catalog, self._name)
        writer = Writer(connection, catalog, self._name, standing, seq)
        for days, (recall_cells, recall_hours) in placed:
            writer.write(days, recall_cells(), recall_hours())
        writer.finish(also=self._forced)
        self._save_spellings(connection, placement.spellings)
        return tally

    def _checked(self, tally: Tally) -> Tally:
        if self.survey.timeless and (self._afresh or NO_DAY in self.changed):
            tally.fates[Fate.NO_TARGET] = self.survey.timeless
            tally.examples.append((REASONS[Fate.NO_TARGET], f"{self.survey.timeless:,} rows"))
        if not tally.rejected:
            return tally
        total = tally.counted + tally.rejected + tally.fates[Fate.REPEATED]
        clashes = tally.fates[Fate.CLASHING] + tally.fates[Fate.DISPUTED]
        unfit = too_many_clashes(clashes, total) or 2 * tally.rejected > total
        # The few days that changed say little about the whole table.
        if (unfit and self._afresh) or self._table.options.strict:
            reasons, counts = np.unique([why for why, _ in tally.examples], return_counts=True)
            reason = reasons[counts.argmax()]
            raise InputError(
                f"has {tally.rejected:,} of {total:,} forecasts that cannot be scored, so nothing "
                f"was changed. One is {dict(reversed(tally.examples))[reason]}: {reason}"
            )
        return tally

    def _save_spellings(
        self, connection: sa.Connection, found: dict[int, list[list[object]]]
    ) -> None:
        if not self._afresh:
            for old in in_place.spellings.get(connection, list(found)):
                own = found[old.track_id]
                found[old.track_id] = [*old.spellings, *(s for s in own if s not in old.spellings)]
        in_place.spellings.save(connection, (Spelled(*pair) for pair in found.items()))
