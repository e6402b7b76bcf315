"""A suite's own patterns, run on a regular expression engine that has a timeout."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping

from casewright.errors import CasewrightError, Problem
from casewright.privacy.findings import TextSpan

_SPARE_S = 2.0
_S_PER_CHARACTER = 1e-5


class Patterns:
    """The patterns share a time limit, which grows with the text that they read."""

    def __init__(self, patterns: Mapping[str, str]) -> None:
        import regex

        self._compiled = {}
        self._spare_s = _SPARE_S
        problems = []
        for kind, pattern in patterns.items():
            path = ("masking", "patterns", kind)
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,49}", kind):
                hint = "use letters, digits and underscores"
                problems.append(Problem("this cannot name a placeholder", hint, path=path))
            try:
                self._compiled[kind] = regex.compile(pattern)
            except (regex.error, RecursionError) as error:
                problems.append(Problem(f"not a valid regular expression: {error}", path=path))
        if problems:
            raise CasewrightError(problems)

    def find(self, text: str) -> list[TextSpan]:
        spans: list[TextSpan] = []
        for kind, pattern in self._compiled.items():
            allowed = max(self._spare_s, 0) + (len(text) + 100) * _S_PER_CHARACTER
            began = time.thread_time()
            try:
                matches = pattern.finditer(text, timeout=allowed)
                spans += (TextSpan(*match.span(), kind) for match in matches if match[0])
            except TimeoutError:
                hint = "bound its repeats, as in \\w{1,20}, and do not nest them"
                path = ("masking", "patterns", kind)
                raise CasewrightError(
                    Problem("this pattern is too slow", hint, path=path)
                ) from None
            self._spare_s = min(allowed - (time.thread_time() - began), _SPARE_S)
        return spans
