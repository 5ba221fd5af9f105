import pandas as pd

from covaudit.pushdown import minutes
from covaudit.store.in_place import each_target

HOURS = pd.DataFrame(
    {"track": [2, 1, 2], "start": 3600, "minutes": [0b101, 2**60 - 1, 2**59 + 1], "count": 2}
)


def test_the_ends_of_an_hours_targets():
    assert minutes.first_target(HOURS.assign(minutes=[4, 2**59, 6])).tolist() == [3720, 7140, 3660]
    assert minutes.last_target(HOURS).tolist() == [3720, 7140, 7140]
    assert len(each_target(HOURS, "track")) == 2 + 60 + 2


def test_a_target_in_two_cells_is_one_target():
    merged = minutes.merge_hours(HOURS, "track")
    assert merged["count"].tolist() == [2, 4]
    targets = each_target(merged, "track").query("track == 2")
    assert targets["target_time"].tolist() == [3600, 3720, 7140]
