import pytest

from covaudit.stats.slices import Slice, groups_among


@pytest.mark.parametrize(
    ("name", "key", "value", "hour"),
    [
        ("hour=17", "hour", "17", 17),
        ("hour=0", "hour", "0", 0),
        ("zero_width", "zero_width", None, None),
        ("weather=hot, dry", "weather", "hot, dry", None),
        ("rule=a=b", "rule", "a=b", None),
        ("note=", "note", "", None),
    ],
)
def test_a_name_is_parsed_and_written_back_unchanged(name, key, value, hour):
    part = Slice.parse(name)
    assert (part.key, part.value, part.hour, str(part)) == (key, value, hour, name)


def test_hours_and_zero_width_rows_are_not_groups():
    assert groups_among(["hour=3", "weather=hot", "zero_width"]) == ["weather=hot"]
