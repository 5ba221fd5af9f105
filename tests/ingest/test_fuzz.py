"""Whatever comes in, the answer is a sound result or a clear refusal."""

import contextlib
import csv
import io
import json

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import drain, read

from covaudit.errors import InputError
from covaudit.ingest.sources import frame_source
from covaudit.settings.load_options import ROLES, LoadOptions

NAMES = st.sampled_from(
    [
        *ROLES,
        "A-lo-90",
        "A-hi-90",
        "A",
        "p10",
        "p90",
        "p50",
        "Lo80",
        "Hi80",
        "POE10",
        "0.1",
        "",
        "time",
        "date",
        "group",
        "output_type",
        "target_end_date",
    ]
) | st.from_regex(r"(A-)?(lo|hi|p|q|poe)?[-.]?[0-9]{1,3}(\.[0-9]{1,9})?%?", fullmatch=True)
CELLS = (
    st.sampled_from(
        ["", "NA", "0.9", "0.1", "0", "1", "90%", "inf", "1,5", "a|b", "[1]", "{}", "Total"]
    )
    | st.text("0123456789-+:./, TZ%e()", max_size=22)
    | st.text(max_size=6)
    | st.datetimes().map(str)
)
VALUES = (
    CELLS | st.none() | st.floats() | st.integers() | st.booleans() | st.lists(CELLS, max_size=2)
)
BASES = [
    {"target_time": "2024-01-01", "lower": "1", "upper": "3", "level": "0.9", "actual": "2"},
    {"target_time": "2024-01-01", "quantile": "0.1", "value": "3"},
    {"target_time": "2024-01-01", "prediction_set": "a", "level": "0.9", "actual": "a"},
    {"target_time": "2024-01-01", "actual": "2"},
]
FUZZ = settings(deadline=None, derandomize=True)


@st.composite
def tables(draw, cells):
    """A good log with columns added and cells spoilt, so that most reach the parsers."""
    base = draw(st.sampled_from(BASES)) | dict.fromkeys(draw(st.lists(NAMES, max_size=3)), "0.5")
    changes = st.dictionaries(st.sampled_from(list(base)), cells, max_size=2)
    return [base | change for change in [{}, *draw(st.lists(changes, max_size=4))]]


def check(reading):
    with contextlib.suppress(InputError):
        result = reading()
        bands = result.forecasts[result.forecasts.kind != "set"]
        audited = result.forecasts[result.forecasts.kind != "quantile"]
        assert audited.level.between(0, 1, inclusive="neither").all()
        assert result.forecasts.level.between(0, 1).all()
        assert (
            not bands[["lower", "upper", "lower_quantile", "upper_quantile"]].isna().any(axis=None)
        )
        assert "label" in result.actuals or np.isfinite(result.actuals.actual).all()
        lines = {*result.forecasts.line, *result.actuals.line, *result.rejected.line}
        assert len(lines) <= result.rows


@FUZZ
@given(tables(CELLS), st.sampled_from(",;\t"))
def test_csv(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([rows[0], *(row.values() for row in rows)])
    check(lambda: read(text.getvalue()))


@FUZZ
@given(tables(VALUES), st.booleans())
def test_json(rows, lines):
    check(lambda: read("\n".join(map(json.dumps, rows)) if lines else json.dumps(rows)))


@FUZZ
@given(
    tables(VALUES | st.datetimes() | st.decimals(allow_nan=False) | st.binary(max_size=3)),
    st.integers(0, 1),
)
def test_frames(rows, start):
    check(lambda: drain(frame_source(pd.DataFrame(rows[start:]), LoadOptions())))


@FUZZ
@given(tables(CELLS), st.dictionaries(st.sampled_from(ROLES), CELLS, max_size=2), st.data())
def test_declarations(rows, constants, data):
    columns = st.sampled_from([*rows[0], ""])
    mapping = data.draw(st.dictionaries(st.sampled_from(ROLES), columns, max_size=2))
    check(lambda: drain(frame_source(pd.DataFrame(rows), LoadOptions(map=mapping, set=constants))))


@FUZZ
@given(st.sampled_from([b"", b"PAR1", b"PK\x03\x04", b"\x1f\x8b", b'{"', b"date,y\n"]), st.binary())
def test_bytes(start, rest):
    check(lambda: read(start + rest))
