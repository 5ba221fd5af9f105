"""The zip: packing it the same way every time, and opening one that nobody vouches for."""

import errno
import hashlib
import shutil
import zlib
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import IO, Literal
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from ...errors import InputError, OptionError

PDF, HTML, RESULTS, ROWS = SEALED = ("report.pdf", "report.html", "results.json", "rows.csv")
MANIFEST, SIGNATURE = "manifest.json", "manifest.sig"
COUNTERSIGNATURES = "countersignatures.json"
NAMES = (*SEALED, MANIFEST, SIGNATURE, COUNTERSIGNATURES)

_MB = 2**20
_LARGEST = {ROWS: 8192 * _MB, RESULTS: 512 * _MB, MANIFEST: 256 * _MB}
_LARGEST_OTHER = 64 * _MB
_MOST_FILES = 100
# Level 4 takes half the time of zlib's usual 6, for 4% more bytes.
_LEVEL, _ZLIB_DEFAULT_LEVEL = 4, 6
# Rows pack about tenfold, and the most repetitive a hundredfold.
_TIGHTEST_PACKING, _HARMLESS_BYTES = 300, 16 * _MB
_DAMAGED = "it is not a zip file, or it is damaged"
_UNREADABLE = (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)


def sha256(path: Path) -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def pack_with_stored_copy(folder: Path, target: Path) -> bytes:
    """Write the zip, and return the store's: all but the rows, with the level as its comment.

    The two begin alike, so a fleet's large results are compressed only once.
    """
    copy, place = BytesIO(), NAMES.index(ROWS)
    _pack(folder, copy, NAMES[:place], _LEVEL)
    target.write_bytes(copy.getbuffer())
    _pack(folder, target, NAMES[place:], _LEVEL, mode="a")
    _pack(folder, copy, NAMES[place + 1 :], _LEVEL, mode="a", comment=b"%d" % _LEVEL)
    with ZipFile(target) as bundle:
        if fault := _fault(bundle.infolist()):
            raise OptionError(
                f"This report could not be verified: {fault}.",
                "Shorten its period, or split it with {where}.",
            )
    return copy.getvalue()


def pack_again(folder: Path, target: Path, stored_copy: ZipFile) -> None:
    """The very zip that was issued, with any countersignatures."""
    _pack(folder, target, NAMES, int(stored_copy.comment or _ZLIB_DEFAULT_LEVEL))


def _pack(
    folder: Path,
    target: Path | IO[bytes],
    names: Iterable[str],
    level: int,
    *,
    mode: Literal["w", "a"] = "w",
    comment: bytes = b"",
) -> None:
    """Entries carry no time, so that the same files make the same zip."""
    with ZipFile(target, mode) as bundle:
        bundle.comment = comment
        for name in (name for name in names if (folder / name).exists()):
            entry = ZipInfo(name)
            entry.compress_type, entry.external_attr = ZIP_DEFLATED, 0o100644 << 16
            entry._compresslevel = level  # type: ignore[attr-defined]  # public from Python 3.13
            entry.file_size = (folder / name).stat().st_size
            with (folder / name).open("rb") as source, bundle.open(entry, "w") as packed:
                shutil.copyfileobj(source, packed, _MB)


def unpack(source: Path | IO[bytes], name: str, folder: Path) -> list[str]:
    """Write out the files that a report may hold, and return the names of all entries."""
    try:
        with ZipFile(source) as bundle:
            if not (fault := _fault(bundle.infolist())):
                for wanted in set(NAMES).intersection(bundle.namelist()):
                    with bundle.open(wanted) as packed, (folder / wanted).open("wb") as target:
                        shutil.copyfileobj(packed, target, _MB)
                return bundle.namelist()
    except _UNREADABLE:
        fault = _DAMAGED
    except OSError as error:
        if error.errno == errno.EINVAL:  # an offset that lies before the file's start
            raise refusal(name, _DAMAGED) from None
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise InputError(
                f"There is no room to unpack {name} in {folder.parent}. "
                "Set TMPDIR to a folder that has more."
            ) from None
        raise InputError(f"{name} cannot be read: {error.strerror}. Check the path.") from None
    raise refusal(name, fault)


def refusal(name: str, fault: str) -> InputError:
    return InputError(f"{name} is refused: {fault}. Ask the issuer for the zip as it was issued.")


def manifest_digest(path: Path) -> str | None:
    """What identifies a report's zip; None for any other file."""
    try:
        with ZipFile(path) as bundle:
            fits = not _fault(bundle.infolist())
            return hashlib.sha256(bundle.read(MANIFEST)).hexdigest() if fits else None
    except (*_UNREADABLE, OSError):
        return None


def _fault(entries: Iterable[ZipInfo]) -> str | None:
    """Why a zip is unsafe to unpack. Declared sizes will do: zipfile reads no more than those."""
    seen: set[str] = set()
    for entry in entries:
        name, path = entry.filename, PureWindowsPath(entry.filename)  # which knows both slashes
        size, largest = entry.file_size, _LARGEST.get(name, _LARGEST_OTHER)
        unusual = entry.flag_bits & 1 or entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED)
        swells = size > max(_HARMLESS_BYTES, _TIGHTEST_PACKING * entry.compress_size)
        faults = {
            f"it holds more than {_MOST_FILES} files": len(seen) == _MOST_FILES,
            f"the path {name!r:.80} leads outside it": bool(path.anchor) or ".." in path.parts,
            f"it holds {name!r:.80} twice": name in seen,
            f"{name!r:.80} is encrypted, or packed in an unusual way": unusual,
            f"{name!r:.80} is larger than the limit of {largest // _MB:,} MB": size > largest,
            f"{name!r:.80} unpacks to more than {_TIGHTEST_PACKING} times its size": swells,
        }
        if fault := next((fault for fault, applies in faults.items() if applies), None):
            return fault
        seen.add(name)
    return None if MANIFEST in seen else f"it has no {MANIFEST}, so it is not a report"
