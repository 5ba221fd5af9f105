"""Parsing results.json a piece at a time. A fleet's is hundreds of MB, and twice that parsed."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from ..data.packed import PackedList

PIECE = 2**20  # characters
_NOT_SPACE = re.compile(r"[^ \t\n\r]")
# A number that the piece cuts short may still parse, with as much as "e+" left over.
_LONGEST_LEFTOVER = 2


def without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Two readers of a repeated key could each see another value."""
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=without_repeated_keys)


def parse_results(file: IO[str]) -> dict[str, Any]:
    """What `json.load` gives of an object, but with the lists of tracks and history packed."""
    parser = _Parser(file)
    content = _members(parser)
    parser.expect("")
    return content


def _members(parser: "_Parser") -> dict[str, Any]:
    members: list[tuple[str, Any]] = []
    for _ in parser.each_item("{", "}"):
        parser.expect('"')
        key = parser.value()
        parser.skip(":")
        if key in ("tracks", "history") and parser.peek() == "[":
            members.append((key, PackedList(parser.value() for _ in parser.each_item("[", "]"))))
        elif key == "terms" and parser.peek() == "{":
            members.append((key, _members(parser)))
        else:
            members.append((key, parser.value()))
    return without_repeated_keys(members)


class _Parser:
    """Steps over the punctuation between values, and leaves the values to `json`."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self._text, self._place = file, "", 0
        self._dropped = 0  # how many characters came before `_text`

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while not (match := _NOT_SPACE.search(self._text, self._place)):
            self._place = len(self._text)
            if not self._read_more():
                return ""
        self._place = match.start()
        return match.group()

    def expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise self._error(f"Expecting {repr(mark) if mark else 'no more'}", self._place)

    def skip(self, mark: str) -> None:
        self.expect(mark)
        self._place += 1

    def each_item(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each item of a list or an object, for the caller to read it."""
        self.skip(opening)
        if self.peek() != closing:
            yield
            while self.peek() != closing:
                self.skip(",")
                yield
        self.skip(closing)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._place)
            except json.JSONDecodeError as error:
                if not self._read_more():
                    raise self._error(error.msg, error.pos) from None
            else:
                if end + _LONGEST_LEFTOVER < len(self._text) or not self._read_more():
                    self._place = end
                    return value

    def _read_more(self) -> bool:
        """At least doubles the unparsed text, so that a long value is tried only a few times."""
        if piece := self._file.read(max(PIECE, len(self._text) - self._place)):
            self._dropped += self._place
            self._text, self._place = self._text[self._place :] + piece, 0
        return bool(piece)

    def _error(self, message: str, place: int) -> ValueError:
        return ValueError(f"{message} (character {self._dropped + place + 1:,})")
