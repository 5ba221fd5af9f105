import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from mutations import json_values

from covaudit.report.seal.json_files import differences, read_json, read_results, write_json


@settings(deadline=None, derandomize=True)
@given(json_values())
def test_the_file_is_what_the_standard_library_writes(content):
    write_json(Path("file.json"), content)
    expected = json.dumps(content, indent=1, ensure_ascii=False) + "\n"
    assert Path("file.json").read_bytes() == expected.encode()
    assert read_json(Path("file.json")) == content


@pytest.mark.parametrize("read", [read_json, read_results])
def test_text_that_would_swell_in_memory_is_not_parsed(read):
    Path("file.json").write_text("[" + "[]," * 1_000_000 + "0]")
    with pytest.raises(ValueError, match="more values than any report"):
        read(Path("file.json"))


def test_last_digits_may_differ_but_true_is_not_one():
    assert not list(differences([{"mpiw": 0.1 + 0.2}], [{"mpiw": 0.3}]))
    assert "n = True" in next(differences([{"n": True}], [{"n": 1}]))
