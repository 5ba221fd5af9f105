"""The commands that scripts poll start without the array libraries, and print the same tables."""

import gzip
import math
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from covaudit.cli.output import OutputFormat, show, show_listing
from covaudit.text.listings import Listing

RELEASED = Path(__file__).parents[1] / "released" / "0.2.0" / "covaudit.db.gz"
_RUN = """
import sys
from covaudit.cli.main import main

def imported(*commands):
    for command in commands:
        try:
            main(command.split())
        except SystemExit as ending:
            assert ending.code in (0, 1), command
    return sorted({"alembic", "numpy", "pandas", "pyarrow", "pydantic", "scipy"} & {*sys.modules})

plain = imported("--help", "status --fail-on slip", "alerts list", "corrections current")
as_json = imported("status --format json", "alerts list --all --format json")
print(plain, as_json)
"""


def test_polled_commands_import_no_array_library(cli):
    """If this fails, see deferred.py, and `python -X importtime -m covaudit status`."""
    Path("covaudit.db").write_bytes(gzip.decompress(RELEASED.read_bytes()))
    cli("status")  # upgrades the store
    printed = subprocess.check_output([sys.executable, "-c", _RUN], text=True)
    assert printed.splitlines()[-1] == "[] []"


def test_a_mistyped_command_gets_the_nearest(cli):
    assert "Did you mean 'status'?" in cli("statsu").err


class Row(NamedTuple):
    id: int
    name: str | None
    level: float
    picp: float | None
    size: float | None
    stale: bool
    incident: int | None


@pytest.mark.parametrize("output", OutputFormat)
@pytest.mark.parametrize(
    "rows",
    [
        [],
        [
            Row(1, "東京\n\x1b", 0.9, 0.5, math.inf, True, None),
            Row(20, None, 0.975, None, 12345.678, False, 1),
            Row(3, "=1", 0.5, 1, math.nan, False, 1),
        ],
    ],
)
def test_a_listing_prints_as_its_frame_does(capsys, output, rows):
    show(Listing(Row, rows).frame(), output)
    of_frame = capsys.readouterr()
    show_listing(Listing(Row, rows), output)
    assert capsys.readouterr() == of_frame


@pytest.mark.parametrize("command", ["compare", "loads list"])
def test_a_command_without_intervals_imports_no_scipy(cli, command):
    Path("covaudit.db").write_bytes(gzip.decompress(RELEASED.read_bytes()))
    cli("status")
    run = [sys.executable, "-X", "importtime", "-m", "covaudit", *command.split()]
    imported = subprocess.run(run, capture_output=True, text=True, check=True).stderr
    assert " pandas\n" in imported
    assert " scipy\n" not in imported
