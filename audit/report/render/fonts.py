"""The PDF's fonts. Typst brings its own, and one more file may draw the characters they lack."""

import atexit
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import typst

from ...errors import InputError

# Linux's, macOS's and Windows' for Chinese, Japanese and Korean, the widest in scope first.
_USUAL_FAMILIES = (
    *("Noto Sans CJK JP", "Source Han Sans", "WenQuanYi Zen Hei", "Droid Sans Fallback"),
    *("Arial Unicode MS", "Hiragino Sans", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
)
_REGULAR_WEIGHT = 400


@cache
def fonts_with(font_file: Path | None) -> typst.Fonts:
    """No other font of the machine is used, since it would change the PDF's bytes."""
    if font_file is None:
        return typst.Fonts(include_system_fonts=False)
    folder = mkdtemp(prefix="covaudit-")  # Typst takes whole folders, and reads them late
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with suppress(OSError):
        shutil.copyfile(font_file, Path(folder, font_file.name))
    fonts = typst.Fonts(include_system_fonts=False, font_paths=[folder])
    if not any(face.path for face in fonts.fonts()):
        raise InputError(f"{font_file} cannot be read as a font. Name a .ttf, .otf or .ttc file.")
    return fonts


@cache
def installed_font() -> Path | None:
    faces = typst.Fonts(include_embedded_fonts=False).fonts()
    usual = [
        (_USUAL_FAMILIES.index(face.family), abs(face.weight - _REGULAR_WEIGHT), face.path)
        for face in faces
        if face.family in _USUAL_FAMILIES and face.path
    ]
    return Path(min(usual)[-1]) if usual else None
