"""Samples: answers that were recorded elsewhere, to be scored without calling the agent."""

from __future__ import annotations

from datetime import timedelta
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from casewright.core import Call, Model, Step, Trace, TraceTurn
from casewright.core.base import IsoTime, Json, JsonMap, Name, Text, parse_time
from casewright.errors import CasewrightError, DataPath, Problem

Amount = Annotated[float, Field(ge=0)]


class _Span(Model):
    model_config = ConfigDict(extra="ignore")

    tool_name: Name | None = None
    attributes: JsonMap = Field(default_factory=dict)
    #: Only the spans of an AgenticLens run have these.
    status: Text | None = None
    error_type: Text | None = None
    estimated_cost_usd: Amount | None = None
    name: Json = None
    span_type: Json = None
    kind: Json = None

    @property
    def tool(self) -> str | None:
        """The name of the tool that it called, in whichever way that is recorded."""
        named = (self.attributes.get(key) for key in ("gen_ai.tool.name", "tool.name"))
        own = (self.name or "unnamed") if "tool_call" in (self.span_type, self.kind) else None
        return next((str(name) for name in (self.tool_name, *named, own) if name), None)


class _SampleTrace(Model):
    """The trace of an agentic-evals sample, or a whole AgenticLens run."""

    model_config = ConfigDict(extra="ignore")

    trace_id: Text | None = None
    spans: list[_Span] | None = None
    total_latency_ms: Amount | None = None
    estimated_cost_usd: Amount | None = None
    metadata: JsonMap = Field(default_factory=dict)
    started_at: IsoTime | None = None
    completed_at: IsoTime | None = None
    status: Text | None = None
    error_type: Text | None = None

    @property
    def error(self) -> str | None:
        """Why the run failed. `running` is no failure: it is that format's default."""
        if self.error_type:
            return f"the run failed with {self.error_type}"
        return "the run's status is failed" if self.status == "failed" else None

    @property
    def latency_ms(self) -> float | None:
        if self.total_latency_ms is None and self.started_at and self.completed_at:
            taken = parse_time(self.completed_at) - parse_time(self.started_at)
            return max(taken / timedelta(milliseconds=1), 0) or None
        # That format writes 0 for a latency that nobody measured.
        return self.total_latency_ms or None

    @property
    def cost_usd(self) -> float | None:
        """The run's cost, which is known only if every span has one."""
        costs = [span.estimated_cost_usd for span in self.spans or ()]
        if self.estimated_cost_usd is None and costs and None not in costs:
            return sum(filter(None, costs))
        return self.estimated_cost_usd


class _ListedCall(Model):
    name: Name
    args: JsonMap | None = None
    result: Json = None
    error: Text | None = None


class _Usage(Model):
    model: Text | None = None
    input_tokens: int | None = Field(None, ge=0)
    output_tokens: int | None = Field(None, ge=0)
    cost_usd: Amount | None = None


class _SampleReply(Model):
    output: Json
    tool_calls: list[_ListedCall | Name] | None = None
    #: A list has one entry for each model call. A single map holds the totals.
    usage: list[_Usage] | _Usage | None = None
    latency_ms: Amount | None = None


class Sample(_SampleReply):
    case_id: Name
    output: Json = None
    #: Each reply of a conversation, in place of `output`.
    turns: list[_SampleReply] = Field(default_factory=list)
    error: Text | None = None
    trace: _SampleTrace | None = None
    metadata: JsonMap = Field(default_factory=dict)

    def as_trace(self, inputs: list[Any]) -> Trace:
        """Convert the sample to the trace of a case whose turns have these inputs."""
        summary = self.trace or _SampleTrace()
        if self.turns:
            turns = [_turn(reply) for reply in self.turns]
        else:
            last = _turn(self)
            found = {k: v for k, v in _from_summary(summary).items() if getattr(last, k) is None}
            turns = [TraceTurn(answered=False)] * (len(inputs) - 1) + [last.replace(**found)]
        return Trace(
            id=summary.trace_id or None,
            turns=[turn.replace(input=given) for turn, given in zip(turns, inputs, strict=False)],
            error=self.error or summary.error,
            summarised=not self.turns,
            metadata=summary.metadata | self.metadata,
        )


def _turn(reply: _SampleReply) -> TraceTurn:
    calls = [
        Call(name=call, has_result=False)
        if isinstance(call, str)
        else Call(**vars(call), has_result="result" in call.model_fields_set)
        for call in reply.tool_calls or ()
    ]
    steps = None
    if isinstance(reply.usage, list):
        steps = [Step(**vars(usage)) for usage in reply.usage]
    elif reply.usage:
        steps = [Step(**vars(reply.usage), total=True)]
    return TraceTurn.model_validate(
        {
            "output": reply.output,
            "answered": "output" in reply.model_fields_set,
            "tool_calls": None if reply.tool_calls is None else calls,
            "steps": steps,
            "latency_ms": reply.latency_ms,
        }
    )


def _from_summary(summary: _SampleTrace) -> dict[str, Any]:
    cost = summary.cost_usd
    return {
        "tool_calls": summary.spans and [_call(span) for span in summary.spans if span.tool],
        "steps": None if cost is None else [Step(cost_usd=cost, total=True)],
        "latency_ms": summary.latency_ms,
    }


def _call(span: _Span) -> Call:
    args = span.attributes.get("tool_args")
    failed = "failed" in (span.status, span.attributes.get("agenticlens.status"))
    return Call(
        name=str(span.tool),
        args=args if isinstance(args, dict) else None,
        has_result=False,
        error=span.error_type or ("the call failed" if failed else None),
    )


def _records(data: Any, at: DataPath = ()) -> list[tuple[DataPath, Any]]:
    if isinstance(data, dict) and "samples" in data:
        data, at = data["samples"], (*at, "samples")
    elif isinstance(data, dict) and not at and isinstance(data.get("trials") or None, list):
        # A recorded AgenticLens experiment, whose trials are repetitions.
        return [r for n, one in enumerate(data["trials"]) for r in _records(one, ("trials", n))]
    if not (isinstance(data, list) and data):
        hint = 'write a list of {"case_id": ..., "output": ...}'
        raise CasewrightError(Problem("there are no samples here", hint, path=at))
    return [((*at, index), record) for index, record in enumerate(data)]


def samples_from(data: Any) -> list[tuple[DataPath, Sample]]:
    """Return each sample of a list, or of `{"samples": [...]}`, with its path."""
    samples, problems = [], list[Problem]()
    for at, record in _records(data):
        try:
            sample = Sample.from_data(record)
            whole = {"output", "tool_calls", "usage", "latency_ms", "trace"} & record.keys()
            if sample.turns and whole:
                raise CasewrightError(f"with `turns`, {min(whole)} belongs in each turn")
            if not (sample.turns or sample.error or "output" in record):
                raise CasewrightError("a sample needs `output`, `turns` or `error`")
            samples.append((at, sample))
        except CasewrightError as error:
            problems += (problem.under(*at) for problem in error.problems)
    if problems:
        raise CasewrightError(problems)
    return samples
