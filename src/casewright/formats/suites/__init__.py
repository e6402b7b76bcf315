"""Other tools' suites, to ours and back. To add a format, write a module and list it in `FORMATS`.

A module has `recognise(file)` and `read(file)`. If it has `spell_header(cells)`, its CSV header is
found in any letter case, and below a title. One that is also written has `write(suite, cases,
path)`, `SUFFIXES` and `HOLDS_TURNS`, and may have `remarks(text)`.

`--help` reads this table, so import nothing heavy here.
"""

from __future__ import annotations

from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from casewright.errors import CasewrightError, suggest_or_list


class SuiteFormat(NamedTuple):
    module: str
    #: The tool's name in a sentence.
    title: str
    reads_csv: bool = False
    writable: bool = False
    #: The field of `ImportOptions` that says what this format's files leave unsaid.
    option: str | None = None


#: By the name that `--format` takes, in the order in which they are tried.
FORMATS = {
    "promptfoo": SuiteFormat("promptfoo", "promptfoo", reads_csv=True),
    "k2view": SuiteFormat("k2view", "K2view", reads_csv=True, writable=True),
    "agentcore": SuiteFormat("agentcore", "AgentCore", writable=True, option="trajectory"),
    "adk": SuiteFormat("adk", "ADK", option="trajectory"),
    "pydantic-evals": SuiteFormat("pydantic_evals", "pydantic-evals"),
    "agentic-evals": SuiteFormat("agentic_evals", "agentic-evals", writable=True),
    "agentlens": SuiteFormat("agentlens", "agentlens", writable=True),
    "deepeval": SuiteFormat("deepeval", "DeepEval", reads_csv=True, option="reference"),
    "inspect": SuiteFormat("inspect_ai", "Inspect", reads_csv=True, option="reference"),
}
WRITABLE_FORMATS = sorted(name for name, format in FORMATS.items() if format.writable)


def tools_with_option(option: str) -> str:
    """Name the tools whose files an import option applies to, for its help text."""
    return " or ".join(format.title for format in FORMATS.values() if format.option == option)


def module_of(format: str) -> ModuleType:
    if format not in FORMATS:
        raise CasewrightError(f"there is no format {format!r}", suggest_or_list(format, FORMATS))
    return import_module(f"{__name__}.{FORMATS[format].module}")
