import os
from pathlib import Path

import pandas as pd
import pytest
from logs import hourly_log, only

from covaudit.actions import row_files
from covaudit.errors import InputError
from covaudit.text import export as tables

TABLE = pd.DataFrame({"n": [1, 2, 3]})


def test_rows_never_take_the_place_of_the_store(sqlite_audit):
    sqlite_audit.ingest(hourly_log(2))
    with pytest.raises(InputError, match="would be lost"):
        sqlite_audit.recalibrate(rows=sqlite_audit.store.path)
    assert only(sqlite_audit.coverage()).n == 48


def test_apply_does_not_overwrite_its_input(cli):
    hourly_log(2).assign(remark="kept").to_csv("new.csv", index=False)
    cli("ingest", "new.csv")
    assert cli("corrections", "apply", "new.csv", "--out", "new.csv").code == 2
    assert "remark" in pd.read_csv("new.csv")


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link.csv").symlink_to(tmp_path / "real.csv")
    with row_files.row_file(tmp_path / "link.csv", spare=[]) as file:
        file.write(TABLE)
    assert (tmp_path / "real.csv").read_text() == "n\n1\n2\n3\n"


def test_a_pipe_gets_the_rows_under_one_header(monkeypatch):
    monkeypatch.setattr(tables, "_SLICE_ROWS", 2)
    reading, writing = os.pipe()
    with row_files.row_file(Path(f"/dev/fd/{writing}"), spare=[]) as file:
        file.write(TABLE)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        assert pipe.read() == "n\n1\n2\n3\n"
