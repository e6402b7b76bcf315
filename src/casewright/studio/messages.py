"""The library's messages, reworded for someone who has no terminal and never sees a suite file.

A `Problem` names its options as data. Text that was stored, or came from a worker, cannot, so the
advice in it is recognised by its words.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from casewright import stored_advice
from casewright.core.check_definition import describe_check
from casewright.errors import Advice, Problem

#: The options that a form offers, by its label. Advice about any other is left out.
OPTION_LABELS = {
    "include_output": "Expect the answers too, and not only the tool calls",
    "keep_failed": "Keep conversations that ended in an error",
    "repetitions": "Times to run each case",
    "allow_unreviewed": "Approve without review",
    "date_order": "Dates such as 01/02/2025",
    "decimal": "Numbers such as 1,500",
    "sheet": "Sheet",
    "known": "Values that its instructions give it",
}
#: What to do here, for advice that names one of these options.
_FOR_OPTIONS: list[tuple[str, Any, str]] = [
    ("judge", ..., "choose a judge under Settings"),
    ("tools", "extend", "open its result, and fetch the missing data"),
    ("allow_unreviewed", True, "review them, and delete or correct those that are rejected"),
    ("allow_pii", True, "choose “Mask it”"),
    ("report", ..., "run the suite first"),
    ("resume", True, "run the suite again"),
]
_GUESSED = "added under `tools`, as a guess to review: "
_PHRASES = {
    stored_advice.REFRESH_BASELINE: "To compare them from now on, set this run as the baseline.",
    stored_advice.ALLOW_REMOVED: "if that is meant, set this run as the baseline",
    stored_advice.REMOVAL_IS_MEANT: "If that is meant, set this run as the baseline.",
    stored_advice.MORE_EXTRA_TRIALS: "Running each case more times would settle it.",
    stored_advice.RETRY_WITH_BASELINE: "a run that has a baseline tries such cases again.",
    stored_advice.LIST_DUPLICATES: "Review shows them side by side",
    stored_advice.SHOW_CONFLICTS: "Review shows them side by side",
    stored_advice.NAME_DECIMAL: "say which mark is decimal under “How to read the files”",
    stored_advice.NAME_DATE_ORDER: "say which under “How to read the files”",
    stored_advice.GIVE_TRACE: "upload its trace with it",
    stored_advice.NAME_A_SIMULATOR: "choose one under Settings",
    stored_advice.EDIT_THE_CHECK: "if the check is wrong now, open the case and change it",
    "refused by the pii check": "refused because of personal data",
    "refused by the conflicting_duplicates check": "refused because cases conflict",
    "as they have allow_pii": "as their data is made up",
    "as it has allow_pii": "as it is made up",
    "if it only reads, list it under `tools.reads`": "if it only looks things up, mark it so",
    f"{_GUESSED}reads: ": "taken to only look things up, unless you mark it otherwise: ",
    f"{_GUESSED}writes: ": "taken to change things, unless you mark it otherwise: ",
    f"{_GUESSED}prose, not matched: ": "taken to be free wording: ",
    "the suite's own keys": "the suite's settings",
    " mutant": " mistake",
}
_KEYS = {
    "tools": "the suite's tools",
    "tools.reads": "the tools that only look things up",
    "tools.writes": "the tools that change things",
    "tools.live": "the setting for tools that always run",
    "tools.ignore": "the arguments that may vary",
    "tools.mode": "the suite's use of tools",
    "expect": "the checks",
    "input": "“Question”",
    "simulate": "a simulated conversation",
    "now": "pinned date",
    "error": "“Undecided”",
    "allow_pii": "“made-up data”",
}
_FOR_ENGINEERS = re.compile(
    r"`(?:casewright|suite|run) [^`]*`|`--[a-z]|`[a-z_.]+: [^`]*`|@casewright\.|pip install"
    r"|\b(?:give|pass|with|without|add|see|use|drop|raise|and|or) --[a-z]|^--[a-z]"
)
_CLAUSE_END = re.compile(r"(; |(?<=\.) (?=[A-Z`]))")
_ID = re.compile(r"(?P<noun>\bcase )?(?P<quote>'?)(?<![\w/.@-])(?P<id>\w(?:[\w.-]*\w)?)(?P=quote)")
#: Around an id that is also an ordinary word, these show that it stands in a list of cases.
_BEFORE_LISTED = re.compile(r"(?:[(\[]|\(in |[:,] |(?:snapshot|calls|reads) of |added to )\Z")
_AFTER_LISTED = re.compile(r"[,;)\]]|\.?\Z|\. | and \d| stays| was | were ")

_case_name: ContextVar[Callable[[str], str | None]] = ContextVar("case_name")


@contextmanager
def naming_cases(name_of_id: Callable[[str], str | None]) -> Iterator[None]:
    """Within the block, messages call a case by its name, where they had its id."""
    token = _case_name.set(name_of_id)
    try:
        yield
    finally:
        _case_name.reset(token)


def sentence(problem: Problem | str) -> str:
    """Word a problem or a stored text as a sentence, with no advice for the command line."""
    if isinstance(problem, str):
        problem = Problem(problem)
    text = str(Problem(problem.message, _in_studio(problem.hint)).worded(_as_label))
    # Whoever mends a line of a file needs its keys and ids as they are written there.
    text = _without_commands(text) if problem.line else _with_names(reworded(text))
    # A name keeps its letter case.
    if re.match(r"[a-z]+[ ,:]", text):
        text = text[0].upper() + text[1:]
    return text if text[-1:] in ".?!" else f"{text}."


def reworded(text: str) -> str:
    """Leave out the advice that no form could follow, and put labels for keys."""
    return re.sub(r"`([a-z_.]+)`", _label_of_key, _without_commands(text))


def _without_commands(text: str) -> str:
    for theirs, ours in _PHRASES.items():
        text = text.replace(theirs, ours)
    for advice in (each for each in stored_advice.ALL if each in text):
        instead = _in_studio(advice)
        text = text.replace(advice, instead) if instead else text.replace(f"; {advice}", "")
    first, *rest = _CLAUSE_END.split(text)
    clauses = zip(rest[::2], rest[1::2], strict=True)
    return first + "".join(end + each for end, each in clauses if not _FOR_ENGINEERS.search(each))


def _in_studio(hint: str) -> str:
    """Return a hint in the forms' words, or nothing if no form could follow it."""
    if not isinstance(hint, Advice) or hint in _PHRASES:
        return hint
    for name, value, instead in _FOR_OPTIONS:
        if name in hint.options and hint.options[name] == value:
            return instead
    is_offered = hint.options and hint.options.keys() <= OPTION_LABELS.keys()
    return hint.worded(_as_label) if is_offered else ""


def _as_label(name: str, value: Any) -> str:
    label = f"“{OPTION_LABELS.get(name) or name.replace('_', ' ')}”"
    is_value = type(value) is int or (type(value) is str and not value.isupper())
    return f"{label} set to {value}" if is_value else label


def _label_of_key(match: re.Match[str]) -> str:
    key = match[1]
    label = describe_check(key).label
    return _KEYS.get(key) or (f"“{label}”" if label else re.sub("[_.]", " ", key))


def _with_names(text: str) -> str:
    if (name_of_id := _case_name.get(None)) is None:
        return text

    def named(match: re.Match[str]) -> str:
        is_word = match["id"].isalpha() or match["id"].isdecimal()
        is_listed = _BEFORE_LISTED.search(text, 0, match.start()) and _AFTER_LISTED.match(
            text, match.end()
        )
        is_case = match["noun"] if match["quote"] else is_listed or not is_word
        name = name_of_id(match["id"]) if is_case else None
        return f"{match['noun'] or ''}“{name}”" if name else match[0]

    return _ID.sub(named, text)
