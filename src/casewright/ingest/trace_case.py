"""One conversation as a case that expects its outcome."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from casewright import stored_advice
from casewright.cases.expectations import reply_check
from casewright.cases.outcome_checks import outcome_checks, path_checks, shows_outcome
from casewright.cases.recordings import snapshot_of
from casewright.cases.tool_survey import ToolSurvey, extended
from casewright.checks import CaseChecks, CheckRegistry
from casewright.checks.context import Context
from casewright.checks.values import is_empty
from casewright.core import Call, Case, Message, Trace, TraceTurn
from casewright.core.suite import ToolRules
from casewright.errors import CasewrightError, MissingEvidence
from casewright.files.text import name_of
from casewright.formats.traces.completeness import OPEN_ENDED
from casewright.formats.traces.model_calls import MODEL_CALLS
from casewright.formats.traces.users import USER_KEY
from casewright.ingest.approval_answers import answers_in, require_approved
from casewright.ingest.open_ended import extent_of, may_go_on
from casewright.runtime.intercept.policy import ToolPolicy
from casewright.traces.sampling import rating_of
from casewright.traces.sessions import TracedRun, first_gap, ids_of, turns_of

FAILED = "the run failed, so it does not show what is right"
NO_INPUT = "no input was recorded"

_DISLIKED = "The user disliked this. Correct what the case expects, then enable it."
_NO_CALLS_SHOWN = (
    "its trace could not show tool calls, so none is expected and no tool may run; "
    "if the agent needs one, add its reads with `run --tools extend`"
)
_NOT_METADATA = (
    USER_KEY,
    *("tags", "domain", "title", "id", "run_id", "trace_id", "input", "output"),
    *(MODEL_CALLS, OPEN_ENDED),
)
_LONGEST_LABEL = 200
_USUAL_MARGIN = 1.5
_TURNS_OF_A_LONG_SCRIPT = 5


@dataclass(frozen=True)
class TraceOptions:
    """How traces become cases."""

    #: The limits are what the recording used, times these, or times 1.5.
    latency_margin: float | None = None
    cost_margin: float | None = None
    #: Set limits on latency and cost. By default, only if a margin is given.
    budgets: bool | None = None
    #: Expect the last reply: word for word, or with `judged` in any words.
    include_output: bool = False
    snapshot: bool = True
    #: Keys of a trace's metadata to copy into the case's `params`.
    params: Sequence[str] = ()
    #: Make a failed run a disabled draft.
    keep_failed: bool = False
    #: Join the runs of a session into one case.
    sessions: bool = True
    #: Take this many cases, spread over distinct tool paths.
    sample: int | None = None
    seed: int = 0
    #: The cases are for a suite that has a judge.
    judged: bool = False
    #: Expect the effects and a grounded reply, or else the tools and their order.
    expect: Literal["outcome", "path"] = "outcome"
    #: Tools whose kind is not to be guessed.
    reads: Sequence[str] = ()
    writes: Sequence[str] = ()
    #: What the suite that the cases are for says of its tools already.
    suite_tools: ToolRules | None = None
    #: Make a case of each turn that matters, with what came before it as history.
    per_turn: bool = False
    #: Keep the prompts and replies that a trace holds whole, for `run --model-calls replay`.
    model_calls: bool = True

    @property
    def records_model_calls(self) -> bool:
        return self.model_calls and self.snapshot and not self.per_turn

    @property
    def sets_budgets(self) -> bool:
        has_margin = self.latency_margin is not None or self.cost_margin is not None
        return has_margin if self.budgets is None else self.budgets

    @property
    def known_tools(self) -> ToolRules:
        given = ToolRules(reads=[*dict.fromkeys(self.reads)], writes=[*dict.fromkeys(self.writes)])
        return extended(self.suite_tools or ToolRules(), given)

    def __post_init__(self) -> None:
        for name in ("params", "reads", "writes"):
            if isinstance(given := getattr(self, name), str):
                object.__setattr__(self, name, (given,))
        if self.expect not in ("outcome", "path"):
            raise CasewrightError(f"`expect` must be outcome or path, not {self.expect!r}")
        listed = self.suite_tools or ToolRules()
        for tool in sorted({*self.reads, *listed.reads} & {*self.writes, *listed.writes}):
            in_suite = tool in (*listed.reads, *listed.writes)
            hint = "change it under `tools` in the suite" if in_suite else "give it as one"
            raise CasewrightError(f"{tool} cannot be both a read and a write", hint)
        for name, margin in (("latency", self.latency_margin), ("cost", self.cost_margin)):
            if margin is not None and not 1 <= margin < math.inf:
                hint = "below 1, a case would fail against its own trace"
                raise CasewrightError(f"the {name} margin must be a number from 1 up", hint)
        if self.sample is not None and self.sample < 1:
            raise CasewrightError("a sample needs at least 1 case")


def case_from_run(trace: Trace, options: TraceOptions | None = None) -> Case:
    """Make an unmasked case from one trace, or raise an error that says why not."""
    options = options or TraceOptions()
    survey = ToolSurvey(options.known_tools)
    survey.learn_trace(trace)
    return case_of([TracedRun.of(trace)], options, CheckRegistry(), survey.rules().policy)[0]


def case_of(
    runs: Sequence[TracedRun],
    options: TraceOptions,
    registry: CheckRegistry,
    policy: ToolPolicy,
    lent: Sequence[Call] = (),
    *,
    draft: bool = False,
) -> tuple[Case, list[str]]:
    """Return the case for the runs of one session, and notices about it.

    A `draft` only shows that the runs make a case. It is quicker, and not fit to be kept.
    """
    if gap := first_gap(runs):
        raise CasewrightError(gap.reason)
    first = runs[0].trace
    error = next((run.trace.error for run in runs if run.trace.error), None)
    if error and not options.keep_failed:
        raise CasewrightError(FAILED, stored_advice.KEEP_FAILED)
    if not all(has_input(run.trace) for run in runs):
        raise CasewrightError(NO_INPUT)
    turns = turns_of(runs)
    while not error and turns and _is_unanswered(turns[-1][1]):
        turns.pop()
    if not turns:
        raise CasewrightError("the user's message got no answer")
    trace = first.replace(turns=[turn for _, turn in turns], error=error)
    data = unchecked_case(runs, turns, options)
    notices = []
    if not options.snapshot:
        data["live"] = True
    elif all(turn.tool_calls is None for turn in trace.turns):
        data["snapshot"] = snapshot_of([])
        notices.append(_NO_CALLS_SHOWN)
    else:
        try:
            data["snapshot"] = snapshot_of(trace.turns, lent)
        except MissingEvidence as lack:
            notices.append(f"no snapshot, so it will not run unless you ask for real tools: {lack}")
    if error:
        data["disabled"] = True
        data["metadata"]["error"] = error
        data["review"]["notes"] = "The run failed. Say what should have happened, then enable it."
        notices.append("a disabled draft of a failed run; add `expect`, then enable it")
    else:
        data["expect"] = _expectations(trace, options, policy, "snapshot" in data, draft)
        _expect_replies(data, trace.turns)
        _require_a_pass(data["expect"], trace, registry, policy)
        notices += _review_notices(runs, trace, data["expect"], options)
        # Enabled, it would pass the agent that has the fault, and fail the one that mends it.
        if any(rating_of(run.trace) == "negative" for run in runs):
            data["disabled"], data["review"]["notes"] = True, _DISLIKED
            notices.append(
                "disabled, as it expects what a user disliked; correct and enable it; "
                + stored_advice.GIVE_OUTCOME
            )
    if may_go_on(runs[-1].trace) and not options.per_turn:
        data["metadata"][OPEN_ENDED] = extent_of(runs[-1].trace)
    used = {"tokens": trace.tokens, "latency_ms": trace.latency_ms, "cost_usd": trace.cost_usd}
    data["recorded"] = {k: v for k, v in used.items() if v is not None and v >= 0} or None
    if answers := answers_in(trace, policy, [run.trace for run in runs]):
        data["approvals"] = answers
    case = Case.from_data(data)
    if not error:
        require_approved(case, trace, policy)
    return case, notices


def unchecked_case(
    runs: Sequence[TracedRun], turns: Sequence[tuple[Trace, TraceTurn]], options: TraceOptions
) -> dict[str, Any]:
    """Return the data of a case that plays `turns`, with no checks and no snapshot yet."""
    return _labels(runs, options) | _script(turns, options)


def has_input(trace: Trace) -> bool:
    return bool(trace.turns) and trace.input not in (None, "")


def context_of(messages: Sequence[Message]) -> list[Message]:
    """Keep what the user saw, and whole tool calls. The agent supplies its own system prompt."""
    return [
        m
        for m in messages
        if m.tool or (m.role in ("user", "assistant") and m.content not in (None, ""))
    ]


def label(value: Any) -> str | None:
    """Return `value` as a tag or a domain, if it can be one."""
    text = str(value).strip() if type(value) in (str, int) else ""
    return text if 0 < len(text) <= _LONGEST_LABEL else None


def _is_unanswered(turn: TraceTurn) -> bool:
    return not (turn.answered or turn.tool_calls or turn.steps or turn.latency_ms)


def _labels(runs: Sequence[TracedRun], options: TraceOptions) -> dict[str, Any]:
    first, known = runs[0], runs[0].trace.metadata
    run_id, trace_id = ids_of(first.trace)
    tags = ["from-trace"]
    for run in runs:
        own = run.trace.metadata.get("tags")
        tags += filter(None, map(label, own if isinstance(own, list) else [own]))
    metadata = {
        key: value
        for key, value in known.items()
        if key not in _NOT_METADATA and key not in options.params and _is_small(value)
    }
    if first.trace.session_id:
        metadata["session_id"] = first.trace.session_id
    if len(runs) > 1:
        metadata["run_ids"] = [run.id for run in runs]
    if first.trace.scores:
        metadata["scores"] = first.trace.scores
    name = first.trace.name and f"{first.trace.name} run {first.id[:8]}"
    return {
        # A session that has grown since the last export is another case.
        "id": f"trace-{first.id}" + (f"+{len(runs) - 1}" if len(runs) > 1 else ""),
        "title": label(known.get("title")) or label(name),
        "tags": list(dict.fromkeys(tags)),
        "domain": label(known.get("domain")),
        "now": first.trace.started_at,
        "history": context_of(first.trace.history),
        "source": {
            "kind": "trace",
            "file": first.file and name_of(first.file),
            "row": first.line,
            "run_id": run_id,
            "trace_id": trace_id,
        },
        "review": {"status": "needs_review"},
        "metadata": metadata,
    }


def _is_small(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= _LONGEST_LABEL
    return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))


def _script(turns: Sequence[tuple[Trace, TraceTurn]], options: TraceOptions) -> dict[str, Any]:
    def params_of(trace: Trace) -> dict[str, Any]:
        return trace.params | {k: trace.metadata[k] for k in options.params if k in trace.metadata}

    shared = params_of(turns[0][0])
    if len(turns) == 1:
        return {"params": shared, "input": turns[0][1].input}
    script = [
        {
            "input": turn.input,
            "new_session": turn.new_session,
            "params": {k: v for k, v in params_of(trace).items() if (k, v) not in shared.items()},
        }
        for trace, turn in turns
    ]
    return {"params": shared, "turns": script}


def _expectations(
    trace: Trace, options: TraceOptions, policy: ToolPolicy, has_snapshot: bool, draft: bool
) -> dict[str, Any]:
    if options.expect == "outcome" and shows_outcome(trace.turns):
        expect = outcome_checks(trace, policy, keep_prose=not has_snapshot, find_known=not draft)
    else:
        expect = path_checks(trace.turns)
    last = trace.turns[-1]
    if options.include_output and last.answered and last.output not in (None, ""):
        expect |= reply_check(last.output, options.judged)
    for check, used, margin, places in (
        ("max_latency_ms", trace.latency_ms, options.latency_margin, 3),
        ("max_cost_usd", trace.cost_usd, options.cost_margin, 8),
    ):
        if options.sets_budgets and used and used > 0:
            expect[check] = max(round(used * (margin or _USUAL_MARGIN), places), used)
    if not (_asks_for_something(expect) or expect.keys() & {"max_latency_ms", "max_cost_usd"}):
        hint = "" if options.include_output else stored_advice.INCLUDE_OUTPUT
        raise CasewrightError("there is nothing to expect: no tool gave or changed anything", hint)
    return expect


def _asks_for_something(expect: dict[str, Any]) -> bool:
    """Whether an agent that only apologises would fail."""
    return bool(expect.get("effects") or expect.keys() & {"looked_up", "tools", "equals", "answer"})


def _expect_replies(data: dict[str, Any], turns: Sequence[TraceTurn]) -> None:
    """Expect a reply wherever the recording has one."""
    replied = [turn.answered and not is_empty(turn.output) for turn in turns]
    if all(replied):
        data["expect"]["replied"] = True
        return
    for turn, has_reply in zip(data.get("turns", ()), replied, strict=False):
        if has_reply:
            turn["expect"] = {"replied": True}


def _require_a_pass(
    expect: dict[str, Any], trace: Trace, registry: CheckRegistry, policy: ToolPolicy
) -> None:
    # `grounded` was made to fit the trace, which took as long as checking it would.
    checks = registry.bind({name: given for name, given in expect.items() if name != "grounded"})
    plan = CaseChecks([(None, b) for b in checks if not b.check.judged], 0, Context(tools=policy))
    for result in plan.score(trace):
        if result.status != "passed":
            raise CasewrightError(f"the case would not pass {result.name} on its own trace")


def _review_notices(
    runs: Sequence[TracedRun], trace: Trace, expect: dict[str, Any], options: TraceOptions
) -> list[str]:
    doubts = [
        f"the trace has no {key!r} to copy into `params`"
        for key in options.params
        if key not in runs[0].trace.metadata
    ]
    if not _asks_for_something(expect):
        doubts.append("no tool call or answer is expected, so an apology would pass")
    known = expect["grounded"]["known"] if isinstance(expect.get("grounded"), dict) else ()
    if any(value not in (trace.system_prompt or "") for value in known):
        doubts.append("its reply states values that no tool gave; review `grounded.known`")
    if len(trace.turns) >= _TURNS_OF_A_LONG_SCRIPT:
        doubts.append(f"a long script derails if the agent asks back; {stored_advice.PER_TURN}")
    return doubts
