import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from covaudit.cli.aligned import text_pieces
from covaudit.text import export as tables

NOON = pd.Timestamp("2024-01-01T12:00Z")
TABLE = pd.DataFrame(
    {
        "100%": ["a, b", "東京", None, "a, b"],
        "figure": [-0.0, 0.0, np.inf, 1e-5],
        "count": pd.array([1, None, 1, 20], "Int64"),
        "mixed": [1, True, [1], None],
        "local": pd.to_datetime(["2024-10-27T00:30Z", "2024-10-27T01:30Z", None, None]).tz_convert(
            "Europe/Brussels"
        ),
        "zones": [NOON, NOON.tz_convert("Asia/Tokyo"), pd.NaT, NOON],
        "fine": pd.to_datetime(["2024-01-01T00:00:00.5", None, None, None]),
    }
)
EXPECTED = {
    "100%": ["a, b", "東京", None, "a, b"],
    "figure": [-0.0, 0.0, None, 1e-5],
    "count": [1, None, 1, 20],
    "mixed": [1, True, [1], None],
    "local": ["2024-10-27T02:30:00+02:00", "2024-10-27T02:30:00+01:00", None, None],
    "zones": [f"2024-01-01T{time}" for time in ("12:00:00+00:00", "21:00:00+09:00")]
    + [None, "2024-01-01T12:00:00+00:00"],
    "fine": ["2024-01-01T00:00:00.500000", None, None, None],
}


@pytest.fixture(autouse=True, params=[1, 3, 100])
def _slice_rows(request, monkeypatch):
    monkeypatch.setattr(tables, "_SLICE_ROWS", request.param)


def test_json_is_that_of_the_plain_values():
    rows = [{name: values[row] for name, values in EXPECTED.items()} for row in range(4)]
    assert "".join(tables.json_pieces(TABLE)) == json.dumps(rows) + "\n"
    assert tables.records(TABLE) == rows
    assert tables.records(TABLE[:0]) == json.loads("".join(tables.json_pieces(TABLE[:0]))) == []


def test_csv_gives_each_time_in_its_own_zone():
    rows = list(csv.DictReader(io.StringIO("".join(tables.csv_pieces(TABLE)))))
    for name in ("100%", "local", "zones", "fine"):
        assert [row[name] or None for row in rows] == EXPECTED[name]
    assert "".join(tables.csv_pieces(TABLE[:0])) == ",".join(EXPECTED) + "\n"


def test_text_is_aligned_over_the_whole_table():
    table = TABLE[["100%", "count"]].assign(picp=[0.5, np.nan, 1, 0.123], mpiw=[1, 0.5, 0, 12345.6])
    assert "".join(text_pieces(table)).splitlines() == [
        "100%  count    picp    mpiw",
        "a, b      1   50.0%   1.000",
        "東京      -       -  0.5000",
        "-         1  100.0%       0",
        "a, b     20   12.3%   12346",
    ]


def test_a_table_may_come_in_pieces_that_differ_in_type_or_are_empty():
    pieces = [
        pd.DataFrame({"n": n, "late": late}) for n, late in (([], []), ([None], 0), ([100], 2))
    ]
    assert "".join(tables.csv_pieces(pieces)) == "n,late\n,0\n100,2\n"
    assert [row["n"] for row in json.loads("".join(tables.json_pieces(pieces)))] == [None, 100]
    text = text_pieces(pieces, lambda part: [name for name in part if part[name].any()])
    assert "".join(text) == "  n  late\n  -     0\n100     2\n"
