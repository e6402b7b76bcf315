"""Adding, replacing and removing the stubs of a suite file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from casewright.cases.edits import Chosen, change_each, chosen_ids
from casewright.cases.tool_survey import ToolSurvey, additions, described, extended
from casewright.cases.weakening import require_as_strong
from casewright.core import Call, Case, Stub, Suite
from casewright.errors import CasewrightError, Problem, some, suggest_or_list
from casewright.files.text import PathLike
from casewright.privacy import Finding
from casewright.privacy.disarming import PLACEHOLDER
from casewright.privacy.known_lookalikes import with_known_lookalikes
from casewright.runtime.intercept.arguments import canonical_json
from casewright.runtime.intercept.fingerprints import texts_of, with_real_values
from casewright.suites.masking_policy import policy_for
from casewright.suites.transaction import Edit, edit_suite


@dataclass(frozen=True)
class ToolDataEdit:
    """What an edit of stubs or snapshots did, or would do."""

    edit: Edit
    #: What was masked in the new data.
    findings: list[Finding]
    #: What else the edit means for the suite.
    notes: list[str]

    @property
    def changed(self) -> list[str]:
        """The ids of the cases that differ."""
        pairs = zip(self.edit.before.cases, self.edit.after.cases, strict=True)
        return [new.id for old, new in pairs if old != new]

    def to_data(self) -> dict[str, Any]:
        masked = [{"case_id": f.case, "field": f.field, "pii_type": f.kind} for f in self.findings]
        more = {"changed": self.changed, "masked": masked, "notes": self.notes}
        return {"format": 1, **self.edit.to_data(), **more}


def set_stub(
    path: PathLike,
    stub: Stub | Mapping[str, Any],
    cases: Chosen | None = None,
    *,
    mask: bool = True,
    save: PathLike | None = None,
    dry_run: bool = False,
    force: bool = False,
) -> ToolDataEdit:
    """Give these cases a stub, or with `None` the suite, and mask it.

    It replaces a stub with the same tool, `args` and `after`, and otherwise goes before any that
    would hide it. A tool that has no kind yet is listed as a read or a write, by its name.
    """
    new = stub if isinstance(stub, Stub) else Stub.from_data(stub)
    findings: list[Finding] = []
    notes: list[str] = []

    def change(before: Suite) -> Suite:
        masker = policy_for(suite=before, mask=mask).masker(dry_run=dry_run)

        def with_stub(case: Case) -> Case:
            masked, found = masker.mask_case(case.replace(stubs=[*case.stubs, new]))
            findings.extend(found)
            return masked.replace(stubs=_placed(masked.stubs[-1], masked.stubs[:-1]))

        if cases is None:
            alone = Suite(name=before.name, stubs=[new], lookalikes=before.lookalikes)
            masked, found = masker.mask_settings(_with_cases_lookalikes(alone, before))
            findings.extend(found)
            used = _lookalikes_in(masked.stubs[0], masked.lookalikes)
            stubs = _placed(masked.stubs[0], before.stubs)
            after = before.replace(stubs=stubs, lookalikes=sorted({*before.lookalikes, *used}))
        else:
            after = change_each(before, cases, with_stub)
            if findings:
                require_as_strong(before, after, Path(path))
        notes.extend(_no_longer_live(before, after))
        notes.extend(_unmatchable(new, before))
        return with_kind_of(after, Call(name=new.tool, args=new.args), notes)

    edit = edit_suite(path, change, save=save, dry_run=dry_run, force=force)
    return ToolDataEdit(edit, findings, notes)


def remove_stubs(
    path: PathLike,
    tool: str,
    cases: Chosen | None = None,
    *,
    args: Mapping[str, Any] | None = None,
    save: PathLike | None = None,
    dry_run: bool = False,
    force: bool = False,
) -> ToolDataEdit:
    """Remove a tool's stubs from these cases, or with `None` from the suite.

    With `args`, only the stubs that have exactly those go. A case that is left with no stub and
    no snapshot is marked `needs_snapshot`, so that it does not come to run on real tools unasked.
    """
    notes: list[str] = []

    def without(stubs: list[Stub], wanted: Any) -> list[Stub]:
        return [s for s in stubs if s.tool != tool or not (args is None or _same(s.args, wanted))]

    def without_in(case: Case) -> Case:
        wanted = args and with_known_lookalikes([case], dict(args))
        return case.replace(stubs=without(case.stubs, wanted))

    def change(before: Suite) -> Suite:
        if cases is None:
            present, after = before.stubs, before.replace(stubs=without(before.stubs, args))
        else:
            ids = set(chosen_ids(before, cases))
            present = [stub for case in before.cases if case.id in ids for stub in case.stubs]
            after = change_each(before, ids, without_in)
        if after == before:
            raise CasewrightError(_nothing_to_remove(tool, present, cases is None, path))
        still = set(_only_stubbed(after))
        if bare := [id for id in _only_stubbed(before) if id not in still]:
            notes.append(
                f"{some(bare)} will not run, having no stub or snapshot left; record one, or set "
                "`live: true` to use the real tools"
            )
        return change_each(after, bare, lambda case: case.replace(needs_snapshot=True))

    return ToolDataEdit(
        edit_suite(path, change, save=save, dry_run=dry_run, force=force), [], notes
    )


def with_kind_of(suite: Suite, call: Call, notes: list[str]) -> Suite:
    """List the call's tool as a read or a write if it is neither, and add that to `notes`."""
    survey = ToolSurvey(suite.tools)
    survey.learn([call])
    guessed = additions(suite.tools, survey.rules()).replace(ignore={})
    notes += (f"added under `tools`, as a guess to review: {line}" for line in described(guessed))
    return suite.replace(tools=extended(suite.tools, guessed))


