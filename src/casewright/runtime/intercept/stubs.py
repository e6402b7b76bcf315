"""Answering tool calls from stubs, before the snapshot or the real tool is asked.

A call matches a stub if it has the stub's arguments. A written result describes one state of the
world, so it stops answering a read once a write of the trial has changed what that read is about.
"""

from __future__ import annotations

import inspect
import json
import re
import threading
from collections.abc import Callable, Sequence
from typing import Any

from casewright.errors import CasewrightError
from casewright.runtime.intercept.arguments import (
    differing_names,
    leaves,
    show_call,
    significant_args,
)
from casewright.runtime.intercept.fingerprints import has_fingerprint, with_real_values
from casewright.runtime.intercept.policy import CallRequest, Kind, Responder, ToolPolicy
from casewright.runtime.intercept.refusals import is_refusal
from casewright.runtime.intercept.replay import SnapshotMiss
from casewright.runtime.intercept.staleness import Footprint, may_change
from casewright.runtime.signatures import signature_of
from casewright.runtime.values import Unstorable, to_json

#: Returns the function that a stub names, or raises `CasewrightError`.
FunctionLoader = Callable[[str], Callable[..., Any]]

_TYPED_ERROR = re.compile(r"([A-Z]\w*|[\w.]+\.[A-Z]\w*)(?:: (.*))?", re.DOTALL)


class BrokenStub(SnapshotMiss):
    """A stub could not give an answer, through no fault of the agent's."""


def parse_error(text: str) -> dict[str, Any]:
    """Return the data of a `RecordedError` for `Type: message`, a type alone or a message alone."""
    typed = _TYPED_ERROR.fullmatch(text)
    kind, message = typed.groups() if typed else ("Exception", text)
    return {"type": kind, "args": [] if message is None else [message]}


def show_stub(tool: str, args: dict[str, Any], after: Sequence[str] = ()) -> str:
    """Write a stub as one line of YAML. Its arguments are JSON, in which masking sees the keys."""
    # A long value is left out whole: half of one could get past masking.
    short = {name: value for name, value in args.items() if len(json.dumps(value)) <= 300}
    fields = {"tool": tool, "args": short, "after": list(dict.fromkeys(after))}
    written = (f"{k}: {json.dumps(v, ensure_ascii=False)}" for k, v in fields.items() if v)
    return f"{{{', '.join(written)}, result: null}}"


