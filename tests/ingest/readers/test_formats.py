import gzip
import hashlib
import io
import json
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from reading import drain, read, seconds

from covaudit.errors import InputError
from covaudit.ingest.readers import content
from covaudit.ingest.sources import file_sources, frame_source
from covaudit.settings.load_options import LoadOptions

FRAME = pd.DataFrame(
    {
        "series": [1.0, 1.0, 2.0],
        "target_time": pd.to_datetime(["2024-01-31 00:00", "2024-01-31 01:00", "2024-02-01 00:00"]),
        "level": 0.9,
        "lower": [1000.25, -0.1, 3],
        "upper": [2000.5, 0.7, 4],
        "actual": [1500.125, None, 5],
    }
)
CSV = FRAME.to_csv(index=False)
HEADER, *ROWS = CSV.splitlines()


def saved(method, **options):
    buffer = io.BytesIO()
    getattr(FRAME, method)(buffer, **options)
    return buffer.getvalue()


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for place, value in cells.items():
            sheet[place] = value
    book.save(buffer)
    return buffer.getvalue()


AS_SAVED = {
    "gzip": gzip.compress(CSV.encode()),
    "tabs": CSV.replace(",", "\t"),
    "semicolons": CSV.replace(",", ";")
    .replace(".", ",")
    .replace("1,0;", "1;")
    .replace("2,0;", "2;"),
    "BOM and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "title": "sep=,\nForecast log, January\nModel,cqr\n\n" + CSV,
    "blank rows": CSV.replace("\n", "\n\n,,,,,\n  \n"),
    "totals": CSV + "Total,,,1003.15,2005.2,1505.125",
    "two files joined": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "letter case": "\n".join([HEADER.title().replace("_", " "), *ROWS]),
    "trailing separator": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "spaces and quotes": "\n".join('"' + row.replace(",", '", "') + '"' for row in (HEADER, *ROWS)),
    "Parquet": saved("to_parquet"),
    "xlsx": saved("to_excel", index=False, startrow=2, startcol=1),
    "JSON": saved("to_json", orient="records", date_format="iso"),
    "JSON by column": saved("to_json", date_format="iso"),
    "JSON split": saved("to_json", orient="split", date_format="iso"),
    "JSON wrapped": saved("to_json", orient="table", index=False),
    "JSON Lines": saved("to_json", orient="records", lines=True, date_format="iso"),
}


def test_the_clean_file():
    result = read(CSV)
    assert result.forecast("series", "target_time", "lower")[1] == (
        "1",
        seconds("2024-01-31 01:00"),
        -0.1,
    )
    assert result.actuals.actual.tolist() == [1500.125, 5]
    assert drain(frame_source(FRAME, LoadOptions())).values() == result.values()


@pytest.mark.parametrize("block", [content.BLOCK_CHARACTERS, 50])
@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(monkeypatch, form, block):
    expected = read(CSV).values()
    monkeypatch.setattr(content, "BLOCK_CHARACTERS", block)
    result = read(AS_SAVED[form])
    assert (result.rows, len(result.rejected)) == (3, 0)
    assert result.values() == expected


@pytest.mark.parametrize("block", [content.BLOCK_CHARACTERS, 30])
def test_lines_are_counted_through_cells_that_span_lines(monkeypatch, block):
    monkeypatch.setattr(content, "BLOCK_CHARACTERS", block)
    result = read(
        'date,y,note\n2024-01-01,1,x\n2024-01-02,2,"a\nb"\n2024-01-03,3,5" pipe\n2024-01-04,4,\n'
    )
    assert result.actuals.line.tolist() == [2, 3, 5, 6]


def test_a_key_may_first_appear_late_in_json_lines(monkeypatch):
    monkeypatch.setattr(content, "BLOCK_CHARACTERS", 200)
    row = {"date": "2024-01-01T00:00+10:00", "p10": 1, "p90": 3}
    result = read("".join(json.dumps(r) + "\n" for r in [*[row] * 9, row | {"y": 2.5}, [1]]))
    assert result.actuals[["line", "actual", "target_time_offset"]].to_numpy().tolist() == [
        [10, 2.5, 36000]
    ]
    assert result.rejected.line.tolist() == [11]


