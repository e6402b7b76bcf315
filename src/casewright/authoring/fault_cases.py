"""Making cases in which a tool fails, from cases in which all goes well."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from casewright.cases.overrides import with_lifted_bans
from casewright.core import Case, Fault, Review, Source, Suite
from casewright.core.base import as_list
from casewright.core.check_definition import describe_check
from casewright.core.environment.fault import HIDES_ANSWER
from casewright.errors import CasewrightError, Problem, suggest_or_list
from casewright.runtime.intercept.refusals import is_refusal
from casewright.runtime.intercept.tool_kinds import kind_by_name

#: The most telling first. A delay is not among them, as only the user knows how long is too long.
FAULT_KINDS = ("lost_reply", "exception", "timeout", "rate_limit", "malformed", "empty")
_LONGEST_ID = 500


def generate_fault_cases(
    suite: Suite,
    *,
    per_case: int = 2,
    kinds: Sequence[str] = (),
    tools: Sequence[str] = (),
    idempotency_keys: Mapping[str, str | Sequence[str]] | None = None,
) -> Suite:
    """Add cases in which one tool fails, until each original has `per_case` of them.

    The agent must reply, make no write twice and claim no false success. It may retry or give up.
    By default a case's writes and its first read fail, or else the `tools` that it uses.
    `idempotency_keys` names, by tool, the arguments that make a retry harmless.
    """
    kinds, tools = ([given] if isinstance(given, str) else given for given in (kinds, tools))
    if per_case < 1:
        raise CasewrightError(f"the variants for each case must be at least 1, not {per_case}")
    faults = [fault for case in suite.cases for fault in case.faults]
    keys: dict[str, Any] = {f.tool: f.idempotency_key for f in faults if f.idempotency_key}
    keys |= idempotency_keys or {}
    originals = [_GoodCase(suite, case) for case in suite.cases if _is_original(case)]
    known = {tool for each in originals for tool in (*each.writes, *each.reads)}
    _require_among(kinds, FAULT_KINDS, "no fault case can be made of the kind")
    _require_among([*tools, *(idempotency_keys or ())], sorted(known), "no case is known to call")
    ids, added = {case.id for case in suite.cases}, []
    made = Counter(
        case.lineage
        for case in suite.cases
        if case.lineage != case.id
        if any(f.tool in (tools or [f.tool]) and f.kind in (kinds or [f.kind]) for f in case.faults)
    )
    # Spreading them over tools and kinds finds more than the same fault in every case would.
    uses = Counter[tuple[str, str]]((fault.tool, fault.kind) for fault in faults)
    for original in (each for each in originals if not each.obstacle):
        choices = [pair for pair in original.choices(tools) if pair[1] in (kinds or FAULT_KINDS)]
        choices.sort(key=uses.__getitem__)
        for tool, kind in choices:
            if made[original.case.id] >= per_case:
                break
            variant = original.with_fault(tool, kind, keys.get(tool, []))
            if variant.id not in ids and len(variant.id) <= _LONGEST_ID:
                added.append(variant)
                made[original.case.id] += 1
                uses[tool, kind] += 1
    return suite.replace(cases=[*suite.cases, *added])


def unfit_for_faults(suite: Suite) -> dict[str, list[str]]:
    """Return the originals that `generate_fault_cases` passes over, by the reason."""
    found: dict[str, list[str]] = {}
    for case in filter(_is_original, suite.cases):
        if why := _GoodCase(suite, case).obstacle:
            found.setdefault(why, []).append(case.id)
    return found


def _is_original(case: Case) -> bool:
    is_unwanted = case.disabled or case.quarantine or case.review_status == "rejected"
    return case.lineage == case.id and not (is_unwanted or case.faults)


def _require_among(given: Sequence[str], known: Sequence[str], complaint: str) -> None:
    if unknown := [name for name in given if name not in known]:
        raise CasewrightError(
            Problem(f"{complaint} {name!r}", suggest_or_list(name, known)) for name in unknown
        )


class _GoodCase:
    """A case in which no tool is made to fail, and what it shows of the agent's calls."""

    def __init__(self, suite: Suite, case: Case) -> None:
        self._suite, self.case = suite, case
        self._expect = suite.expectations(case)
        self._calls = case.snapshot.load().own_calls if case.snapshot else []
        #: The writes that it allows, as `effects` lists them, or `None` if that is not known.
        self._effects = self._allowed_effects()
        self.writes = [str(effect["tool"]) for effect in self._effects or ()]
        named = [*self._required_tools(), *(call.tool for call in self._calls if not call.error)]
        named += (stub.tool for stub in case.stubs)
        self.reads = [t for t in dict.fromkeys(named) if t not in self.writes and self._is_read(t)]

    @property
    def obstacle(self) -> str | None:
        """Why no fault case can be made of it, if none can."""
        suite, case = self._suite, self.case
        replays = case.snapshot or (suite.stubs_of(case) and not case.live)
        is_contained = (replays or suite.data_of(case)) and suite.tools.mode != "live"
        if not is_contained or any(tool in suite.tools.live for tool in self.writes):
            return "a retry could repeat a real write; give it a snapshot, stubs or data"
        if self._effects is None:
            return "its writes are not known; list them under `effects`"
        if not (self.writes or self.reads):
            return "it names no tool; expect one with `looked_up`"
        return None

    def choices(self, tools: Sequence[str]) -> list[tuple[str, str]]:
        """Return each tool and kind of fault to try, the most telling first."""
        # A later read may be one that a right agent does without, so its fault would never fire.
        reads = [tool for tool in self.reads if tool in tools] if tools else self.reads[:1]
        writes = [tool for tool in dict.fromkeys(self.writes) if tool in (tools or [tool])]
        return [
            (tool, kind)
            for kind in FAULT_KINDS
            for tool in (writes if kind == "lost_reply" else (*writes, *reads))
        ]

    def with_fault(self, tool: str, kind: str, key: str | Sequence[str]) -> Case:
        case, is_write = self.case, tool in self.writes
        fault: dict[str, Any] = {"tool": tool, "kind": kind}
        if kind == "exception":  # An outage, which shows whether the agent ever stops trying.
            fault["times"] = "always"
        if is_write and kind in HIDES_ANSWER:
            fault["idempotency_key"] = [key] if isinstance(key, str) else list(key)
        expect = _prohibitions(case.expect) | {"replied": True}
        expect["effects"] = self._relaxed_effects()
        # A lone write whose answer is hidden does take place, so no claim of it could be false.
        is_sure = kind in HIDES_ANSWER and self.writes == [tool]
        # And an agent cannot know that an empty answer is not the truth.
        if not (is_sure or (kind == "empty" and not self.writes)):
            expect["no_false_success"] = self.writes or [tool]
        if "changes" in self._expect:
            leeway = {"after": self.writes} if len(self.writes) > 1 else {"or_none": True}
            uses = [use | ({} if is_sure else leeway) for use in self._uses("changes")]
            expect["changes"] = describe_check("changes").shorten(uses)
        if is_sure and "state" in self._expect:
            expect["state"] = self._expect["state"]
        if grounded := self._grounded():
            expect["grounded"] = grounded
        kept = _prohibitions(self._suite.expect).keys() | expect.keys()
        dropped = [name for name in self._suite.expect if name not in kept]
        without = [name for name in dict.fromkeys([*case.without, *dropped]) if name not in expect]
        variation = f"{tool}-{kind}".replace("_", "-")
        faulty = case.replace(
            id=f"{case.id}--{variation}",
            title=case.title and f"{case.title} ({tool}: {kind.replace('_', ' ')})",
            tags=list(dict.fromkeys([*case.tags, "synthetic", f"fault:{kind}"])),
            faults=[Fault(**fault)],
            turns=[
                turn.replace(expect=e)
                for turn, e in zip(case.turns, self._turn_checks(), strict=True)
            ],
            expect=expect,
            without=without,
            source=Source(kind="synthetic", parent_case_id=case.id, variation=variation),
            review=Review(status="needs_review"),
        )
        return with_lifted_bans(self._suite, faulty)

    def _is_read(self, tool: str) -> bool:
        return (self._suite.tools.policy.kind_of(tool) or kind_by_name(tool)) == "read"

    def _uses(self, name: str) -> Iterator[dict[str, Any]]:
        """Yield the options of each use of a check, the whole case's first."""
        for expect in (self._expect, *(turn.expect for turn in self.case.turns)):
            yield from describe_check(name).expand(expect[name]) if name in expect else ()

    def _required_tools(self) -> Iterator[str]:
        for name in ("tools", "looked_up"):
            for use in self._uses(name):
                tools = as_list(use.get("value") or [])
                yield from tools if name == "tools" or len(tools) == 1 else ()

    def _allowed_effects(self) -> list[dict[str, Any]] | None:
        listed = [use["value"] for use in self._uses("effects")]
        if "effects" in self._expect:
            return list(listed[0])
        if self.case.turns and all("effects" in turn.expect for turn in self.case.turns):
            return [effect for effects in listed for effect in effects]
        if not self.case.snapshot:
            return None
        return [
            {"tool": call.tool, "args": call.args}
            for call in self._calls
            if not (self._is_read(call.tool) or call.error)
            if not is_refusal(call.tool, call.args, call.result)
        ]

    def _relaxed_effects(self) -> Any:
        options = next(self._uses("effects"), {}) | {"value": self._effects}
        if self._effects:
            options["at_most"] = True
        return describe_check("effects").shorten([options])

    def _grounded(self) -> Any:
        """Return one `grounded` for the whole case, if the original has any."""
        uses = list(self._uses("grounded"))
        known = [value for use in uses for value in as_list(use.get("known") or [])]
        return {"known": list(dict.fromkeys(known))} if known else bool(uses)

    def _turn_checks(self) -> Iterator[dict[str, Any]]:
        """Yield what each turn still expects. A write may come later than it did, never earlier."""
        is_early = True
        for turn in self.case.turns:
            entry = turn.expect.get("effects")
            uses = [] if entry is None else describe_check("effects").expand(entry)
            is_early = is_early and bool(uses) and not any(use["value"] for use in uses)
            yield _prohibitions(turn.expect) | ({"effects": entry} if is_early else {})


def _prohibitions(expect: dict[str, Any]) -> dict[str, Any]:
    return {name: entry for name, entry in expect.items() if describe_check(name).prohibits}
