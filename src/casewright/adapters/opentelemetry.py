"""Any agent that makes OpenTelemetry spans. They are read when it replies; nothing replays."""

from __future__ import annotations

from collections import Counter
from typing import Any

from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import Decision, Sampler, SamplingResult
from opentelemetry.trace import StatusCode

from casewright import stored_advice
from casewright.adapters.calls import reading_reply
from casewright.adapters.registry import hook_frameworks_in_use
from casewright.core import Call
from casewright.errors import CasewrightError
from casewright.formats.traces import Span, trace_from_spans
from casewright.formats.traces.envelopes.span_rows import span_error
from casewright.formats.traces.values import elapsed_ms
from casewright.runtime.events import (
    CallBegan,
    CallEnded,
    CallReported,
    Event,
    Failed,
    Replied,
)
from casewright.runtime.intercept.declarations import declare_unknown_tools
from casewright.runtime.intercept.recorder import Recorder, current
from casewright.runtime.model_calls.step_log import StepLog
from casewright.runtime.values import to_json


def hook() -> None:
    """Nothing is wrapped: `declare` gives the provider a span processor."""


def declare(provider: Any) -> None:
    declare_unknown_tools()
    # Logfire's provider passes everything on to the SDK's.
    provider = getattr(provider, "provider", provider)
    if not isinstance(provider, TracerProvider):
        raise CasewrightError(
            "this tracer provider records nothing",
            "give casewright.instrument the TracerProvider of opentelemetry.sdk.trace",
        )
    if isinstance(provider.sampler, _KeepAllSampler):
        return
    provider.sampler = _KeepAllSampler(provider.sampler)
    for tracer in list(provider._tracers.values()):  # Each took the sampler when it was made.
        tracer.sampler = provider.sampler
    provider.add_span_processor(_Processor())


class _KeepAllSampler(Sampler):
    """In a trial or a trace, a span that would be dropped is recorded, though not exported."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler

    def should_sample(
        self, context: Any, id: int, name: str, kind: Any = None, attributes: Any = None, *rest: Any
    ) -> SamplingResult:
        result = self._sampler.should_sample(context, id, name, kind, attributes, *rest)
        if result.decision is Decision.DROP and current():
            return SamplingResult(Decision.RECORD_ONLY, attributes, result.trace_state)
        return result

    def get_description(self) -> str:
        return self._sampler.get_description()


class _Processor(SpanProcessor):
    def on_start(self, span: Any, parent_context: Any = None) -> None:
        if recorder := current():
            fresh = _TurnSpans(recorder)
            turn = recorder.notes.setdefault("spans", fresh)
            if turn is fresh:
                hook_frameworks_in_use()  # Their tools can replay, where a span could not.
                recorder.listeners.append(turn.on_event)
            turn.spans.append((span, recorder.elapsed_ms()))


class _TurnSpans:
    """The spans since the last reply, and what was reported by other means in that time."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        #: Each with the time at which it began.
        self.spans: list[tuple[Any, float]] = []
        self._calls = Counter[str]()
        self._steps = StepLog.of(recorder)

    def on_event(self, event: Event) -> None:
        if isinstance(event, CallBegan):
            self._calls[event.name] += 1
        elif isinstance(event, Replied | Failed):
            spans, self.spans = self.spans, []
            if spans:
                with reading_reply(self._recorder):
                    self._report(spans, Counter(self._calls))
            self._calls.clear()

    def _report(self, spans: Any, calls: Counter[str]) -> None:
        turn = trace_from_spans(_to_span(span) for span, _ in spans).turns[0]
        if turn.tool_calls is not None:
            self._recorder.mark_calls_visible()
        # Spans have a clock of their own, so each call is placed by when its own span was seen.
        first = min(span.start_time for span, _ in spans)
        seen_at = {elapsed_ms(first, span.start_time): ms for span, ms in spans}
        for call in turn.tool_calls or ():
            calls[call.name] -= 1
            if calls[call.name] < 0:
                offset = call.start_ms or 0
                self._report_call(call, seen_at.get(offset, spans[0][1] + offset) - offset)
        for step in turn.steps or ():
            self._steps.report(step.model_dump(), "span", self._steps.turn_began)

    def _report_call(self, call: Call, origin_ms: float) -> None:
        recorder, number = self._recorder, next(self._recorder.call_numbers)
        start, end = (None if ms is None else origin_ms + ms for ms in (call.start_ms, call.end_ms))
        recorder.emit(CallBegan(number, call.name, to_json(call.args), start, call.nested))
        ended = call.model_dump(include={"result", "has_result", "error", "batch"})
        if call.error:
            kind, _, message = call.error.partition(": ")
            if not (kind.isidentifier() and message):
                kind, message = "Exception", call.error
            ended["cause"] = {"type": kind, "args": [message]}
        recorder.emit(CallEnded(number, to_json(ended) | {"end_ms": end}))
        recorder.emit(CallReported(call.name))
        if recorder.environment.forbids(call.name):
            recorder.obstruct(
                f"{call.name} ran for real, though this case replays a snapshot, and spans can "
                f"only be observed; {stored_advice.MARK_OBSERVED_TOOL}"
            )


def _to_span(span: Any) -> Span:
    failed = span.status.status_code is StatusCode.ERROR
    events = [(event.name, to_json(event.attributes)) for event in span.events]
    return Span(
        trace_id=span.context.trace_id,
        span_id=span.context.span_id,
        parent_id=span.parent and span.parent.span_id,
        name=span.name,
        start_ns=span.start_time,
        end_ns=span.end_time,
        attributes=to_json(span.attributes),
        events=events,
        error=span_error(span.status.description, events) if failed else None,
    )
