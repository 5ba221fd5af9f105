"""Telling a file's format from its content."""

import re

from ...errors import InputError
from ...settings.load_options import LoadOptions
from .batches import RawTable
from .content import Content
from .csv import read_csv
from .json import read_json

_REFUSED_SIGNATURES = {
    b"SQLite format 3": "is a SQLite database. Give it as sqlite:///PATH with --table NAME.",
    b"\xd0\xcf\x11\xe0": "is an old or password-protected workbook. Save it as plain xlsx or CSV.",
}


def read_file(content: Content, options: LoadOptions, path: str) -> RawTable:
    """Only JSON is also known by its `path`, so that broken JSON is not read as CSV."""
    signature = content.first_bytes()
    if signature.startswith(b"PAR1"):
        from .parquet import read_parquet

        return read_parquet(content)
    if signature.startswith(b"PK\x03\x04"):
        from .excel import read_workbook

        return read_workbook(content, options)
    for refused, message in _REFUSED_SIGNATURES.items():
        if signature.startswith(refused):
            raise InputError(message)
    start = content.first_text()
    if re.search(r"\.(nd)?jsonl?(\.gz)?$", path, re.I) or re.match(r"\s*(\{|\[\s*[\[{\]])", start):
        return read_json(content, start)
    return read_csv(content, start, options)
