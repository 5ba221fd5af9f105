import pickle

import pytest
from logs import hourly_log

from covaudit.dashboard.box_names import error_text, page_text
from covaudit.errors import Command, InputError, Message, Option, OptionError
from covaudit.settings.load_options import LoadOptions


@pytest.mark.parametrize(
    ("message", "command", "page"),
    [
        (
            Message("Give the time ({}).", Option("map", "known_at")),
            "Give the time (--map known_at=COLUMN).",
            "Give the time (“Known at column”).",
        ),
        (
            Message("Name it with {}.", Option("set", "model", "NAME")),
            "Name it with --set model=NAME.",
            "Name it with “Model of all rows”.",
        ),
        (
            Message("Add {}, or {utc}.", Option("stamps", value="end")),
            "Add --stamps end, or --utc.",
            "Add end under “Stamps”, or “UTC”.",
        ),
        (
            Message("{since} {} is after {until} {}.", 2, 1),
            "--since 2 is after --until 1.",
            "The first day 2 is after the last day 1.",
        ),
        (
            Message("The zone of {}: {}", "--utc {utc}", Message("{timezone}.")),
            "The zone of --utc {utc}: --timezone.",
            "The zone of --utc {utc}: “Time zone”.",
        ),
        (
            Message("No load. {} shows them.", Command("loads list")),
            "No load. `covaudit loads list` shows them.",
            "No load. The Loads tab shows them.",
        ),
        ("a --utc of nobody's, and a=COLUMN.",) * 3,
    ],
)
def test_options_become_boxes_and_a_users_text_stays(message, command, page):
    assert message == command
    assert page_text(message) == page_text(pickle.loads(pickle.dumps(message))) == page


def test_a_typed_error_is_worded_from_its_options():
    options = Option("set", "level", "0.8"), Option("map", "actual", "")
    error = OptionError("has no level.", "Add {} or {}.", *options).about("--utc.csv")
    assert error_text(error) == (
        "--utc.csv has no level. Add 0.8 under “Level of all rows” or (no column) under "
        "“Actual column”."
    )


def test_the_engines_refusals_name_boxes_and_stored_reasons_suit_a_page(sqlite_audit):
    log = hourly_log(1)
    sqlite_audit.ingest(log)
    with pytest.raises(InputError) as refusal:
        sqlite_audit.coverage(since="2024-01-02", until="2024-01-01")
    assert error_text(refusal.value).startswith("The first day 2024-01-02 is after the last day")
    sqlite_audit.ingest(log[:1].assign(upper=log["upper"] + 1))
    (reason,) = sqlite_audit.rejected_rows(2)["reason"]
    assert reason.endswith(
        "map issued_at to its issue time; if the earlier load was wrong, undo it."
    )
    assert "--" not in reason


def test_the_finding_on_a_repeated_load_names_the_tab_to_undo_on(sqlite_audit):
    first, revised = (hourly_log(1).assign(actual=actual).to_csv() for actual in (100, 101))
    for content in (first, revised, first):
        result = sqlite_audit.load_upload(content.encode(), "log.csv", LoadOptions.parse())
    assert page_text(result.findings[0].message).endswith("undo them (on the Loads tab).")
