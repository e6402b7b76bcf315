"""Very many cases or trials in little memory: compressed JSON, built into models on demand.

A model takes some kilobytes, and its compressed JSON about a twentieth of that. Up to `PACK_PAST`
items stay a plain list. Each function here takes either, and gives the same answer for both.
"""

from __future__ import annotations

import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING, Annotated, Any, Generic, NamedTuple, TypeVar, overload

from pydantic import WrapSerializer, WrapValidator

T = TypeVar("T")

PACK_PAST = 20_000
_CHUNK_BYTES = 1 << 16
_CHUNKS_KEPT_OPEN = 128


class Codec(NamedTuple, Generic[T]):
    #: To JSON with no spaces between its tokens.
    encode: Callable[[T], bytes]
    decode: Callable[[bytes], T]
    #: The case that an item is, or belongs to.
    name: Callable[[T], str]


class PackedItems(Generic[T]):
    """Items by the order in which they came. It only grows, so views of it never change."""

    def __init__(self, codec: Codec[T]) -> None:
        self.codec = codec
        self.names: list[str] = []
        self._chunks: list[bytes] = []
        self._chunk_of = array("I")
        self._starts = [0]
        self._filling: list[bytes] = []
        self._filled_bytes = 0
        self._open: dict[int, list[bytes]] = {}

    def add(self, item: T, line: bytes | None = None) -> int:
        """Returns its number. `line` saves encoding it, for a caller that already has."""
        line, name, number = line or self.codec.encode(item), self.codec.name(item), len(self.names)
        self.names.append(self.names[-1] if number and self.names[-1] == name else name)
        self._chunk_of.append(len(self._chunks))
        self._filling.append(line)
        self._filled_bytes += len(line)
        if self._filled_bytes >= _CHUNK_BYTES:
            self._chunks.append(zlib.compress(b"\n".join(self._filling), 1))
            self._starts.append(number + 1)
            self._filling, self._filled_bytes = [], 0
        return number

    def copy(self) -> PackedItems[T]:
        """One that can grow apart from this. They share the compressed chunks."""
        other = PackedItems(self.codec)
        vars(other).update({name: copy(value) for name, value in vars(self).items()})
        return other

    def line(self, number: int) -> bytes:
        chunk = self._chunk_of[number]
        lines = self._filling if chunk == len(self._chunks) else self._open.get(chunk)
        if lines is None:
            if len(self._open) >= _CHUNKS_KEPT_OPEN:
                self._open = {}
            lines = self._open[chunk] = zlib.decompress(self._chunks[chunk]).split(b"\n")
        return lines[number - self._starts[chunk]]

    def item(self, number: int) -> T:
        return self.codec.decode(self.line(number))


class Packed(Sequence[T]):
    """Some of a shelf's items, read-only. Each reading builds a new, equal object."""

    def __init__(self, shelf: PackedItems[T], numbers: Iterable[int]) -> None:
        self.shelf, self.numbers = shelf, array("I", numbers)

    def __len__(self) -> int:
        return len(self.numbers)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Packed[T]: ...
    def __getitem__(self, index: int | slice) -> T | Packed[T]:
        if isinstance(index, slice):
            return Packed(self.shelf, self.numbers[index])
        return self.shelf.item(self.numbers[index])

    def __iter__(self) -> Iterator[T]:
        return map(self.shelf.codec.decode, map(self.shelf.line, self.numbers))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | Packed):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return f"<{len(self):,} packed items>"

    def __deepcopy__(self, memo: object) -> Packed[T]:
        return self


def _kept_packed(value: Any, validate: Callable[[Any], Any]) -> Any:
    return value if isinstance(value, Packed) else validate(value)


def _as_list(value: Any, serialise: Callable[[Any], Any]) -> Any:
    return serialise(list(value))


if TYPE_CHECKING:
    Many = Sequence
else:
    #: A field that takes a list, or holds a `Packed` as it is.
    Many = Annotated[list[T], WrapValidator(_kept_packed), WrapSerializer(_as_list)]


def gathered(items: Iterable[T], codec: Codec[T]) -> Sequence[T]:
    """A list, or a `Packed` if there are very many."""
    items = iter(items)
    if len(first := list(islice(items, PACK_PAST + 1))) <= PACK_PAST:
        return first
    shelf, items = PackedItems(codec), chain(iter(first), items)
    del first
    return Packed(shelf, map(shelf.add, items))


def without(items: Sequence[T], unwanted: Callable[[T], object]) -> Sequence[T]:
    """Return the items for which `unwanted` is false."""
    if not isinstance(items, Packed):
        return [item for item in items if not unwanted(item)]
    numbered = zip(items.numbers, items, strict=True)
    return Packed(items.shelf, (number for number, item in numbered if not unwanted(item)))


def changed(items: Sequence[T], change: Callable[[T], T]) -> Sequence[T]:
    """`change` of each item. If it gives every one back as it was, the result is `items` itself."""
    if not isinstance(items, Packed):
        new = list(map(change, items))
        return items if all(a is b for a, b in zip(new, items, strict=True)) else new
    shelf, numbers = items.shelf.copy(), array("I", items.numbers)
    for index, item in enumerate(items):
        if (other := change(item)) is not item:
            numbers[index] = shelf.add(other)
    return items if numbers == items.numbers else Packed(shelf, numbers)


def named(items: Sequence[T], name: str, name_of: Callable[[T], str]) -> list[T]:
    if not isinstance(items, Packed):
        return [item for item in items if name_of(item) == name]
    return [items.shelf.item(n) for n in items.numbers if items.shelf.names[n] == name]


def groups(items: Iterable[T], name_of: Callable[[T], str]) -> Iterator[list[T]]:
    """The items that share each name, in the order in which the names first appear."""
    if not isinstance(items, Packed):
        by_name: dict[str, list[T]] = {}
        for item in items:
            by_name.setdefault(name_of(item), []).append(item)
        return iter(by_name.values())
    names, first = items.shelf.names, dict[str, int]()
    places = [first.setdefault(names[number], len(first)) for number in items.numbers]
    order = sorted(range(len(places)), key=places.__getitem__)
    together = Packed(items.shelf, map(items.numbers.__getitem__, order))
    return (list(own) for _, own in groupby(together, name_of))
