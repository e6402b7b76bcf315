"""Masking everything in one case, trial or value with one mapping.

A first walk learns the personal values, and a second replaces them wherever they appear. Both
are repeated until nothing is found, because a replacement can uncover what stood next to it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

from casewright.errors import DataPath
from casewright.privacy import embedded_json
from casewright.privacy.detection.detectors import views_of
from casewright.privacy.detection.keys import (
    BLANKS,
    depends_on_record,
    is_about_a_thing,
    kind_by_value,
    kind_of_key,
    labels_in,
    names_a_thing,
)
from casewright.privacy.detection.lexicon import places
from casewright.privacy.detection.numbers import MAJOR_CARD, digits_of
from casewright.privacy.detection.phrases import Phrases, caseless, tokens_of
from casewright.privacy.detection.words import PARTICLES
from casewright.privacy.findings import LIKELY_NAME, TextSpan, is_in_a_check, merged
from casewright.privacy.known import KnownValues
from casewright.privacy.origins import GivenValues, is_guessable
from casewright.runtime.intercept.fingerprints import SUFFIX, fingerprint_of

T = TypeVar("T")

_MOST_ROUNDS = 8
_DEEPEST_JSON_IN_TEXT = 140
_CERTAIN = ("email", "ipv4", "ipv6", "iban", "credit_card")
_LONGEST_THING = 60
_LONGEST_KEPT = 500
_MOST_SHARED_KEYS = 20_000
_SMALLEST_CARD = 10**14
_SMALLEST_KNOWN_NUMBER = 10**4
_WORD = re.compile(r"[^\W_]{2,}")
_NAME_FINGERPRINT = re.compile(rf"\[NAME{SUFFIX}\]")
#: Room for a fingerprint and a particle.
_BESIDE = 24
_ALPHANUMERIC = re.compile(r"[^\W_]")


class Rules(Protocol):
    keys: frozenset[str]
    placeholder: re.Pattern[str]
    allowed: Phrases
    #: The plain keys in which no detector finds anything. Every pass adds to them.
    harmless_keys: dict[str, str | None]

    def find(self, text: str, is_key: bool) -> list[TextSpan]: ...


class Replacer(Protocol):
    #: A replacement can stand where the real value stood, and must be left alone from now on.
    lookalike: bool

    def prepare(self, known: KnownValues) -> None: ...

    def of(self, value: str, kind: str) -> str: ...


class MaskingPass:
    """Masks one case, trial or value.

    `kept` are look-alikes and `own` are other values that must stay. `given` is what a case gives
    its agent, which decides how its checks are masked.
    """

    def __init__(
        self,
        rules: Rules,
        replacer: Replacer,
        kept: Iterable[str] = (),
        own: Iterable[str] = (),
        given: GivenValues | None = None,
    ) -> None:
        self._own, self._given_values = tuple(own), given
        #: The values that each replacement stands for, and the replacements that are in a check.
        self._stands_for: dict[str, set[str]] = {}
        self._in_checks: set[str] = set()
        self.found: list[tuple[DataPath, str]] = []
        #: Each value that was replaced, with its kind.
        self.values: set[tuple[str, str]] = set()
        #: Each placeholder or look-alike that was put in, with the real value and its kind.
        self.stand_ins: set[tuple[str, str, str]] = set()
        #: The look-alikes that were given, then those that were made.
        self.kept = dict.fromkeys(kept)
        self._protect_kept()
        self._rules, self._replacer = rules, replacer
        self._detected: dict[str, list[TextSpan]] = {}
        #: The texts in which no detector finds anything, and which hold no JSON.
        self._harmless: set[str] = set()
        self._json: dict[str, list[tuple[int, int, Any]]] = {}
        self._known = KnownValues()
        self._begin_walk(learning=True)
        #: The likely names so far, the products and places, and the names that those disprove.
        self._likely: set[str] = set()
        self._things: set[str] = set()
        self._disproved: set[str] = set()
        #: The texts under no sensitive key, and the towns that these name outside any address.
        self._open_texts: set[str] = set()
        self._open_towns: set[str] = set()

    def run(self, walk: Callable[[MaskingPass, T], T], subject: T) -> T:
        """Mask `subject`. `walk` hands each of its parts to this pass, and reassembles them."""
        for _ in range(_MOST_ROUNDS):
            self._begin_walk(learning=True)
            walk(self, subject)
            if any([self._disprove_names(), self._release_towns()]):
                self._known, self._detected = KnownValues(), {}
                self._begin_walk(learning=True)
                walk(self, subject)
            if not self._known.values:
                break
            self._begin_walk(learning=False)
            self._replacer.prepare(self._known)
            subject = walk(self, subject)
            self._known = KnownValues()
            self._open_texts, self._open_towns = set(), set()
            if self._replacer.lookalike:
                self._protect_kept()
        return subject

    def _begin_walk(self, *, learning: bool) -> None:
        """Start afresh on what a walk works out once for each distinct text and key."""
        self._learning = learning
        #: What is to be replaced in a text, as a key, as prose or under a key of some kind.
        self._spans: dict[tuple[str, bool | str], list[TextSpan]] = {}
        #: The texts that need nothing more, unless they are under a sensitive key.
        self._settled = set(self._harmless) if learning else set()
        #: The keys that stay, and that mean the same in any record, each with its kind.
        self._plain_keys = self._rules.harmless_keys if learning else {}

    def mask(self, value: Any) -> Any:
        """Mask a JSON value that stands alone."""
        return self.run(lambda _, subject: self.value(subject, (), None, "value"), value)

    @property
    def blurs_a_check(self) -> bool:
        """Whether a check now has one placeholder for several values that it told apart."""
        meanings = (self._stands_for[new] for new in self._in_checks)
        return any(len(set(map(tokens_of, values))) > 1 for values in meanings)

    @property
    def replaced(self) -> list[str]:
        """The real values that got a placeholder or a look-alike, in the order they were met."""
        return [value for values in self._stands_for.values() for value in sorted(values)]

    def _disprove_names(self) -> bool:
        """Rule out the likely names that are part of a product's or a place's. True if any is."""
        if not (self._likely and self._things):
            return False
        things = "\n".join(f" {' '.join(tokens_of(thing))} " for thing in self._things)
        new = {name for name in self._likely if f" {' '.join(tokens_of(name))} " in things}
        self._likely -= new
        self._disproved |= new
        return bool(new)

    def _release_towns(self) -> bool:
        """Leave a customer's city alone where it is also one to fly from. True if any is new."""

        def is_open(town: str, text: str) -> bool:
            inside = (text[start:end] for start, end, _ in merged(self._detect(text, False)))
            return text.count(town) > sum(part.count(town) for part in inside)

        new = {
            town
            for town, kind in self._known.values.items()
            if kind == "address" and not digits_of(town) and caseless(town) in places()
            if any(town in text and is_open(town, text) for text in self._open_texts)
        }
        self._open_towns |= new
        return bool(new)

    def _protect_kept(self) -> None:
        # Only between rounds: a look-alike made in this one must not shelter a real value.
        self._kept_before = frozenset(self.kept)
        self._protected = (*self.kept, *self._own)
        self._kept_index: Phrases | None = None

    def value(self, value: Any, path: DataPath, kind: str | None = None, parent: str = "") -> Any:
        """Mask any JSON value. If nothing in it changes, return the same object."""
        if isinstance(value, str):
            if kind:
                return self._mask_whole(value, path, kind)
            if '"' in value:
                return self._mask_text(value, path, None, parent)
            return self._mask_prose(value, path)
        if isinstance(value, dict):
            # A map under `email` is a message, and any address in it shows by its form.
            return self._mask_map(value, path, None if kind == "email" else kind, parent)
        if isinstance(value, (list, tuple)):
            items = [self.value(item, (*path, n), kind, parent) for n, item in enumerate(value)]
            return value if self._learning or items == list(value) else items
        if isinstance(value, (int, float)) and not isinstance(value, bool):
            return self._mask_number(value, path, kind)
        return value

    def label(self, text: str, path: DataPath) -> str:
        """Mask a tag, but only if it is surely personal, because people select by it."""
        is_personal = any(span.kind != "ipv4" for span in self._detect(text, True))
        return self._mask_prose(text, path) if is_personal else text

    def kind_under(self, key: str) -> str | None:
        return kind_of_key(key, self._rules.keys)

    def _mask_map(
        self, value: dict[Any, Any], path: DataPath, kind: str | None, parent: str
    ) -> Any:
        result: dict[Any, Any] = {}
        repeats: dict[str, int] = {}
        plain_keys, settled = self._plain_keys, self._settled
        for key, item in value.items():
            if key in plain_keys or self._is_plain_key(key):
                if (inner := plain_keys[key]) is None:
                    inner = kind
                if not inner and type(item) is str and item in settled:
                    self._open_texts.add(item)
                    result[key] = item
                else:
                    result[key] = self.value(item, (*path, key), inner, key)
                continue
            label = name = str(key)
            inner = self._kind_under_masked(name)
            if spans := self._find(name, is_key=True):
                label, inner = _splice(name, spans, lambda _, kind: f"[{kind.upper()}]"), None
                key = stem = self._replace_spans(name, spans, (*path, label))
                # Two keys may get one placeholder, and neither entry may be lost.
                while not self._learning and (key in result or key in value):
                    repeats[stem] = repeats.get(stem, 1) + 1
                    key = f"{stem}#{repeats[stem]}"
            elif not depends_on_record(name):
                inner = kind if inner is None else inner
                result[key] = self.value(item, (*path, name), inner, name)
                continue
            if inner is None:
                inner = (kind_by_value(label, value, parent) if label in value else None) or kind
            is_short_text = isinstance(item, str) and len(item) <= _LONGEST_THING
            may_be_a_thing = is_short_text and not inner and name in value
            if may_be_a_thing and (is_about_a_thing(name) or names_a_thing(name, value, parent)):
                self._things.add(item)
            labels = labels_in(value, name)
            if isinstance(labels, list) and isinstance(item, list):
                result[key] = self._mask_rows(item, labels, (*path, label), inner)
                continue
            if isinstance(labels, str):
                inner = self.kind_under(labels) or inner
            result[key] = self.value(item, (*path, label), inner, name)
        return value if self._learning or result == value else result

    def _is_plain_key(self, key: Any) -> bool:
        harmless = self._rules.harmless_keys
        if key not in harmless:
            if type(key) is not str or depends_on_record(key) or self._detect(key, True):
                return False
            if len(harmless) >= _MOST_SHARED_KEYS:
                return False
            harmless[key] = self._kind_under_masked(key)
        if not self._learning and self._known.find(key, is_key=True):
            return False
        self._plain_keys[key] = harmless[key]
        return True

    def _kind_under_masked(self, key: str) -> str | None:
        return self.kind_under(self._rules.placeholder.sub("", key) if "[" in key else key)

    def _mask_rows(
        self, rows: list[Any], columns: list[str], path: DataPath, kind: str | None
    ) -> Any:
        """Mask a table, using each column's name as the key of its cells."""
        kinds = [self.kind_under(column) or kind for column in columns]

        def cells(row: list[Any], n: int) -> Iterator[Any]:
            record = dict(zip(columns, row, strict=True))
            for at, cell in enumerate(row):
                inner = kinds[at] or kind_by_value(columns[at], record, "")
                yield self.value(cell, (*path, n, at), inner)

        return [
            list(cells(row, n))
            if isinstance(row, list) and len(row) == len(kinds)
            else self.value(row, (*path, n), kind)
            for n, row in enumerate(rows)
        ]

    def _mask_number(self, number: float, path: DataPath, kind: str | None) -> Any:
        smallest = _SMALLEST_CARD if self._learning else _SMALLEST_KNOWN_NUMBER
        if not kind and (abs(number) < smallest or number % 1):
            return number
        if abs(number) >= 10**100:
            return number
        text = str(number if number % 1 else int(number))
        if kind:
            new = self._mask_whole(text, path, kind)
        elif self._learning and not MAJOR_CARD.fullmatch(text):
            return number
        else:
            spans = self._find(text) if MAJOR_CARD.fullmatch(text) else self._known_in(text)
            new = self._replace_spans(text, spans, path)
        if new == text:
            return number
        if not (self._replacer.lookalike and re.fullmatch(r"-?\d+(\.\d+)?", new)):
            return new
        fake = type(number)(new)
        self.kept[written := str(fake if fake % 1 else int(fake))] = None
        if written != new:
            self.stand_ins.add((written, text, kind or "sensitive_field"))
        return fake

    def _known_in(self, text: str) -> list[TextSpan]:
        return self._unprotected(text, merged(self._known.find(text)))

    def _mask_whole(self, text: str, path: DataPath, kind: str) -> str:
        """Mask the whole of a value under a sensitive key, whatever it looks like."""
        core = text.strip()
        if core.lower() in BLANKS:
            return text
        parts = self._json_in(core, path) if core[:1] in "{[" else []
        if [(start, end) for start, end, _ in parts] == [(0, len(core))]:
            return self._mask_text(text, path, kind, "")
        if (spans := self._spans.get((text, kind))) is None:
            spans = self._spans[text, kind] = self._find_whole(text, core, kind)
        return self._replace_spans(text, spans, path)

    def _find_whole(self, text: str, core: str, kind: str) -> list[TextSpan]:
        if self._is_kept(core):
            return []
        inside = self._detect(core, False)
        whole = (s.kind for s in inside if s.end - s.start == len(core) and s.kind in _CERTAIN)
        start = len(text) - len(text.lstrip())
        spans = self._unprotected(text, [TextSpan(start, start + len(core), next(whole, kind))])
        if self._learning and spans:
            self._learn(text, spans)
            self._learn(core, self._unprotected(core, inside))
        return spans

    def _json_in(self, text: str, path: DataPath) -> list[tuple[int, int, Any]]:
        if '"' not in text or len(path) > _DEEPEST_JSON_IN_TEXT:
            return []
        if text not in self._json:
            self._json[text] = embedded_json.find_json(text)
        return self._json[text]

    def _mask_text(self, text: str, path: DataPath, kind: str | None, parent: str) -> str:
        if not (parts := self._json_in(text, path)):
            return self._mask_prose(text, path)
        pieces, done = [], 0
        for start, end, old in parts:
            new = self.value(old, path, kind, parent)
            source = text[start:end]
            pieces.append(self._mask_prose(text[done:start], path))
            pieces.append(source if new is old else embedded_json.patch(source, old, new))
            done = end
        return "".join(pieces) + self._mask_prose(text[done:], path)

    def _mask_prose(self, text: str, path: DataPath) -> str:
        self._open_texts.add(text)
        if text in self._settled:
            return text
        if spans := self._find(text):
            return self._replace_spans(text, spans, path)
        if '"' not in text:
            self._settled.add(text)
            if self._learning and not self._detected[text]:
                self._harmless.add(text)
        return text

    def replacements(self, text: str, path: DataPath) -> list[tuple[TextSpan, str]]:
        """Return each span with its replacement, for a caller that has to escape it."""
        spans = self._find(text)
        return [(s, self._replace(text[s.start : s.end], s.kind, path)) for s in spans]

    def _detect(self, text: str, is_key: bool) -> list[TextSpan]:
        if is_key:
            return self._rules.find(text, True)
        if (spans := self._detected.get(text)) is None:
            spans = self._rules.find(text, False)
            spans = self._detected[text] = spans and list(self._confirmed(text, spans))
        return spans

    def _confirmed(self, text: str, spans: list[TextSpan]) -> Iterator[TextSpan]:
        for span in spans:
            if span.kind != LIKELY_NAME:
                yield span
            elif (name := text[span.start : span.end]) not in self._disproved:
                self._likely.add(name)
                yield TextSpan(span.start, span.end, "name")

    def _find(self, text: str, is_key: bool = False) -> list[TextSpan]:
        """Return the spans to replace in `text`. While learning, note them and return none."""
        if (found := self._spans.get((text, is_key))) is not None:
            return found
        spans = self._detect(text, is_key)
        if not self._learning:
            spans = spans + self._known.find(text, is_key)
        found = spans and merged(self._unprotected(text, spans))
        if self._learning and found:
            self._learn(text, found)
            found = []
        self._spans[text, is_key] = found
        return found

    def _learn(self, text: str, spans: list[TextSpan]) -> None:
        for start, end, kind in spans:
            value = text[start:end]
            # Or the words of a placeholder would be learnt as somebody's name.
            self._known.learn(self._rules.placeholder.sub(",", value), kind)

    def _unprotected(self, text: str, spans: list[TextSpan]) -> list[TextSpan]:
        """Keep the spans that hold more than placeholders, look-alikes and allowed values."""
        if self._open_towns:
            towns = self._open_towns
            spans = [s for s in spans if s.kind != "address" or text[s.start : s.end] not in towns]
        if self._kept_before:
            # One that is glued to a letter is not a run of whole tokens, so the index misses it.
            spans = [span for span in spans if not self._is_kept(text[span.start : span.end])]
        if not spans:
            return spans
        rest = text
        if self._protected or self._rules.allowed or "[" in text:
            if self._kept_index is None:
                self._kept_index = Phrases(dict.fromkeys(map(tokens_of, self._protected), ""))
            safe = [TextSpan(*match.span(), "") for match in self._rules.placeholder.finditer(text)]
            for view in views_of(text):
                safe += self._rules.allowed.find(view)
                safe += self._kept_index.find(view, len(view))
            rest = _splice(text, merged(safe), lambda value, _: " " * len(value))
        return [
            span
            for span in spans
            if _ALPHANUMERIC.search(rest, span.start, span.end)
            and not (span.kind == "name" and _is_masked_word_by_word(text, rest, span))
        ]

    def _is_kept(self, value: str) -> bool:
        return len(value) < _LONGEST_KEPT and value in self._kept_before

    def _replace_spans(self, text: str, spans: list[TextSpan], path: DataPath) -> str:
        if self._learning:
            return text
        return _splice(text, spans, lambda value, kind: self._replace(value, kind, path))

    def _replace(self, value: str, kind: str, path: DataPath) -> str:
        self.found.append((path, kind))
        self.values.add((value, kind))
        if own := self._as_agents_own(value, kind, path):
            return own
        in_a_stub = (
            path[:1] in (("stubs",), ("faults",), ("approvals",))
            and path[2:3] == ("args",)
            and not is_guessable(value, kind)
        )
        if self._given_values is None or not (in_a_stub or is_in_a_check(path)):
            return self._stand_in(value, kind)
        if not self._given_values.holds(value, kind, self._known):
            return fingerprint_of(value, kind)
        if kind == "name" and not all(map(self._is_given, self._words_in(value))):
            return self._word_by_word(value, self._replace_word)
        new = self._stand_in(value, kind)
        self._in_checks.add(new)
        return new

    def _as_agents_own(self, value: str, kind: str, path: DataPath) -> str | None:
        """Return the fingerprint of a value, or of a name's words, that only the agent knows."""
        if not (given := self._given_values):
            return None
        in_a_call = path[:2] == ("snapshot", "calls") and path[3:4] == ("args",)
        is_matched = in_a_call or is_in_a_check(path)
        words = self._words_in(value) if kind == "name" else []
        # One word of a name is easily guessed, so it gets a fingerprint only where it must.
        if not is_matched and (path[:1] != ("snapshot",) or len(words) == 1):
            return None
        if given.is_agents_own(value, kind, self._known):
            return fingerprint_of(value, kind)
        own = {w for w in words if w not in PARTICLES and given.is_agents_own(w, kind, self._known)}
        if not own:
            return None
        return self._word_by_word(
            value, lambda w: fingerprint_of(w, kind) if w in own else self._replace_word(w)
        )

    def _words_in(self, name: str) -> list[str]:
        return _WORD.findall(self._rules.placeholder.sub(",", name))

    def _word_by_word(self, name: str, replace: Callable[[str], str]) -> str:
        """Replace each word of a name. Placeholders stay, and so do particles between words."""

        def new(word: re.Match[str]) -> str:
            is_inside = word.start() > 0 and word.end() < len(word.string)
            return word[0] if is_inside and word[0] in PARTICLES else replace(word[0])

        pieces = re.split(f"({self._rules.placeholder.pattern})", name)
        pieces[::2] = (_WORD.sub(new, piece) for piece in pieces[::2])
        return "".join(pieces)

    def _is_given(self, word: str) -> bool:
        return bool(self._given_values and self._given_values.holds(word, "name", self._known))

    def _replace_word(self, word: str) -> str:
        """Replace one word of a name of which the agent is given only a part."""
        if self._is_given(word):
            return self._stand_in(word, "name")
        return word if word in PARTICLES else fingerprint_of(word, "name")

    def _stand_in(self, value: str, kind: str) -> str:
        new = self._replacer.of(value, kind)
        self._stands_for.setdefault(new, set()).add(value)
        self.stand_ins.add((new, value, kind))
        if self._replacer.lookalike:
            self.kept[new] = None
        return new


def _is_masked_word_by_word(text: str, rest: str, name: TextSpan) -> bool:
    """Whether only initials and particles are left of a name that has a word's fingerprint.

    The agent knows those by itself, so they must stay. `rest` is `text` without what is masked.
    """
    near = max(name.start - _BESIDE, 0), name.end + _BESIDE
    return bool(_NAME_FINGERPRINT.search(text, *near)) and all(
        word in PARTICLES or (len(word) == 1 and word.lower() != word.upper())
        for word in re.findall(r"[^\W_]+", rest[name.start : name.end])
    )


def _splice(text: str, spans: list[TextSpan], replace: Callable[[str, str], str]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end, kind in spans:
        pieces += text[done:start], replace(text[start:end], kind)
        done = end
    return "".join(pieces) + text[done:]
