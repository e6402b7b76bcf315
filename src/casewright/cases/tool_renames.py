"""Renaming a tool, or its arguments, wherever a suite names it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from casewright.cases.identity import checks_of
from casewright.core import Case, Fault, Message, Snapshot, SnapshotRef, Stub, Suite, ToolRules
from casewright.core.check_definition import Check, NameShape, describe_check
from casewright.errors import Advice, CasewrightError, some, suggest_or_list
from casewright.runtime.intercept.decorator import has_tool_name
from casewright.runtime.intercept.fingerprints import texts_of

#: A tool, and the path of one of its arguments or `""` for the tool itself.
_Use = tuple[str, str]


def rename_tool(
    suite: Suite,
    tool: str,
    new: str | None = None,
    *,
    arguments: Mapping[str, str] | None = None,
    merge: bool = False,
) -> Suite:
    """Return `suite` with `tool` called `new`, and each of its `arguments` given its new name.

    This reaches the rules under `tools`, the checks at every level, the stubs, the snapshots
    and the calls in a history. No value and no review changes. A nested argument is a path, such
    as `ticket.body`. A name that the suite already uses is refused, unless `merge` joins the two.
    """
    arguments = dict(arguments or {})
    _require_sensible(tool, new, arguments)
    survey = _Renamer(tool, tool, {})
    survey.suite(suite)
    _require_used(survey.seen, tool, arguments)
    if not merge:
        _require_free(survey.seen, tool, new, arguments)
    if new:
        _require_same_rules(suite.tools, tool, new, merge)
    return _Renamer(tool, new or tool, arguments).suite(suite)


def remaining_mentions(suite: Suite, names: list[str]) -> Iterator[str]:
    """Say where checks that do not describe their tool names, such as a judge's, hold `names`."""
    scopes = [("the suite", suite.expect)]
    scopes += ((case.id, expect) for case in suite.cases for expect in checks_of(case))
    for name in names:
        word, places = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)"), dict[str, list[str]]()
        for place, expect in scopes:
            for check, entry in expect.items():
                if not describe_check(check).tool_names and any(map(word.search, texts_of(entry))):
                    places.setdefault(check, []).append(place)
        for check, found in places.items():
            yield f"`{check}` still says {name!r} in {some(list(dict.fromkeys(found)))}"


def _require_sensible(tool: str, new: str | None, arguments: dict[str, str]) -> None:
    if new is None and not arguments:
        raise CasewrightError("nothing to rename", "give the tool's new name, or an argument's")
    for old, name in [*arguments.items(), *([(tool, new)] if new is not None else [])]:
        if not name or name != name.strip() or re.search(r"[,;|\n]", name):
            raise CasewrightError(f"{name!r} cannot be a name")
        if old == name:
            raise CasewrightError(f"{old!r} would keep its name")
    for old, name in arguments.items():
        parent = old.rpartition(".")[0]
        if name.endswith(".") or name.rpartition(".")[0] != parent:
            hint = "only the last part of a path can change, as in ticket.body=ticket.text"
            raise CasewrightError(f"{old!r} cannot become {name!r}", hint)
    if len(set(arguments.values())) < len(arguments):
        raise CasewrightError("two arguments would get the same name")


def _require_used(seen: set[_Use], tool: str, arguments: dict[str, str]) -> None:
    tools = {name for name, _ in seen}
    if tool not in tools:
        message = f"nothing in the suite names the tool {tool!r}"
        raise CasewrightError(message, suggest_or_list(tool, sorted(tools)))
    known = sorted(path for name, path in seen if name == tool and path)
    for old in arguments:
        if old not in known:
            message = f"nothing in the suite gives {tool} the argument {old!r}"
            raise CasewrightError(message, suggest_or_list(old, known))


def _require_free(seen: set[_Use], tool: str, new: str | None, arguments: dict[str, str]) -> None:
    hint = Advice("if some cases have the new name already, join the two with {}", merge=True)
    if (new, "") in seen:
        raise CasewrightError(f"the suite already has a tool {new!r}", hint)
    for name in arguments.values():
        if (tool, name) in seen and name not in arguments:
            raise CasewrightError(f"{tool} already has an argument {name!r}", hint)


def _require_same_rules(rules: ToolRules, tool: str, new: str, merge: bool) -> None:
    """Refuse a merge that would turn a write into a read, or make a replayed tool really run."""
    kinds = {rules.policy.kind_of(name) for name in (tool, new)}
    if kinds >= {"read", "write"}:
        raise CasewrightError(f"of {tool} and {new}, one is a read and the other a write")
    for rule in ("live", "by_order") if merge else ():
        if (tool in getattr(rules, rule)) != (new in getattr(rules, rule)):
            raise CasewrightError(f"only one of {tool} and {new} is under `tools.{rule}`")


