"""Files, uploads, frames and SQL tables, each opened as a `Source` for the load pipeline.

A source is read in three steps: `readers` give its raw cells, `mapping` decides which column has
which role, and `parsing` types the cells.
"""

import hashlib
import io
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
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
from .readers.dataframe import read_dataframe
from .readers.formats import read_file
from .readers.header import column_names

SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".xlsx", ".json", ".jsonl", ".ndjson")
_NO_ROWS = "has no rows. Export the log again, or check the filter that made it."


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
            sources.append(_file_source("standard input", _spooled(sys.stdin.buffer), options))
            continue
        for path in _log_files(user_path(given)):
            name = str(path).encode(errors="replace").decode()
            sources.append(_file_source(name, _on_disk(path), options, str(path.absolute())))
    for source in sources:
        source.reading.among_others = len(sources) > 1
    return sources


def bytes_source(data: bytes, name: str, options: LoadOptions) -> Source:
    """An uploaded file. Its `name` is never opened as a path."""
    return _file_source(name, nullcontext(Content.of_bytes(data)), options, name)


def frame_source(frame: pd.DataFrame, options: LoadOptions, name: str = "DataFrame") -> Source:
    reading, rows_read = Reading(), 0

    def checksum() -> str:  # on demand, since `coverage(frame)` needs none
        digest, table = hashlib.sha256(), read_dataframe(frame)
        for batch in table.batches():
            _digest_batch(digest.update, table, batch)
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
    reading, digest = Reading(), hashlib.sha256()

    def digested(table: RawTable) -> Iterator[RawBatch]:
        for batch in table.batches():
            _digest_batch(digest.update, table, batch)
            yield batch

    def chunks() -> Iterator[Chunk]:
        with naming(name), result as table:
            parser = Parser(table, options, reading)
            yield from parser.chunks(digested(table))
            if parser.is_empty and not may_be_empty:
                raise InputError(_NO_ROWS)

    return Source(name, reading, chunks(), digest.hexdigest, lambda: None)


def first_rows(data: bytes, name: str, options: LoadOptions, *, count: int = 5) -> pd.DataFrame:
    """The first rows of an upload as text, before any column has a role.

    Of columns that share a name, the last is kept.
    """
    content = Content.of_bytes(data)
    content.encoding = options.encoding
    with naming(name):
        table = read_file(content, options, name)
        batch = next(table.batches(), None) if table.header else None
    cells = [cell_texts(column[:count]) for column in batch.columns] if batch else []
    return pd.DataFrame(dict(zip(column_names(table.header), cells, strict=False)))


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put the source's name before the readers' errors, which say what it "has" or "is"."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name} {error}") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}. Check the file.") from None


def _parse(
    table: RawTable, options: LoadOptions, reading: Reading, path: str = ""
) -> Iterator[Chunk]:
    parser = Parser(table, options, reading, path)
    yield from parser.chunks(table.batches())
    if parser.is_empty:
        raise InputError(_NO_ROWS)


def _file_source(
    name: str, file: AbstractContextManager[Content], options: LoadOptions, path: str = ""
) -> Source:
    reading, digest = Reading(), hashlib.sha256()
    content: Content | None = None

    def chunks() -> Iterator[Chunk]:
        nonlocal content
        with naming(name), file as content:
            content.encoding = options.encoding
            table = read_file(content, options, path)
            if not table.header:
                raise InputError(_NO_ROWS)
            yield from _parse(table, options, reading, path)
            with content.open() as raw:
                while piece := raw.read(MEGABYTE):
                    digest.update(piece)
            content.share_read = 1.0

    return Source(
        name, reading, chunks(), digest.hexdigest, lambda: content.share_read if content else 0.0
    )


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


@contextmanager
def _on_disk(path: Path) -> Iterator[Content]:
    if path.is_file():
        yield Content(lambda: path.open("rb"), path.stat().st_size)
    else:
        with path.open("rb") as pipe, _spooled(pipe) as copy:
            yield copy


@contextmanager
def _spooled(pipe: IO[bytes]) -> Iterator[Content]:
    """A copy of a pipe, since a file may be read more than once."""
    with TemporaryDirectory(prefix="covaudit-") as folder:
        path, size = Path(folder, "input"), 0
        with path.open("wb") as copy:
            while piece := pipe.read(MEGABYTE):
                size += copy.write(piece)
                check_expansion(size, size, MAX_TEXT_BYTES)
        yield Content(lambda: path.open("rb"), size)


def _digest_batch(update: Callable[[bytes], None], table: RawTable, batch: RawBatch) -> None:
    for part in pa.table(list(batch.columns), list(table.header)).to_batches():
        update(part.schema.serialize())
        update(part.serialize())
        for cells in part.columns:
            if pa.types.is_dictionary(cells.type):
                update(pa.record_batch([cells.dictionary], ["names"]).serialize())
