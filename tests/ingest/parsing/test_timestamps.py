import pandas as pd
import pyarrow as pa
import pytest
from reading import drain, read, seconds

from covaudit.errors import InputError
from covaudit.ingest.parsing.timestamps import DateOrder, read_stamps
from covaudit.ingest.readers import content
from covaudit.ingest.sources import frame_source
from covaudit.settings.load_options import LoadOptions
from covaudit.times import NO_OFFSET


@pytest.mark.parametrize(
    ("text", "wall", "offset"),
    [
        ("2024-01-31T17:00:00+01:00", "2024-01-31 17:00", 3600),
        ("2024-01-31 17:00:00.250-0330", "2024-01-31 17:00", -12600),
        ("2024-01-31T17:00Z", "2024-01-31 17:00", 0),
        ("2024-01-31 17:00:00 UTC", "2024-01-31 17:00", 0),
        ("2024-01-31 17:00:00+10", "2024-01-31 17:00", 36000),
        ("2024-01-31 17:00:00.123456789", "2024-01-31 17:00", NO_OFFSET),
        ("2024-01-31 24:00", "2024-02-01", NO_OFFSET),
        ("2024/1/31 5:07", "2024-01-31 05:07", NO_OFFSET),
        ("31.01.2024 17:00", "2024-01-31 17:00", NO_OFFSET),
        ("1/31/24 12:30 AM", "2024-01-31 00:30", NO_OFFSET),
        ("January 31, 2024, 5:00 pm", "2024-01-31 17:00", NO_OFFSET),
        ("Wed, 31 Jan 2024 17:00:00 GMT", "2024-01-31 17:00", 0),
        ("31-Oct-24", "2024-10-31", NO_OFFSET),
        ("31JAN2024", "2024-01-31", NO_OFFSET),
        ("Jan-18", "2018-01-01", NO_OFFSET),
        ("Mar 2020", "2020-03-01", NO_OFFSET),
        ("2020 Sep", "2020-09-01", NO_OFFSET),
        ("2020-06", "2020-06-01", NO_OFFSET),
        ("2020 Q3", "2020-07-01", NO_OFFSET),
        ("2021 W01", "2021-01-04", NO_OFFSET),
        ("2020-W53-7", "2021-01-03", NO_OFFSET),
        ("45322", "2024-01-31", NO_OFFSET),
        ("45322.7083", "2024-01-31 17:00", NO_OFFSET),
        ("45322,010416667", "2024-01-31 00:15", NO_OFFSET),
        ("2017.03", "2017-03-01", NO_OFFSET),
        ("2020", "2020-01-01", NO_OFFSET),
        ("20240131", "2024-01-31", NO_OFFSET),
        ("2024013117", "2024-01-31 17:00", NO_OFFSET),
        ("20240131T170000Z", "2024-01-31 17:00", 0),
        ("1706720400", "2024-01-31 17:00", 0),
        ("1706720400000", "2024-01-31 17:00", 0),
        ("1706720400000000000", "2024-01-31 17:00", 0),
    ],
)
def test_spellings(text, wall, offset):
    stamps = read_stamps(pa.array([text, None]), DateOrder())
    assert (stamps.wall[0], stamps.offset[0]) == (seconds(wall), offset)
    assert not stamps.unreadable.any()


@pytest.mark.parametrize(
    "text",
    [
        "2024-02-30",
        "1799-12-31",
        "9999-12-31",
        "2024-01-31 25:00",
        "20322",
        "2021 W53",
        "18-Jan",
        "7",
        "2024-01-31 17:00 CST",
    ],
)
def test_what_is_no_stamp_is_not_guessed(text):
    assert read_stamps(pa.array([text]), DateOrder()).unreadable.tolist() == [True]


def test_mixed_offsets_are_each_kept():
    texts = ["2024-10-27T02:00:00+02:00", "2024-10-27T02:00:00+01:00", "2024-10-27 03:00"]
    assert read_stamps(pa.array(texts), DateOrder()).offset.tolist() == [7200, 3600, NO_OFFSET]


@pytest.mark.parametrize("date", ["01/02/2024", "24-01-02"])
def test_dates_that_may_be_read_two_ways_are_asked_about(date):
    with pytest.raises(InputError, match=f"{date}.*--date-order"):
        read(f"date,y\n{date},1\n")


def test_a_declared_order_is_followed():
    result = read("date,y\n01/02/2024,1\n", date_order="mdy")
    assert result.actuals.target_time[0] == seconds("2024-01-02")


def test_the_order_is_decided_on_the_whole_source(monkeypatch):
    monkeypatch.setattr(content, "BLOCK_CHARACTERS", 64)
    start = "date,y\n" + "01/02/2024,1\n" * 30
    assert read(start + "13/02/2024,1\n").actuals.target_time[0] == seconds("2024-02-01")
    assert read(start + "02/13/2024,1\n").actuals.target_time[0] == seconds("2024-01-02")
    with pytest.raises(InputError, match="both day-first"):
        read(start + "13/02/2024,1\n" * 30 + "02/13/2024,1\n")


def test_date_and_hour_in_two_columns():
    result = read("day,HE,y\n2024-01-31,1,5\n2024-01-31,24,6\n", map={"target_time": "day,HE"})
    assert result.actuals.target_time.tolist() == [
        seconds("2024-01-31 01:00"),
        seconds("2024-02-01"),
    ]
    assert not result.reading.dates_only
    assert read("Time,Date,y\n17:30,2024-01-31,5\n").actuals.target_time[0] == seconds(
        "2024-01-31 17:30"
    )


def test_a_column_named_utc_is_in_utc():
    assert read("Time (UTC),y\n2024-01-31 17:00,5\n").actuals.target_time_offset[0] == 0


def test_a_frames_index_and_zone_are_used():
    index = pd.date_range("2024-10-27 00:00Z", periods=2, freq="h").tz_convert("Europe/Brussels")
    result = drain(frame_source(pd.DataFrame({"y": [1, 2]}, index), LoadOptions()))
    assert result.actuals.target_time.tolist() == [seconds("2024-10-27 02:00")] * 2
    assert result.actuals.target_time_offset.tolist() == [7200, 3600]
    assert result.reading.timezone == "Europe/Brussels"


def test_an_unnamed_index_saved_to_parquet_is_the_time():
    saved = pd.DataFrame({"y": [1.5]}, pd.to_datetime(["2024-01-31"])).to_parquet()
    assert read(saved).actuals.target_time[0] == seconds("2024-01-31")


def test_tools_that_count_steps(sqlite_audit):
    steps = pd.DataFrame(
        {"unique_id": "H1", "ds": [1799, 1800, 1801], "cutoff": 1798, "y": [2, 2, 9]}
    )
    sqlite_audit.ingest(steps.assign(**{"A-lo-90": 1, "A-hi-90": 3}))
    assert sqlite_audit.coverage().covered.tolist() == [1, 1, 0]
    counted = read('"","Lo 80","Hi 80"\n"31",1,3\n')
    assert counted.forecasts.target_time[0] == seconds("1970-02-01")
    assert "counts steps" in counted.reading.notes[0]
    assert read('"","Lo 80","Hi 80"\n"1971",1,3\n').forecasts.target_time[0] == seconds(
        "1971-01-01"
    )