def test_the_sheet_is_found_or_asked_for():
    log = {"B3": "date", "C3": "y", "B4": pd.Timestamp("2024-01-01 02:59:59.997"), "C4": 5}
    result = read(workbook(notes={"A1": "About"}, log=log))
    assert result.actuals[["line", "target_time"]].to_numpy().tolist() == [
        [4, seconds("2024-01-01 03:00")]
    ]
    both = workbook(old=log, new=log | {"C4": 6})
    with pytest.raises(InputError, match=r"old, new.*--sheet"):
        read(both)
    assert read(both, sheet="new").actuals.actual[0] == 6


def archive(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("log.csv", text)
    return buffer.getvalue()


BAD = {
    "is empty": lambda: b" \n",
    "has no rows": lambda: HEADER,
    "ends in the middle of line 4": lambda: CSV[:-12],
    "ends in the middle of line 3": lambda: AS_SAVED["JSON Lines"][:-12],
    "truncated or damaged gzip": lambda: AS_SAVED["gzip"][:-12],
    "truncated or damaged Parquet": lambda: AS_SAVED["Parquet"][:-12],
    "truncated workbook": lambda: AS_SAVED["xlsx"][:-40],
    "truncated or is not valid JSON": lambda: AS_SAVED["JSON"][:-12],
    "not one table": lambda: "[[1, 2]]",
    "archive of another kind": lambda: archive(CSV),
    "is binary": lambda: bytes(range(100)),
    "not UTF-8 text.*--encoding": lambda: CSV.encode("utf-16"),
    "is a SQLite database": lambda: b"SQLite format 3\0",
    "line of over 1,048,576": lambda: CSV + "x" * (2**20 + 1) + "\n",
    "5,001 columns": lambda: "," * 5000 + "y\n",
    "expands to over 250 times": lambda: gzip.compress(CSV.encode() + b"\n" * 2**24),
    "250 times its size": lambda: archive("\n" * 2**24),
    "reaches cell XFD1048576": lambda: workbook(log={"A1": "date", "XFD1048576": 1}),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_names_the_file_and_the_cause(message):
    with pytest.raises(InputError, match=f"^log.csv .*{message}"):
        read(BAD[message]())


def test_a_declared_encoding():
    data = "series,date,y\nLiège,2024-01-01,1\n".encode("cp1252")
    assert read(data, encoding="cp1252").actuals.series[0] == "Liège"


def test_folders_brackets_and_standard_input(tmp_path, monkeypatch):
    for name in ("b/log [1].CSV", "a.csv", "README.md", ".git/x.csv", "~$open.xlsx"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(CSV)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CSV.encode())))
    sources = file_sources([tmp_path, "-"], LoadOptions())
    assert [s.name.removeprefix(f"{tmp_path}/") for s in sources] == [
        "a.csv",
        "b/log [1].CSV",
        "standard input",
    ]
    for source in sources:
        assert (source.progress(), drain(source).rows, source.progress()) == (0, 3, 1)
        assert source.checksum() == hashlib.sha256(CSV.encode()).hexdigest()
    with pytest.raises(InputError, match=r"absent\.csv cannot be opened"):
        file_sources([tmp_path / "absent.csv"], LoadOptions())


def test_a_frames_checksum_follows_its_content():
    def checksum(frame):
        source = frame_source(frame, LoadOptions())
        drain(source)
        return source.checksum()

    assert checksum(FRAME) == checksum(FRAME.copy()) != checksum(FRAME.assign(actual=1.0))
    named = [FRAME.assign(series=pd.Categorical([name] * 3)) for name in "ab"]
    assert checksum(named[0]) != checksum(named[1])


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_rs_write_table(separator):
    text = '"Point Forecast"~"Lo 80"~"Hi 80"\n"Jun 2020"~2~1~3.5\n'.replace("~", separator)
    assert read(text).forecast("target_time", "lower", "upper") == [(seconds("2020-06-01"), 1, 3.5)]


def test_names_are_printed_whatever_the_locale(cli, monkeypatch):
    Path("log.csv").write_text("series,date,p10,p90\nLiège,2024-01-01,1,3\n", encoding="utf-8")
    cli("ingest", "log.csv")
    printed = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed, "ascii", write_through=True))
    assert cli("coverage", "--format", "csv").code == 0
    assert "Liège" in printed.getvalue().decode()
