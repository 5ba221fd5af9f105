"""What users stored with any release opens whole."""

import gzip
import json
import re
from pathlib import Path

import pytest
from logs import hourly_log, only
from released import NOW, answers

from covaudit.actions.audit import Audit

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/covaudit.db.gz"))


def test_the_first_release_is_kept():
    assert RELEASES[0].name == "0.1.0"


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_a_released_store_opens_whole_and_carries_on(release, cli):
    Path("covaudit.db").write_bytes(gzip.decompress((release / "covaudit.db.gz").read_bytes()))
    with Audit(config=release / "covaudit.toml", clock=lambda: NOW) as audit:
        found = answers(audit)
        for name, rows in json.loads((release / "answers.json").read_text()).items():
            assert rows, name
            for then, now in zip(rows, found[name], strict=True):  # later releases may add columns
                assert {column: now[column] for column in then} == pytest.approx(then), name
        assert audit.check_store()["ok"].all()
        audit.rebuild_report(1, "report.zip")
        files, _, figures = json.loads(cli("verify", "report.zip", "--format", "json").out)
        assert files["passed"]
        assert figures["passed"] is not False
        assert re.match("The counts, intervals and scores follow|Every figure", figures["detail"])

        audit.undo(1)  # the second load supplied 100 of its rows too
        audit.ingest(hourly_log(1, start="2024-02-20"))
        assert only(audit.coverage(where={"series": "north"}))["n"] == 600 + 24
        assert audit.check()["state"][0] == "alert"
        assert audit.check_store()["ok"].all()
