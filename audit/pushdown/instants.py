"""From stamps as written to instants, in SQL. `series.period_starts` does the same for a load."""

from itertools import pairwise

from .. import times
from ..periods import Period
from ..times import DAY, NO_TIME
from .dialects import DATE
from .rejections import BandFate
from .sql import any_of, case_when, double, over, with_columns
from .table import InPlaceTable


class SqlClock:
    """A zone's clock between two instants, as SQL.

    It is spelled out from this program's zone rules, since the engine's may be of another age.
    """

    def __init__(self, zone: str, first: int, last: int) -> None:
        offsets = times.offset_changes(times.zone(zone), first // DAY - 3, last // DAY + 3)
        self._first_offset = offsets[0][1]
        # Each is an instant and the offsets before and after it. Newest first, as most rows are.
        self.changes = [(at, before, after) for (_, before), (at, after) in pairwise(offsets)][::-1]

    def wall(self, instant: str) -> str:
        """As `times.to_wall`."""
        cases = ((f"{instant} >= {at}", after) for at, _, after in self.changes)
        return f"({instant} + ({case_when(cases, self._first_offset)}))"

    def instant(self, wall: str, *, second_pass: bool = False) -> str:
        """As `times.from_wall`."""
        cases = (
            (f"{wall} >= {at + (after if second_pass else max(before, after))}", after)
            for at, before, after in self.changes
        )
        return f"({wall} - ({case_when(cases, self._first_offset)}))"

    def is_skipped(self, wall: str) -> str:
        return any_of(
            f"{wall} BETWEEN {at + before} AND {at + after - 1}"
            for at, before, after in self.changes
            if before < after
        )

    def is_repeated(self, wall: str) -> str:
        return any_of(
            f"{wall} BETWEEN {at + after} AND {at + before - 1}"
            for at, before, after in self.changes
            if after < before
        )


def with_instants(rows: str, table: InPlaceTable, clock: SqlClock) -> str:
    """Adds `target_time`, `issued_at` and `known_at`, and the row's `clock_fault` or NULL.

    Whole series and days are the least that a query selects, so no window looks beyond those.
    """

    def is_local(role: str) -> bool:
        return not all(map(table.is_instant, table.columns_of(role)))

    wall = "stamp" if is_local("target_time") else clock.wall("stamp")
    rows = with_columns(rows, local_day=f"floor({wall} / {double(DAY)})")
    target, issued, known = "stamp", "issued_stamp", "known_stamp"
    faults = []
    if is_local("target_time"):
        target = clock.instant("stamp")
        if clock.changes and table.kinds[table.target_column] != DATE:
            rows = _with_passes(rows, table, clock)
            target = case_when([("second_pass", clock.instant("stamp", second_pass=True))], target)
            # A day whose midnight the clock skips is a day all the same.
            skipped = f"{clock.is_skipped('stamp')} AND (sub_daily OR stamp % {DAY} <> 0)"
            faults += [(skipped, BandFate.SKIPPED_TIME), ("pass_in_doubt", BandFate.AMBIGUOUS_TIME)]
    if is_local("issued_at"):
        issued = _issue_instant(table, clock)
        in_doubt = f"lacks_horizon AND {clock.is_repeated('issued_stamp')}"
        faults.append((in_doubt, BandFate.AMBIGUOUS_TIME))
    if is_local("known_at"):
        known = clock.instant(known, second_pass=True)
    return with_columns(
        with_columns(rows, target_time=target),
        issued_at=f"coalesce({issued}, {NO_TIME})",
        known_at=f"coalesce({known}, {NO_TIME})",
        clock_fault=case_when(faults, "CAST(NULL AS INTEGER)"),
    )


def _track_day(table: InPlaceTable) -> list[str]:
    """Led by the series' day, so that the engine can sort once for all the windows."""
    model_and_horizon = table.track_keys[len(table.series_keys) :]
    return [*table.series_keys, "local_day", *model_and_horizon, "level_code"]


def _with_passes(rows: str, table: InPlaceTable, clock: SqlClock) -> str:
    """Tells apart the two passes of an hour that the clock shows twice.

    A load goes by the rows' order, which a table lacks. Both passes lie in the same local hour,
    so ordering by value serves as well, as long as all tracks come out in the same order.
    """
    repeated, series_day = clock.is_repeated("stamp"), over([*table.series_keys, "local_day"])
    same_target = [*_track_day(table), "case_key", "stamp"]
    sub_daily = f"min(stamp) {series_day} < max(stamp) {series_day}"
    if table.options.period:
        sub_daily = str(Period.parse(table.options.period).sub_daily)
    rows = with_columns(rows, sub_daily=sub_daily)
    if table.mapping.has("issued_at"):
        # Where several vintages share a target, each has its own two passes.
        reissued = f"min(issued_stamp) {over(same_target)} < max(issued_stamp) {over(same_target)}"
        rows = with_columns(rows, reissued=f"{reissued} AND NOT {repeated}")
        vintage = case_when([(f"bool_or(reissued) {over(_track_day(table))}", "issued_stamp")])
        rows = with_columns(rows, vintage=vintage)
        same_target.append("vintage")
    by_value = over(same_target, ["issued_stamp", "row_actual", "lower0", "upper0"])
    actuals = f"count(row_actual) {over([*table.series_keys, 'stamp', 'case_key'])}"
    return with_columns(
        rows,
        second_pass=f"{repeated} AND sub_daily AND row_number() {by_value} % 2 = 0",
        pass_in_doubt=f"{repeated} AND row_actual IS NULL AND {actuals} > 0",
    )


def _issue_instant(table: InPlaceTable, clock: SqlClock) -> str:
    """In the repeated hour, the pass whose lead is nearer to that of the track's other rows."""
    first, second = (clock.instant("issued_stamp", second_pass=later) for later in (False, True))
    if not clock.changes:
        return first
    repeated = clock.is_repeated("issued_stamp")
    lead = case_when([(f"NOT {repeated}", double(f"target_time - {first}"))])
    usual_issue = f"(target_time - avg({lead}) {over(_track_day(table))})"
    nearer = f"abs({usual_issue} - {second}) <= abs({usual_issue} - {first})"
    return case_when([(f"{repeated} AND {nearer}", second)], first)
