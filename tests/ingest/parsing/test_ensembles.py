"""Members, samples and normal forecasts. With the members 1 to m, the quantile τ is τ·(m + 1)."""

import numpy as np
import pandas as pd
import pytest
from reading import read

import covaudit
from covaudit.errors import InputError
from covaudit.ingest.parsing import long_format
from covaudit.ingest.readers import content

BAND = ("level", "lower", "upper")
OF_19 = [(0.5, 5, 15), (0.8, 2, 18), (0.9, 1, 19)]


def wide(*rows, extra=""):
    names = ",".join(f"m{k}" for k in range(1, len(rows[0]) + 1))
    lines = [f"2024-01-{day:02},{','.join(map(str, row))}" for day, row in enumerate(rows, 1)]
    return f"date,{names}{extra}\n" + "".join(
        f"{line}{',7' * extra.count(',')}\n" for line in lines
    )


def long(*values, day=1):
    return "".join(f"2024-01-{day:02},{k},{value}\n" for k, value in enumerate(values))


def bands(result):
    return [tuple(np.round(band, 9)) for band in result.forecast(*BAND)]


def test_members_give_bands_with_their_mean_and_spread():
    result = read(wide(range(19, 0, -1), extra=",model,mean,measured"), members=["m*"])
    assert bands(result) == OF_19
    assert result.forecast("point", "scale")[0] == pytest.approx((10, (19 * 20 / 12) ** 0.5))
    assert result.actuals.actual.tolist() == [7]


@pytest.mark.parametrize("size", [10, 20, 50])
def test_a_perfect_ensemble_covers_its_levels(size):
    draws = np.random.default_rng(size).normal(size=(20_000, size + 1))
    log = pd.DataFrame(draws[:, 1:]).add_prefix("m")
    log = log.assign(time=pd.date_range("2020", periods=len(log), freq="h"), actual=draws[:, 0])
    table = covaudit.coverage(log, members="m*")
    assert table.level.tolist() == [0.5, 0.8, 0.9][: 2 if size == 10 else 3]
    assert table.picp.tolist() == pytest.approx(table.level.tolist(), abs=0.012)


def test_a_level_that_the_members_cannot_give_is_left_out_or_refused():
    result = read(wide(range(1, 10)), members=["m*"])
    assert bands(result) == [(0.5, 2.5, 7.5), (0.8, 1, 9)]
    assert "90% band takes at least 19 members" in result.reading.notes[0]
    for text, members in ((wide(range(9)), ["m*"]), ("date,sample,value\n" + long(*range(9)), [])):
        with pytest.raises(InputError, match="ensembles of 9, and a 95% band takes at least 39"):
            read(text, members=members, levels=["50,95"])


def test_blank_and_coded_members_leave_a_smaller_ensemble():
    rows = [1, 2, 3, "", -9999], [1, "", "", "", "M"], [""] * 5, [1, 2, 3, 4, "x"], [5, 4, 3, 2, 1]
    result = read(wide(*rows), members=["m*"], missing=["-9999", "M"], levels=["0.5"])
    assert bands(result) == [(0.5, 1, 3), (0.5, 1.5, 4.5)]
    assert result.rejected.reason.tolist() == [
        "the ensemble lacks the 3 members that a 50% band takes",
        "m5 is not a number: 'x'",
    ]
    assert (result.rows, result.skipped) == (4, 1)


def test_a_pattern_that_catches_other_columns_is_asked_about():
    text = wide(range(1, 19), extra=",max")
    with pytest.raises(InputError, match=r"has max, which 'm\*' matches.*--members 'm\[0-9\]\*'"):
        read(text, members=["m*"])
    assert read(text, members=["m[0-9]*,max"]).reading.taken["members"] == "m1 to max (19)"
    with pytest.raises(InputError, match=r"no member columns that match e\*"):
        read(text, members=["e*"])


def test_a_file_of_actuals_may_share_the_options(sqlite_audit, tmp_path):
    (tmp_path / "ensemble.csv").write_text(wide(range(1, 20)))
    (tmp_path / "meter.csv").write_text("date,measured\n2024-01-01,17\n")
    sqlite_audit.ingest(["ensemble.csv", "meter.csv"], members="m*", levels=[0.5, 0.9])
    assert sqlite_audit.coverage().covered.tolist() == [0, 1]


def test_a_hundred_numbered_columns_are_percentiles_only_if_they_rise():
    header = "date," + ",".join(f"p{k}" for k in range(1, 100)) + "\n2024-01-01,"
    assert len(read(header + ",".join(map(str, range(99))) + "\n").forecasts) == 50
    shuffled = np.random.default_rng(1).permutation(99)
    with pytest.raises(InputError, match="p1 to p99, which are numbered like the members"):
        read(header + ",".join(map(str, shuffled)) + "\n")


@pytest.mark.parametrize("pool", [5, 1000])
def test_samples_are_gathered_from_anywhere_in_the_source(monkeypatch, pool):
    monkeypatch.setattr(content, "BLOCK_CHARACTERS", 200)
    monkeypatch.setattr(long_format, "BATCH_ROWS", pool)
    rows = [f"2024-01-0{day},s{k},{k + 100 * day}\n" for k in range(1, 20) for day in (1, 2, 3)]
    result = read("date,sample_id,predicted\n" + "".join(rows))
    expected = [(lv, lo + 100 * day, hi + 100 * day) for lv, lo, hi in OF_19 for day in (1, 2, 3)]
    assert sorted(bands(result)) == expected
    assert (result.rows, set(result.forecasts.point)) == (57, {110, 210, 310})


def test_a_repeated_sample_is_no_extra_member():
    text = "date,member,value\n" + long(1, 2, 3) + long(1) + long(9) + long(4, 5, day=2)
    result = read(text, levels=["0.5"])
    assert bands(result) == [(0.5, 1, 3)]
    assert result.rejected.line.tolist() == [6, 7]
    assert "another value" in result.rejected.reason[0]


def test_a_hubs_samples_count_only_where_it_gives_no_quantiles():
    rows = [f"{place},sample,{place}{k},{k}" for place in "ab" for k in range(1, 20)]
    rows += ["b,quantile,0.25,0", "b,quantile,0.75,30", "a,sampel,a20,9", "a,,1,9"]
    header = "target_end_date,location,output_type,output_type_id,value\n"
    result = read(header + "".join(f"2024-01-06,{row}\n" for row in rows))
    assert bands(result) == [(0.5, 0, 30), *OF_19]
    assert (result.rows, result.skipped) == (23, 19)
    assert result.rejected.line.tolist() == [42, 43]


def test_a_normal_forecast():
    text = "date,mean,sd\n2024-01-01,10,2\n2024-01-02,10,-2\n2024-01-03,10,0\n2024-01-04,,\n"
    result = read(text, set={"distribution": "normal"}, levels=["0.95"])
    assert result.forecast("lower", "upper", "point", "scale") == [
        pytest.approx((10 - 2 * 1.959964, 10 + 2 * 1.959964, 10, 2)),
        (10, 10, 10, 0),
    ]
    assert result.rejected.reason.tolist() == ["sd is negative: '-2'"]
    with pytest.raises(InputError, match="--set distribution=normal"):
        read("date,mean,sd,y\n2024-01-01,10,2,9\n")
    with pytest.raises(InputError, match="only normal is known"):
        read(text, set={"distribution": "gamma"})
    with pytest.raises(InputError, match="--map scale=COLUMN"):
        read("date,mean,variance\n2024-01-01,10,4\n", set={"distribution": "normal"})
