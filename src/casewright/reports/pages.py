"""The templates and styles that the HTML report and the studio share."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from casewright.core import Call, CheckResult
from casewright.errors import count
from casewright.reports import wording
from casewright.reports.run_view import WORST_FIRST
from casewright.reports.text import one_line, visible

_THINNEST_BAR = 3


class Bar(NamedTuple):
    #: Both in percent of the time from a turn's first call to the end of its last.
    start: float
    width: float
    ms: float


def asset(name: str) -> str:
    return (files("casewright.reports") / "templates" / name).read_text(encoding="utf-8")


def environment(*loaders: BaseLoader) -> Environment:
    """Return a Jinja environment that escapes every value. `loaders` come before our templates."""
    pages = Environment(
        loader=ChoiceLoader([*loaders, PackageLoader("casewright.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        advice=str,  # The studio rewords it.
        arguments=_arguments,
        causes=wording.causes_of,
        counted=count,
        critical=wording.is_critical_failure,
        dollars=wording.dollars,
        duration=wording.duration,
        line=one_line,
        moment=wording.moment,
        path_against=_path_against,
        percent=wording.percent,
        refusal=wording.refusal_of,
        sentence=_sentence,
        spent=wording.spent_on,
        text=_text,
        ticked=_ticked,
        unpacked=_unpacked,
        usage=wording.usage_of,
        with_bars=_with_bars,
        worst_first=_worst_first,
    )
    return pages


def _text(value: Any, most: int = 8000) -> str:
    return visible(wording.as_text(value, most, indent=2).replace("\r\n", "\n"))


def _sentence(text: str) -> str:
    text = one_line(text, 1000).removesuffix(".")
    return f"{text[:1].upper()}{text[1:]}."


def _ticked(text: str) -> Markup:
    """Show as code what our messages put between backticks."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _unpacked(result: Any) -> Any:
    """Parse a result that is JSON in a string, as many tools return it."""
    if isinstance(result, str) and result.startswith(("{", "[")) and len(result) < 100_000:
        with suppress(ValueError, RecursionError):
            return json.loads(result)
    return result


def _arguments(args: dict[str, Any] | None, width: int = 140) -> str:
    pairs = (
        f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in (args or {}).items()
    )
    return one_line(", ".join(pairs), width)


def _worst_first(checks: Sequence[CheckResult]) -> list[CheckResult]:
    return sorted(checks, key=lambda check: (WORST_FIRST.index(check.status), check.diverged))


def _with_bars(calls: Sequence[Call]) -> list[tuple[Call, Bar | None]]:
    spans = [
        None if call.start_ms is None or call.end_ms is None else (call.start_ms, call.end_ms)
        for call in calls
    ]
    times = [time for span in spans if span for time in span]
    first = min(times, default=0)
    whole = max(times, default=0) - first

    def bar(start: float, end: float) -> Bar:
        width = max(_THINNEST_BAR, 100 * (end - start) / whole) if whole else 100
        left = min(100 - width, 100 * (start - first) / whole) if whole else 0
        return Bar(round(left, 1), round(width, 1), end - start)

    return [(call, span and bar(*span)) for call, span in zip(calls, spans, strict=True)]


def _path_against(path: Sequence[str], other: Sequence[str]) -> list[tuple[str, bool]]:
    """Pair each tool's name with whether the other path has that call too."""
    blocks = SequenceMatcher(None, path, other).get_matching_blocks()
    shared = {block.a + step for block in blocks for step in range(block.size)}
    return [(name, index in shared) for index, name in enumerate(path)]
