"""Long-form forecasts whose rows are cut between loads."""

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


def test_two_files_of_one_command_are_told_to_be_joined(audit):
    QUANTILES[:27].to_csv("a.csv", index=False)
    QUANTILES[27:].to_csv("b.csv", index=False)
    with pytest.raises(InputError, match=r"came alone in a\.csv.*join the two files"):
        audit.ingest(["a.csv", "b.csv"])


# The k-th lowest of 39 is the quantile k/40, so the 90% band runs from 2 to 38.
SAMPLES = long_form("sample", [(k, k) for k in range(1, 40)])
OF_ALL_SAMPLES = [[0.5, 10, 0, 20], [0.8, 10, 0.1, 32], [0.9, 10, 0.1, 36]]


@pytest.mark.parametrize(
    "comes_first",
    [SAMPLES["sample"] % 2 == 0, SAMPLES.index < 50, SAMPLES["sample"] < 4],
    ids=["every second", "paged", "just enough for a band"],
)
def test_samples_cut_between_loads_are_refused_and_the_cure_works(audit, comes_first):
    SAMPLES[comes_first].to_csv("a.csv", index=False)
    SAMPLES[~comes_first].to_csv("b.csv", index=False)
    with pytest.raises(InputError, match=r"other members than a\.csv.*join the two files"):
        audit.ingest(["a.csv", "b.csv"])
    audit.ingest("a.csv")
    with pytest.raises(InputError, match=r"other members than load 1.*loads undo 1"):
        audit.ingest("b.csv")
    audit.undo(1)
    audit.ingest(SAMPLES)
    assert figures(audit) == OF_ALL_SAMPLES


@pytest.mark.parametrize("rows", [slice(41), slice(37, None)])
def test_a_page_that_holds_too_few_samples_of_an_ensemble_is_refused(audit, rows):
    with pytest.raises(InputError, match="starts or ends with too few samples"):
        audit.ingest(SAMPLES[rows])


def test_a_small_ensemble_among_whole_ones_is_only_rejected(audit):
    assert audit.ingest(SAMPLES.drop(range(41, 78)))["rejected"].tolist() == [2]


def test_whole_ensembles_may_come_in_pieces_and_again_in_another_order(audit):
    for part in (SAMPLES[:78], SAMPLES[39:], SAMPLES.sample(frac=1, random_state=0)):
        assert audit.ingest(part)["rejected"].tolist() == [0]
    assert figures(audit) == OF_ALL_SAMPLES


def test_a_hubs_samples_are_refused_too(audit):
    names = {"target_time": "target_end_date", "sample": "output_type_id"}
    hub = SAMPLES.rename(columns=names).assign(output_type="sample", location="US")
    audit.ingest(hub[:50])
    with pytest.raises(InputError, match="other members than load 1"):
        audit.ingest(hub[50:])


def test_member_columns_cut_between_loads_are_refused_but_one_rewritten_row_is_rejected(audit):
    wide = SAMPLES.pivot(index="target_time", columns="sample", values="value").add_prefix("m")
    first, second = (part.reset_index() for part in (wide.iloc[:, :19], wide.iloc[:, 19:]))
    audit.ingest(first, members="m*")
    with pytest.raises(InputError, match="other members than load 1"):
        audit.ingest(second, members="m*")
    first.loc[0, "m1"] = 0
    assert audit.ingest(first, members="m*")["rejected"].tolist() == [1]


def test_bounds_in_two_files_are_refused_until_they_are_joined_or_named_apart(audit):
    log = pd.DataFrame({"target_time": DAYS, "p5": -2, "p95": 2, "actual": [0] * 9 + [9]})
    audit.ingest(log.drop(columns="p95"))
    with pytest.raises(InputError, match=r"came alone in load 1.*--set model=NAME"):
        audit.ingest(log.drop(columns="p5"))
    audit.ingest(log.drop(columns="p5"), set={"model": "upper"})
    assert audit.coverage()[["level", "covered"]].to_numpy().tolist() == [[0.95, 10], [0.95, 9]]


def test_a_model_of_one_sample_may_end_a_file_of_ensembles(sqlite_audit):
    samples = [("ensemble", day, n) for day in DAYS for n in range(30)]
    samples += [("single", day, 0) for day in DAYS]
    log = pd.DataFrame(samples, columns=["model", "target_time", "sample"])
    load = sqlite_audit.ingest(log.assign(value=log["sample"], actual=15))
    assert load[["loaded", "rejected"]].to_numpy().tolist() == [[300, 10]]
