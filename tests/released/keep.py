"""Keep a small store of this release, with a little of everything, and a report: python keep.py"""

import gzip
import json
import sys
import tempfile
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from logs import hourly_log
from released import NOW, answers

from covaudit.actions.audit import Audit
from covaudit.actors import Actor
from covaudit.report.seal import signing

SETTINGS = """\
[policy]
false_alerts_per_year = 0.5

[[policy.overrides]]
match = { series = "south" }
floor = 0.8
"""


def fill(audit):
    misses = [*range(0, 960, 10), *range(960, 1200, 2)]
    north = hourly_log(50, misses=misses, weather=["mild"] * 960 + ["hot"] * 240)
    audit.ingest(north.iloc[:700], group="weather", unit="MW", timezone="Europe/Brussels")
    audit.ingest(north.iloc[600:], group="weather")
    audit.ingest(hourly_log(3, series="south", lower=[None] + [90.0] * 71))
    audit.ingest(hourly_log(1, series="mistake"))
    audit.undo(4, reason="wrong file")
    audit.ingest(north.iloc[:3][["series", "target_time"]].assign(actual=101.0))
    sets = {"case": ["1", "2"], "prediction_set": ["a|b", "b"], "actual": "a", "level": 0.9}
    audit.ingest(pd.DataFrame(sets).assign(series="faults", target_time="2024-01-01"))
    ends = pd.date_range("2023-01", periods=27, freq="SME").delete(9)
    audit.ingest(hourly_log(2, series="tariff")[: len(ends)].assign(target_time=ends))
    audit.exclude(
        where={"series": "north"}, since="2024-01-05", until="2024-01-05", reason="outage"
    )
    audit.check()
    audit.acknowledge(audit.alerts(where={"kind": "coverage"})["id"][0], note="heatwave")
    audit.silence(where={"series": "south"}, reason="retired", lasts="30d")
    audit.approve(audit.propose("aci", where={"series": "north"})["id"][0])
    audit.create_token("service")
    audit.report("report.zip", since="2024-01-01", until="2024-01-31")


def keep_report(stem, settings):
    """Signed, and with a rival model and an explanation."""
    signing.generate(Path("key"))
    with Audit(config=settings, actor=Actor("analyst"), clock=lambda: NOW) as audit:
        log = hourly_log(50, series="east", model="old", misses=range(18, 1200, 24))
        audit.ingest(pd.concat([log, log.assign(model="wider", upper=130.0)]), unit="MW")
        audit.explain(audit.exceptions(where={"series": "east"})["id"][0], note="evening peak")
        audit.report(f"{stem}.zip", since="2024-01-25", until="2024-02-10", key="key")
    Path(f"{stem}.pub").write_bytes(Path("key.pub").read_bytes())


if __name__ == "__main__":
    folder = Path(__file__).absolute().with_name(version("covaudit"))
    folder.mkdir()  # a release's store is never made again
    settings = folder / "covaudit.toml"
    settings.write_text(SETTINGS)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        with Audit(config=settings, actor=Actor("analyst"), clock=lambda: NOW) as audit:
            fill(audit)
            (folder / "answers.json").write_text(json.dumps(answers(audit)) + "\n")
        (folder / "covaudit.db.gz").write_bytes(gzip.compress(Path("covaudit.db").read_bytes()))
        keep_report(folder.parents[1] / "report" / "issued" / folder.name, settings)
