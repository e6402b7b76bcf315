"""A case's expected answers: finding them, correcting them, and accepting the agent's."""

from __future__ import annotations

from collections.abc import Callable, Set
from dataclasses import replace
from typing import Any, NamedTuple

from casewright.cases.edits import enable_cases, update_case
from casewright.cases.expectations import reply_check
from casewright.cases.review import review_cases
from casewright.checks.contradictions import contradictions
from casewright.checks.registry import built_in_checks
from casewright.checks.values import MISSING, part_of
from casewright.core import Case, Suite, Trial
from casewright.core.check_definition import describe_check
from casewright.errors import CasewrightError, Problem
from casewright.files.text import PathLike
from casewright.privacy import Finding
from casewright.suites.masked_edit import edit_case
from casewright.suites.transaction import Edit

ANSWER_CHECKS = ("answer", "equals")


class ExpectedAnswer(NamedTuple):
    check: str
    #: The entry as it is written, which may hold options.
    given: Any
    #: It stands among the case's checks, and not its turn's.
    on_case: bool

    @property
    def value(self) -> Any:
        has_options = describe_check(self.check).is_options(self.given)
        return self.given.get("value") if has_options else self.given


def expected_answer(case: Case, turn: int) -> ExpectedAnswer | None:
    """Find the answer expected at a turn, counted from 0. A case's own is for its last turn."""
    scopes = [(case.script[turn].expect, False)]
    if turn == len(case.script) - 1 and not case.simulate:
        scopes.append((case.expect, True))
    found = (
        ExpectedAnswer(check, expect[check], on_case)
        for expect, on_case in scopes
        for check in ANSWER_CHECKS
        if check in expect
    )
    return next(found, None)


def _with_answer(suite: Suite, id: str, turn: int, answer: Any) -> Suite:
    """Return `suite` with `answer` expected at a turn of a case, by the check that was there."""
    case = suite.case(id)
    if not 0 <= turn < len(case.script):
        raise CasewrightError(f"case {id!r} has no turn {turn + 1}")
    if answer is None or (isinstance(answer, str) and not answer.strip()):
        raise CasewrightError(Problem("an expected answer cannot be empty", path=("answer",)))
    old = expected_answer(case, turn)
    judged = old.check == "answer" if old else suite.judge is not None
    ((check, given),) = reply_check(answer, judged).items()
    if old and old.check == check and old.value is not old.given:
        given = old.given | {"value": answer}
        if path := given.get("path"):
            given["value"] = part_of(answer, path)
        if given["value"] is MISSING:
            given = {key: value for key, value in given.items() if key != "path"}
            given["value"] = answer
    elif old and old.value is not old.given and old.given.get("critical"):
        given = {"value": answer, "critical": True}
    on_case = old.on_case if old else not case.turns
    at = "expect" if on_case else f"turns.{turn}.expect"
    stale = [f"{at}.{old.check}"] if old and (old.check != check or given != answer) else []
    return update_case(suite, id, {f"{at}.{check}": given}, unset=stale)


def _in_step(suite: Suite, id: str, turn: int, answer: Any, notes: list[str]) -> Suite:
    """Make the case's other checks on a reply pass on `answer`, and add what changed to `notes`."""
    for found in list(contradictions(suite, suite.case(id), turn, answer)):
        (check, index, is_rule, uses), label = found, found.label
        if is_rule:
            message = f"this answer breaks the rule {label}, so the case could never pass"
            hint = "use another answer, or first change that check in the case"
            raise CasewrightError(Problem(message, hint, path=("answer",)))
        at = f"expect.{check.name}" if index is None else f"turns.{index}.expect.{check.name}"
        # Removed first, or a bare value would keep the options of the old entry.
        suite = update_case(suite, id, {at: check.shorten(uses)} if uses else {}, unset=at)
        done = "changed to fit it" if uses else "removed"
        notes.append(f"The check {label} would fail on this answer, so it was {done}.")
    return suite


