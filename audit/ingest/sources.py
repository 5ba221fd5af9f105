"""Files, uploads, frames and SQL tables, each opened as a `Source` for the load pipeline.

A source is read in three steps: `readers` give its raw cells, `mapping` decides which column has
which role, and `parsing` types the cells.
"""

import hashlib
import io
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import pandas as pd
import pyarrow as pa

from ..errors import InputError
from ..paths import user_path
from ..settings.load_options import LoadOptions
from .parsed import Chunk, Reading, Source
from .parsing.parser import Parser
from .readers.batches import RawBatch, RawTable, cell_texts
from .readers.content import MAX_TEXT_BYTES, MEGABYTE, Content, check_expansion
from .readers.csv import read_csv
from .readers.dataframe import read_dataframe
from .readers.header import column_names
from .readers.json import read_json
from .readers.r_output import unpacked

SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".xlsx", ".json", ".jsonl", ".ndjson")
_NO_ROWS = "has no rows. Export the log again, or check the filter that made it."
_NOTHING_TAKEN = (
    "has no forecast and no actual: every row is blank there, or of an output type other than "
    "quantile and sample. Check the export, and which columns are mapped."
)
_REFUSED_SIGNATURES = {
    b"SQLite format 3": "is a SQLite database. Give it as sqlite:///PATH with --table NAME.",
    b"\xd0\xcf\x11\xe0": "is an old or password-protected workbook. Save it as plain xlsx or CSV.",
}


@dataclass
class _Folder:
    """Files found together. Some may give nothing, as a hub's model of categories does."""

    unread: int = 1
    gave_any: bool = False

    def check(self, parser: Parser, reading: Reading) -> None:
        """After each file has been read."""
        self.unread, self.gave_any = self.unread - 1, self.gave_any or parser.took_any
        if parser.is_empty:
            raise InputError(_NO_ROWS)
        if not (self.gave_any or self.unread):
            raise InputError(_NOTHING_TAKEN)
        if not parser.took_any:
            reading.notes.append("A file without a forecast or an actual was passed over.")


def open_sources(
    source: pd.DataFrame | str | Path | Sequence[str | Path],
    options: LoadOptions,
    *,
    table: str | None = None,
    query: str | None = None,
) -> list[Source]:
    """A DataFrame, files and folders, or a `table` or `query` at a URL. No row is read yet."""
    if isinstance(source, pd.DataFrame):
        return [frame_source(source, options)]
    places = [source] if isinstance(source, str | PathLike | io.IOBase) else list(source)
    if not all(isinstance(place, str | PathLike) for place in places):
        raise InputError("Give one DataFrame, or paths. Join several DataFrames with pd.concat.")
    if table is None and query is None and not any("://" in str(place) for place in places):
        return file_sources(places, options)
    if len(places) != 1 or (table is None) == (query is None):
        raise InputError("To load from a database, give its URL and one of --table and --query.")
    return [sql_source(str(places[0]), options, table=table, query=query)]


def file_sources(paths: Sequence[str | Path], options: LoadOptions) -> list[Source]:
    """One source for each file. Folders are searched for logs, and "-" is standard input."""
    sources = []
    for given in paths:
        if str(given) == "-":
            sources.append(_file_source("standard input", sys.stdin.buffer, options))
            continue
        files = _log_files(user_path(given))
        folder = _Folder(len(files))
        for path in files:
            name = str(path).encode(errors="replace").decode()
            sources.append(_file_source(name, path, options, str(path.absolute()), folder))
    for source in sources:
        source.reading.among_others = len(sources) > 1
    return sources


def bytes_source(data: bytes, name: str, options: LoadOptions) -> Source:
    """An uploaded file. Its `name` is never opened as a path."""
    return _file_source(name, data, options, name)


def frame_source(frame: pd.DataFrame, options: LoadOptions, name: str = "DataFrame") -> Source:
    reading, rows_read = Reading(), 0

    def checksum() -> str:  # on demand, since `coverage(frame)` needs none
        digest, table = hashlib.sha256(), read_dataframe(frame)
        for _ in _digested(table, digest.update):
            pass
        return digest.hexdigest()

    def chunks() -> Iterator[Chunk]:
        nonlocal rows_read
        with naming(name):
            for chunk in _parse(read_dataframe(frame), options, reading):
                rows_read += chunk.rows
                yield chunk

    return Source(name, reading, chunks(), checksum, lambda: rows_read / max(len(frame), 1))


def sql_source(
    url: str, options: LoadOptions, *, table: str | None = None, query: str | None = None
) -> Source:
    from .sql.connection import Database

    database = Database(url, table=table, query=query)
    return result_source(database.name, database.read(), options)


