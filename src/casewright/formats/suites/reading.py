"""Recognising another tool's suite, and handing it to the reader of its format."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from casewright.errors import Advice, CasewrightError
from casewright.files.documents import Document
from casewright.formats.kinds import is_own_suite
from casewright.formats.suites import FORMATS, module_of
from casewright.formats.suites.sheets import header_of, sheet_document
from casewright.formats.suites.translation import OwnChecks, Translation, no_own_checks
from casewright.formats.tables.delimited import rows_of
from casewright.formats.tables.options import ImportOptions


def translate(
    document: Document, options: ImportOptions, own_checks: OwnChecks = no_own_checks
) -> Translation | None:
    """Translate a document into a suite, or return `None` if it is not another tool's."""
    file = Translation(document.data, document, options, own_checks)
    format = _format_of(file, FORMATS)
    return _read(file, format) if format else None


def translate_sheet(text: str, path: Path, options: ImportOptions) -> Translation | None:
    """Translate a CSV file, as `translate` does. Only its header decides the format."""
    formats = [name for name, format in FORMATS.items() if format.reads_csv]
    modules = map(module_of, formats)
    spellers = [module.spell_header for module in modules if hasattr(module, "spell_header")]
    header = header_of(text, path, options, spellers)
    if not (
        format := _format_of(Translation([dict.fromkeys(header.names)], None, options), formats)
    ):
        return None
    document = sheet_document(text, path, header)
    file = Translation(document.data, document, options)
    if next(rows_of(text, header.separator), header).line < header.line:
        file.note(file.root, "this is the header, so the rows above it were passed over")
    return _read(file, format)


def translate_keywords(fields: dict[str, Any], own_checks: OwnChecks) -> dict[str, Any]:
    """Convert the keywords of a `Suite(...)` from agentlens's shape. Its other settings stay."""
    file = Translation(fields, own_checks=own_checks)
    if "expect" in fields or "expect" in file.keys:
        hint = "use `expect` everywhere, or agentlens's `defaults` and `evaluators` everywhere"
        raise CasewrightError("this suite mixes two ways to write checks", hint)
    file.format = "agentlens"
    module_of(file.format).read_cases(file, file.root)
    file.finish()
    return {k: v for k, v in fields.items() if k not in ("defaults", "imports")} | file.suite_data()


def _format_of(file: Translation, formats: Iterable[str]) -> str | None:
    if chosen := file.options.format:
        return None if chosen == "table" else chosen
    if is_own_suite(file.top, None) or "expect" in file.keys:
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
        raise CasewrightError(
            Advice(f"{{}} and {{}} do not apply to {format}'s files", map=..., ignore=...)
        )
    module.read(file)
    file.finish()
    return file
