"""Opening a report's zip, and altering one as a forger would."""

import csv
import hashlib
import html
import io
import json
import re
import zipfile

import numpy as np
import pandas as pd
from pypdf import PdfReader

from covaudit.report.seal.signing import private_key


class Bundle:
    def __init__(self, path):
        with zipfile.ZipFile(path) as packed:
            self.files = {name: packed.read(name) for name in packed.namelist()}

    @property
    def results(self):
        return json.loads(self.files["results.json"])

    @property
    def record(self):
        return json.loads(self.files["manifest.json"])["record"]

    @property
    def track(self):
        (only,) = self.results["tracks"]
        return only

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.files["rows.csv"].decode(), newline="")))

    @property
    def text(self):
        """The words of the HTML."""
        body = re.sub(
            r"<svg.*?</svg>|<head>.*</head>", "", self.files["report.html"].decode(), flags=re.S
        )
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())

    @property
    def pages(self):
        pdf = PdfReader(io.BytesIO(self.files["report.pdf"]))
        return [" ".join(page.extract_text().split()) for page in pdf.pages]

    def replace(self, name, old, new):
        assert old in self.files[name]
        self.files[name] = self.files[name].replace(old, new, 1)
        return self

    def edit(self, name, change):
        content = json.loads(self.files[name])
        change(content)
        self.files[name] = json.dumps(content).encode()
        return self

    def reseal(self):
        """Regenerate the manifest's checksums."""
        digests = {
            name: hashlib.sha256(content).hexdigest()
            for name, content in self.files.items()
            if not name.startswith("manifest")
        }
        return self.edit("manifest.json", lambda manifest: manifest.update(files=digests))

    def sign(self, key):
        self.files["manifest.sig"] = private_key(key).sign(self.files["manifest.json"])
        return self

    def save(self, path="altered.zip"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
            for name, content in self.files.items():
                packed.writestr(name, content)
        return path


def issue(audit, name="report.zip", **options):
    audit.report(name, **options)
    return Bundle(name)


def daily_log(days=60, *, series="north", start="2024-01-01", misses=(), **columns):
    """A 90% band of [90, 110] whose actual is 100, or 120 at the positions in `misses`."""
    actual = np.full(days, 100.0)
    actual[list(misses)] = 120.0
    stamps = pd.date_range(start, periods=days, freq="D", tz="UTC")
    base = {"series": series, "target_time": stamps, "level": 0.9, "lower": 90.0, "upper": 110.0}
    return pd.DataFrame(base | {"actual": actual} | columns)


def noisy_log(days, *, series="north", spread=1.0, seed=0, freq="h", zone="UTC"):
    """A 90% band around normal errors, which is right where `spread` is 1."""
    stamps = pd.date_range(
        "2024-01-01", periods=days * (24 if freq == "h" else 1), freq=freq, tz=zone
    )
    random = np.random.default_rng(seed)
    centre = random.uniform(50, 150, len(stamps))
    return pd.DataFrame(
        {
            "series": series,
            "target_time": stamps,
            "level": 0.9,
            "lower": centre - 1.645,
            "upper": centre + 1.645,
            "actual": centre + spread * random.normal(size=len(stamps)),
            "weather": random.choice(["hot", "mild"], len(stamps)),
        }
    )
