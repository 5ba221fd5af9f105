"""A file's bytes and text, within the limits that keep a wrong file from exhausting the machine."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pandas as pd

from ...errors import InputError, Option, OptionError

MEGABYTE = 2**20
MAX_LINE_CHARACTERS = MEGABYTE
MAX_TEXT_BYTES = 64 * 1024 * MEGABYTE
MAX_EXPANSION = 250  # real logs expand 3 to 30 times
BLOCK_CHARACTERS = 4 * MEGABYTE

IS_EMPTY = "is empty. Export the log again, with its header."
_SAVE_AS = "Save it as CSV in UTF-8, xlsx, Parquet or JSON"


def check_expansion(expanded: int, packed: int, limit: int) -> None:
    """Refuse a file that unpacks to over `limit` bytes, or to far more than its `packed` size."""
    if expanded > limit:
        raise InputError(
            f"holds more than the limit of {limit // MEGABYTE:,} MB for its format. "
            "Split it into several files, best as CSV or Parquet."
        )
    if expanded > max(8 * MEGABYTE, MAX_EXPANSION * packed):
        raise InputError(
            f"expands to over {MAX_EXPANSION} times its size, the limit for a compressed file. "
            "If it really is a log, unpack it or save it as CSV first."
        )


class Content:
    """A file or an upload, which can be opened any number of times. Its text may be gzipped."""

    def __init__(self, file: Path | bytes, encoding: str | None) -> None:
        self._file, self.encoding = file, encoding
        self.size = len(file) if isinstance(file, bytes) else file.stat().st_size
        self.share_read = 0.0

    def open(self) -> IO[bytes]:
        return io.BytesIO(self._file) if isinstance(self._file, bytes) else self._file.open("rb")

    def first_bytes(self) -> bytes:
        with self.open() as raw:
            return raw.read(64)

    @contextmanager
    def _text(self) -> Iterator[tuple[io.TextIOWrapper, IO[bytes]]]:
        gzipped = self.first_bytes().startswith(b"\x1f\x8b")
        try:
            with self.open() as raw:
                stream = gzip.GzipFile(fileobj=raw) if gzipped else raw
                yield io.TextIOWrapper(stream, self.encoding or "utf-8-sig"), raw
        except LookupError:
            raise InputError(
                f"cannot be read as {self.encoding!r}, which is no encoding. Try cp1252 or utf-16."
            ) from None
        except UnicodeError:
            raise OptionError(
                f"is not {self.encoding or 'UTF-8'} text.",
                _SAVE_AS + ", or name its encoding, as in {} or {}.",
                *(Option("encoding", value=name) for name in ("cp1252", "utf-16")),
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(
                "is a truncated or damaged gzip file. Copy or export it again."
            ) from None

    def first_text(self) -> str:
        """Enough text to tell the format by, and to find a header in."""
        with self._text() as (text, _):
            start = text.read(2 * MAX_LINE_CHARACTERS)
        if "\0" in start[:100]:
            raise InputError(f"is binary, or text that is not UTF-8. {_SAVE_AS}.")
        if not start.strip():
            raise InputError(IS_EMPTY)
        return start

    def pieces(self, limit: int = MAX_TEXT_BYTES) -> Iterator[str]:
        """All the text, cut anywhere."""
        total = 0
        with self._text() as (text, raw):
            while piece := text.read(BLOCK_CHARACTERS):
                total += len(piece)
                check_expansion(total, raw.tell(), limit)
                self.share_read = raw.tell() / max(self.size, 1)
                yield piece

    def blocks(self, *, quoted: bool, skip: int = 0) -> Iterator[tuple[str, pd.Index]]:
        """The text below the first `skip` lines, cut between rows, with its lines' numbers.

        With `quoted`, a row may hold quoted line breaks.
        """
        line = 1
        for text in self._whole_rows(quoted):
            while text and line <= skip:
                text, line = text.partition("\n")[2], line + 1
            if text:
                count = text.count("\n") + (text[-1] != "\n")
                yield text, pd.RangeIndex(line, line + count)
                line += count

    def _whole_rows(self, quoted: bool) -> Iterator[str]:
        rest = ""
        for piece in self.pieces():
            text = rest + piece
            check_line_lengths(text)
            end = _row_end(text) if quoted else text.rfind("\n") + 1
            if len(piece) < BLOCK_CHARACTERS:
                end = len(text)
            rest = text[end:]
            yield text[:end]
        yield rest


def check_line_lengths(text: str) -> None:
    start = 0
    while len(text) - start > MAX_LINE_CHARACTERS:
        start = text.rfind("\n", start, start + MAX_LINE_CHARACTERS + 1) + 1
        if not start:
            raise InputError(
                f"has a line of over {MAX_LINE_CHARACTERS:,} characters, the limit. "
                "Save it with one row per line."
            )


def _row_end(text: str) -> int:
    """The position after the last line break that is not inside quotes."""
    last = end = text.rfind("\n") + 1
    quotes = text.count('"', 0, end) if '"' in text else 0
    while quotes % 2 and end and last - end < MAX_LINE_CHARACTERS:
        before = text.rfind("\n", 0, end - 1) + 1
        quotes, end = quotes - text.count('"', before, end), before
    return last if quotes % 2 or not end else end
