"""Deciding whether a write may have changed what a read returns.

The answer is yes, unless the two calls show that they are about different things.
"""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any

from casewright.runtime.intercept.arguments import is_prose, leaves, names_an_id, words_of
from casewright.runtime.values import parse_if_structured

_PARTIES = ("to", "from", "target", "source", "recipient", "payee")
_TOKEN = re.compile(r"[\w@+-]+(?:\.[\w-]+)*")


class Footprint:
    """What one call names. `args` are those that decide a match.

    A shared id settles most questions, so all else is worked out only on request.
    """

    def __init__(
        self, tool: str, args: Any, result: Any = None, has_arguments: bool = True
    ) -> None:
        self._tool, self._given, self._has_arguments = tool, result, has_arguments
        self._arguments = list(leaves(args))
        #: The ids among its arguments, by the argument's name.
        self.ids: dict[str, set[str]] = {}
        self.id_values: set[str] = set()
        for path, value in self._arguments:
            has_digit = isinstance(value, str) and any(map(str.isdigit, value))
            if (has_digit and _TOKEN.fullmatch(value)) or names_an_id(path):
                self.ids.setdefault(path.rpartition(".")[2], set()).add(id := str(value).lower())
                self.id_values.add(id)

    @cached_property
    def _result(self) -> Any:
        return parse_if_structured(self._given)

    @cached_property
    def mentions(self) -> set[str]:
        """Every word and id in its arguments and its result."""
        texts = [str(value) for _, value in (*leaves(self._result), *self._arguments)]
        return set(_TOKEN.findall(" ".join(texts).lower()))

    @cached_property
    def subjects(self) -> set[str]:
        return {word.removesuffix("s") for word in words_of(self._tool)[1:]}

    @property
    def is_empty(self) -> bool:
        return self._result in (None, "")

    @cached_property
    def has_parties(self) -> bool:
        """Whether it names a second party, as a transfer does, and not always by its id."""
        return any(word in _PARTIES for path, _ in self._arguments for word in words_of(path))

    @cached_property
    def is_article(self) -> bool:
        """Whether it asked for something, and got mostly running text, as a help article is."""
        found = [value for _, value in leaves(self._result)]
        prose = sum(len(value) for value in found if is_prose(value, least_words=5))
        return self._has_arguments and 2 * prose > sum(len(str(value)) for value in found)


def may_change(write: Footprint, read: Footprint) -> bool:
    if read.ids and not write.ids.keys() & read.ids.keys():
        return True
    if read.id_values & write.mentions or write.id_values & read.mentions:
        return True
    if write.ids.keys() & read.ids.keys():  # Another order, or another customer.
        return write.has_parties
    if write.subjects & read.subjects:
        return True
    return not (read.is_empty or read.is_article)
