"""Which of a source's days must be computed again, by their checksums and the last sync's."""

from dataclasses import dataclass, replace

from ..errors import InputError
from ..store.in_place import SyncState
from ..store.spans import FIRST_DAY, LAST_DAY
from .checksums import NO_DAY, Checksums, checksums
from .levels import LevelCodes
from .table import Days, InPlaceTable

ALL_DAYS = (FIRST_DAY, LAST_DAY)


@dataclass(frozen=True)
class SourceChanges:
    state: SyncState  # once these changes are written
    checksums: Checksums
    levels: LevelCodes
    changed: set[str]  # the keys of the digests that differ
    days: list[int]  # to compute
    forced: Days | None  # these count as changed, whatever their checksums
    new_settings: bool

    @property
    def from_scratch(self) -> bool:
        return self.new_settings or self.forced == ALL_DAYS

    def note(self) -> str:
        note = f"Audited in place. Days that its engine computed: {len(self.days):,}."
        if emptied := len(self.changed - {*self.state.digests, NO_DAY}):
            note += f" Days that have lost all their rows there, and so here: {emptied:,}."
        return note


def find_changes(
    table: InPlaceTable, last: SyncState, definition: str, days: Days, *, forced: bool
) -> SourceChanges:
    """Within `days`, or anywhere if the source's settings, its `definition`, are new."""
    new_settings = last.definition != definition
    days = ALL_DAYS if new_settings else days
    now = checksums(table, "TRUE" if days == ALL_DAYS else table.on_days(days))
    digests, spellings, stamps = now.digests, now.level_spellings, now.stamp_range
    if days != ALL_DAYS:  # what is known of the other days stands
        others = (
            day for day in last.digests if day == NO_DAY or not days[0] <= int(day) <= days[1]
        )
        digests = {day: last.digests[day] for day in others} | digests
        spellings = [*last.shares, *(new for new in spellings if new not in last.shares)]
        stamps = [*stamps, *last.reach]
    elif last.digests and not digests:
        raise InputError(
            "has no rows, so the figures of the last sync are kept. If that is as it should "
            f"be, remove them with `covaudit loads undo {last.loads[0]}`."
        )
    changed = {day for day, _ in digests.items() ^ last.digests.items()}
    wanted = changed.union(now.digests) if forced or new_settings else changed
    levels = LevelCodes(table, spellings)
    state = replace(
        last,
        definition=definition,
        digests=digests,
        shares=[spelling for of_level in levels.spellings for spelling in of_level],
        reach=[min(stamps, default=0), max(stamps, default=0)],
    )
    to_compute = sorted(map(int, wanted - {NO_DAY}))
    return SourceChanges(
        state, now, levels, changed, to_compute, days if forced else None, new_settings
    )
