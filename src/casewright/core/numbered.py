"""A run's trials by their position in it."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Mapping, Sequence

from casewright.core.packed import Items, ItemStore
from casewright.core.trial import TRIALS, Trial

_ABSENT = -1


class NumberedTrials(Mapping[int, Trial]):
    """Trials that arrive in any order, and are read in the order of their positions."""

    def __init__(self) -> None:
        self._store = ItemStore(TRIALS)
        #: For each position, its trial's number in the store.
        self._numbers = array("q")
        self._length = 0

    def put(self, position: int, trial: Trial, line: bytes | None = None) -> None:
        """Set the trial at a position. Pass `line` if `TRIALS` has encoded it already."""
        while len(self._numbers) <= position:
            self._numbers.append(_ABSENT)
        self._length += self._numbers[position] == _ABSENT
        self._numbers[position] = self._store.add(trial, line)

    def in_order(self) -> Sequence[Trial]:
        return Items(self._store, (number for number in self._numbers if number != _ABSENT))

    def __contains__(self, position: object) -> bool:
        if not (isinstance(position, int) and 0 <= position < len(self._numbers)):
            return False
        return self._numbers[position] != _ABSENT

    def __getitem__(self, position: int) -> Trial:
        if position not in self:
            raise KeyError(position)
        return self._store.items[self._numbers[position]]

    def __iter__(self) -> Iterator[int]:
        return (position for position, number in enumerate(self._numbers) if number != _ABSENT)

    def __len__(self) -> int:
        return self._length
