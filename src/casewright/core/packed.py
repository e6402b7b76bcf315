"""The sequence behind `suite.cases` and `report.trials`, which stays small in memory at any size.

A model takes some kilobytes, and its compressed JSON about a twentieth of that. So a store that
grows past `PACK_PAST` items compresses them, and builds each again when it is read.
"""

from __future__ import annotations

import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import TYPE_CHECKING, Annotated, Any, Generic, NamedTuple, TypeVar, overload

from pydantic import WrapSerializer, WrapValidator

T = TypeVar("T")

PACK_PAST = 20_000
_CHUNK_BYTES = 1 << 16
_CHUNKS_KEPT_OPEN = 128
_ITEMS_IN_REPR = 20


class Codec(NamedTuple, Generic[T]):
    """How to store one kind of item as a line of JSON."""

    encode: Callable[[T], bytes]
    decode: Callable[[bytes], T]
    #: The id of the case that an item is, or belongs to.
    name: Callable[[T], str]


class _CompressedItems(Generic[T]):
    """Items as lines of JSON, compressed a chunk at a time."""

    def __init__(self, codec: Codec[T]) -> None:
        self.codec = codec
        self.names: list[str] = []
        self._chunks: list[bytes] = []
        self._chunk_of = array("I")
        self._starts = [0]
        self._filling: list[bytes] = []
        self._filled_bytes = 0
        self._open: dict[int, list[bytes]] = {}

    def append(self, item: T, line: bytes | None = None) -> None:
        line, name = line or self.codec.encode(item), self.codec.name(item)
        if self.names and self.names[-1] == name:
            name = self.names[-1]  # The trials of one case share one string.
        self.names.append(name)
        self._chunk_of.append(len(self._chunks))
        self._filling.append(line)
        self._filled_bytes += len(line)
        if self._filled_bytes >= _CHUNK_BYTES:
            self._chunks.append(zlib.compress(b"\n".join(self._filling), 1))
            self._starts.append(len(self.names))
            self._filling, self._filled_bytes = [], 0

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, number: int) -> T:
        chunk = self._chunk_of[number]
        lines = self._filling if chunk == len(self._chunks) else self._open.get(chunk)
        if lines is None:
            if len(self._open) >= _CHUNKS_KEPT_OPEN:
                self._open = {}
            lines = self._open[chunk] = zlib.decompress(self._chunks[chunk]).split(b"\n")
        return self.codec.decode(lines[number - self._starts[chunk]])


class ItemStore(Generic[T]):
    """Numbers items in the order they are added. Without a codec, it never compresses them."""

    def __init__(self, codec: Codec[T] | None) -> None:
        self.codec = codec
        self.items: list[T] | _CompressedItems[T] = []

    def add(self, item: T, line: bytes | None = None) -> int:
        """Add an item and return its number. Pass `line` if it has been encoded already."""
        if self.codec and isinstance(self.items, list) and len(self.items) >= PACK_PAST:
            compressed = _CompressedItems(self.codec)
            for earlier in self.items:
                compressed.append(earlier)
            self.items = compressed
        if isinstance(self.items, list):
            self.items.append(item)
        else:
            self.items.append(item, line)
        return len(self.items) - 1


class Items(Sequence[T]):
    """A read-only sequence that equals a list of the same items. `+` gives a list."""

    def __init__(self, store: ItemStore[T], numbers: Iterable[int]) -> None:
        self._store, self._numbers = store, array("I", numbers)

    @property
    def _is_packed(self) -> bool:
        return isinstance(self._store.items, _CompressedItems)

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Items[T]: ...
    def __getitem__(self, index: int | slice) -> T | Items[T]:
        if isinstance(index, slice):
            return Items(self._store, self._numbers[index])
        return self._store.items[self._numbers[index]]

    def __iter__(self) -> Iterator[T]:
        return map(self._store.items.__getitem__, self._numbers)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | Items):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __add__(self, other: list[T] | Items[T]) -> list[T]:
        return [*self, *other] if isinstance(other, list | Items) else NotImplemented

    def __radd__(self, other: list[T]) -> list[T]:
        return [*other, *self] if isinstance(other, list) else NotImplemented

    def __repr__(self) -> str:
        shown = [repr(item) for item in self[:_ITEMS_IN_REPR]]
        if more := len(self) - len(shown):
            shown.append(f"... {more:,} more")
        return f"[{', '.join(shown)}]"


def collect_items(items: Iterable[T], codec: Codec[T] | None = None) -> Items[T]:
    """Collect the items, compressing them if there is a codec and they are very many."""
    if isinstance(items, Items):
        return items
    store = ItemStore(codec)
    return Items(store, map(store.add, items))


def _validate(value: Any, validate_list: Callable[[Any], Any]) -> Any:
    if isinstance(value, Items) and value._is_packed:  # Each is validated as it is read.
        return value
    return collect_items(validate_list(value))


def _serialise(value: Any, serialise_list: Callable[[Any], Any]) -> Any:
    return serialise_list(list(value))


if TYPE_CHECKING:
    Many = Sequence
else:
    #: A field that takes a list, and holds it as `Items`.
    Many = Annotated[list[T], WrapValidator(_validate), WrapSerializer(_serialise)]


def without(items: Sequence[T], unwanted: Callable[[T], object]) -> Items[T]:
    """Return the items for which `unwanted` is false."""
    items = collect_items(items)
    numbered = zip(items._numbers, items, strict=True)
    return Items(items._store, (number for number, item in numbered if not unwanted(item)))


def map_items(items: Sequence[T], change: Callable[[T], T]) -> Items[T]:
    """Apply `change` to each item. If that changes none, return the same `Items`."""
    items = collect_items(items)
    for index, item in enumerate(items):
        if (new := change(item)) is not item:
            rest = map(change, items[index + 1 :])
            return collect_items(chain(items[:index], [new], rest), items._store.codec)
    return items


def group_by_case(items: Iterable[T], name_of: Callable[[T], str]) -> Iterator[list[T]]:
    """Group items by their case's id, in the order in which the ids first appear."""
    items = collect_items(items)
    if isinstance(stored := items._store.items, _CompressedItems):
        names = map(stored.names.__getitem__, items._numbers)
    else:
        names = map(name_of, items)
    ranks: dict[str, int] = {}
    rank_at = [ranks.setdefault(name, len(ranks)) for name in names]
    order = sorted(range(len(items)), key=rank_at.__getitem__)
    together = Items(items._store, map(items._numbers.__getitem__, order))
    return (list(group) for _, group in groupby(together, name_of))
