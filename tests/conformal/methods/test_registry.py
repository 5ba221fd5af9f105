import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from drifting import load_log, on_days

import covaudit
from covaudit.conformal import methods

NEW_METHOD = """
from ..bands import Shape
from .base import BandMethod

class Scaled(BandMethod):
    name = "scaled"
    does = "Like cqr, in half-widths."

    def shape(self, log):
        return Shape(shift={}, spread={"half_width": 1.0})

METHOD = Scaled()
"""
USE_IT = """
import covaudit, pandas as pd
from covaudit.cli.main import main
with covaudit.open() as audit:
    audit.ingest("log.csv")
    assert audit.recalibrate("all").method.tolist()[-1] == "scaled"
    assert "scaled" in audit.correction_methods(sets=False)
    assert audit.propose().method.tolist() == ["scaled"]
    audit.approve(1)
    served = audit.apply_corrections("new.csv")
    margin = audit.correction(1)["rule"]["margin"][1]
moved = (served.served_upper - served.upper) / (served.upper - served.lower) * 2
assert (abs(moved - margin) < 1e-6).all()
main(["recalibrate", "--help"])
"""


def test_every_file_is_registered_under_its_methods_name():
    files = {path.stem for path in Path(methods.__file__).parent.glob("*.py")}
    assert files - {"__init__", "base"} == {*methods.METHOD_NAMES}
    assert [methods.get_method(name).name for name in methods.METHOD_NAMES] == [
        *methods.METHOD_NAMES
    ]


@pytest.mark.slow
def test_a_new_method_takes_one_file_and_its_name_in_the_registry(tmp_path):
    source = Path(covaudit.__file__).parent
    package = shutil.copytree(source, tmp_path / "covaudit", dirs_exist_ok=True)
    shutil.copytree(source.parent / "migrations", package / "migrations")
    folder = package / "conformal" / "methods"
    (folder / "scaled.py").write_text(NEW_METHOD)
    registry = (folder / "__init__.py").read_text()
    (folder / "__init__.py").write_text(registry.replace('"bootstrap"', '"bootstrap", "scaled"'))
    (tmp_path / "covaudit.toml").write_text('[corrections]\nmethod = "scaled"')
    on_days(load_log(21), 0, 20).to_csv(tmp_path / "log.csv", index=False)
    on_days(load_log(21), 20, 21).to_csv(tmp_path / "new.csv", index=False)
    assert "scaled" in subprocess.check_output(
        [sys.executable, "-c", USE_IT], cwd=tmp_path, text=True
    )
