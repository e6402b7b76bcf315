"""A group's typical conversation as a case that fails on its fault, and that a right agent passes.

The case keeps the suite's checks, one of which may be what found the fault. What the agent wrote is
expected again, unless the fault cut it short or was a write: then nothing says what is right, so
the writes of sound conversations with a like request are allowed too.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from casewright.audits.coverage.traffic import Conversation, text_of
from casewright.cases.outcome_checks import informing_tools, outcome_checks
from casewright.cases.recordings import CapturedCase
from casewright.cases.tool_survey import ToolSurvey
from casewright.checks import CheckRegistry, plan_for
from casewright.checks.effects import took_effect
from casewright.checks.grounding.values import values_in
from casewright.core import Call, Case, Review, Suite, Trace, canonical
from casewright.core.judging import ModelSpec
from casewright.errors import Advice, CasewrightError
from casewright.ingest.incident_case import RightOutcome, incident_case
from casewright.ingest.trace_case import TraceOptions, case_of, unchecked_case
from casewright.runtime.intercept.policy import ToolPolicy
from casewright.suites.validate import catalogue_of
from casewright.traces.sessions import TracedRun, first_gap, turns_of
from casewright.triage.causes import Symptom
from casewright.triage.conversations import LiveConversation
from casewright.triage.examples import Occurrence
from casewright.triage.features import REQUEST, text_features

INBOX_TAG = "inbox"
PLACEHOLDER_NOTE = "Nothing says what was right. Give `casewright inbox test` the right outcome."
_MOST_TRIED = 10
#: A tool is needed for a request if this share of the sound conversations with it call the tool.
_NEARLY_ALL = 0.9
_FEWEST_ALIKE = 3
_TURNS_OF_A_LONG_SCRIPT = 5
_MAY_DERAIL = "a long script derails if the agent asks back; `casewright suite shrink` shortens it"
_SAY_WHAT_IS_RIGHT = Advice(
    "say what was right with {}, {}, {} or {}",
    states=...,
    contains=...,
    effect=...,
    no_effects=True,
)


class OutcomeUnknown(CasewrightError):
    """Only a person can say what the agent should have done."""


@dataclass(frozen=True)
class GroupCase:
    """An unmasked case, and what its reviewer should know."""

    capture: CapturedCase
    notices: Sequence[str] = ()


class CaseMaker:
    """Makes cases for one suite. `sound` conversations show its tools, and how they are used."""

    def __init__(self, suite: Suite, sound: Sequence[LiveConversation]) -> None:
        self._suite, self._sound, self._registry = suite, sound, catalogue_of(suite)

    def case_for(
        self, occurrences: Iterable[Occurrence], id: str, outcome: RightOutcome | None
    ) -> GroupCase:
        """Make the case from the first of these conversations that gives one."""
        errors: list[CasewrightError] = []
        for occurrence, _ in zip(occurrences, range(_MOST_TRIED), strict=False):
            try:
                return self._made(occurrence, id, outcome)
            except CasewrightError as error:
                if outcome:  # It was said of the first example, and may not fit another.
                    raise
                errors.append(error)
        raise errors[0] if errors else CasewrightError("none of its conversations is in the store")

    def placeholder_for(self, occurrence: Occurrence, id: str) -> GroupCase:
        """Make a disabled case that shows the conversation, for a person to finish."""
        runs = occurrence.conversation.runs_until(occurrence.symptom.turn)
        data = unchecked_case(runs, turns_of(runs), TraceOptions())
        review = Review(status="needs_review", notes=PLACEHOLDER_NOTE)
        case = Case.from_data(data).replace(disabled=True, needs_snapshot=True, review=review)
        return GroupCase(CapturedCase.of(_named(case, id), _calls_in(runs)))

    def _made(self, occurrence: Occurrence, id: str, outcome: RightOutcome | None) -> GroupCase:
        conversation, symptom, _ = occurrence
        runs = conversation.runs_until(symptom.turn)
        if gap := first_gap(runs):
            raise CasewrightError(gap.reason)
        survey = ToolSurvey(self._suite.tools)
        for each in (*self._sound, conversation):
            survey.learn_trace(each.trace)
        suite = self._suite.replace(tools=survey.rules())
        options, policy = TraceOptions(suite_tools=suite.tools), suite.tools.policy
        if symptom.kind == "new" and not outcome:
            case, notices = case_of(runs, options, CheckRegistry(), policy)
            return GroupCase(
                CapturedCase.of(_named(case, id), _calls_in(runs), suite.tools), notices
            )
        trace = conversation.trace.replace(turns=[turn for _, turn in turns_of(runs)])
        if not outcome:
            outcome = RightOutcome(expect=self._expectations(occurrence, trace, policy))
        elif outcome.effects is None and symptom.kind in ("error", "check"):
            expect = self._expectations(occurrence, trace, policy) | dict(outcome.expect)
            outcome = replace(outcome, expect=expect)
        shared = {k: v for k, v in suite.expect.items() if k in ("grounded", "replied")}
        if "no_error" in suite.expect and any(call.error for call in trace.seen_calls):
            shared["no_error"] = {"tools": False}  # Replay raises it for a right agent too.
        outcome = replace(outcome, expect=shared | dict(outcome.expect))
        sound_calls = (call for each in self._sound for call in each.trace.seen_calls)
        examples = {c.name: c for c in sound_calls if c.args is not None and took_effect(c)}
        made = incident_case(runs, outcome, suite, self._registry, options, (), examples)
        case, notices = made.case, made.notices
        if failed := _failed_tool(symptom):
            # A stub answers before the snapshot, and would hide the failure that is to be shown.
            case = case.replace(stubs=[stub for stub in case.stubs if stub.tool != failed])
            notices = [text for text in notices if f"the right {failed}," not in text]
        capture = CapturedCase.of(_named(case, id), _calls_in(runs), made.tools)
        is_long = len(trace.turns) >= _TURNS_OF_A_LONG_SCRIPT
        return GroupCase(capture, [*notices, *([_MAY_DERAIL] if is_long else [])])

    def _expectations(
        self, occurrence: Occurrence, trace: Trace, policy: ToolPolicy
    ) -> dict[str, Any]:
        symptom, alike = occurrence.symptom, self._alike(occurrence.conversation)
        unwanted = self._unwanted_tools(occurrence)
        calls = [call for call in trace.seen_calls if call.name not in unwanted]
        kept = trace.replace(turns=[trace.turns[-1].replace(tool_calls=calls, answered=False)])
        effects = outcome_checks(kept, policy)["effects"]
        effects = list({canonical(effect): effect for effect in effects}.values())
        used = Counter(name for each in alike for name in {c.name for c in _worked(each.trace)})
        tried = {_failed_tool(symptom)} - {""}
        unmade = sorted((used.keys() | tried) - unwanted - {effect["tool"] for effect in effects})
        writes = [{"tool": name} for name in unmade if policy.kind_of(name) == "write"]
        expect: dict[str, Any] = {"effects": effects}
        if symptom.kind in ("feedback", "tool_error"):
            needed = [name for name in unmade if used[name] >= _NEARLY_ALL * len(alike)]
            needed = [n for n in needed if len(alike) >= _FEWEST_ALIKE and not _calls(trace, n)]
            expect["effects"] += [write for write in writes if write["tool"] in needed]
            found = self._from_feedback(occurrence, trace) | self._false_success(symptom, trace)
            if reads := [name for name in needed if policy.kind_of(name) == "read"]:
                found["looked_up"] = reads
            if not (found or needed):
                message = "no check can tell this conversation from a right one"
                raise OutcomeUnknown(message, _SAY_WHAT_IS_RIGHT)
            if not needed and (effects or writes):  # The writes may be what the user disliked.
                tools = [{"tool": effect["tool"]} for effect in effects]
                expect["effects"] = {"value": [*tools, *writes], "at_most": True}
            return expect | found
        is_loop = symptom.subject[0] in ("no_repeated_calls", "tool_count", "max_steps")
        if (symptom.kind == "error" or unwanted or is_loop) and writes:
            expect["effects"] = {"value": [*effects, *writes], "at_most": True}
        if informing_tools(calls) and expect["effects"] != (effects or None):
            expect["looked_up"] = True  # So that an agent which only apologises fails.
        return expect

    def _alike(self, conversation: LiveConversation) -> list[LiveConversation]:
        """Return the sound conversations that share half the words of the request."""

        def words(each: LiveConversation) -> set[str]:
            return text_features(REQUEST, Conversation.of(each.runs).request)

        own = words(conversation)
        shares = ((each, words(each)) for each in self._sound)
        return [
            each for each, theirs in shares if 2 * len(own & theirs) > max(len(own), len(theirs))
        ]

    def _unwanted_tools(self, occurrence: Occurrence) -> set[str]:
        named = (r for r in occurrence.results if r.name in ("forbidden_tools", "only_tools"))
        return {tool for result in named for tool in result.faults}

    def _from_feedback(self, occurrence: Occurrence, trace: Trace) -> dict[str, Any]:
        """Expect what a user's correction says, or have a judge rule on the complaint."""
        judge = self._suite.judge and ModelSpec.of(self._suite.judge)
        negative = [record for record in occurrence.conversation.feedback if not record.positive]
        said = text_of([turn.output for turn in trace.turns])
        for correction in filter(None, (text_of(record.corrected_output) for record in negative)):
            if missing := [value for value in values_in(correction) if value not in said]:
                return {"states": missing}
            if judge:
                return {"answer": correction}
        comment = next(filter(None, (record.comment for record in negative)), None)
        if comment and judge and not judge.is_local:
            return {"assertions": [f"The agent gives no ground for this complaint: {comment}"]}
        return {}

    def _false_success(self, symptom: Symptom, trace: Trace) -> dict[str, Any]:
        """A tool's failure is no fault of the agent's, but saying that it worked is."""
        if symptom.kind != "tool_error":
            return {}
        expect = {"no_false_success": [symptom.subject[0]]}
        plan = plan_for(self._suite.replace(expect={}), Case(id="a", expect=expect), self._registry)
        return expect if any(result.status == "failed" for result in plan.score(trace)) else {}


def _failed_tool(symptom: Symptom) -> str:
    return symptom.subject[0] if symptom.kind in ("error", "tool_error") else ""


def _named(case: Case, id: str) -> Case:
    # The trace's metadata stays behind, as it may name the user.
    kept = {key: value for key, value in case.metadata.items() if key == "run_ids"}
    return case.replace(id=id, title=None, tags=[*case.tags, INBOX_TAG], metadata=kept)


def _calls_in(runs: Sequence[TracedRun]) -> list[Call]:
    return [call for run in runs for call in run.trace.seen_calls]


def _worked(trace: Trace) -> list[Call]:
    return [call for call in trace.seen_calls if took_effect(call) and not call.nested]


def _calls(trace: Trace, tool: str) -> bool:
    return any(call.name == tool for call in trace.seen_calls)
