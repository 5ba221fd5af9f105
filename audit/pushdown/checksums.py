"""One pass over a source that shows how many rows each local day has, and whether they changed."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import times
from ..times import DAY, HOUR
from .dialects import INTEGER, STAMPS, double
from .table import Table

NO_DAY = "none"  # among the digests, for the rows without a usable target time
# Forecasts in one query. Its engine holds them all in memory or on disk to find repeated keys.
PART_ROWS = 1_000_000
_PART_DAYS = 2000


@dataclass(frozen=True)
class Survey:
    rows: Counter[int]  # by local day
    timeless: int
    digests: dict[str, str]
    shares: list[list[Any]]
    reach: list[int]

    def parts(self, wanted: Collection[int], bands: int) -> Iterator[tuple[int, int]]:
        """Runs of wanted days, each of a size for one query. Days without rows part no run."""
        run: list[int] = []
        size = 0
        for day in sorted({*self.rows, *wanted}):
            size += self.rows[day] * bands
            if run and (day not in wanted or size > PART_ROWS or day - run[0] > _PART_DAYS):
                yield run[0], run[-1]
                run = []
            if not run:
                size = self.rows[day] * bands
            if day in wanted:
                run.append(day)
        if run:
            yield run[0], run[-1]


def survey(table: Table, condition: str) -> Survey:
    plan = table.plan
    others = [plan.columns[role][0] for role in ("issued_at", "known_at") if role in plan.columns]
    stamps = [table.seconds(name) for name in (table.target, *others)]
    used = [
        (table.seconds(name), INTEGER) if kind in STAMPS else (table.column(name), kind)
        for name, kind in ((n, table.kind(n)) for n in sorted(plan.used) if n in plan.header)
    ]
    keys = [*map(table.name, table.shares), _hour(table)]
    sums = ["count(*)", table.engine.checksum(used)]
    sums += [f"{end}({stamp})" for stamp in stamps for end in ("min", "max")]
    places = ", ".join(str(place + 1) for place in range(len(keys)))
    ends = dict.fromkeys((f"end{place}" for place in range(2 * len(stamps))), float)
    shares, hours = table.fetch(
        f"SELECT {', '.join(keys + sums)} FROM {table.rows} WHERE {condition} GROUP BY {places}",
        len(table.shares),
        {"hour": float, "rows": np.int64, "checksum": object, **ends},
    )
    timed = ~np.isnan(hours["hour"])
    timeless, hours = int(hours["rows"][~timed].sum()), hours.take(timed)
    # Under the odd offsets of a century ago, an hour's rows may still lie in two days.
    first, last = (local_days(table, hours[end].astype(np.int64)) for end in ("end0", "end1"))
    rows: Counter[int] = Counter()
    facts = defaultdict(list)
    listed = (first, last, hours["hour"], hours["rows"], hours["checksum"])
    for *days, hour, count, checksum in zip(*(column.tolist() for column in listed), strict=True):
        for day in set(days):
            rows[day] += count
            facts[str(day)].append(f"{hour} {count} {checksum}")
    digests = {day: digest(sorted(own))[:16] for day, own in facts.items()}
    if timeless:
        digests[NO_DAY] = str(timeless)
    seen = np.concatenate([hours[name] for name in ends])
    reach = [int(np.nanmin(seen)), int(np.nanmax(seen))] if len(seen) else []
    return Survey(rows, timeless, digests, [list(one) for one in shares], reach)


def first_day(table: Table, condition: str) -> int | None:
    """The earliest local day among the rows that meet a condition."""
    query = f"SELECT min({table.seconds(table.target)}) FROM {table.rows} WHERE {condition}"
    stamp = table.connection.exec_driver_sql(query).scalar()
    return None if stamp is None else int(local_days(table, np.array([stamp]))[0])


def local_days(table: Table, stamps: Any) -> Any:
    starts = stamps - table.back
    return (times.to_wall(starts, table.zone) if table.is_instant(table.target) else starts) // DAY


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _hour(table: Table) -> str:
    """Quarters instead, where local midnight falls within an hour of UTC."""
    offsets = times.offsets(np.arange(0, 100 * 365, 90) * DAY, table.zone)
    length = HOUR // 4 if (offsets % HOUR).any() else HOUR
    return f"floor(({table.seconds(table.target)} - {table.back}) / {double(length)})"
