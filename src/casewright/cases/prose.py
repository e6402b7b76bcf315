"""Finding the arguments that are prose: those that a model words differently each time."""

from __future__ import annotations

import re
from collections import Counter

from casewright.runtime.intercept.arguments import is_code, is_prose, names_an_id, words_of

_SEARCHES = frozenset(("query", "queries", "q", "question", "keyword", "keywords", "term", "terms"))
_TEXTS = _SEARCHES | frozenset(
    """body comment comments content description details explanation feedback instruction
    instructions justification memo message note notes prompt rationale reason reasoning request
    subject summary task text thought""".split()  # noqa: SIM905
)
_EXACT = frozenset(
    """address amount category city cmd code command country date day destination expression file
    filter formula label line location method name option origin path pattern period plan price
    priority recipient regex script slot sql state status street time to type url when""".split()  # noqa: SIM905
)
_CONSTANT = re.compile(r"[a-z\d]+([_-][a-z\d]+)+|[A-Z\d]+([ _-][A-Z\d]+)*")
_TIME_WORD = re.compile(
    r"(?i)\b(\w*days?|weeks?|months?|years?|tomorrow|morning|afternoon|evening|noon|every|next)\b"
)
_LONGEST_CHOICE = 5
_MOST_KEPT = 200


class ArgumentValues:
    """The texts that one argument of one tool has been given."""

    def __init__(self, path: str) -> None:
        self._path = path
        #: In how many conversations each text was seen.
        self._seen: Counter[str] = Counter()
        #: The texts that a system prompt holds word for word, as it does a list of options.
        self._prompted: set[str] = set()

    def learn(self, text: str, system_prompt: str) -> None:
        text = text[:2000]
        if len(self._seen) < _MOST_KEPT or text in self._seen:
            self._seen[text] += 1
            if text in system_prompt and re.search(
                rf"(?<!\w){re.escape(text[:100])}(?!\w)", system_prompt
            ):
                self._prompted.add(text)

    def is_prose(self, of_a_read: bool) -> bool:
        """Whether the argument is free text. Ids, amounts, dates, code and choices never are."""
        texts, words = [text for text in self._seen if text.strip()], words_of(self._path)
        if not texts or names_exact_value(self._path):
            return False
        if 4 * sum(map(is_code, texts)) >= len(texts):
            return False
        if of_a_read and words[-1] in _SEARCHES:
            return 2 * sum(is_prose(text, least_words=1) for text in texts) > len(texts)
        if names_free_text(self._path):
            return any(is_prose(text, least_words=2) for text in texts) and not self._is_choice()
        return 2 * sum(map(is_sentence, texts)) > len(texts) and not self._is_choice()

    def _is_choice(self) -> bool:
        texts = list(self._seen)
        if any(len(text.split()) > _LONGEST_CHOICE or text.endswith(".") for text in texts):
            return False
        if all(text in self._prompted or _CONSTANT.fullmatch(text) for text in texts):
            return True
        # Free text keeps coming up new, and in other letter cases. A list is soon used up.
        total, once = self._seen.total(), sum(n == 1 for n in self._seen.values())
        has_variants = len({text.lower() for text in texts}) < len(texts)
        return total >= (4 if len(texts) > 1 else 10) and 10 * once <= total and not has_variants


def names_exact_value(path: str) -> bool:
    """Whether an argument's name rules out prose, as that of an id, an amount or a date does."""
    words = words_of(path)
    return not words or names_an_id(path) or words[-1] in _EXACT


def names_free_text(path: str) -> bool:
    """Whether an argument has one of the usual names for prose, such as `reason`."""
    return not _TEXTS.isdisjoint(words_of(path)[-1:])


def is_sentence(text: str) -> bool:
    """Whether `text` is a sentence, and not a long name or a time in words."""
    words = text.split()
    is_name = 2 * sum(word[0].isupper() for word in words) > len(words)
    is_time = len(words) <= 10 and len(_TIME_WORD.findall(text)) >= 2
    return is_prose(text, least_words=5) and not (is_name or is_time)
