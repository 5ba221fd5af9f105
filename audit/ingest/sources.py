"""Files, uploads, frames and SQL tables, each as a `Source` for the loader."""

import hashlib
import io
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import pandas as pd
import pyarrow as pa

from ..errors import InputError
from ..paths import user_path
from ..settings.load_options import LoadOptions
from .parsed import Chunk, Reading, Source
from .parsing.parser import Reader
from .readers.batches import Batch, Grid
from .readers.content import MAX_TEXT_BYTES, MEGABYTE, Content, check_expansion
from .readers.formats import file_grid, frame_grid

SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".xlsx", ".json", ".jsonl", ".ndjson")
FRAME = "DataFrame"
_NO_ROWS = "has no rows. Export the log again, or check the filter that made it."


def file_sources(paths: Sequence[str | Path], options: LoadOptions) -> list[Source]:
    """One source for each file. Folders are searched for logs, and "-" is standard input."""
    files: list[Path | None] = []
    for given in paths:
        files += [None] if str(given) == "-" else _files(user_path(given))
    sources = [
        _path_source(path, options)
        if path
        else _file_source("standard input", lambda: _spooled(sys.stdin.buffer), options)
        for path in files
    ]
    for source in sources:
        source.reading.among_others = len(sources) > 1
    return sources


def bytes_source(content: bytes, name: str, options: LoadOptions) -> Source:
    held = Content(lambda: io.BytesIO(content), len(content))
    return _file_source(name, lambda: nullcontext(held), options, name)


def frame_source(frame: pd.DataFrame, options: LoadOptions, name: str = FRAME) -> Source:
    def checksum() -> str:
        digest, grid = hashlib.sha256(), frame_grid(frame)
        for batch in grid.batches():
            _add_to(digest.update, grid, batch)
        return digest.hexdigest()

    return grid_source(
        name, lambda: nullcontext(frame_grid(frame)), options, rows=len(frame), checksum=checksum
    )


def sql_source(
    url: str, options: LoadOptions, *, table: str | None = None, query: str | None = None
) -> Source:
    from .sql.connection import Database

    database = Database(url, table=table, query=query)
    return grid_source(database.name, database.grid, options)


def _files(path: Path) -> list[Path]:
    try:
        path.stat()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"{path} cannot be opened: {cause}. Check the path.") from None
    if not path.is_dir():
        return [path]
    found = sorted(
        file
        for file in path.rglob("*")
        if file.name.lower().removesuffix(".gz").endswith(SUFFIXES)
        and not any(
            part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(path).parts
        )
        and file.is_file()
    )
    if not found:
        raise InputError(f"{path} holds no file ending in {', '.join(SUFFIXES)}. Name the files.")
    return found


def _path_source(path: Path, options: LoadOptions) -> Source:
    @contextmanager
    def content() -> Iterator[Content]:
        if path.is_file():
            yield Content(lambda: path.open("rb"), path.stat().st_size)
        else:
            with path.open("rb") as pipe, _spooled(pipe) as copy:
                yield copy

    name = str(path).encode(errors="replace").decode()
    return _file_source(name, content, options, str(path.absolute()))


@contextmanager
def _spooled(pipe: IO[bytes]) -> Iterator[Content]:
    """A copy of what can be read only once."""
    with TemporaryDirectory(prefix="covaudit-") as folder:
        path, size = Path(folder, "input"), 0
        with path.open("wb") as copy:
            while piece := pipe.read(MEGABYTE):
                size += copy.write(piece)
                check_expansion(size, size, MAX_TEXT_BYTES)
        yield Content(lambda: path.open("rb"), size)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """The readers' messages say what a source has or lacks; this says which source."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name} {error}") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}. Check the file.") from None


def _read(
    reader: Reader, batches: Iterator[Batch], *, may_be_empty: bool = False
) -> Iterator[Chunk]:
    yield from reader.chunks(batches)
    if reader.is_empty and not may_be_empty:
        raise InputError(_NO_ROWS)


def _file_source(
    name: str,
    opened: Callable[[], AbstractContextManager[Content]],
    options: LoadOptions,
    path: str = "",
) -> Source:
    reading, digest = Reading(), hashlib.sha256()
    held: list[Content] = []

    def chunks() -> Iterator[Chunk]:
        with naming(name), opened() as content:
            held.append(content)
            content.encoding = options.encoding
            grid = file_grid(content, options, path)
            if not grid.header:
                raise InputError(_NO_ROWS)
            yield from _read(Reader(grid, options, reading, path), grid.batches())
            with content.open() as raw:
                while piece := raw.read(MEGABYTE):
                    digest.update(piece)
            content.share_read = 1.0

    return Source(
        name, reading, chunks(), digest.hexdigest, lambda: held[0].share_read if held else 0.0
    )


def grid_source(
    name: str,
    opened: Callable[[], AbstractContextManager[Grid]],
    options: LoadOptions,
    *,
    rows: int | None = None,
    may_be_empty: bool = False,
    checksum: Callable[[], str] | None = None,
) -> Source:
    """A table that is no file. Its checksum is that of its header and values.

    A table that can be read again brings its own `checksum`, to be worked out only if it is needed.
    """
    reading, digest, done = Reading(), hashlib.sha256(), 0

    def counted(grid: Grid) -> Iterator[Batch]:
        nonlocal done
        for batch in grid.batches():
            if checksum is None:
                _add_to(digest.update, grid, batch)
            done += len(batch.lines)
            yield batch

    def chunks() -> Iterator[Chunk]:
        with naming(name), opened() as grid:
            yield from _read(
                Reader(grid, options, reading), counted(grid), may_be_empty=may_be_empty
            )

    return Source(
        name, reading, chunks(), checksum or digest.hexdigest, lambda: done / rows if rows else None
    )


def _add_to(digest: Callable[[bytes], None], grid: Grid, batch: Batch) -> None:
    for part in pa.table(list(batch.columns), list(grid.header)).to_batches():
        digest(part.schema.serialize())
        digest(part.serialize())
        for cells in part.columns:
            if pa.types.is_dictionary(cells.type):
                digest(pa.record_batch([cells.dictionary], ["names"]).serialize())
