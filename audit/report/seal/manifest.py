"""manifest.json: the other files' checksums, and the issuer's record."""

import platform
from importlib.metadata import version
from typing import Literal

from ..data.record import ReportRecord
from ..data.schema import JsonModel

FONTS = "noto-cjk-sans-jp-regular"
# Whatever shapes a byte of the HTML or the PDF.
_SOFTWARE = ("covaudit", "altair", "vl-convert-python", "typst", FONTS)


class Manifest(JsonModel):
    format: Literal["covaudit-report-1"] = "covaudit-report-1"
    files: dict[str, str]  # SHA-256 by name
    record: ReportRecord


def installed_software() -> dict[str, str]:
    versions = {name: version(name) for name in _SOFTWARE}
    return versions | {"platform": f"{platform.system()} {platform.machine()}"}
