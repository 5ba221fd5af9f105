import math
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import read

from covaudit.errors import InputError
from covaudit.ingest.parsing.numbers import read_numbers
from covaudit.ingest.readers import content


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        (" 12.5 ", ".", 12.5),
        ("1,234,567.5", ".", 1234567.5),
        ("12,34,567", ".", 1234567),
        ("1.234,5", ",", 1234.5),
        ("1.234", ",", 1234),
        ("1\u202f234,5", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("−3,5", ",", -3.5),
        ("(3.5)", ".", -3.5),
        ("3.5-", ".", -3.5),
        ("１２", ".", 12),
        ("1,5E+03", ",", 1500),
        ("-Inf", ",", -math.inf),
        ("∞", ".", math.inf),
    ],
)
def test_spellings(text, decimal, expected):
    values, unreadable = read_numbers(pa.array([text, "NA", None]), decimal)
    assert values[0] == expected
    assert np.isnan(values[1:]).all()
    assert not unreadable.any()


@pytest.mark.parametrize(
    ("text", "decimal"),
    [
        ("1,5", "."),
        ("1.5", ","),
        ("0,123", "."),
        ("5 MW", "."),
        ("5%", "."),
        ("#DIV/0!", "."),
        ("1 2", "."),
    ],
)
def test_what_is_no_number_is_not_guessed(text, decimal):
    assert read_numbers(pa.array([text]), decimal)[1].tolist() == [True]


@given(st.floats(allow_nan=False))
def test_floats_come_back_exactly(value):
    assert read_numbers(pa.array([repr(value)]))[0][0] == value
    assert read_numbers(pa.array([repr(value).replace(".", ",")]), ",")[0][0] == value


def test_narrow_and_decimal_types_equal_their_text():
    assert read_numbers(pa.array([0.1], pa.float32()))[0][0] == 0.1
    assert read_numbers(pa.array([Decimal("3169.30")]))[0][0] == 3169.3


def test_typed_columns_are_not_copied():
    values = np.arange(5.0)
    assert np.shares_memory(read_numbers(pa.array(values))[0], values)


@pytest.mark.parametrize("text", ["date;y\n2024-01-01;1.234\n", 'date,y\n2024-01-01,"1,234"\n'])
def test_a_mark_that_may_be_either_is_asked_about(text):
    with pytest.raises(InputError, match="--decimal"):
        read(text)
    assert {read(text, decimal=mark).actuals.actual[0] for mark in ".,"} == {1.234, 1234}


def test_three_decimals_in_a_plain_csv_are_decimals():
    assert read("date,y\n2024-01-01,1.234\n").actuals.actual[0] == 1.234


def test_the_mark_is_decided_on_the_whole_source(monkeypatch):
    monkeypatch.setattr(content, "BLOCK_CHARACTERS", 64)
    text = "date;y\n" + "2024-01-01;1.234\n" * 20 + "2024-01-02;7,5\n"
    assert read(text).actuals.actual.tolist() == [1234] * 20 + [7.5]


def test_points_among_whole_hundreds_are_asked_about():
    with pytest.raises(InputError, match="--decimal"):
        read(
            "date\ty\n" + "".join(f"2024-01-01\t{y}\n" for y in ("987", "1.204", "1.129", "1.010"))
        )
