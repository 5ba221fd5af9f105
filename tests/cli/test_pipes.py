import os
import subprocess
import sys

from logs import hourly_log

import covaudit


def test_a_reader_that_has_left_is_no_failed_verdict(tmp_path):
    with covaudit.open(tmp_path / "store.db") as audit:
        audit.ingest(hourly_log(1))
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "covaudit", "rows", "--store", tmp_path / "store.db"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")
