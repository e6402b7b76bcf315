"""Finding the calls that replay refused only because of their wording."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from casewright.cases.prose import is_sentence, names_exact_value, names_free_text
from casewright.checks.grounding.states import StatedText
from casewright.core import Call, Case, RecordedCall, Trial
from casewright.files.json_text import as_text
from casewright.runtime.intercept.arguments import (
    canonical_json,
    is_code,
    is_prose,
    leaves,
    significant_args,
    words_of,
)
from casewright.runtime.intercept.policy import ToolPolicy

_PAGE_SIZES = frozenset(
    ("k", "limit", "maxresults", "nresults", "numresults", "pagesize", "perpage", "topk", "topn")
)
#: Conversion does not go by these names, as one recording cannot show that they hold free text.
_LIKELY_TEXTS = frozenset(
    ("answer", "complaint", "headline", "problem", "remark", "remarks", "reply", "title", "why")
)
_FIGURE = re.compile(r"[\w.+-]+@[\w.-]*\w|[\w-]*\d(?:[\w.,:/-]*\w)?")
_CONTENT_WORD = re.compile(r"[^\W\d_]{4,}")
_LONGEST_CHOICE = 5


class Rewording(NamedTuple):
    """One argument of a call, beside its recording's. A text is empty if it was left out."""

    case: Case
    tool: str
    path: str
    is_read: bool
    recorded: str
    given: str


def refused_calls(trial: Trial) -> list[Call]:
    return [call for call in trial.trace.seen_calls if call.unrecorded] if trial.trace else []


def is_read(call: Call, policy: ToolPolicy) -> bool:
    return policy.kind_of(call.name, call.kind, call.args) == "read"


def rewordings_in(
    trial: Trial, case: Case, trials: Sequence[Trial], policy: ToolPolicy
) -> list[Rewording]:
    """Return what may be a trial's rewordings: none, if it made a write that is plainly wrong."""
    found: list[Rewording] = []
    for call in refused_calls(trial):
        own = _rewordings_of(call, case, trials, policy)
        if not is_read(call, policy) and (not own or _is_one_too_many(call, trial, case)):
            return []
        found += own
    return found


def _is_one_too_many(write: Call, trial: Trial, case: Case) -> bool:
    calls = trial.trace.seen_calls if trial.trace else []
    made = sum(call.name == write.name and call.replayed for call in calls)
    return made >= len(recordings_of(write.name, case))


def _rewordings_of(
    call: Call, case: Case, trials: Sequence[Trial], policy: ToolPolicy
) -> list[Rewording]:
    """Compare a call with the closest recording from which it differs in no exact value."""
    if call.args is None or not case.snapshot or not policy.kind_of(call.name, call.kind):
        return []
    reads, ignored = is_read(call, policy), policy.ignore.get(call.name, ())
    defaults = _constant_arguments(call, trials) if reads else call.defaults or {}
    given, candidates = significant_args(call.args, defaults, ignored), []
    for recording in recordings_of(call.name, case):
        recorded = significant_args(recording.args, defaults, ignored)
        paths = dict.fromkeys(path for args in (recorded, given) for path, _ in leaves(args))
        differing = [path for path in paths if text_at(recorded, path) != text_at(given, path)]
        rest = [significant_args(args, {}, differing) for args in (recorded, given)]
        if canonical_json(rest[0]) == canonical_json(rest[1]):
            # `1` and `1.0` read differently, and match all the same.
            differing = [path for path in differing if _counts(path, differing, recorded, given)]
            is_choice = not set(differing).isdisjoint(call.choices or ())
            if not is_choice and all(_may_vary(p, recorded, given, reads) for p in differing):
                candidates.append(
                    [
                        Rewording(
                            case, call.name, p, reads, text_at(recorded, p), text_at(given, p)
                        )
                        for p in differing
                    ]
                )
    return min(candidates, key=len, default=[])


def recordings_of(tool: str, case: Case) -> list[RecordedCall]:
    calls = case.snapshot.load().calls if case.snapshot else []
    return [call for call in calls if call.tool == tool]


def text_at(args: Any, path: str) -> str:
    return "\n".join(str(value) for at, value in leaves(args) if at == path)


def is_page_size(path: str) -> bool:
    return "".join(words_of(path.rpartition(".")[2])) in _PAGE_SIZES


def holds_own_figure(args: dict[str, Any], path: str) -> bool:
    """Return whether a text has an id, an amount or a date that no other argument has too."""
    others = (str(v) for at, v in leaves(args) if at != path and not is_prose(v))
    pinned = StatedText(" ; ".join(others))
    return not all(map(pinned.state, _FIGURE.findall(text_at(args, path))))


def is_free_text(rewordings: Sequence[Rewording], in_other_cases: Collection[str]) -> bool:
    """Return whether the texts that one argument got are free wording, and not from a list."""
    path = rewordings[0].path
    texts = {text for each in rewordings for text in (each.recorded, each.given) if text}
    long = [t for t in texts if len(t.split()) > _LONGEST_CHOICE or t.endswith((".", "!", "?"))]
    if not (names_free_text(path) or words_of(path)[-1] in _LIKELY_TEXTS):
        return bool(long) and 2 * sum(map(is_sentence, texts)) > len(texts)
    if any(is_prose(text, least_words=2) for text in long):
        return True
    # Short phrases are an agent's own if they keep changing, and echo their conversation.
    new = {each.given: each for each in rewordings if each.given}
    echoes = sum(map(_echoes_its_case, new.values()))
    is_phrase = any(is_prose(text, least_words=2) for text in texts)
    is_listed = any(text in in_other_cases for text in new)
    return is_phrase and not is_listed and len(texts) > 2 and 2 * echoes > len(new)


def _echoes_its_case(rewording: Rewording) -> bool:
    said = " ".join([rewording.recorded, *(as_text(t.input) for t in rewording.case.script)])
    stems = [{w[:5] for w in _CONTENT_WORD.findall(t.lower())} for t in (said, rewording.given)]
    return bool(stems[0] & stems[1])


def _counts(path: str, paths: list[str], recorded: dict[str, Any], given: dict[str, Any]) -> bool:
    others = [other for other in paths if other != path]
    one, other = (canonical_json(significant_args(args, {}, others)) for args in (recorded, given))
    return one != other


def _may_vary(path: str, recorded: dict[str, Any], given: dict[str, Any], reads: bool) -> bool:
    if reads and is_page_size(path):
        return True
    values = [value for args in (recorded, given) for at, value in leaves(args) if at == path]
    if names_exact_value(path) or not all(isinstance(v, str) and not is_code(v) for v in values):
        return False
    if not reads:
        return not holds_own_figure(recorded, path)
    asked, found = (set(_FIGURE.findall(text_at(args, path))) for args in (given, recorded))
    return asked == found or not (asked and found)


def _constant_arguments(call: Call, trials: Sequence[Trial]) -> dict[str, Any]:
    """Guess a read's defaults, which its trace lacks: the arguments that never change."""
    calls = [c for t in trials if t.trace for c in t.trace.seen_calls if c.name == call.name]
    return {
        name: value
        for name, value in (call.args or {}).items()
        if all((other.args or {}).get(name) == value for other in calls)
    }