def _judged(names: Set[str]) -> str:
    """Name the judged checks among these, but for the one that holds the answer."""
    checks = (c for c in built_in_checks() if c.judged and c.name in names - {*ANSWER_CHECKS})
    return ", ".join(f"“{check.label or check.name}”" for check in checks)


def _edit_answer(
    path: PathLike,
    id: str,
    turn: int,
    answer: Any,
    first: Callable[[Suite], Suite],
    seen: str,
    tried: Set[str] = frozenset(),
) -> tuple[Edit, list[Finding]]:
    notes: list[str] = []

    def change(suite: Suite) -> Suite:
        return _in_step(_with_answer(first(suite), id, turn, answer), id, turn, answer, notes)

    edit, findings = edit_case(path, id, change, seen=seen)
    case = edit.after.case(id)
    names = {*edit.after.expectations(case), *case.script[turn].expect}
    if labels := _judged(names - tried):
        notes.append(
            f"No judge has tried {labels} on this answer. Run the case to see that it fits."
        )
    return replace(edit, notes=[*edit.notes, *notes]), findings


def has_checks(case: Case) -> bool:
    """Whether the case has a check of its own."""
    return bool(case.expect or any(turn.expect for turn in case.turns))


def correct_answer(
    path: PathLike, id: str, turn: int, answer: str, *, reviewer: str, seen: str
) -> tuple[Edit, list[Finding]]:
    """Expect a reviewer's own answer, accept the case, and enable it if it had no check.

    The edit's `notes` name the checks that the answer contradicted, and that gave way to it.
    """

    def accept(suite: Suite) -> Suite:
        if not has_checks(suite.case(id)):
            suite = enable_cases(suite, id)
        return review_cases(suite, id, status="accepted", reviewer=reviewer)

    return _edit_answer(path, id, turn, answer, accept, seen)


def why_not_acceptable(suite: Suite, case: Case, trial: Trial, turn: int) -> str | None:
    """Say what stops a trial's reply from becoming the expected answer, if anything does."""
    turns = trial.trace.turns if trial.trace else []
    if trial.masked:
        return "this reply was masked, so it is not what the agent said"
    if trial.input_hash != suite.input_hash(case):
        return "the case asks something else now, so run it again first"
    if trial.obstacle and trial.obstacle.decisive:
        return "the agent did not have its usual data or model in this run"
    if not (0 <= turn < min(len(turns), len(case.script)) and turns[turn].answered):
        return "there is no reply to a scripted question here"
    if case.simulate and not case.turns:
        return "a simulated conversation has no fixed answer"
    return None


def accept_answer(
    path: PathLike, id: str, trial: Trial, turn: int, *, seen: str
) -> tuple[Edit, list[Finding]]:
    """Expect what the agent said at a turn of `trial`. Checks give way as in `correct_answer`.

    An answer that a judge failed in that trial is refused.
    """
    turns, tried = trial.trace.turns if trial.trace else [], set[str]()

    def require_acceptable(suite: Suite) -> Suite:
        if reason := why_not_acceptable(suite, suite.case(id), trial, turn):
            raise CasewrightError(reason)
        case = suite.case(id)
        if trial.case_hash == suite.case_hash(case):
            # A verdict on a longer conversation may be about another of its replies.
            scopes = (turn + 1, None) if len(turns) == 1 else (turn + 1,)
            verdicts = [check for check in trial.checks if check.turn in scopes]
            if labels := _judged({check.name for check in verdicts if check.status == "failed"}):
                message = f"the judge failed this answer on {labels}, so the case would still fail"
                raise CasewrightError(message, "first change or remove that check in the case")
            tried.update(check.name for check in trial.checks if check.status == "passed")
        return suite

    answer = turns[turn].output if 0 <= turn < len(turns) else None
    return _edit_answer(path, id, turn, answer, require_acceptable, seen, tried)
