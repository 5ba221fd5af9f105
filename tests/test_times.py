from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from covaudit import times


@pytest.mark.parametrize(
    ("zone", "year"),
    [
        ("Europe/Brussels", 2024),
        ("America/Santiago", 2024),  # changes at local midnight
        ("Africa/Cairo", 2010),  # four changes, two of them three weeks apart
        ("Australia/Lord_Howe", 2024),  # by half an hour
        ("Pacific/Apia", 2011),  # skipped a day
        ("America/Nuuk", 1981),
    ],
)
def test_offsets_equal_the_standard_librarys(zone, year):
    start = int(datetime(year, 1, 1, tzinfo=UTC).timestamp())
    instants = np.arange(start, start + 366 * times.DAY, 1800)
    expected = [
        datetime.fromtimestamp(at, ZoneInfo(zone)).utcoffset().total_seconds()
        for at in instants.tolist()
    ]
    assert times.offsets(instants, zone).tolist() == expected
    assert times.offsets(instants[::999], zone).tolist() == expected[::999]
