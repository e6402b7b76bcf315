"""What trials show of an agent's writes, and the `effects` that expect them.

A trial shows real behaviour only up to a write that replay refused. After it, the agent is coping
with an error that production would not have.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from casewright.cases.identity import checks_of
from casewright.checks.effects import Effect, match_calls, took_effect
from casewright.core import Call, Case, Suite, Trace
from casewright.core.check_definition import describe_check
from casewright.errors import CasewrightError, some
from casewright.runtime.intercept.arguments import (
    canonical_json,
    differing_names,
    is_prose,
    show_call,
    significant_args,
)
from casewright.runtime.intercept.fingerprints import with_real_values


def has_new_signature(call: Call) -> bool:
    """Whether the tool takes other arguments than were recorded, and no rename explains that.

    Replay may have answered from the old recording, but that is no answer to this call.
    """
    return bool(call.stale and call.stale.part == "arguments" and not call.stale.renamed)


class WriteReader:
    """Reads the traces of one case."""

    def __init__(self, suite: Suite, case: Case) -> None:
        self.policy, self._case = suite.tools.policy, case
        #: For each tool that the case expects, the arguments that it pins.
        self._pinned: dict[str, set[str]] = {}
        check = describe_check("effects")
        for expect in (suite.expectations(case), *checks_of(case)[1:]):
            for use in check.expand(expect["effects"]) if "effects" in expect else ():
                for effect in use["value"]:
                    self._pinned.setdefault(effect["tool"], set()).update(effect.get("args") or ())

    def is_read(self, call: Call) -> bool:
        return self.policy.kind_of(call.name, call.kind, call.args) == "read"

    def made(self, trace: Trace) -> list[Call]:
        return [call for call in trace.seen_calls if not self.is_read(call) and took_effect(call)]

    def refused(self, trace: Trace) -> list[Call]:
        """Return the first write that replay refused, with those that were asked for at once."""
        for turn in trace.turns:
            writes = (call for call in turn.tool_calls or () if not self.is_read(call))
            calls = [call for call in writes if call.unrecorded or has_new_signature(call)]
            if calls:
                batch = calls[0].batch
                return calls[:1] if batch is None else [c for c in calls if c.batch == batch]
        return []

    def real_calls(self, trace: Trace) -> list[Call]:
        """Return the calls up to and with the refused writes."""
        calls, refused = trace.seen_calls, self.refused(trace)
        end = next((n for n, c in enumerate(calls, 1) if refused and c is refused[-1]), len(calls))
        return calls[:end]

    def intended(self, trace: Trace) -> list[Call]:
        calls = (call for call in self.real_calls(trace) if not self.is_read(call))
        return [call for call in calls if call.unrecorded or took_effect(call)]

    def blinding_read(self, trace: Trace) -> Call | None:
        """Return a refused read on which the writes, or their absence, may have depended."""
        calls, writes = self.real_calls(trace), self.intended(trace)
        end = next((n for n, c in enumerate(calls) if writes and c is writes[-1]), len(calls))
        return next((call for call in calls[:end] if call.unrecorded and self.is_read(call)), None)

    def is_whole(self, trace: Trace) -> bool:
        """Whether a trace shows every write that the agent would really make, and no other."""
        return not (trace.error or self.refused(trace) or self.blinding_read(trace))

    def require_agreement(self, traces: Sequence[Trace]) -> None:
        """Raise unless the whole traces have the same writes, and the others some of these."""
        if not (whole := [trace for trace in traces if self.is_whole(trace)]):
            return
        agreed = self._counted(whole[0])
        for trace in traces:
            own = self._counted(trace)
            if own - agreed or (own != agreed and self.is_whole(trace)):
                one, other = self._shown(whole[0]), self._shown(trace)
                message = f"the trials disagree on the writes: one has {one}, another {other}"
                raise CasewrightError(message, "the agent must do the same each time")

    def _counted(self, trace: Trace) -> Counter[str]:
        return Counter(canonical_json(self.effect(call)) for call in self.intended(trace))

    def _shown(self, trace: Trace) -> str:
        return some([show_call(c.name, self.exact_args(c)) for c in self.intended(trace)]) or "none"

    def exact_args(self, call: Call) -> dict[str, Any]:
        """Return a write's arguments, less its prose and those that the case leaves free."""
        if call.name in self.policy.by_order:
            return {}
        args = significant_args(call.args or {}, {}, self.policy.ignore.get(call.name, ()))
        defaults, pinned = call.defaults or {}, self._pinned.get(call.name)
        changed = differing_names(args, defaults)

        def is_free(name: str) -> bool:
            if pinned is not None and name in pinned:
                return False
            if name in defaults:
                return name not in changed or is_prose(args[name])
            return pinned is not None and self._was_recorded(call.name, name)

        return {name: value for name, value in args.items() if not is_free(name)}

    def _was_recorded(self, tool: str, argument: str) -> bool:
        """Whether the argument was there to be pinned. One that the tool has gained was not."""
        snapshot = self._case.snapshot
        calls = [call for call in snapshot.load().calls if call.tool == tool] if snapshot else []
        return not calls or any(argument in call.args for call in calls)

    def effect(self, call: Call) -> dict[str, Any]:
        args = self.exact_args(call)
        return {"tool": call.name, "args": args} if args else {"tool": call.name}

    def _with_gained(self, effect: dict[str, Any], call: Call) -> dict[str, Any]:
        """Pin the arguments that a tool has gained, which an older effect would leave free."""
        args = effect.get("args") or {}
        gained = {
            name: value
            for name, value in self.exact_args(call).items()
            if name not in args and not self._was_recorded(call.name, name)
        }
        return effect | {"args": args | gained} if args and gained else effect

    def revised_effects(self, options: dict[str, Any], trace: Trace) -> dict[str, Any]:
        """Return the options of `effects` for a trace. An effect that fits stays as written."""
        written, made = options["value"], self.made(trace)
        real = with_real_values(written, [call.args for call in made])
        pairs = match_calls([Effect.from_data(effect) for effect in real], made, self.policy)
        places = {call: effect for effect, call in pairs.items()}
        effects = [
            self._with_gained(written[places[n]], c) if n in places else self.effect(c)
            for n, c in enumerate(made)
        ]
        if options.get("in_order"):
            return options | {"value": effects}
        # A changed write takes the place of the old one of its tool, for a small diff.
        unmet = {n: effect["tool"] for n, effect in enumerate(written) if n not in pairs}
        for index, call in enumerate(made):
            if index not in places:
                alike = (n for n, tool in unmet.items() if tool == call.name)
                places[index] = next(alike, len(written))
                unmet.pop(places[index], None)
        return options | {"value": [effects[n] for n in sorted(places, key=places.__getitem__)]}
