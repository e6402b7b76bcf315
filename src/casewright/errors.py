"""What went wrong, as plain data. Only front ends add colour."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

#: Keys and indexes that lead to a value inside a document.
DataPath = tuple[str | int, ...]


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
        """The same problem, seen from a document that holds this one at `prefix`."""
        return self._replace(path=(*prefix, *self.path))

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

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class VersionError(CasewrightError):
    """Approval was refused, or a version is missing or has changed."""

    exit_code = 6


class MissingEvidence(Exception):
    """A check asked a trace for something that was not recorded. The check gives `error`."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during long work. `result` is what had been done, and it has been kept."""

    def __init__(self, result: Any) -> None:
        super().__init__()
        self.result = result


def missing_extra(what: str, extra: str) -> CasewrightError:
    hint = f"install it with: pip install 'casewright[{extra}]'"
    return CasewrightError(f"{what} needs the `{extra}` extra", hint)


def format_path(path: DataPath) -> str:
    """`("cases", 3, "expect")` as `cases[3].expect`."""
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in path).removeprefix(".")


def suggest(word: str, known: Iterable[str]) -> str:
    """A did-you-mean for `word`, or nothing if no known word is close."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(word[:200].casefold(), by_folded, n=1)
    return f"did you mean {by_folded[close[0]]!r}?" if close else ""


def suggest_or_list(word: str, known: Iterable[str], most: int = 12) -> str:
    """A did-you-mean, else the choices."""
    names = sorted(set(known))
    if not names:
        return "there are none"
    more = ", ..." if len(names) > most else ""
    return suggest(word, names) or f"choose from {', '.join(names[:most])}{more}"


def some(names: Sequence[str], most: int = 5) -> str:
    """`a, b and 3 more`."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def count(number: int, noun: str, plural: str = "") -> str:
    """`1 case`, `2 cases`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
