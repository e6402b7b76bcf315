"""Moving cases from one suite to another, so that they go on checking what they checked."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from casewright.cases.edits import Chosen, chosen_ids, free_id, remove_cases
from casewright.cases.move import losses_in, with_rules_for
from casewright.cases.overrides import with_suite_prohibitions
from casewright.core import Case, Selection, Suite
from casewright.data_files.stored import carried
from casewright.errors import Advice, CasewrightError, Problem, count, some
from casewright.files.matching import id_of, same
from casewright.files.text import PathLike
from casewright.storage import rewrites
from casewright.storage.drafts import is_same_file, require_ours
from casewright.storage.journal import Recovery
from casewright.suites.data_rules import with_data_from
from casewright.suites.model_recordings import copy_recordings
from casewright.suites.transaction import Draft, Edit, commit_together, open_drafts

#: Settings that cannot change a case's result.
_LABELS = {
    "name",
    "version",
    "description",
    "metadata",
    "approval",
    "concurrency",
    "workers",
    "model_calls",
}


@dataclass(frozen=True)
class MoveResult:
    source: Edit
    target: Edit
    #: Each case's id, and the id that it has now.
    ids: dict[str, str]
    #: What is different for the cases in their new suite.
    notes: list[str]


def move_cases(
    source: PathLike,
    ids: Chosen,
    target: PathLike,
    *,
    dry_run: bool = False,
    allow_loss: bool = False,
) -> MoveResult:
    """Move cases to the end of another suite, with their comments and snapshots.

    Checks and stubs that a case had from its suite become its own, and the tool and masking rules
    that it relies on are added to the target. Where the target's settings would still change what a
    case catches, nothing moves unless `allow_loss`. An id that another case has gets a number.
    """
    with open_drafts(Path(source), Path(target), lock=not dry_run) as (old, new):
        for draft in (old, new):
            require_ours(draft.file, can_save=False)
        if is_same_file(_cases_file(old), _cases_file(new)):
            raise CasewrightError(Problem("the cases are already here", file=str(new.path)))
        if isinstance(ids, Selection) or callable(ids):
            ids = chosen_ids(old.suite, ids)
        ids = [ids] if isinstance(ids, str) else list(ids)
        _require_not_moved(ids, old, new)
        rest = remove_cases(old.suite, ids)
        staying = {case.id for case in rest.cases}
        leaving = [case for case in old.suite.cases if case.id not in staying]
        home = with_rules_for(leaving, old.suite, new.suite)
        if not allow_loss and (losses := list(losses_in(leaving, old.suite, home))):
            hint = Advice("make the suites agree, or accept that with {}", allow_loss=True)
            raise CasewrightError(Problem(loss, hint, str(new.path)) for loss in losses)
        present = {case.id: case for case in new.suite.cases}
        there = {
            case.id: case.id
            for case in leaving
            if present.get(case.id) == _adapt_case(case, {case.id: case.id}, old.suite, new.suite)
        }
        leaving = [case for case in leaving if case.id not in there]
        names = there | _new_ids(leaving, new.suite)
        moved = {case.id: _adapt_case(case, names, old.suite, new.suite) for case in leaving}
        as_written = {id_of(case): case for case in old.file.data.get("cases", [])}
        placed, _ = carried(home.replace(cases=list(moved.values())), new.path.parent)
        rewritten = {
            case.id: rewrites.keep_spelling(as_written[case.id], case.to_data(), new_case.to_data())
            for case, new_case in zip(leaving, placed.cases, strict=True)
        }
        excerpts = rewrites.excerpts(old.file, rewritten)
        arrival = new.plan(
            home.replace(cases=[*new.suite.cases, *moved.values()]),
            moved=[(rewritten[id], excerpts.get(id, "")) for id in moved],
        )
        departure = old.plan(rest)
        notes = [*_notes(leaving, moved, old.suite, home)]
        if home != new.suite:
            notes.append(f"rules of {old.suite.name} under `tools` or `masking` were copied along")
        if lost := rewrites.comments_left_out(excerpts.values(), arrival.rewrites):
            notes.append(f"{_cases_file(new)} has no place for these comments: {'  '.join(lost)}")
        if dry_run:
            return MoveResult(departure.preview(), arrival.preview(), names, notes)
        history = Recovery(names=(old.suite.name, new.suite.name), ids=names)
        copy_recordings(old.suite, new.suite, names)
        # The target first, so that a program that reads the files meanwhile misses no case.
        arrived, departed = commit_together([arrival, departure], history)
    return MoveResult(departed, arrived, names, [*notes, *arrived.notes])


def _require_not_moved(ids: list[str], old: Draft, new: Draft) -> None:
    here, there = ({case.id for case in draft.suite.cases} for draft in (old, new))
    if moved := [id for id in ids if id in there - here]:
        raise CasewrightError(Problem(f"already moved here: {some(moved)}", file=str(new.path)))


def _cases_file(draft: Draft) -> Path:
    return draft.file.cases_location


def _new_ids(cases: list[Case], target: Suite) -> dict[str, str]:
    present = {case.id for case in target.cases}
    taken = present | {case.id for case in cases}
    names = {}
    for case in cases:
        names[case.id] = free_id(case.id, taken) if case.id in present else case.id
        taken.add(names[case.id])
    return names


def _adapt_case(case: Case, names: dict[str, str], old: Suite, new: Suite) -> Case:
    inherited = {
        name: options
        for name, options in old.expectations(case).items()
        if name not in case.expect and not (name in new.expect and same(options, new.expect[name]))
    }
    if old.stubs != new.stubs:
        case = old.with_shared_stubs(case)
    case = with_data_from(old, case, new)
    source = case.source
    if source and source.parent_case_id in names:
        source = source.replace(parent_case_id=names[source.parent_case_id])
    without = [name for name in case.without if name in new.expect]
    expect = case.expect | inherited
    moved = case.replace(id=names[case.id], expect=expect, without=without, source=source)
    return with_suite_prohibitions(new, moved)


def _notes(cases: list[Case], moved: dict[str, Case], old: Suite, new: Suite) -> Iterator[str]:
    copied: set[str] = set()
    gained: set[str] = set()
    for case in cases:
        now = moved[case.id]
        if now.id != case.id:
            yield f"{new.name} already has a case {case.id!r}, so this one is now {now.id!r}"
        copied |= now.expect.keys() - case.expect.keys()
        gained |= new.expectations(now).keys() - old.expectations(case).keys()
    them = "the case" if len(cases) == 1 else "the cases"
    if copied:
        yield f"checks of {old.name} were copied into {them}: {', '.join(sorted(copied))}"
    if old.stubs and old.stubs != new.stubs:
        yield f"stubs of {old.name} were copied into {them}"
    if gained:
        yield f"checks of {new.name} now apply to {them} too: {', '.join(sorted(gained))}"
    one, other = old.settings(), new.settings()
    keys = sorted((one.keys() | other.keys()) - _LABELS - {"expect", "data", "stubs", "lookalikes"})
    if differing := [key for key in keys if not same(one.get(key), other.get(key))]:
        settings = count(len(differing), "setting")
        yield f"{settings} of {new.name} may change results: {', '.join(differing)}"
