"""Learning from recorded calls which tools read, which write, and which arguments are prose."""

from __future__ import annotations

from collections.abc import Iterable

from casewright.cases.identity import checks_of
from casewright.cases.prose import ArgumentValues
from casewright.cases.recordings import calls_by_parent
from casewright.checks import CheckRegistry
from casewright.core import Call, Snapshot, Suite, Trace
from casewright.core.suite import ToolRules
from casewright.runtime.intercept.arguments import leaves
from casewright.runtime.intercept.policy import Kind
from casewright.runtime.intercept.statements import kind_of_statement
from casewright.runtime.intercept.tool_kinds import kind_by_name

_MOST_ARGUMENTS = 200


class ToolSurvey:
    """Guesses the rules for tools from their calls. No guess overrules the `known` rules."""

    def __init__(self, known: ToolRules | None = None) -> None:
        self._known = known or ToolRules()
        self._policy = self._known.policy
        self._arguments: dict[str, dict[str, ArgumentValues]] = {}
        self._declared: dict[str, Kind] = {}
        self._changing: set[str] = set()
        #: For each tool, those that were called inside it.
        self._inner: dict[str, set[str]] = {}

    def learn(self, calls: Iterable[Call], system_prompt: str | None = None) -> None:
        """Learn from the calls of one conversation."""
        texts: set[tuple[str, str, str]] = set()
        for parent, inside in calls_by_parent(list(calls)):
            self._inner.setdefault(parent.name, set()).update(call.name for call in inside)
            for call in (parent, *inside):
                self._arguments.setdefault(call.name, {})
                if call.kind and self._declared.get(call.name) != "write":
                    self._declared[call.name] = call.kind
                if kind_of_statement(call.args) == "write":
                    self._changing.add(call.name)
                texts.update((call.name, k, v) for k, v in leaves(call.args) if isinstance(v, str))
        for tool, path, text in sorted(texts):
            values = self._arguments[tool]
            if path in values or len(values) < _MOST_ARGUMENTS:
                values.setdefault(path, ArgumentValues(path)).learn(text, system_prompt or "")

    def learn_trace(self, trace: Trace) -> None:
        self.learn(trace.seen_calls, trace.system_prompt)

    def learn_snapshot(self, snapshot: Snapshot) -> None:
        self.learn(Call(name=c.tool, args=c.args, nested=c.nested) for c in snapshot.calls)

    def kind_of(self, tool: str) -> Kind:
        if kind := self._policy.kind_of(tool, self._declared.get(tool)):
            return kind
        kinds = map(self._own_kind, (tool, *self._inner.get(tool, ())))
        return "write" if "write" in kinds else "read"

    def _own_kind(self, tool: str) -> Kind:
        guess = "write" if tool in self._changing else kind_by_name(tool)
        return self._policy.kind_of(tool, self._declared.get(tool)) or guess

    def rules(self) -> ToolRules:
        """Return the known rules, with a kind for each tool seen and its prose ignored."""
        kinds = {tool: self.kind_of(tool) for tool in sorted(self._arguments)}
        prose = {
            tool: sorted(
                path
                for path, values in self._arguments[tool].items()
                if values.is_prose(of_a_read=kind == "read")
            )
            for tool, kind in kinds.items()
        }
        found = ToolRules(
            reads=[tool for tool, kind in kinds.items() if kind == "read"],
            writes=[tool for tool, kind in kinds.items() if kind == "write"],
            ignore={tool: paths for tool, paths in prose.items() if paths},
        )
        return extended(self._known, found)


def additions(rules: ToolRules, more: ToolRules) -> ToolRules:
    """Return the kinds and ignored arguments that `more` has and `rules` lack."""
    policy = rules.policy
    ignore = {
        tool: [name for name in names if name not in rules.ignore.get(tool, ())]
        for tool, names in more.ignore.items()
    }
    return ToolRules(
        reads=[tool for tool in more.reads if not policy.kind_of(tool)],
        writes=[tool for tool in more.writes if not policy.kind_of(tool)],
        ignore={tool: names for tool, names in ignore.items() if names},
    )


def extended(rules: ToolRules, more: ToolRules) -> ToolRules:
    new = additions(rules, more)
    ignore = {tool: [*rules.ignore.get(tool, ()), *names] for tool, names in new.ignore.items()}
    return rules.replace(
        reads=[*rules.reads, *new.reads],
        writes=[*rules.writes, *new.writes],
        ignore=rules.ignore | ignore,
    )


def pinned_arguments(suite: Suite) -> set[tuple[str, str]]:
    """Return the tools and arguments that `effects` name. Ignoring one would weaken the check."""
    expects = [suite.expect, *(e for case in suite.cases for e in checks_of(case))]
    check = CheckRegistry().named("effects")
    return {
        (effect.tool, path)
        for expect in expects
        if "effects" in expect
        for bound in check.bind(expect["effects"])
        for effect in bound.options["value"]
        for path, _ in leaves(effect.args)
    }


def without_ignoring(rules: ToolRules, pinned: set[tuple[str, str]]) -> ToolRules:
    ignore = {t: [n for n in names if (t, n) not in pinned] for t, names in rules.ignore.items()}
    return rules.replace(ignore=ignore)


def described(rules: ToolRules) -> list[str]:
    """Return a line each for the reads, the writes and the prose, if there are any."""
    prose = [f"{tool}({', '.join(names)})" for tool, names in rules.ignore.items()]
    lists = {"reads": rules.reads, "writes": rules.writes, "prose, not matched": prose}
    return [f"{label}: {', '.join(names)}" for label, names in lists.items() if names]
