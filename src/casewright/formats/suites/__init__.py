"""Other tools' suites, to ours and back. Each format has a module.

A module has `recognise(file)` and `read(file)`, and is listed here. One that is also written has
`write(suite, cases, path)`, `SUFFIXES` and `HOLDS_TURNS`, and may have `remarks(text)`.
"""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from types import ModuleType

from casewright.errors import CasewrightError, suggest_or_list
from casewright.files.documents import Document
from casewright.formats.suites.sheets import header_of, sheet_document
from casewright.formats.suites.translation import OwnChecks, Translation, no_own_checks
from casewright.formats.tables.delimited import rows_of
from casewright.formats.tables.options import ImportOptions

#: In the order in which they are tried.
_MODULES = {
    "promptfoo": "promptfoo",
    "k2view": "k2view",
    "agentcore": "agentcore",
    "adk": "adk",
    "pydantic-evals": "pydantic_evals",
    "agentic-evals": "agentic_evals",
    "agentlens": "agentlens",
    "deepeval": "deepeval",
    "inspect": "inspect_ai",
}
_IN_SHEETS = ("promptfoo", "k2view", "deepeval", "inspect")
#: These have `respelt(cells)`, so their header is known in any case, and below a title.
_KNOWN_ANYHOW = ("promptfoo", "k2view")


def module_of(format: str) -> ModuleType:
    if format not in _MODULES:
        raise CasewrightError(f"there is no format {format!r}", suggest_or_list(format, _MODULES))
    return import_module(f"{__name__}.{_MODULES[format]}")


def translate(
    document: Document, options: ImportOptions, own_checks: OwnChecks = no_own_checks
) -> Translation | None:
    """The document as a suite, if it is another tool's."""
    file = Translation(document.data, document, options, own_checks)
    format = _format_of(file, tuple(_MODULES))
    return _read(file, format) if format else None


def translate_sheet(text: str, path: Path, options: ImportOptions) -> Translation | None:
    """`translate` for the text of a CSV file, of which the header alone is read at first."""
    header = header_of(text, path, options, [module_of(each).respelt for each in _KNOWN_ANYHOW])
    if not (
        format := _format_of(Translation([dict.fromkeys(header.names)], None, options), _IN_SHEETS)
    ):
        return None
    document = sheet_document(text, path, header)
    file = Translation(document.data, document, options)
    if next(rows_of(text, header.separator), header).line < header.line:
        file.note(file.root, "this is the header, so the rows above it were passed over")
    return _read(file, format)


def _format_of(file: Translation, formats: tuple[str, ...]) -> str | None:
    if chosen := file.options.format:
        return None if chosen == "table" else chosen
    if file.top.keys() & {"format", "expect"} or "expect" in file.keys:
        return None
    renamed_to = {*file.options.map.values()}
    for format in formats:
        module = module_of(format)
        # A `--map` onto one of our own columns shows that the file is meant as a table.
        if module.recognise(file) and renamed_to <= {*getattr(module, "FIELDS", ())}:
            return format
    return None


def _read(file: Translation, format: str) -> Translation:
    module, file.format = module_of(format), format
    if (file.options.map or file.options.ignore) and not hasattr(module, "FIELDS"):
        raise CasewrightError(f"--map and --ignore-column do not apply to {format}'s files")
    module.read(file)
    file.finish()
    return file
