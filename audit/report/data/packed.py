"""JSON values that are held compressed. As objects, a fleet's take hundreds of MB."""

import marshal
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa

_CODEC = pa.Codec("lz4_raw")  # a few microseconds for each value


class Packed:
    __slots__ = ("_content", "_size")

    def __init__(self, value: Any) -> None:
        content = marshal.dumps(value)
        # Not `asbytes`, which shrinks a larger block and so leaves a hole in the heap.
        self._content, self._size = _CODEC.compress(content).to_pybytes(), len(content)

    def unpack(self) -> Any:
        return marshal.loads(_CODEC.decompress(self._content, self._size, asbytes=True))


class PackedList:
    """Its items are packed one by one, and unpacked anew each time that they are read."""

    def __init__(self, items: Iterable[Any] = ()) -> None:
        self._items = [*map(Packed, items)]

    def extend(self, items: Iterable[Any]) -> None:
        self._items += map(Packed, items)

    def sort(self, key: Callable[[Any], Any]) -> None:
        self._items.sort(key=lambda item: key(item.unpack()))

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, place: int) -> Any:
        return self._items[place].unpack()

    def __iter__(self) -> Iterator[Any]:
        return map(Packed.unpack, self._items)

    def __repr__(self) -> str:
        return f"a list of {len(self):,}"
