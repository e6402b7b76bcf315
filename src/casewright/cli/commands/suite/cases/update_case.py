"""`casewright suite update-case`. The work is in `casewright.cases.edits`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.case_options import case_values
from casewright.cli.case_selection import CasePicker, picking
from casewright.cli.suite_edits import show_edit, show_remarks
from casewright.errors import CasewrightError, count


@click.command()
@options.file
@picking(tags="--with-tag", domains="--in-domain")
@case_values
@options.mask
@options.repeatable("--unset", "unset", "PATH", "Remove a field or a check.")
@options.editing
def update_case(
    file: Path, picker: CasePicker, values: dict[str, Any], unset: tuple[str, ...], **how: Any
) -> None:
    """Change the chosen cases. A flag replaces its value, and all else stays.

    With an ID or --all, --tag and --domain set a value. Otherwise they choose cases.
    """
    from casewright.cases import edits
    from casewright.files.matching import same
    from casewright.suites.masked_edit import edit_cases

    hint = "give --set, --unset or another flag of --help"
    if not (picker.every or picker.selection.cases) and (labels := _labels_given()):
        for path, name in labels.items():
            value = values.pop(path)
            chosen = [value] if isinstance(value, str) else value
            picker = picker.narrowed(**{name: [*getattr(picker.selection, name), *chosen]})
        hint = "with no ID, --tag and --domain choose cases; to set them, use `suite tag`"
    picker.required()
    if not (values or unset):
        raise CasewrightError("nothing to change", hint)
    edit, findings = edit_cases(
        file, picker, lambda suite, ids: edits.update_case(suite, ids, values, unset=unset), **how
    )
    ids = set(picker(edit.before))
    pairs = [p for p in zip(edit.before.cases, edit.after.cases, strict=True) if p[0].id in ids]
    changed = [new.id for old, new in pairs if not same(old.to_data(), new.to_data())]
    what = changed[0] if len(changed) == 1 else count(len(changed), "case")
    show_edit(edit, f"updated {what}" if changed else "no change", how["dry_run"])
    show_remarks(edit.after, [new for _, new in pairs], findings)


def _labels_given() -> dict[str, str]:
    """Return the paths that --tag and --domain gave, and not --set, each with its filter."""
    given = click.get_current_context().params
    filters = {"tags": "tags", "domain": "domains"}
    return {path: name for path, name in filters.items() if given[path] not in (None, ())}
