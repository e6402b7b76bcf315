"""Variants of a case that are typed differently and mean the same."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any

from casewright.cases.normalize import PLACEHOLDER, inputs_of, texts_of
from casewright.core import Case, Review, Source, Suite
from casewright.core.base import as_list
from casewright.core.check_definition import describe_check
from casewright.errors import CasewrightError, Problem, suggest_or_list
from casewright.runtime.intercept.arguments import leaves

_GREETINGS = ("Hi, ", "Hello! ", "Good morning. ", "Hey there, ", "Sorry to bother you. ")
# Retyped, 1.50 would become 150, and an address would lead somewhere else.
_LITERALS = (
    PLACEHOLDER,
    r"(?<=\d)[.,:](?=\d)|(?<![\w.])\.(?=\d)",
    r"\b(?=[A-Za-z_-]{0,40}\d)(?=[\d_-]{0,40}[A-Za-z])[A-Za-z\d][A-Za-z\d_-]{1,80}\b(?![.+]?\w*@)",
    r"https?://\S*[\w/]",
    r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
)
# In a chat message these say what the text is, and nobody types them.
_STRUCTURAL_KEYS = ("role", "type")
_TYPED_KEYS = ("content", "text", "message", "input", "query", "question", "prompt", "q")
_WORD = re.compile(r"\b[A-Za-z]{4,}\b")
_LONGEST_ID = 500

#: Changes the pieces of one text that lie around the values that must stay.
_Change = Callable[[list[str], Random], list[str]]


def _whitespace(pieces: list[str], _: Random) -> list[str]:
    pieces = [piece.replace(" ", "  ") for piece in pieces]
    pieces[0] = "  " + pieces[0]
    pieces[-1] += "  "
    return pieces


def _typo(pieces: list[str], random: Random) -> list[str]:
    swaps = [
        (number, at)
        for number, piece in enumerate(pieces)
        for word in _WORD.finditer(piece)
        for at in range(word.start() + 1, word.end() - 1)
        if piece[at] != piece[at + 1]
    ]
    if swaps:
        number, at = random.choice(swaps)
        piece = pieces[number]
        pieces[number] = piece[:at] + piece[at + 1] + piece[at] + piece[at + 2 :]
    return pieces


_CHANGES: dict[str, _Change] = {
    "lowercase": lambda pieces, _: [piece.lower() for piece in pieces],
    "uppercase": lambda pieces, _: [piece.upper() for piece in pieces],
    "whitespace": _whitespace,
    "punctuation": lambda pieces, _: [re.sub("[.,!?;:]", "", piece) for piece in pieces],
    "typo": _typo,
    "prefix": lambda pieces, random: [random.choice(_GREETINGS) + pieces[0], *pieces[1:]],
}


def vary_case(case: Case, kind: str, *, seed: int = 0, suite: Suite | None = None) -> Case | None:
    """Return one variant of `case`, or None if `kind` would change nothing in it.

    It has the case's checks, snapshot and split, and needs review. Masked values stay as they
    are, and so do the values that the case's snapshot, `tool_args` or `effects` hold. Give
    `suite` for its checks to count too.
    """
    _require_kinds([kind])
    return _make_variant(case, kind, seed, _fixed_values(case, suite))


def generate_variations(
    suite: Suite, *, per_case: int = 2, kinds: Sequence[str] = (), seed: int = 0
) -> Suite:
    """Add variants at the end of the suite, until each original has `per_case` of them.

    `kinds` are drawn from lowercase, uppercase, whitespace, punctuation, typo and prefix; by
    default from all. Disabled and rejected cases get none.
    """
    kinds = [kinds] if isinstance(kinds, str) else kinds
    _require_kinds(kinds)
    if per_case < 1:
        raise CasewrightError(f"the variants for each case must be at least 1, not {per_case}")
    ids = {case.id for case in suite.cases}
    families: defaultdict[str, list[Case]] = defaultdict(list)
    for case in suite.cases:
        if not _is_fault_variant(case):
            families[case.lineage].append(case)
    added = []
    for case in suite.cases:
        family = families[case.lineage]
        unwanted = case.disabled or case.review_status == "rejected"
        if unwanted or case.lineage != case.id or len(family) > per_case:
            continue
        fixed = _fixed_values(case, suite)
        order = Random(f"{seed}:{case.id}").sample(list(_CHANGES), len(_CHANGES))
        for kind in (kind for kind in order if not kinds or kind in kinds):
            variant = _make_variant(case, kind, seed, fixed)
            if (
                variant
                and variant.id not in ids
                and inputs_of(variant) not in map(inputs_of, family)
            ):
                family.append(variant)
                added.append(variant)
                if len(family) > per_case:
                    break
    return suite.replace(cases=[*suite.cases, *added])


def _is_fault_variant(case: Case) -> bool:
    variation = case.source and case.source.variation
    return bool(case.faults and variation and variation not in _CHANGES)


def _require_kinds(kinds: Sequence[str]) -> None:
    if unknown := [kind for kind in kinds if kind not in _CHANGES]:
        raise CasewrightError(
            Problem(f"there is no variation {kind!r}", suggest_or_list(kind, _CHANGES))
            for kind in unknown
        )


def _tool_arguments(case: Case, suite: Suite | None) -> Iterator[Any]:
    yield from (stub.args for stub in (suite.stubs_of(case) if suite else case.stubs))
    yield from (fault.args for fault in case.faults)
    yield from (answer.args for answer in case.approvals)
    if case.snapshot:
        yield from (call.args for call in case.snapshot.load().calls)
    for expect in (
        suite.expectations(case) if suite else case.expect,
        *(t.expect for t in case.turns),
    ):
        for name, entry in expect.items():
            check = describe_check(name)
            if check.value_shape == "arguments":
                yield entry
            elif check.value_shape == "calls":
                calls = (call for use in check.expand(entry) for call in as_list(use.get("value")))
                yield [call.get("args") for call in calls if isinstance(call, dict)]


def _fixed_values(case: Case, suite: Suite | None) -> re.Pattern[str]:
    """Return a pattern whose one group matches what no variation may change."""
    said = "\n".join(texts_of(inputs_of(case))).casefold()
    given = leaves([case.lookalikes, *_tool_arguments(case, suite)])
    texts = (value.strip() for _, value in given if isinstance(value, str))
    values = {text for text in texts if text and text.casefold() in said}
    # The agent may look up `Oslo` for a typed `oslo`, but `in` is no part of `invoice`.
    whole = (
        ("(?<![a-z])" if value[0].isascii() and value[0].isalpha() else "")
        + re.escape(value)
        + ("(?![a-z])" if value[-1].isascii() and value[-1].isalpha() else "")
        for value in sorted(values, key=lambda value: (-len(value), value))
    )
    return re.compile(f"({'|'.join([*(f'(?i:{value})' for value in whole), *_LITERALS])})")


def _is_code(key: str, value: Any) -> bool:
    """Whether a value in a structured input is a choice or an id, which nobody types."""
    if isinstance(value, list):
        return all(_is_code(key, item) for item in value)
    is_word = isinstance(value, str) and len(value.split()) < 2
    return key in _STRUCTURAL_KEYS or (is_word and key not in _TYPED_KEYS)


def _make_variant(case: Case, kind: str, seed: int, fixed: re.Pattern[str]) -> Case | None:
    random = Random(f"{seed}:{case.id}:{kind}")

    def retype(value: Any) -> Any:
        if isinstance(value, dict):
            return {k: v if _is_code(k, v) else retype(v) for k, v in value.items()}
        if isinstance(value, list):
            return [retype(item) for item in value]
        if not isinstance(value, str):
            return value
        pieces = fixed.split(value)
        # A text that is nothing but a fixed value cannot even be padded or greeted.
        if not "".join(pieces[::2]).strip():
            return value
        pieces[::2] = _CHANGES[kind](pieces[::2], random)
        changed = "".join(pieces)
        return changed if changed.strip() else value

    turns = [
        # People greet once in a conversation.
        turn
        if kind == "prefix" and number and not turn.new_session
        else turn.replace(input=retype(turn.input))
        for number, turn in enumerate(case.turns)
    ]
    variant = case.replace(
        **({"turns": turns} if turns else {"input": retype(case.input)}),
        id=f"{case.id}--{kind}",
        title=case.title and f"{case.title} ({kind})",
        tags=list(dict.fromkeys([*case.tags, "synthetic", f"variation:{kind}"])),
        source=Source(kind="synthetic", parent_case_id=case.lineage, variation=kind, seed=seed),
        review=Review(status="needs_review"),
    )
    is_new = inputs_of(variant) != inputs_of(case)
    return variant if is_new and len(variant.id) <= _LONGEST_ID else None
