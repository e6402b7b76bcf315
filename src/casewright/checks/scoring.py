"""Applying a case's checks to a trace."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from casewright.checks.context import NO_CONTEXT, Context, PartResult
from casewright.checks.off_script import RunCheck, last_scripted_turn, off_script
from casewright.checks.registry import BoundCheck, CheckRegistry
from casewright.core import Case, CheckResult, Status, Suite, Trace, Verdict
from casewright.errors import MissingEvidence, count
from casewright.runtime.intercept.fingerprints import has_fingerprint, with_real_values
from casewright.runtime.intercept.recorder import unrecorded
from casewright.runtime.values import clean_text, describe_error

if TYPE_CHECKING:
    from casewright.llm import Meter

CHECKS_NOTHING = "this case checks nothing, so it cannot pass"
NOT_CHECKED = "not checked"
_LONGEST_REASON = 10_000


class CaseChecks(NamedTuple):
    """A case's checks in order, each with the index of its turn, or `None` for the whole case."""

    checks: list[tuple[int | None, BoundCheck]]
    timeout_s: float
    context: Context = NO_CONTEXT
    #: Masking has left fingerprints in some options, which stand for values in the trace.
    has_fingerprints: bool = False

    @property
    def slow(self) -> bool:
        has_judge = self.context.judge is not None
        return any(
            bound.check.slow or bound.check.asks_judge(has_judge) for _, bound in self.checks
        )

    @property
    def asks_judge(self) -> bool:
        has_judge = self.context.judge is not None
        return any(bound.check.asks_judge(has_judge) for _, bound in self.checks)

    @property
    def unwanted_tools(self) -> list[str]:
        """The tools that the checks name, and yet pass without."""
        return [
            tool
            for _, (check, options, _) in self.checks
            if check.unwanted_tools
            for tool in check.unwanted_tools(**options)
        ]

    @property
    def queries(self) -> list[tuple[str | None, str]]:
        """What the checks will ask of the end state, each with the name of its data."""
        return [
            query
            for _, (check, options, _) in self.checks
            if check.queries
            for query in check.queries(**options)
        ]

    def limits_calls(self, tool: str, kind: str | None) -> bool:
        """Whether one more call of this tool could fail a check."""
        return any(
            check.limits_calls and check.limits_calls(tool, kind, options)
            for _, (check, options, _) in self.checks
        )

    def score(self, trace: Trace, meter: Meter | None = None) -> list[CheckResult]:
        """Run every check. `meter` adds up what the judge uses."""
        return self._results_on(trace, lambda bound, n: self._parts(bound, trace, n, meter))

    def violations(self, trace: Trace) -> list[CheckResult]:
        """Score what may be half a conversation, on which only some failures stand."""
        return self._results_on(trace, lambda bound, n: self._violation(bound, trace, n))

    def unchecked(self) -> list[CheckResult]:
        """Give `error` for every check. To leave the trial out would flatter their pass rates."""
        return self._results(lambda bound, index: _undecided(bound, NOT_CHECKED))

    def _results_on(self, trace: Trace, parts_of: RunCheck) -> list[CheckResult]:
        def violation(bound: BoundCheck, index: int | None) -> list[PartResult]:
            return self._violation(bound, trace, index)

        if (last := last_scripted_turn(self.context.case, trace)) is not None:
            parts_of = off_script(parts_of, violation, self.checks, last, len(trace.turns))
        return self._results(parts_of)

    def _results(self, parts_of: RunCheck) -> list[CheckResult]:
        return [
            _result(bound.check.name, bound.critical, index, part)
            for index, bound in self.checks
            for part in parts_of(bound, index)
        ]

    def _violation(self, bound: BoundCheck, trace: Trace, index: int | None) -> list[PartResult]:
        if bound.stands_alone:
            parts = self._run(bound, trace.replace(error=None), index, None, partial=True)
            if any(isinstance(p.verdict, Verdict) and not p.verdict.passed for p in parts):
                return parts
        return _undecided(bound, NOT_CHECKED)

    def _parts(
        self, bound: BoundCheck, trace: Trace, index: int | None, meter: Meter | None
    ) -> list[PartResult]:
        is_cut = trace.error and not (index is not None and _is_answered(trace, index))
        if is_cut and bound.stands_alone:
            return self._violation(bound, trace, index)
        return self._run(bound, trace, index, meter)

    def _run(
        self,
        bound: BoundCheck,
        trace: Trace,
        index: int | None,
        meter: Meter | None,
        partial: bool = False,
    ) -> list[PartResult]:
        check, options = bound.check, bound.options
        try:
            seen = _visible_part(trace, index, check.sees_errors)
            if self.has_fingerprints:
                options = with_real_values(options, _replies_and_arguments(seen))
            if check.slow:
                found = _call_with_deadline(bound._replace(options=options), seen, self.timeout_s)
            elif check.takes_context:
                earlier = tuple(trace.turns[: index or 0])
                context = self.context._replace(
                    turn=index, earlier=earlier, meter=meter, partial=partial
                )
                found = check.function(seen, context=context, **options)
            else:
                found = check.function(seen, **options)
        except MissingEvidence as error:
            return _undecided(bound, str(error))
        except Exception as error:
            return _undecided(bound, f"the check raised {describe_error(error)}")
        return found if isinstance(found, list) else [PartResult(None, found)]


