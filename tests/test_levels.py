import pytest

from covaudit import InputError
from covaudit.levels import parse_level, parse_share


@pytest.mark.parametrize("written", [0.9, 90, "90%", " 90 % ", "0,9", 0.8999999999])
def test_spellings_of_a_level(written):
    assert parse_level(written) == 0.9


@pytest.mark.parametrize("written", [0, 1, "100%", "150%", "nan", "", "ninety", -0.9])
def test_what_is_no_level(written):
    with pytest.raises(InputError, match="is not a level"):
        parse_level(written)


@pytest.mark.parametrize(
    ("written", "share"), [("0", 0), ("0%", 0), (1.0, 1), (100, 1), ("0.5%", 0.005), (3, 0.03)]
)
def test_a_share_may_be_nothing_or_all(written, share):
    assert parse_share(written, "tolerance", "3%") == share


def test_a_bare_one_is_ambiguous():
    with pytest.raises(InputError, match="'1' is not a tolerance"):
        parse_share(1, "tolerance", "3%")