def _same(args: Any, other: Any) -> bool:
    return canonical_json(with_real_values(args, other)) == canonical_json(other)


def _placed(new: Stub, stubs: list[Stub]) -> list[Stub]:
    """Put a stub in place of its twin, else before the first that would hide it, else last."""
    for position, old in enumerate(stubs):
        if (old.tool, set(old.after)) != (new.tool, set(new.after)):
            continue
        if canonical_json(old.args) == canonical_json(new.args):
            return [*stubs[:position], new, *stubs[position + 1 :]]
        if canonical_json(old.args) == canonical_json({k: new.args.get(k) for k in old.args}):
            rest = _placed(new, stubs[position + 1 :])
            return [*stubs[:position], new, old, *(stub for stub in rest if stub is not new)]
    return [*stubs, new]


def _with_cases_lookalikes(alone: Suite, suite: Suite) -> Suite:
    """Make a new stub of the suite agree with the cases that have masked its values already."""
    data, kept = alone.stubs[0].to_data(), set(alone.lookalikes)
    masked = [case for case in suite.cases if case.lookalikes]
    stub = Stub.from_data(with_known_lookalikes(masked, data))
    kept.update(_lookalikes_in(stub, (each for case in masked for each in case.lookalikes)))
    return alone.replace(stubs=[stub], lookalikes=sorted(kept))


def _lookalikes_in(stub: Stub, lookalikes: Iterable[str]) -> list[str]:
    text = "\n".join(texts_of(stub))
    return [lookalike for lookalike in lookalikes if lookalike in text]


def _only_stubbed(suite: Suite) -> list[str]:
    """Return the ids of the cases whose tools answer from stubs alone."""
    if suite.tools.mode == "live":
        return []
    stubbed = (case for case in suite.cases if suite.stubs_of(case))
    return [c.id for c in stubbed if not (c.snapshot or c.live or suite.data_of(c))]


def _no_longer_live(before: Suite, after: Suite) -> Iterator[str]:
    earlier = set(_only_stubbed(before))
    if ids := [id for id in _only_stubbed(after) if id not in earlier]:
        yield (
            f"with no snapshot, only stubs will answer in {some(ids)}; to run the other tools for "
            "real, set `live: true` on a case"
        )


def _unmatchable(stub: Stub, suite: Suite) -> Iterator[str]:
    """Warn of a placeholder that was pasted from masked output, and that no call will have."""
    for placeholder in dict.fromkeys(PLACEHOLDER.findall("\n".join(texts_of(stub.args)))):
        given = ([c.input, c.turns, c.history, c.params] for c in suite.cases)
        if not any(placeholder in text for each in given for text in texts_of(each)):
            yield (
                f"the stub answers only calls with the very text {placeholder}; if that was masked "
                "in the output, remove the stub, and give the real value or leave the argument out"
            )


def _nothing_to_remove(tool: str, present: list[Stub], on_suite: bool, path: PathLike) -> Problem:
    owner = "the suite has" if on_suite else "these cases have"
    tools = list(dict.fromkeys(stub.tool for stub in present))
    if tool in tools:
        message, hint = f"{owner} no stub for {tool} with those arguments", "leave them out"
        return Problem(message, f"{hint} to remove all of its stubs", str(path))
    hint = suggest_or_list(tool, tools) if tools else ""
    return Problem(f"{owner} no stub for {tool!r}", hint, str(path))