def result_source(
    name: str,
    result: AbstractContextManager[RawTable],
    options: LoadOptions,
    *,
    may_be_empty: bool = False,
) -> Source:
    """The result of a SQL query. Its checksum is that of its header and values."""
    reading, digest = Reading(is_live=True), hashlib.sha256()

    def chunks() -> Iterator[Chunk]:
        with naming(name), result as table:
            parser = Parser(table, options, reading)
            yield from parser.chunks(_digested(table, digest.update))
            if not (may_be_empty and (parser.is_empty or reading.changes_only)):
                _Folder().check(parser, reading)

    return Source(name, reading, chunks(), digest.hexdigest, lambda: None)


def first_rows(data: bytes, name: str, options: LoadOptions, *, count: int = 5) -> pd.DataFrame:
    """The first rows of an upload as text, before any column has a role.

    Of columns that share a name, the last is kept.
    """
    with naming(name):
        table = _read_file(Content(data, options.encoding), options, name)
        table = unpacked(table)
        batch = next(table.batches(), None) if table.header else None
    cells = [cell_texts(column[:count]) for column in batch.columns] if batch else []
    return pd.DataFrame(dict(zip(column_names(table.header), cells, strict=False)))


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put the source's name before the readers' errors, which say what it "has" or "is"."""
    try:
        yield
    except InputError as error:
        raise error.about(name) from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}. Check the file.").about(name) from None


def _parse(
    table: RawTable,
    options: LoadOptions,
    reading: Reading,
    path: str = "",
    folder: _Folder | None = None,
) -> Iterator[Chunk]:
    table = unpacked(table)
    parser = Parser(table, options, reading, path)
    yield from parser.chunks(table.batches())
    (folder or _Folder()).check(parser, reading)


def _read_file(content: Content, options: LoadOptions, path: str) -> RawTable:
    """Only JSON is also known by its `path`, so that broken JSON is not read as CSV."""
    signature = content.first_bytes()
    if signature.startswith(b"PAR1"):
        from .readers.parquet import read_parquet

        return read_parquet(content)
    if signature.startswith(b"PK\x03\x04"):
        from .readers.excel import read_workbook

        return read_workbook(content, options)
    for refused, message in _REFUSED_SIGNATURES.items():
        if signature.startswith(refused):
            raise InputError(message)
    start = content.first_text()
    if re.search(r"\.(nd)?jsonl?(\.gz)?$", path, re.I) or re.match(r"\s*(\{|\[\s*[\[{\]])", start):
        return read_json(content, start)
    return read_csv(content, start, options)


def _file_source(
    name: str,
    file: bytes | Path | IO[bytes],
    options: LoadOptions,
    path: str = "",
    folder: _Folder | None = None,
) -> Source:
    reading, digest = Reading(), hashlib.sha256()
    content = Content(b"", None)  # until the file is opened

    def chunks() -> Iterator[Chunk]:
        nonlocal content
        with naming(name), ExitStack() as cleanup:
            content = Content(_rereadable(file, cleanup), options.encoding)
            table = _read_file(content, options, path)
            if not table.header:
                raise InputError(_NO_ROWS)
            yield from _parse(table, options, reading, path, folder)
            with content.open() as raw:
                while piece := raw.read(MEGABYTE):
                    digest.update(piece)
            content.share_read = 1.0

    return Source(name, reading, chunks(), digest.hexdigest, lambda: content.share_read)


def _log_files(path: Path) -> list[Path]:
    try:
        path.stat()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"{path} cannot be opened: {cause}. Check the path.") from None
    if not path.is_dir():
        return [path]
    hidden = (".", "~$", "__MACOSX")
    files = sorted(
        file
        for file in path.rglob("*")
        if file.name.lower().removesuffix(".gz").endswith(SUFFIXES)
        and not any(part.startswith(hidden) for part in file.relative_to(path).parts)
        and file.is_file()
    )
    if not files:
        raise InputError(f"{path} holds no file ending in {', '.join(SUFFIXES)}. Name the files.")
    return files


def _rereadable(file: bytes | Path | IO[bytes], cleanup: ExitStack) -> bytes | Path:
    """The file itself, or a temporary copy if it is a pipe."""
    if isinstance(file, bytes) or (isinstance(file, Path) and file.is_file()):
        return file
    pipe = cleanup.enter_context(file.open("rb")) if isinstance(file, Path) else file
    path = Path(cleanup.enter_context(TemporaryDirectory(prefix="covaudit-")), "input")
    with path.open("wb") as copy:
        while piece := pipe.read(MEGABYTE):
            copy.write(piece)
            check_expansion(copy.tell(), copy.tell(), MAX_TEXT_BYTES)
    return path


def _digested(table: RawTable, update: Callable[[bytes], None]) -> Iterator[RawBatch]:
    """The table's batches, each of which is first given to a checksum's `update`."""
    for batch in table.batches():
        for part in pa.table(list(batch.columns), list(table.header)).to_batches():
            update(part.schema.serialize())
            update(part.serialize())
            for cells in part.columns:
                if pa.types.is_dictionary(cells.type):
                    update(pa.record_batch([cells.dictionary], ["names"]).serialize())
        yield batch
