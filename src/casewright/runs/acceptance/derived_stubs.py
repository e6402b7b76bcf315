"""Answers for calls that a snapshot lacks and that must not run, made from what was recorded."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from casewright.core import Call, Case, RecordedCall, Stub, Suite, Trace
from casewright.errors import CasewrightError
from casewright.runs.acceptance.writes import WriteReader
from casewright.runtime.intercept.arguments import (
    canonical_json,
    differing_names,
    leaves,
    significant_args,
)
from casewright.runtime.intercept.refusals import is_refusal
from casewright.runtime.values import parse_if_structured

_TOKEN = r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?(?!\w)"
_UNKNOWN: Any = object()


class _Example(NamedTuple):
    """An answer that a write was given."""

    args: Mapping[str, Any]
    result: Any
    origin: str


class StubDeriver:
    """Derives the stubs of one case. `notes` say where each answer came from."""

    def __init__(self, suite: Suite, case: Case, reader: WriteReader) -> None:
        self._suite, self._case, self._reader = suite, case, reader
        self._recorded = case.snapshot.load().calls if case.snapshot else []
        self.notes: list[str] = []

    def stubs_for(self, latest: Sequence[Trace], earlier: Sequence[Trace]) -> list[Stub]:
        """Return stubs for the refused writes in `latest`, and for reads that only check on one."""
        found: dict[str, Stub] = {}
        for trace in latest:
            if self._reader.blinding_read(trace):
                continue
            for call in self._reader.refused(trace):
                if (key := canonical_json(self._reader.effect(call))) not in found:
                    found[key] = self._for_write(call, earlier)
            for stub in self._for_later_reads(trace):
                found.setdefault(canonical_json([stub.tool, stub.args]), stub)
        return list(found.values())

    def _for_write(self, call: Call, traces: Sequence[Trace]) -> Stub:
        if call.args is None:
            raise CasewrightError(f"the arguments of {call.name} were too large to keep")
        args, exact = call.args, self._reader.exact_args(call)
        examples = [*self._own_examples(call.name, traces)] or self._other_example(call.name)
        if not examples:
            self.notes.append(f"{call.name} was never recorded, so its stub's result is made up")
            return Stub(tool=call.name, args=exact, result={"status": "ok", **exact})
        example = min(examples, key=lambda each: len(differing_names(each.args, args)))
        self.notes.append(f"{call.name} did not run: its stub is derived from {example.origin}")
        return Stub(tool=call.name, args=exact, result=carry(example.result, example.args, args))

    def _own_examples(self, tool: str, traces: Sequence[Trace]) -> Iterator[_Example]:
        for call in (call for trace in traces for call in self._reader.made(trace)):
            if call.name == tool and call.has_result and not call.replayed:
                yield _Example(call.args or {}, call.result, "what the real tool returned")
        for stub in self._suite.stubs_of(self._case):
            is_result = not (
                stub.error or stub.function or is_refusal(tool, stub.args, stub.result)
            )
            if stub.tool == tool and is_result:
                yield _Example(stub.args, stub.result, "an earlier stub")
        yield from _examples_in(self._recorded, tool, "its recording")

    def _other_example(self, tool: str) -> list[_Example]:
        for case in self._suite.cases:
            calls = case.snapshot.load().calls if case.snapshot else []
            if found := list(_examples_in(calls, tool, f"its recording in {case.id}")):
                return found
        return []

    def _for_later_reads(self, trace: Trace) -> Iterator[Stub]:
        """Answer a read that the recording also made after the write that has now changed."""
        stubbed: list[Call] = []
        for call in self._reader.real_calls(trace):
            if not self._reader.is_read(call):
                stubbed += [call] if call.stub is not None and not call.error else []
            elif call.unrecorded and len(stubbed) == 1:
                result = self._result_after(call, stubbed[0])
                if result is not _UNKNOWN:
                    args = self._significant(call, call.args)
                    self.notes.append(f"{call.name} after that write is derived from its recording")
                    yield Stub(tool=call.name, args=args, after=[stubbed[0].name], result=result)

    def _result_after(self, read: Call, write: Call) -> Any:
        calls, wanted = self._recorded, self._significant(read, read.args)
        places = [n for n, call in enumerate(calls) if call.tool == write.name and _worked(call)]
        reads = {
            n: call.result
            for n, call in enumerate(calls)
            if call.tool == read.name and not (call.error or call.nested)
            if not differing_names(self._significant(read, call.args), wanted)
        }
        if len(places) != 1:
            return _UNKNOWN
        old, new = (self._significant(write, c.args) for c in (calls[places[0]], write))
        later = [result for n, result in reads.items() if n > places[0] and not calls[n].lent]
        before = [result for n, result in reads.items() if n < places[0] or calls[n].lent]
        # A write to another order says nothing of what a read of this one would give.
        moved = {str(v) for name in differing_names(old, new) for _, v in leaves(old.get(name))}
        if not later or moved & {str(value) for _, value in leaves(wanted)}:
            return _UNKNOWN
        if before:
            return carry(later[0], old, new, unchanged=before[-1])
        # With nothing to compare, an equal value may be the price and not the refund.
        return later[0] if carry(later[0], old, new) == later[0] else _UNKNOWN

    def _significant(self, call: Call, args: Mapping[str, Any] | None) -> dict[str, Any]:
        return significant_args(args or {}, {}, self._reader.policy.ignore.get(call.name, ()))


def _worked(call: RecordedCall) -> bool:
    return not (call.error or is_refusal(call.tool, call.args, call.result))


def _examples_in(calls: Sequence[RecordedCall], tool: str, origin: str) -> Iterator[_Example]:
    for call, following in zip(calls, [*calls[1:], None], strict=False):
        if call.tool != tool:
            continue
        if following and following.nested and not call.nested:
            message = f"{tool} is a sub-agent, and a stub would hide the writes that it makes"
            raise CasewrightError(message, "list it under `tools.live`, and run again")
        if _worked(call):
            yield _Example(call.args, call.result, origin)


def carry(
    result: Any, old: Mapping[str, Any], new: Mapping[str, Any], unchanged: Any = _UNKNOWN
) -> Any:
    """Return a call's result with the values of its `new` arguments in place of the `old` ones.

    A field that has an argument's name takes that value. An argument that no field is named for
    is looked for by its value, in texts too. What `unchanged` has in the same place stays.
    """
    if isinstance(result, str) and isinstance(data := parse_if_structured(result), dict | list):
        carried = carry(data, old, new, parse_if_structured(unchanged))
        return result if carried == data else json.dumps(carried, ensure_ascii=False)
    names = [name for name in differing_names(old, new) if name in old and name in new]
    fields = {path.rpartition(".")[2] for path, _ in leaves(result)}
    in_texts, in_fields = dict[Any, Any](), dict[Any, Any]()
    for name in names:
        for (path, was), (place, now) in zip(leaves(old[name]), leaves(new[name]), strict=False):
            if path == place and was not in (now, ""):
                in_texts[was] = now
                if name not in fields or isinstance(was, str):
                    in_fields[was] = now

    def walk(value: Any, before: Any, key: str = "") -> Any:
        if value == before:
            return value
        if key in names and canonical_json({key: value}) == canonical_json({key: old[key]}):
            return _in_text(value, in_texts) if isinstance(value, str) else new[key]
        if isinstance(value, dict):
            own = before if isinstance(before, dict) else {}
            return {k: walk(item, own.get(k, _UNKNOWN), k) for k, item in value.items()}
        if isinstance(value, list):
            kept = before if isinstance(before, list) else []
            return [item if item in kept else walk(item, _UNKNOWN) for item in value]
        if isinstance(value, str):
            return _in_text(value, in_texts)
        return value if isinstance(value, bool) else in_fields.get(value, value)

    return walk(result, unchanged)


def _in_text(text: str, changes: Mapping[Any, Any]) -> str:
    """Replace whole words and numbers. A number keeps its count of decimals, if that loses none."""
    words = sorted((was for was in changes if isinstance(was, str)), key=len, reverse=True)
    pattern = "|".join([*(rf"(?<!\w){re.escape(word)}(?!\w)" for word in words), _TOKEN])

    def replaced(match: re.Match[str]) -> str:
        if match[0] in changes:
            return str(changes[match[0]])
        if (now := changes.get(float(match[0].replace(",", "")))) is None:
            return match[0]
        if isinstance(now, str):
            return now
        fixed = f"{now:.{len(match[0].partition('.')[2])}f}"
        return fixed if float(fixed) == now else str(now)

    return re.sub(pattern, replaced, text)