class _Renamer:
    """Rewrites a suite's parts, and notes in `seen` each tool and argument that it meets."""

    def __init__(self, old: str, new: str, arguments: dict[str, str]) -> None:
        self._old, self._new, self._arguments = old, new, arguments
        self._snapshots: dict[SnapshotRef, SnapshotRef] = {}
        self.seen: set[_Use] = set()

    def suite(self, suite: Suite) -> Suite:
        return suite.replace(
            tools=self._rules(suite.tools),
            stubs=list(map(self._stub, suite.stubs)),
            expect=self._expect(suite.expect),
            cases=list(map(self._case, suite.cases)),
        )

    def _case(self, case: Case) -> Case:
        return case.replace(
            history=list(map(self._message, case.history)),
            expect=self._expect(case.expect),
            turns=[turn.replace(expect=self._expect(turn.expect)) for turn in case.turns],
            stubs=list(map(self._stub, case.stubs)),
            approvals=[self._named(answer) for answer in case.approvals],
            faults=list(map(self._fault, case.faults)),
            snapshot=case.snapshot and self._snapshot(case.snapshot),
        )

    def _message(self, message: Message) -> Message:
        if (tool := message.tool) is None:
            return message
        return message.replace(tool=self._tool(tool), args=self._args(tool, message.args))

    def _rules(self, rules: ToolRules) -> ToolRules:
        ignore: dict[str, list[str]] = {}
        for tool, paths in rules.ignore.items():
            name = self._tool(tool)
            renamed = (self._path(tool, path) for path in paths)
            ignore[name] = list(dict.fromkeys([*ignore.get(name, ()), *renamed]))
        lists = {
            key: list(dict.fromkeys(map(self._tool, names)))
            for key, names in vars(rules).items()
            if isinstance(names, list)
        }
        return rules.replace(**lists, ignore=ignore)

    def _stub(self, stub: Stub) -> Stub:
        return stub.replace(
            tool=self._tool(stub.tool),
            args=self._args(stub.tool, stub.args),
            after=list(map(self._tool, stub.after)),
        )

    def _fault(self, fault: Fault) -> Fault:
        return fault.replace(
            tool=self._tool(fault.tool),
            args=self._args(fault.tool, fault.args),
            idempotency_key=[self._path(fault.tool, path) for path in fault.idempotency_key],
        )

    def _named(self, item: Any) -> Any:
        """Rename in an answer to a request for approval, or in a recorded pause."""
        return item.replace(tool=self._tool(item.tool), args=self._args(item.tool, item.args))

    def _snapshot(self, ref: SnapshotRef) -> SnapshotRef:
        if ref not in self._snapshots:
            old: Snapshot = ref.load()
            calls = [
                call.replace(tool=self._tool(call.tool), args=self._args(call.tool, call.args))
                for call in old.calls
            ]
            pauses = [
                self._named(pause).replace(within=pause.within and self._tool(pause.within))
                for pause in old.pauses
            ]
            new = old.replace(calls=calls, pauses=pauses)
            self._snapshots[ref] = ref if new == old else SnapshotRef.of(new)
        return self._snapshots[ref]

    # Checks

    def _expect(self, expect: dict[str, Any]) -> dict[str, Any]:
        return {name: self._entry(describe_check(name), entry) for name, entry in expect.items()}

    def _entry(self, check: Check, entry: Any) -> Any:
        """Rename within an entry, and keep the form in which it is written."""
        if not check.tool_names:
            return entry
        parts = check.split(entry)
        uses = [self._use(check, use) for _, use in parts]
        return uses if parts[0][0] else uses[0]

    def _use(self, check: Check, use: Any) -> Any:
        options = check.expand(use)[0]
        renamed = {
            name: self._option(check.tool_names[name], value, check.prohibits)
            if name in check.tool_names
            else value
            for name, value in options.items()
        }
        if renamed == options:
            return use
        return renamed if check.is_options(use) else check.shorten([renamed])

    def _option(self, shape: NameShape, value: Any, prohibits: bool) -> Any:
        if shape == "tools":
            return self._still_forbidden(self._names(value)) if prohibits else self._names(value)
        if shape == "calls" and isinstance(value, list):
            return [self._call(call) for call in value]
        if shape == "arguments" and isinstance(value, dict):
            pairs = [(self._tool(t), self._args_or_names(t, args)) for t, args in value.items()]
            return _without_clash(pairs, "one check")
        return value

    def _names(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._names, value))
        return self._tool(value) if isinstance(value, str) else value

    def _still_forbidden(self, value: Any) -> Any:
        """Add the new name if only the old one is forbidden, as `ops.reset` is by `reset`."""
        names = value if isinstance(value, list) else [value]
        was, is_now = (
            any(has_tool_name(tool, str(name)) for name in names) for tool in (self._old, self._new)
        )
        return [*names, self._new] if was and not is_now else value

    def _call(self, call: Any) -> Any:
        if not (isinstance(call, dict) and isinstance(tool := call.get("tool"), str)):
            return call
        args = {"args": self._args(tool, call["args"])} if "args" in call else {}
        return call | {"tool": self._tool(tool)} | args

    def _args_or_names(self, tool: str, args: Any) -> Any:
        if isinstance(args, list):
            return [self._path(tool, str(name)) for name in args]
        return self._args(tool, args)

    # Names

    def _tool(self, name: str) -> str:
        self.seen.add((name, ""))
        return self._new if name == self._old else name

    def _key(self, tool: str, parent: str, key: str) -> str:
        self.seen.add((tool, path := parent + key))
        new = self._arguments.get(path) if tool == self._old else None
        return key if new is None else new.removeprefix(parent)

    def _path(self, tool: str, path: str) -> str:
        keys = path.split(".")
        parents = ("".join(f"{key}." for key in keys[:depth]) for depth in range(len(keys)))
        return ".".join(self._key(tool, *pair) for pair in zip(parents, keys, strict=True))

    def _args(self, tool: str, value: Any, parent: str = "") -> Any:
        if tool != self._old:
            return value
        if isinstance(value, list):
            return [self._args(tool, item, parent) for item in value]
        if not isinstance(value, dict):
            return value
        pairs = [
            (self._key(tool, parent, key), self._args(tool, item, f"{parent}{key}."))
            for key, item in value.items()
        ]
        return _without_clash(pairs, f"one call of {tool}")


def _without_clash(pairs: list[tuple[str, Any]], where: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise CasewrightError(f"{where} has both {name!r} and the name that would become it")
        found[name] = value
    return found
