"""A run's trials by their position in it."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Mapping, Sequence

from casewright.core import packed
from casewright.core.packed import Packed, PackedItems
from casewright.core.trial import TRIALS, Trial


class NumberedTrials(Mapping[int, Trial]):
    """They come in any order, and are read in the order of their positions."""

    def __init__(self) -> None:
        #: Until there are very many. Then all are on the shelf.
        self._plain: dict[int, Trial] = {}
        self._shelf: PackedItems[Trial] | None = None
        #: For each position, its number on the shelf, or -1.
        self._numbers = array("q")
        self._length = 0

    def put(self, position: int, trial: Trial, line: bytes | None = None) -> None:
        """`line` is the trial as `TRIALS` encodes it, if that is at hand."""
        self._length += position not in self
        if self._shelf is not None:
            self._shelve(self._shelf, position, trial, line)
            return
        self._plain[position] = trial
        if self._length > packed.PACK_PAST:
            shelf = PackedItems(TRIALS)
            for early in sorted(self._plain):
                self._shelve(shelf, early, self._plain[early], None)
            self._shelf, self._plain = shelf, {}

    def _shelve(
        self, shelf: PackedItems[Trial], position: int, trial: Trial, line: bytes | None
    ) -> None:
        self._numbers.extend([-1] * (position + 1 - len(self._numbers)))
        self._numbers[position] = shelf.add(trial, line)

    def in_order(self) -> Sequence[Trial]:
        if self._shelf is None:
            return [self._plain[position] for position in self]
        return Packed(self._shelf, (number for number in self._numbers if number >= 0))

    def __contains__(self, position: object) -> bool:
        if self._shelf is None or not isinstance(position, int):
            return position in self._plain
        return 0 <= position < len(self._numbers) and self._numbers[position] >= 0

    def __getitem__(self, position: int) -> Trial:
        if self._shelf is None or position not in self:
            return self._plain[position]
        return self._shelf.item(self._numbers[position])

    def __iter__(self) -> Iterator[int]:
        if self._shelf is None:
            return iter(sorted(self._plain))
        return (position for position, number in enumerate(self._numbers) if number >= 0)

    def __len__(self) -> int:
        return self._length
