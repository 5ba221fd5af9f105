"""`extend` is only a short cut: wherever it answers, the answer is that of `infer`."""

import numpy as np
import pandas as pd
import pytest

from covaudit.periods import FROM_THE_START, Period
from covaudit.schedules.grids import Targets, extend, infer

SPACINGS = {"15min": "15m", "h": "1h", "2h": "1h", "6h": "6h", "D": "1d", "B": "1d"}
SPACINGS |= {"W-SAT": "1w", "MS": "1mo"}


def messy_stamps(random):
    """Up to three resolutions, with habits, lapses, outages and odd rows."""
    start, parts = pd.Timestamp("2023-10-01", tz="America/New_York"), []
    spacings = random.choice(list(SPACINGS), random.integers(1, 4))
    for spacing in spacings:
        stamps = pd.date_range(start, periods=random.choice([5, 30, 120, 500]), freq=spacing)[1:]
        stamps = stamps[: 60 if spacing in ("MS", "W-SAT") else None]
        start = stamps[-1].normalize() + pd.DateOffset(days=int(random.choice([1, 1, 3, 40])))
        kept = random.random(len(stamps)) >= random.choice([0, 0, 0.02, 0.5])
        kept &= (stamps.day_of_week < 5) | (random.random() < 0.6)
        kept &= (stamps.hour < 18) | (random.random() < 0.6)
        parts.append(stamps[kept].as_unit("s").asi8)
    instants = np.concatenate(parts)
    if len(instants):
        odd = random.choice(instants, random.integers(3))
        instants = np.append(instants, odd + random.choice([420, 86400, 26_000_000], len(odd)))
    return np.unique(instants), min(Period.parse(SPACINGS[spacing]) for spacing in spacings)


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2, 3))])
def test_extending_a_schedule_equals_inferring_it(seed):
    random, extended = np.random.default_rng(seed), 0
    for _ in range(60):
        instants, period = messy_stamps(random)
        periods = ((FROM_THE_START, period),)
        local = pd.to_datetime(instants, unit="s", utc=True).tz_convert("America/New_York")
        wall, calendar = local.tz_localize(None).as_unit("s").asi8, random.choice([None, "NYSE"])
        cuts = np.cumsum(random.choice([1, 1, 5, 24], 80))
        schedule, done = None, 0
        for cut in cuts[cuts <= len(instants)]:
            expected = infer(Targets(instants[:cut], wall[:cut], periods, calendar))
            added = Targets(instants[done - 1 : cut], wall[done - 1 : cut], periods, calendar)
            if schedule and (found := extend(schedule, added)):
                assert found == expected
                extended += 1
            schedule, done = expected, cut
    assert extended > 300
