"""What cases need in another suite, to go on checking what they checked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from casewright.cases.identity import checks_of
from casewright.cases.normalize import texts_of
from casewright.core import Case, Suite
from casewright.core.check_definition import describe_check


def with_rules_for(cases: Sequence[Case], old: Suite, new: Suite) -> Suite:
    """Return `new` with the tool and masking rules of `old` that the cases rely on.

    A rule that would loosen one of its own cases is left out.
    """
    used, theirs = _tools_of(cases, old, old), _tools_of(new.cases, new, old)
    ours, rules = old.tools, new.tools
    # An agent may call any of its tools, and their kinds decide what then happens.
    same_agent = new.agent in (None, old.agent)
    expected = set(texts_of([e.get("effects") for c in new.cases for e in _checks(new, c)]))
    kinds = {
        kind: [
            *getattr(rules, kind),
            *(
                tool
                for tool in getattr(ours, kind)
                if (same_agent or tool in used)
                and tool not in (*rules.reads, *rules.writes)
                and not (kind == "reads" and tool in expected)
            ),
        ]
        for kind in ("reads", "writes")
    }
    free = used - theirs
    ignore = rules.ignore | {
        tool: list(dict.fromkeys([*rules.ignore.get(tool, ()), *names]))
        for tool, names in ours.ignore.items()
        if tool in free
    }
    by_order = list(dict.fromkeys([*rules.by_order, *(t for t in ours.by_order if t in free)]))
    inside = rules.inside
    if any(map(old.data_of, cases)) and not any(map(new.data_of, new.cases)):
        inside = list(dict.fromkeys([*inside, *ours.inside]))
    masking = new.masking.replace(
        patterns=new.masking.patterns
        | {k: v for k, v in old.masking.patterns.items() if k not in new.masking.patterns},
        keys=list(dict.fromkeys([*new.masking.keys, *old.masking.keys])),
    )
    return new.replace(
        tools=rules.replace(**kinds, ignore=ignore, by_order=by_order, inside=inside),
        masking=masking,
    )


def losses_in(cases: Sequence[Case], old: Suite, new: Suite) -> Iterator[str]:
    """Describe each setting of `new` that could change what the cases catch under `old`."""
    before, after = old.tools, new.tools
    for tool in sorted(_tools_of(cases, old, old) | _tools_of(cases, old, new)):
        if set(before.ignore.get(tool, ())) != set(after.ignore.get(tool, ())):
            yield f"`tools.ignore` differs for {tool}"
        if (tool in before.by_order) != (tool in after.by_order):
            yield f"`tools.by_order` differs for {tool}"
        if (tool in before.reads and tool not in after.reads) or (
            tool in after.reads and tool in before.writes
        ):
            yield f"{tool} is a read in only one of the suites"
    if gained := {stub.tool for stub in new.stubs if stub not in old.stubs}:
        yield f"the suite's `stubs` would answer {', '.join(sorted(gained))}"
    if unknown := {name for case in cases for name in new.data if name not in old.data_of(case)}:
        yield f"the suite's `data` would give them {', '.join(sorted(unknown))}"
    if any(map(old.data_of, cases)) and (moved := set(before.inside) ^ set(after.inside)):
        yield f"`tools.inside` differs for {', '.join(sorted(moved))}"
    replaying = any(case.snapshot or old.stubs_of(case) for case in cases) and before.mode in (
        None,
        "replay",
    )
    if replaying and after.mode not in (None, "replay"):
        yield f"`tools.mode` is {after.mode}, so real tools would run"
    elif replaying and (live := [tool for tool in after.live if tool not in before.live]):
        yield f"`tools.live` would really run {', '.join(live)}"
    if any(new.repetitions_of(case) < old.repetitions_of(case) for case in cases):
        yield f"`repetitions` is {new.repetitions}, and not {old.repetitions}"
    if "timeout_s" in old.model_fields_set and new.timeout_s > old.timeout_s:
        yield f"`timeout_s` is {new.timeout_s:g}, and not {old.timeout_s:g}"
    names = {name for case in cases for expect in _checks(old, case) for name in expect}
    if any(describe_check(name).finds_leaks for name in names) and not (
        old.masking.patterns.items() <= new.masking.patterns.items()
        and {*old.masking.keys} <= {*new.masking.keys}
        and {*new.masking.allow} <= {*old.masking.allow}
    ):
        yield "`masking` lets `no_pii` pass more"


def _checks(suite: Suite, case: Case) -> list[dict[str, Any]]:
    return [suite.expectations(case), *checks_of(case)[1:]]


def _tools_of(cases: Sequence[Case], suite: Suite, rules_of: Suite) -> set[str]:
    """Return the tools that `rules_of` has a rule for and that the cases name or call."""
    rules = rules_of.tools
    if not (ruled := {*rules.reads, *rules.writes, *rules.ignore, *rules.by_order}):
        return set()
    named = set(texts_of([_checks(suite, case) for case in cases]))
    named.update(stub.tool for case in cases for stub in suite.stubs_of(case))
    for snapshot in {case.snapshot for case in cases if case.snapshot}:
        named.update(call.tool for call in snapshot.load().calls)
    return ruled & named
