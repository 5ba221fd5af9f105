"""Any spacing, in an awkward zone, loaded in pieces as small as a row and in any order."""

import numpy as np
import pandas as pd
import pytest

ZONES = ["America/Sao_Paulo", "Australia/Lord_Howe", "Asia/Kathmandu", "Pacific/Kiritimati"]
STARTS = ["2018-02-14", "2018-11-01", "2018-03-29", "1969-12-27"]
SUB_DAILY = ["30min", "h", "6h"]


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2, 3))])
@pytest.mark.parametrize("spacing", [*SUB_DAILY, "D", "B", "W-SAT", "MS", "ME"])
def test_counts_equal_a_plain_join(sqlite_audit, spacing, seed):
    random, zone = np.random.default_rng([seed, *spacing.encode()]), ZONES[seed]
    size, own_zone = (300, zone) if spacing in SUB_DAILY else (40, None)
    stamps = pd.date_range(STARTS[seed], periods=size, freq=spacing, tz=own_zone)
    log = pd.DataFrame({"target_time": stamps, "level": 0.9})
    log[["lower", "upper", "actual"]] = random.integers([0, 1, 0], [3, 6, 6], (size, 3))
    forecasts = log.drop(columns="actual").sample(frac=0.8, random_state=random)
    actuals = log[["target_time", "actual"]].sample(frac=0.9, random_state=random)
    cuts = (slice(1), slice(1, 3), slice(2, size // 2), slice(size // 3, None))
    parts = [table.iloc[cut] for table in (forecasts, actuals) for cut in cuts]
    parts = [parts[place] for place in random.permutation(len(parts))]
    for part in parts:
        sqlite_audit.ingest(part, timezone=zone)
    undone = random.integers(len(parts))
    sqlite_audit.undo(undone + 1)
    del parts[undone]

    bands, known = (pd.concat(p for p in parts if c in p) for c in ("lower", "actual"))
    rows = bands.drop_duplicates().merge(known.drop_duplicates(), how="left")
    due = stamps.to_series().between(rows["target_time"].min(), rows["target_time"].max()).sum()
    expected = {
        "n": rows["actual"].count(),
        "covered": rows["actual"].between(rows["lower"], rows["upper"]).sum(),
        "pending": rows["actual"].isna().sum(),
        "missing": due - len(rows),
    }
    for as_of in (None, "2100-01-01"):
        assert sqlite_audit.coverage(as_of=as_of)[list(expected)].iloc[0].to_dict() == expected