def _replies_and_arguments(trace: Trace) -> list[Any]:
    said = [[turn.output for turn in trace.turns], [call.args for call in trace.seen_calls]]
    return [*said, trace.data]


def _is_answered(trace: Trace, index: int) -> bool:
    return index < len(trace.turns) and trace.turns[index].answered


def _undecided(bound: BoundCheck, reason: str) -> list[PartResult]:
    names = bound.options["value"] if bound.check.has_parts else [None]
    return [PartResult(name, reason) for name in names]


@lru_cache(256)  # Most results are the same few passes, which trials can share.
def _result(name: str, critical: bool, index: int | None, part: PartResult) -> CheckResult:
    verdict = part.verdict
    if isinstance(verdict, str):
        status, score, reason = "error", None, verdict
    else:
        status, reason = "passed" if verdict.passed else "failed", verdict.reason
        score = float(verdict.passed) if verdict.score is None else verdict.score
    return CheckResult.model_validate(
        {
            "name": name,
            "status": status,
            "score": score,
            "reason": clean_text(reason[:_LONGEST_REASON]),
            "turn": None if index is None else index + 1,
            "part": part.name,
            "critical": critical,
            "faults": [] if isinstance(verdict, str) else sorted(set(verdict.faults)),
            "shown_in": part.shown_in,
        }
    )


def plan_for(suite: Suite, case: Case, registry: CheckRegistry) -> CaseChecks:
    """Bind the checks of a case, with those of its turns and of its suite."""
    checks: list[tuple[int | None, BoundCheck]] = [
        (index, bound)
        for index, turn in enumerate(case.turns)
        for bound in registry.bind(turn.expect)
    ]
    checks += ((None, bound) for bound in registry.bind(suite.expectations(case)))
    if tools := sorted({answer.tool for answer in case.approvals}):
        checks += ((None, bound) for bound in registry.bind({"waited_for_approval": tools}))
    references = _references(case, checks) if registry.judge else ()
    context = Context(
        case, registry.judge, references, tools=suite.tools.policy, masking=suite.masking
    )
    expected = [suite.expect, case.expect, *(turn.expect for turn in case.turns)]
    return CaseChecks(checks, suite.timeout_s, context, has_fingerprint(expected))


def _references(case: Case, checks: list[tuple[int | None, BoundCheck]]) -> tuple[list[str], ...]:
    """Return what each turn's `answer` expects. The case's own is about its last turn."""
    found: tuple[list[str], ...] = tuple([] for _ in case.script)
    for index, bound in checks:
        if bound.check.name == "answer":
            found[-1 if index is None else index].extend(bound.options["value"])
    return found


def status_of(results: Sequence[CheckResult]) -> Status:
    """Combine results. A failure outranks an error, and no results at all is an error."""
    statuses = {result.status for result in results}
    if "failed" in statuses:
        return "failed"
    return "passed" if statuses == {"passed"} else "error"


def _visible_part(trace: Trace, index: int | None, sees_errors: bool) -> Trace:
    """Return what a check may see. Half a conversation could pass limits that the whole breaks."""
    if index is not None:
        if index >= len(trace.turns):
            ended = f"the conversation ended after {count(len(trace.turns), 'turn')}"
            raise MissingEvidence(NOT_CHECKED if trace.error else ended)
        trace = trace.turn(index)
    if trace.error and not sees_errors:
        raise MissingEvidence(NOT_CHECKED)
    return trace


def _call_with_deadline(bound: BoundCheck, trace: Trace, timeout_s: float) -> Verdict:
    """Call code that may hang, exit, change its arguments or return anything."""
    outcome: list[Any] = []

    def call() -> None:
        try:
            with unrecorded():  # A model that it asks is no part of the trials that are running.
                result = bound.check.function(deepcopy(trace), **deepcopy(bound.options))
                if inspect.iscoroutine(result):
                    import asyncio

                    result = asyncio.run(result)
            outcome.append(_as_verdict(result))
        except MissingEvidence as error:
            outcome.append(error)
        except BaseException as error:
            outcome.append(MissingEvidence(f"the check raised {describe_error(error)}"))

    thread = threading.Thread(target=call, daemon=True)
    thread.start()
    thread.join(timeout_s)
    if not outcome:
        raise MissingEvidence(f"the check did not finish in {timeout_s:g} s")
    if isinstance(outcome[0], Verdict):
        return outcome[0]
    raise outcome[0]


def _as_verdict(result: Any) -> Verdict:
    verdict = result if isinstance(result, Verdict) else Verdict(result)
    # By name, to take numpy's too. Anything else, such as the text "false", could be truthy.
    if (kind := type(verdict.passed).__name__) != "bool":
        raise MissingEvidence(f"the check gave a {kind} where a Verdict, True or False belongs")
    if verdict.score is not None and not 0 <= verdict.score <= 1:
        raise MissingEvidence(f"the check gave the score {verdict.score}, outside 0 to 1")
    score = None if verdict.score is None else float(verdict.score)
    reason = str(verdict.reason) or ("" if verdict.passed else "the check returned False")
    return Verdict(bool(verdict.passed), reason, score)
