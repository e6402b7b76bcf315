"""Adding groups' cases to their suite and trying them: for one group, or for a scheduled job."""

from __future__ import annotations

from dataclasses import replace

from casewright.cases.edits import free_id
from casewright.core import Suite
from casewright.errors import Advice, CasewrightError
from casewright.ingest.add_cases import Destination, add_cases
from casewright.ingest.incident_case import RightOutcome
from casewright.limits import MAX_REPETITIONS
from casewright.runs.run_log import Progress
from casewright.suites.load import load_suite
from casewright.suites.masking_policy import policy_for
from casewright.triage.decisions import GroupRecord
from casewright.triage.group_case import INBOX_TAG, PLACEHOLDER_NOTE, CaseMaker, OutcomeUnknown
from casewright.triage.groups import InboxGroup, flaw_in, read_groups
from casewright.triage.proof import GroupTest, prove
from casewright.triage.updating import find_covered
from casewright.triage.view import InboxView

_SOUND_CONVERSATIONS = 300
_PROVED = ("case", "reproduction", "fix", "seen_again_at", "profile")


def test_group(
    view: InboxView,
    group: InboxGroup,
    outcome: RightOutcome | None,
    repetitions: int,
    dry_run: bool,
    progress: Progress | None,
    *,
    or_placeholder: bool = False,
    conversation: str | None = None,
) -> GroupTest:
    """Add the group's case if it needs one, of `conversation` or a typical one, and run it."""
    _require_repetitions(repetitions)
    record = view.record_of(group)
    first_id = f"{INBOX_TAG}-{group.id}"
    if record.case is None and any(case.id == first_id for case in view.suite.cases):
        # Its record was not committed, and someone may have worked on the case since.
        record, group = record.replace(case=first_id), replace(group, case=first_id)
    made = GroupTest(group.id, record.case or "", "not_run", "was not run")
    if outcome or needs_a_case(group, record):
        made = _add_case(view, group, record, outcome, dry_run, or_placeholder, conversation)
        record = record.replace(case=made.case, reproduction=None)
        if record.fix and group.state == "reopened":  # It may have come back in other words.
            since = view.reader.profile(group.id, record.fix.live_from)
            record = record.replace(profile=since | record.profile)
        if dry_run:
            return made
        _keep(view, record)
        view.suite = load_suite(view.suite_file)
        find_covered(view.db, view.suite)
    if dry_run or not repetitions:
        return made
    case = view.suite.case(made.case)
    flaw = flaw_in(view.suite, case, None)
    if flaw or view.suite.agent is None:
        why = f"it {flaw}" if flaw else "the suite names no agent"
        if case.disabled and case.review and case.review.notes == PLACEHOLDER_NOTE:
            why += " until someone says what was right"
        return replace(made, summary=f"was not run, as {why}")
    try:
        record, result = prove(view.suite, case, record, repetitions, progress)
    except CasewrightError as error:  # The case is written, and must be reported all the same.
        reason = policy_for(suite=view.suite).mask_text(str(error.problems[0]))
        return replace(made, reasons=[reason])
    _keep(view, record)
    return replace(result, notices=[*made.notices, *result.notices], is_new=made.is_new)


def _require_repetitions(repetitions: int) -> None:
    if not 0 <= repetitions <= MAX_REPETITIONS:
        raise CasewrightError(
            Advice(f"{{}} must be from 0 to {MAX_REPETITIONS:,}", repetitions=...)
        )


def needs_a_case(group: InboxGroup, record: GroupRecord) -> bool:
    """A reopened group needs another, as the one that passes has missed what production shows."""
    is_outlived = group.state == "reopened" and record.fix and record.fix.case == record.case
    return group.case is None or bool(is_outlived)


def _keep(view: InboxView, record: GroupRecord) -> None:
    proved = {name: getattr(record, name) for name in _PROVED}
    view.decide(record.id, lambda present: present.replace(**proved))


def _add_case(
    view: InboxView,
    group: InboxGroup,
    record: GroupRecord,
    outcome: RightOutcome | None,
    dry_run: bool,
    or_placeholder: bool,
    conversation: str | None,
) -> GroupTest:
    suite, reader, fix = view.suite, view.reader, record.fix
    # A case that guards an earlier fix stays. One that has proved nothing is replaced.
    is_kept = fix is not None and fix.case == record.case
    taken = {fix.case} if fix else set()
    if fix and is_kept:
        taken |= {case.id for case in suite.cases}
    id = record.case if record.case and not is_kept else free_id(f"{INBOX_TAG}-{group.id}", taken)
    after = fix.live_from if fix and group.state == "reopened" else None
    occurrences = list(reader.typical(group.id, after))
    if outcome and after is None:
        shown = [example.conversation for example in view.described(group).examples[:1]]
        occurrences.sort(key=lambda each: each.conversation.id not in shown)
    if conversation:
        occurrences = [reader.one_of(group.id, conversation)]
    maker = CaseMaker(suite, reader.sound_conversations(_SOUND_CONVERSATIONS))
    try:
        made = maker.case_for(occurrences, id, outcome)
    except OutcomeUnknown:
        if not or_placeholder:
            raise
        made = maker.placeholder_for(occurrences[0], id)

    def make_room(present: Suite) -> Suite:
        return present.replace(cases=[case for case in present.cases if case.id != id])

    destination = Destination(into=view.suite_file, dry_run=dry_run)
    added = add_cases([made.capture], destination, make_room=make_room)
    notices = list(map(policy_for(suite=suite).mask_text, made.notices))
    return GroupTest(
        group.id, added.added[0], "not_run", "was not run", [], notices, True, diff=added.diff
    )


def draft_cases(
    view: InboxView, limit: int, min_users: int, repetitions: int, progress: Progress | None
) -> tuple[list[GroupTest], list[str]]:
    """Run the cases that wait for a fix, and draft more until `limit` wait for review."""
    _require_repetitions(repetitions)
    if limit < 0:
        raise CasewrightError(Advice("{} cannot be negative", limit=...))
    groups = [g for g in read_groups(view.db, view.suite, view.records) if g.needs_work]
    room = limit - sum(view.awaits_review(r.case or "") for r in view.records.values())
    tests, notices = [], []
    for group in groups:
        if group.kind == "new" and (room < 1 or _is_covered(view, group)):
            continue
        record = view.records.get(group.id)
        if record and group.state == "reopened" and not record.seen_again_at:
            # The next job may not have these traces.
            record = record.replace(seen_again_at=group.last_at)
            _keep(view, record)
        if record and record.case and (group.case is None or not needs_a_case(group, record)):
            # A case that its reviewer removed is not made again.
            is_due = group.case and (record.reproduction is None or record.reproduction.failed)
            if is_due and not view.suite.case(record.case).disabled:
                tests.append(test_group(view, group, None, repetitions, False, progress))
        elif room > 0 and group.users >= min_users:
            try:
                made = test_group(
                    view, group, None, repetitions, False, progress, or_placeholder=True
                )
            except CasewrightError as error:
                why = policy_for(suite=view.suite).mask_text(str(error.problems[0]))
                notices.append(f"{group.id} gave no case: {why}")
            else:
                tests.append(made)
                room -= 1
    return tests, notices


def _is_covered(view: InboxView, group: InboxGroup) -> bool:
    """Return whether a case is like a request, as a draft of this very job may be."""
    return bool(
        view.db.execute("SELECT covered FROM groups WHERE id = ?", (group.id,)).fetchone()[0]
    )
