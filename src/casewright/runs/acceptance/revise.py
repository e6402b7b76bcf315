"""Rewriting the checks of a case that its trials contradict, and leaving the others as they are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from casewright.cases.outcome_checks import informing_tools
from casewright.cases.overrides import with_lifted_bans
from casewright.checks import CheckRegistry, plan_for, status_of
from casewright.checks.revisions import Observed, Options, Uses, revise, ungrounded_in
from casewright.core import Case, CheckResult, Suite, Trace
from casewright.core.base import as_list
from casewright.core.check_definition import Check, describe_check
from casewright.core.quoting import quote_all
from casewright.errors import Advice, CasewrightError
from casewright.files.json_text import as_text
from casewright.runs.acceptance.writes import WriteReader
from casewright.stored_advice import EDIT_THE_CHECK

_KNOWN = Advice("if the agent's prompt gives that, say so with {}", known="VALUE")


class CaseReviser:
    """Revises one case by traces that are whole, and that agree on the writes."""

    def __init__(
        self,
        suite: Suite,
        case: Case,
        traces: Sequence[Trace],
        registry: CheckRegistry,
        known: Sequence[str] = (),
    ) -> None:
        """`known` are values that the user says the agent may state."""
        self._suite, self._case, self._traces, self._registry = suite, case, traces, registry
        self._reader = WriteReader(suite, case)
        self._plan = plan_for(suite, case, registry)._replace(has_fingerprints=True)
        said = [turn.output for trace in traces for turn in trace.turns]
        self._known = [value for value in known if value.casefold() in as_text(said).casefold()]
        #: A reply that follows a refused read is not one to learn from.
        self._trusts_replies = not any(c.unrecorded for t in traces for c in t.seen_calls)

    def revised(self, has_new_writes: bool) -> Case:
        """Return the revised case. With `has_new_writes`, its snapshot no longer lists them all."""
        suite, case = self._suite, self._case
        turns = [t.replace(expect=self._scope(t.expect, n)) for n, t in enumerate(case.turns)]
        old = suite.expectations(case)
        new = self._scope(old, None)
        is_covered = "effects" in new or (turns and all("effects" in t.expect for t in turns))
        if has_new_writes and not is_covered:
            new["effects"] = list(map(self._reader.effect, self._reader.made(self._traces[0])))
        self._require_a_look_up(old, new)
        expect = {k: v for k, v in new.items() if k in case.expect or v is not old.get(k)}
        dropped = [name for name in old if name not in new and name in suite.expect]
        without = [name for name in dict.fromkeys([*case.without, *dropped]) if name not in expect]
        return with_lifted_bans(suite, case.replace(expect=expect, turns=turns, without=without))

    def _require_a_look_up(self, old: dict[str, Any], new: dict[str, Any]) -> None:
        """Keep a case that no longer expects a write from passing an agent that does nothing."""
        if new.get("effects") != [] or old.get("effects") == [] or "looked_up" in new:
            return
        used = [informing_tools(trace.seen_calls) for trace in self._traces]
        if not all(used):
            message = "the agent now calls no tool, so an agent that does nothing would pass"
            raise CasewrightError(message, EDIT_THE_CHECK)
        new["looked_up"] = sorted(set().union(*used))

    def _scope(self, expect: dict[str, Any], turn: int | None) -> dict[str, Any]:
        """Revise one `expect` map. An entry that stays is the very same object."""
        uses = {name: self._registry.named(name).expand(entry) for name, entry in expect.items()}
        revised: dict[str, list[Options]] = {name: [] for name in expect}
        for name, own in uses.items():
            for options in own:
                for other, new in self._use(name, options, turn):
                    if new not in revised.setdefault(other, []):
                        revised[other].append(new)
        return {
            name: expect[name] if own == uses.get(name) else self._registry.named(name).shorten(own)
            for name, own in revised.items()
            if own
        }

    def _use(self, name: str, options: Options, turn: int | None) -> Uses:
        check = self._registry.named(name)
        results = self._results(name, options, turn)
        if check.lists_writes and all(status_of(own) == "passed" for own in results):
            trace = self._traces[0] if turn is None else self._traces[0].turn(turn)
            return [(name, self._reader.revised_effects(options, trace))]
        if not all(status_of(own) == "failed" for own in results):
            return [(name, options)]
        if not (check.lists_writes or self._trusts_replies):
            return [(name, options)]
        failure = next(result for result in results[0] if result.status == "failed")
        if failure.critical:
            raise critical_failure(failure)
        traces = [trace if turn is None else trace.turn(turn) for trace in self._traces]
        if check.lists_writes:
            return [(name, self._reader.revised_effects(options, traces[0]))]
        if name == "grounded":
            known = list(dict.fromkeys([*as_list(options.get("known") or []), *self._known]))
            if self._known and self._passes(name, options | {"known": known}, turn):
                return [(name, options | {"known": known})]
            raise CasewrightError(failure.reason, _KNOWN)
        passes, made = partial(self._passes, turn=turn), self._reader.made(traces[0])
        seen = Observed(traces, passes, made, self._reader.policy)
        if (new := revise(name, options, seen)) is None:
            message = (
                f"`{name}` fails, and nothing to expect follows from the run: {failure.reason}"
            )
            raise CasewrightError(message, EDIT_THE_CHECK)
        if check.kind in ("output", "judged"):
            self._require_grounded(new, options, seen)
        return new

    def _require_grounded(self, new: Uses, old: Options, seen: Observed) -> None:
        checks = (bound for _, bound in self._plan.checks if bound.check.name == "grounded")
        known = [*self._known, *(v for bound in checks for v in bound.options["known"] or ())]
        if values := ungrounded_in(new, old, seen._replace(traces=self._traces), known):
            claims = quote_all(list(dict.fromkeys(values)))
            raise CasewrightError(f"no tool result or message gives {claims}", _KNOWN)

    def _passes(self, name: str, options: Options, turn: int | None) -> bool:
        try:
            return all(status_of(own) == "passed" for own in self._results(name, options, turn))
        except CasewrightError:  # These are no valid options.
            return False

    def _results(self, name: str, options: Options, turn: int | None) -> list[list[CheckResult]]:
        """Score one use of a check on each trace."""
        check = self._registry.named(name)
        plan = self._plan._replace(checks=[(turn, b) for b in check.bind(check.shorten([options]))])
        return [plan.score(trace) for trace in self._traces]


def critical_failure(result: CheckResult) -> CasewrightError:
    return CasewrightError(
        f"the critical check `{result.name}` fails: {result.reason}", EDIT_THE_CHECK
    )


def describe_changes(suite: Suite, old: Case, new: Case) -> Iterator[str]:
    """Yield a line for each check that differs, with its old and its new value."""
    scopes = [("", suite.expectations(old), suite.expectations(new))]
    for number, (before, after) in enumerate(zip(old.turns, new.turns, strict=True), 1):
        scopes.append((f" (turn {number})", before.expect, after.expect))
    for where, was, now in scopes:
        for name in was | now:
            if was.get(name) != now.get(name) or (name in was) != (name in now):
                shown = (_shown(describe_check(name), each) for each in (was, now))
                yield f"{name}{where}: {' -> '.join(shown)}"


def _shown(check: Check, expect: dict[str, Any]) -> str:
    if check.name not in expect:
        return "not checked"
    if not check.lists_writes:
        return as_text(expect[check.name])
    effects = (effect for use in check.expand(expect[check.name]) for effect in use["value"])
    calls = (
        f"{e['tool']}({', '.join(f'{k}={as_text(v)}' for k, v in (e.get('args') or {}).items())})"
        for e in effects
    )
    return ", ".join(calls) or "no write"
