"""Long-form forecasts whose rows are cut between loads."""

import numpy as np
import pandas as pd
import pytest

import covaudit
from covaudit.errors import InputError

DAYS = pd.date_range("2024-01-01", periods=10)


def long_form(column, values):
    """The actual is 0, but for 9 on the last day."""
    rows = [(day, key, value, 9 * (day == DAYS[-1])) for day in DAYS for key, value in values]
    return pd.DataFrame(rows, columns=["target_time", column, "value", "actual"])


QUANTILES = long_form("quantile", [(0.05, -2), (0.25, -1), (0.5, 0), (0.75, 1), (0.95, 2)])


@pytest.fixture
def audit(tmp_path):
    return covaudit.Audit(tmp_path / "store.db")


def figures(audit):
    return audit.coverage()[["level", "n", "picp", "mpiw"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "comes_first",
    [QUANTILES.index < 27, QUANTILES.index < 26, QUANTILES["quantile"] < 0.5, QUANTILES.index > 3],
    ids=["paged", "paged after one row", "lower halves", "first day's top"],
)
def test_a_band_cut_between_loads_is_refused_and_the_cure_works(audit, comes_first):
    audit.ingest(QUANTILES[comes_first])
    with pytest.raises(InputError, match=r"came alone in load 1.*loads undo 1"):
        audit.ingest(QUANTILES[~comes_first])
    audit.undo(1)
    audit.ingest(QUANTILES)
    assert figures(audit) == [[0.5, 10, 0.9, 2], [0.9, 10, 0.9, 4]]


def test_a_cut_between_forecasts_or_between_bands_needs_no_answer(audit):
    outer = QUANTILES["quantile"].isin([0.05, 0.95])
    for part in (QUANTILES[outer][:8], QUANTILES[~outer], QUANTILES[outer][8:]):
        audit.ingest(part)
    assert figures(audit) == [[0.5, 10, 0.9, 2], [0.9, 10, 0.9, 4]]


def test_a_lone_quantile_gives_way_to_its_band_when_the_forecast_comes_whole(audit, tmp_path):
    audit.ingest(QUANTILES[:27])
    audit.ingest(QUANTILES)
    at_once = covaudit.Audit(tmp_path / "other.db")
    at_once.ingest(QUANTILES)
    assert figures(audit) == [[0.5, 10, 0.9, 2], [0.9, 10, 0.9, 4]]
    assert audit.quantiles()["n"].tolist() == [10] * 5
    pd.testing.assert_frame_equal(audit.compare(), at_once.compare())


def test_later_samples_are_rejected_with_the_cure(audit):
    samples = long_form("sample", list(enumerate(np.linspace(-2, 2, 40))))
    audit.ingest(samples[samples["sample"] % 2 == 0])
    assert audit.ingest(samples[samples["sample"] % 2 == 1])["rejected"].tolist() == [200]
    assert "load them all together" in audit.rejected_rows(2)["reason"][0]
