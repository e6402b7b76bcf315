"""Learning which arguments vary between right runs, and taking them out of the match.

An argument goes to `tools.ignore`, which holds for every case. If some case relies on a write's
argument, it is freed in each of the others instead: taken out of the effect, with a stub to answer.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from casewright.cases.edits import change_each
from casewright.cases.tool_survey import extended
from casewright.core import Case, Stub, Suite, Trial
from casewright.core.check_definition import describe_check
from casewright.core.critical import has_critical_failure
from casewright.core.suite import ToolRules
from casewright.runtime.intercept.arguments import canonical_json, significant_args
from casewright.scoring.case_scorer import is_runnable
from casewright.stability.mismatches import (
    Rewording,
    holds_own_figure,
    is_free_text,
    is_page_size,
    recordings_of,
    rewordings_in,
    text_at,
)


class VaryingArgument(NamedTuple):
    """An argument that no longer takes part in a match."""

    tool: str
    path: str
    #: The cases in which it was freed, or none if it went to `tools.ignore`.
    cases: tuple[str, ...] = ()


def free_varying_arguments(
    suite: Suite, trials: Mapping[str, Sequence[Trial]]
) -> tuple[Suite, list[VaryingArgument]]:
    """Free the arguments that the trials reword. `trials` has every case that may change."""
    freed = []
    for (tool, path), rewordings in sorted(_find_varying(suite, trials).items()):
        users = [c for c in suite.cases if is_runnable(c) and _uses(suite, c, tool, path)]
        free = [c.id for c in users if c.id in trials and not _relies_on(suite, c, tool, path)]
        if all(each.is_read for each in rewordings):
            if not any(_is_write_in(suite, case, tool) for case in users):
                suite = _ignoring(suite, tool, path, ())
                freed.append(VaryingArgument(tool, path))
        elif len(free) == len(users):
            suite = _ignoring(suite, tool, path, free)
            freed.append(VaryingArgument(tool, path))
        elif ids := tuple(id for id in free if _can_stub(suite.case(id), tool)):
            suite = _stubbing(suite, tool, path, ids)
            freed.append(VaryingArgument(tool, path, ids))
    return suite, freed


def _find_varying(
    suite: Suite, trials: Mapping[str, Sequence[Trial]]
) -> dict[tuple[str, str], list[Rewording]]:
    """Return the evidence for each varying argument, by its tool and path."""
    by_trial = [
        rewordings_in(trial, case, trials[case.id], suite.tools.policy)
        for case in suite.cases
        for trial in trials.get(case.id, ())
        if not has_critical_failure(trial)
    ]
    while True:
        seen: defaultdict[tuple[str, str], list[Rewording]] = defaultdict(list)
        for each in chain.from_iterable(by_trial):
            seen[each.tool, each.path].append(each)
        varying = {key: found for key, found in seen.items() if _varies(suite, found, trials)}
        # A write that also differs in something fixed is wrong, and its trial shows nothing.
        right = [t for t in by_trial if all(r.is_read or (r.tool, r.path) in varying for r in t)]
        if len(right) == len(by_trial):
            return varying
        by_trial = right


def _varies(
    suite: Suite, rewordings: Sequence[Rewording], trials: Mapping[str, Sequence[Trial]]
) -> bool:
    _, tool, path, is_read, *_ = rewordings[0]
    if is_read and is_page_size(path):
        return not any(_tells_recordings_apart(case, tool, path) for case in suite.cases)
    given: defaultdict[str, set[str]] = defaultdict(set)
    for each in rewordings:
        given[each.case.id].add(each.given)
    # A write that always says one other thing has changed, and does not vary.
    changes = (
        len(texts) > 1 or any(trial.status == "passed" for trial in trials[id])
        for id, texts in given.items()
    )
    recorded = {text_at(c.args, path) for case in suite.cases for c in recordings_of(tool, case)}
    return (is_read or any(changes)) and is_free_text(rewordings, recorded)


def _tells_recordings_apart(case: Case, tool: str, path: str) -> bool:
    calls = recordings_of(tool, case)
    without = {canonical_json(significant_args(call.args, {}, [path])) for call in calls}
    return len(without) < len({canonical_json(call.args) for call in calls})


def _effects(suite: Suite, case: Case, tool: str) -> Iterator[tuple[dict[str, Any], bool]]:
    """Yield the arguments of each effect of a tool, and whether the case may not loosen it."""
    for expect in (suite.expectations(case), *(turn.expect for turn in case.turns)):
        if "effects" in expect:
            is_inherited = expect["effects"] is suite.expect.get("effects")
            for bound in describe_check("effects").bind(expect["effects"]):
                own = (effect for effect in bound.options["value"] if effect.tool == tool)
                yield from ((e.args or {}, bound.critical or is_inherited) for e in own)


def _is_write_in(suite: Suite, case: Case, tool: str) -> bool:
    """Return whether a tool that mostly reads, as one that takes SQL does, is an effect here."""
    return any(True for _ in _effects(suite, case, tool))


def _uses(suite: Suite, case: Case, tool: str, path: str) -> bool:
    pins = (text_at(args, path) for args, _ in _effects(suite, case, tool))
    return bool(recordings_of(tool, case)) or any(pins)


def _relies_on(suite: Suite, case: Case, tool: str, path: str) -> bool:
    """Return whether the argument is critical, holds a figure, or has a value that a person set."""
    recordings = recordings_of(tool, case)
    recorded = {"", *(text_at(call.args, path) for call in recordings)}
    return any(holds_own_figure(call.args, path) for call in recordings) or any(
        is_fixed or text_at(args, path) not in recorded
        for args, is_fixed in _effects(suite, case, tool)
    )


def _can_stub(case: Case, tool: str) -> bool:
    """Only `effects` limits how often a stub is used, and a stub cannot stand for a sub-agent."""
    calls = case.snapshot.load().calls if case.snapshot else []
    is_plain = not any(call.nested or (call.tool == tool and call.error) for call in calls)
    return is_plain and "effects" in case.expect


def _ignoring(suite: Suite, tool: str, path: str, ids: Collection[str]) -> Suite:
    suite = change_each(suite, ids, lambda case: _unpinned(case, tool, path))
    return suite.replace(tools=extended(suite.tools, ToolRules(ignore={tool: [path]})))


def _stubbing(suite: Suite, tool: str, path: str, ids: Collection[str]) -> Suite:
    ignored = [path, *suite.tools.ignore.get(tool, ())]

    def with_stubs(case: Case) -> Case:
        stubs = [
            stub.replace(args=significant_args(stub.args, {}, [path]))
            if stub.tool == tool
            else stub
            for stub in case.stubs
        ]
        if not any(stub.tool == tool for stub in stubs):
            stubs += (
                Stub(tool=tool, args=significant_args(call.args, {}, ignored), result=call.result)
                for call in recordings_of(tool, case)
            )
        return _unpinned(case, tool, path).replace(stubs=stubs)

    return change_each(suite, ids, with_stubs)


def _unpinned(case: Case, tool: str, path: str) -> Case:
    check = describe_check("effects")

    def loosened(effect: dict[str, Any]) -> dict[str, Any]:
        if effect["tool"] != tool or not effect.get("args"):
            return effect
        return effect | {"args": significant_args(effect["args"], {}, [path])}

    def edited(expect: dict[str, Any]) -> dict[str, Any]:
        old = check.expand(expect["effects"]) if "effects" in expect else []
        new = [use | {"value": list(map(loosened, use["value"]))} for use in old]
        return expect if new == old else expect | {"effects": check.shorten(new)}

    turns = [turn.replace(expect=edited(turn.expect)) for turn in case.turns]
    return case.replace(expect=edited(case.expect), turns=turns)
