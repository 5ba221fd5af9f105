"""Settling each series' period from the spacing of its stamps."""

import json

import numpy as np

from ..arrays import Ints, Runs, combine, in_strict_order, number, ranges, run_starts
from ..periods import Period, guess_period, infer_periods
from ..store.catalog import Catalog

# Until a series has this many stamps, each load may change its period; then only refine it.
_SETTLED = 32
EXAMINED = 400


def settle_periods(
    catalog: Catalog, series: Ints, wall: Ints, *, basis: str, stated: str | None, hint: str | None
) -> dict[int, Period | None]:
    """Update the series' periods, and return the one that these stamps alone show for each.

    Forecasts say more than actuals, since a meter may be read more often than it is forecast.
    """
    spread = catalog.of_series(series)
    owner, wall = _distinct(spread.codes, wall)
    own = infer_periods(owner, wall, len(spread.items))
    counts = np.bincount(owner).tolist()
    outranked = basis == "forecasts"
    samples: list[list[int]] = [
        [] if outranked and item.period_basis != basis else json.loads(item.period_sample)
        for item in spread.items
    ]
    inferred = own
    if any(samples):
        earlier_owner = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
        earlier = np.array([stamp for sample in samples for stamp in sample], np.int64)
        owner, wall = _distinct(np.append(earlier_owner, owner), np.append(earlier, wall))
        inferred = infer_periods(owner, wall, len(spread.items))
    starts, lengths = Runs.of(run_starts(owner))
    ends = starts + lengths.clip(max=_SETTLED)
    stamps = (wall[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True))

    for item, sample, period, seen in zip(spread.items, samples, inferred, stamps, strict=True):
        if stated:
            first = item.period_sample if item.period_sample != "[]" else str(seen[:1].tolist())
            text = str(Period.parse(stated))
            catalog.update(item, period=text, period_basis="stated", period_sample=first)
        elif item.period_basis == "stated" or (item.period_basis == "forecasts" and not outranked):
            continue
        elif len(sample) >= _SETTLED:
            catalog.update(
                item, period=str(min(period or item.calendar.period, item.calendar.period))
            )
        else:
            if period is None and item.period_sample == "[]":
                period = Period.parse(hint) if hint else guess_period(int(seen[0]))
            catalog.update(
                item,
                period=str(period or item.period),
                period_basis=basis,
                period_sample=str(seen.tolist()),
            )
    shown = (period if count > 2 else None for period, count in zip(own, counts, strict=True))
    return dict(zip((item.id for item in spread.items), shown, strict=True))


def is_evident(catalog: Catalog, series_id: int) -> bool:
    """Whether the period is known well enough to move stamps by it."""
    series = catalog.series[series_id]
    return series.period_basis == "stated" or len(json.loads(series.period_sample)) > 1


def _distinct(owner: Ints, wall: Ints) -> tuple[Ints, Ints]:
    """Each owner's earliest distinct stamps, in order."""
    if not in_strict_order([owner, wall]):
        _, rows = number(combine([owner, wall]))
        owner, wall = owner[rows], wall[rows]
    starts, lengths = Runs.of(run_starts(owner))
    _, early = ranges(starts, lengths.clip(max=EXAMINED))
    return owner[early], wall[early]