class StubResponder:
    """The responder that answers from stubs, which are the data of `Stub`s.

    `later` are the responders after it in the chain. An answer has the position of its `stub`,
    and holds the exception itself as `raised` if a function raised one. The runner may add stubs
    that hold only a `refusal`, which says why their tool must not run.
    """

    def __init__(
        self,
        stubs: list[dict[str, Any]],
        policy: ToolPolicy,
        load: FunctionLoader | None,
        later: Sequence[Responder],
    ) -> None:
        self._stubs, self._policy, self._load, self._later = stubs, policy, load, later
        self.tools = {stub["tool"] for stub in stubs}
        self._is_masked = has_fingerprint(stubs)
        #: The tool, arguments and batch of each write that has taken place, whoever answered it.
        self._effects: list[list[Any]] = []
        self._lock = threading.Lock()

    def takes(self, request: CallRequest) -> bool:
        if request.tool not in self.tools:
            return False
        if self._policy.is_inside(request.tool):
            return bool(self.answering(request))
        # With other arguments, only a read may go on to the real tool.
        return self._kind(request) != "read" or bool(self._matches(request))

    def answer(self, request: CallRequest) -> list[dict[str, Any]]:
        if not (current := self.answering(request)):
            return self._pass_on(request, was_matched=bool(self._matches(request)))
        position = self._choose(request, current)
        answer = self._answer_of(current[position], request) | {"stub": position}
        failed = "error" in answer or "raised" in answer
        if self._kind(request) != "read" and not (
            failed or is_refusal(request.tool, request.args, answer["result"])
        ):
            for responder in self._later:
                responder.note_live_call(request._replace(declared="write"))
        return [answer]

    def answering(self, request: CallRequest) -> dict[int, dict[str, Any]]:
        """Return the stubs that could answer a call now, by their positions."""
        matches = self._matches(request)
        with self._lock:
            return {n: s for n, s in matches.items() if self._is_current(s, request, matches)}

    def stub_for(self, request: CallRequest) -> str:
        """Return the YAML of a stub that would answer a call now."""
        args, is_read = self._significant(request, request.args), self._kind(request) == "read"
        read, was_matched = Footprint(request.tool, args), bool(self._matches(request))
        with self._lock:
            after = [
                tool
                for tool, written, _ in self._effects
                if was_matched or (is_read and _plainly_changes(Footprint(tool, written), read))
            ]
        return show_stub(request.tool, args, after)

    def note_result(self, request: CallRequest, result: Any) -> None:
        """Take note of any call of the trial that has returned."""
        if self._kind(request) != "read" and not is_refusal(request.tool, request.args, result):
            with self._lock:
                args = self._significant(request, request.args)
                self._effects.append([request.tool, args, request.batch])

    def note_live_call(self, request: CallRequest) -> None:
        """Do nothing: only its result shows whether a write took place."""

    def progress(self) -> Any:
        # A batch's number means nothing in a later turn.
        return [[tool, args, None] for tool, args, _ in self._effects]

    def resume(self, progress: Any) -> None:
        self._effects = list(progress)

    # Choosing a stub

    def _matches(self, request: CallRequest) -> dict[int, dict[str, Any]]:
        """Return the stubs whose arguments the call has, by their positions."""
        own = {n: stub for n, stub in enumerate(self._stubs) if stub["tool"] == request.tool}
        if self._is_masked:
            own = {n: with_real_values(stub, request.args) for n, stub in own.items()}
        if request.args is None:
            return {n: s for n, s in own.items() if not (s.get("args") or "function" in s)}
        given = self._significant(request, {**request.defaults, **request.args})

        def fits(stub: dict[str, Any]) -> bool:
            wanted = self._significant(request, stub.get("args"))
            return not differing_names(wanted, {name: given.get(name) for name in wanted})

        return {n: stub for n, stub in own.items() if fits(stub)}

    def _is_current(
        self, stub: dict[str, Any], request: CallRequest, matches: dict[int, dict[str, Any]]
    ) -> bool:
        """Return whether the writes so far are those that the stub was written for."""
        after = set(stub.get("after", ()))
        if not after <= {tool for tool, _, _ in self._effects}:
            return False
        # Calls that a model asked for at once have no order.
        others = [
            (tool, args)
            for tool, args, batch in self._effects
            if tool not in after and (batch is None or batch != request.batch)
        ]
        made = after | {tool for tool, _ in others}
        if any(after < set(rival.get("after", ())) <= made for rival in matches.values()):
            return False
        if not others or "result" not in stub or self._kind(request) != "read":
            return True
        read = Footprint(request.tool, self._significant(request, request.args), stub["result"])
        return not any(_plainly_changes(Footprint(*write), read) for write in others)

    def _choose(self, request: CallRequest, stubs: dict[int, dict[str, Any]]) -> int:
        """Choose the first stub, or of searches that differ only in prose, the closest."""
        first: int = min(stubs)
        if not self._policy.ignore.get(request.tool):
            return first
        asked, exact = _words(request.args), self._significant(request, stubs[first].get("args"))

        def shared_words(position: int) -> float:
            written = _words(stubs[position].get("args"))
            return len(asked & written) / (len(asked | written) or 1)

        def differs_in_prose(position: int) -> bool:
            args = stubs[position].get("args", {})
            return args != exact and self._significant(request, args) == exact

        if not differs_in_prose(first):
            return first
        return max(filter(differs_in_prose, stubs), key=shared_words)

    def _pass_on(self, request: CallRequest, was_matched: bool) -> list[dict[str, Any]]:
        """Leave a call to the snapshot. It never reaches the real tool from here."""
        why = "its stub is for other arguments"
        if was_matched:
            why = "its stub is for another side of a write"
        try:
            for responder in self._later:
                if responder.takes(request):
                    return responder.answer(request)
        except SnapshotMiss as miss:
            raise SnapshotMiss(str(miss), f"{why}, and {miss.explanation}") from None
        raise SnapshotMiss(
            f"{request.tool} is not available with these arguments, and did nothing",
            f"{show_call(request.tool, request.args)} did not run: {why}",
        )

    # Answering

    def _answer_of(self, stub: dict[str, Any], request: CallRequest) -> dict[str, Any]:
        if "error" in stub:
            return {"error": parse_error(stub["error"])}
        said = f"{request.tool} is not available, and did nothing"
        if "refusal" in stub:
            raise BrokenStub(said, f"{request.tool} did not run: {stub['refusal']}")
        if "function" not in stub:
            return {"result": stub["result"]}
        reference = stub["function"]
        assert self._load is not None

        def broken(why: object) -> BrokenStub:
            return BrokenStub(said, f"the stub function {reference} of {request.tool} {why}")

        try:
            function = self._load(reference)
            arguments = _arguments_for(
                function, to_json({**request.defaults, **(request.args or {})})
            )
        except CasewrightError as error:
            raise broken(f"cannot be loaded: {error}") from None
        except (TypeError, Unstorable) as error:
            raise broken(f"does not take the call's arguments: {error}") from None
        try:
            result = _call(function, arguments)
        except Exception as error:
            return {"raised": error}
        try:
            return {"result": to_json(result)}
        except Unstorable as error:
            raise broken(f"returned a value that {error}") from None

    def _kind(self, request: CallRequest) -> Kind | None:
        return self._policy.kind_of(request.tool, request.declared, request.args)

    def _significant(self, request: CallRequest, args: dict[str, Any] | None) -> dict[str, Any]:
        ignored = (*request.ignore, *self._policy.ignore.get(request.tool, ()))
        return significant_args(args or {}, {}, ignored)


def _plainly_changes(write: Footprint, read: Footprint) -> bool:
    """Return whether the two name one id or one subject. In doubt, what a person wrote stands."""
    shares_id = write.id_values & read.mentions or read.id_values & write.mentions
    return bool(shares_id or write.subjects & read.subjects) and may_change(write, read)


def _words(args: Any) -> set[str]:
    return {word for _, value in leaves(args) for word in re.findall(r"\w+", str(value).lower())}


def _arguments_for(function: Callable[..., Any], given: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments that a function names. Raises `TypeError` if it needs another."""
    try:
        signature = signature_of(function)
    except ValueError:
        return given
    if all(each.kind is not each.VAR_KEYWORD for each in signature.parameters.values()):
        given = {name: value for name, value in given.items() if name in signature.parameters}
    signature.bind(**given)
    return given


def _call(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    result = function(**arguments)
    if not inspect.iscoroutine(result):
        return result
    import asyncio
    from concurrent.futures import ThreadPoolExecutor
    from contextvars import copy_context

    # In a thread of its own, since the agent's loop may be running in this one.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(copy_context().run, asyncio.run, result).result()
