import pytest

from covaudit.dashboard.box_names import error_text, respelled
from covaudit.errors import Option, OptionError


@pytest.mark.parametrize(
    ("command", "page"),
    [
        ("Give the time (--map known_at=COLUMN).", "Give the time (“Known at column”)."),
        ("Name it with --set model=NAME.", "Name it with “Model of all rows”."),
        ("Add --stamps end, or --utc.", "Add end under “Stamps”, or “UTC”."),
        ("--since 2 is after --until 1.", "The first day 2 is after the last day 1."),
        ("The series' zone of '--utc': --timezone.", "The series' zone of '--utc': “Time zone”."),
        ("A --flag of nobody's, and a=b.", "A --flag of nobody's, and a=b."),
    ],
)
def test_options_become_boxes_and_a_users_text_stays(command, page):
    assert respelled(command) == page


def test_a_typed_error_is_worded_from_its_options():
    options = Option("set", "level", "0.8"), Option("map", "actual", "")
    assert error_text(OptionError("--utc.csv has no level.", "Add {} or {}.", *options)) == (
        "--utc.csv has no level. Add 0.8 under “Level of all rows” or (no column) under "
        "“Actual column”."
    )
