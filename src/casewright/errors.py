"""Errors and problems as plain data, and helpers for wording them. Front ends add the colour."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

#: Keys and indexes that lead to a value inside a document.
DataPath = tuple[str | int, ...]
#: Words an option for one front end, given its Python name and its value.
OptionWording = Callable[[str, Any], str]

#: The flags that are not named after their Python keyword.
_FLAGS = {
    "ignore": "ignore-column",
    "reads": "read",
    "tables": "table",
    "skip_tables": "skip-table",
    "links": "link",
}


class Advice(str):
    """A hint or message that names options as data, so that each front end can word them.

        Advice("add to it with {}, or replace it with {}", into=..., force=True)

    Each `{}` stands for the next option, given as Python takes it. `...` is any value, and a tuple
    lists alternatives. Advice with no option is about a command. As a `str` it names flags, which
    is how logs and reports store it.
    """

    template: str
    options: dict[str, Any]

    def __new__(cls, template: str, /, **options: Any) -> Advice:
        advice = super().__new__(cls, _fill(template, options, as_flag))
        advice.template, advice.options = template, options
        return advice

    def worded(self, wording: OptionWording) -> str:
        return _fill(self.template, self.options, wording)


def _fill(template: str, options: dict[str, Any], wording: OptionWording) -> str:
    # Not `str.format`, because the template may quote a user's braces.
    text, *rest = template.split("{}", len(options))
    for (name, value), following in zip(options.items(), rest, strict=True):
        choices = value if isinstance(value, tuple) else [value]
        text += " or ".join(wording(name, choice) for choice in choices) + following
    return text


def _advice_to_wire(advice: Advice) -> dict[str, Any]:
    # As Python literals, because JSON has neither `...` nor tuples.
    options = {name: "..." if v is ... else repr(v) for name, v in advice.options.items()}
    return {"template": advice.template, "options": options}


def _advice_from_wire(data: dict[str, Any]) -> Advice:
    from ast import literal_eval

    options = {name: literal_eval(text) for name, text in data["options"].items()}
    return Advice(data["template"], **options)


def as_flag(name: str, value: Any) -> str:
    """Word an option for the command line: `--keep-failed`, `--no-mask`, `--tools live`."""
    flag = _FLAGS.get(name) or name.replace("_", "-")
    if value is False:
        return f"--no-{flag}"
    if value is True or value is ...:
        return f"--{flag}"
    if isinstance(value, dict):
        return " ".join(f"--{flag} {_quoted(key)}={item}" for key, item in value.items())
    if isinstance(value, list):
        return " ".join(f"--{flag} {_quoted(item)}" for item in value)
    return f"--{flag} {value}"


def _quoted(name: str) -> str:
    return f"'{name}'" if re.search(r"[^\w.-]", name) else name


def as_keyword(name: str, value: Any) -> str:
    """Word an option for Python: `keep_failed=True`. A value in capitals is a placeholder."""
    is_placeholder = value is ... or (isinstance(value, str) and value.isupper())
    return f"`{name}={'...' if is_placeholder else repr(value)}`"


class Problem(NamedTuple):
    """One mistake in a user's input: where it is, what it is, and what to do."""

    message: str
    hint: str = ""
    file: str | None = None
    line: int | None = None
    column: int | None = None
    path: DataPath = ()
    #: `unknown-key` points at a key; every other code points at a value.
    code: str = "invalid"

    def under(self, *prefix: str | int) -> Problem:
        """Return the problem as seen from a document that holds this one at `prefix`."""
        return self._replace(path=(*prefix, *self.path))

    @property
    def options(self) -> dict[str, Any]:
        """The options that would mend it, by their Python names."""
        return self.hint.options if isinstance(self.hint, Advice) else {}

    def worded(self, wording: OptionWording) -> Problem:
        """Return the problem with its options in one front end's words."""
        message, hint = (
            text.worded(wording) if isinstance(text, Advice) else text
            for text in (self.message, self.hint)
        )
        return self._replace(message=message, hint=hint)

    def to_data(self) -> dict[str, Any]:
        """Return the problem as `--json` prints it."""
        return self._asdict() | {"path": format_path(self.path)}

    def to_wire(self) -> list[Any]:
        """Return JSON from which another process can rebuild the problem, options included."""
        return [_advice_to_wire(field) if isinstance(field, Advice) else field for field in self]

    @classmethod
    def from_wire(cls, fields: list[Any]) -> Problem:
        problem = cls._make(_advice_from_wire(f) if isinstance(f, dict) else f for f in fields)
        return problem._replace(path=tuple(problem.path))

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        text = f"{self.message}; {self.hint}" if self.hint else self.message
        return ": ".join(part for part in (place, format_path(self.path), text) if part)


class CasewrightError(Exception):
    """A mistake that the user can fix. `problems` lists every one that was found."""

    exit_code = 2

    def __init__(self, problems: str | Problem | Iterable[Problem], hint: str = "") -> None:
        if isinstance(problems, str):
            problems = Problem(problems, hint)
        self.problems = [problems] if isinstance(problems, Problem) else list(problems)
        super().__init__(self.problems)

    def worded(self, wording: OptionWording) -> str:
        """Return a line for each problem, with its options in one front end's words."""
        return "\n".join(str(problem.worded(wording)) for problem in self.problems)

    def __str__(self) -> str:
        return self.worded(as_keyword)


class VersionError(CasewrightError):
    """Approval was refused, or a version is missing or has changed."""

    exit_code = 6


class MissingEvidence(Exception):
    """Raised in a check that lacks what it needs to decide. The check then gives `error`."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during long work. `result` is what had been done, and it has been kept."""

    def __init__(self, result: Any) -> None:
        super().__init__()
        self.result = result


def missing_extra(what: str, extra: str) -> CasewrightError:
    hint = f"in your clone of casewright, run: pip install '.[{extra}]'"
    return CasewrightError(f"{what} needs the `{extra}` extra", hint)


def format_path(path: DataPath) -> str:
    """Format `("cases", 3, "expect")` as `cases[3].expect`."""
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in path).removeprefix(".")


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a did-you-mean for `word`, or nothing if no known word is close."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(word[:200].casefold(), by_folded, n=1)
    return f"did you mean {by_folded[close[0]]!r}?" if close else ""


def suggest_or_list(word: str, known: Iterable[str], most: int = 12) -> str:
    """Return a did-you-mean for `word`, or else a list of the choices."""
    names = sorted(set(known))
    if not names:
        return "there are none"
    more = ", ..." if len(names) > most else ""
    return suggest(word, names) or f"choose from {', '.join(names[:most])}{more}"


def some(names: Sequence[str], most: int = 5) -> str:
    """List the first few names: `a, b and 3 more`."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def count(number: int, noun: str, plural: str = "") -> str:
    """Put a number before its noun: `1 case`, `2 cases`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
