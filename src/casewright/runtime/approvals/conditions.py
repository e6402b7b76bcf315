"""Finding what decides whether a function asks for approval, and whether it heeds the answer."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

ASKING = frozenset({"interrupt", "ApprovalRequired", "ask_approval"})


def names_in(body: list[ast.AST]) -> list[str]:
    nodes = [node for statement in body for node in ast.walk(statement)]
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    return sorted(names | {node.attr for node in nodes if isinstance(node, ast.Attribute)})


def dotted(node: ast.AST) -> list[str]:
    """Return the names in `a.b["c"].d` up to the subscript, or none if it starts with no name."""
    if isinstance(node, ast.Subscript):
        return dotted(node.value)
    if isinstance(node, ast.Attribute):
        start = dotted(node.value)
        return [*start, node.attr] if start and not _has_subscript(node.value) else start
    return [node.id] if isinstance(node, ast.Name) else []


def _has_subscript(node: ast.AST) -> bool:
    return any(isinstance(inner, ast.Subscript) for inner in ast.walk(node))


def inputs_of_conditions(
    body: list[ast.AST],
    helpers: Collection[str],
    *,
    is_tool: bool = False,
    follows: bool = False,
    whole: bool = False,
) -> list[ast.expr]:
    """Return the names, attributes and calls that the conditions read, through local variables.

    `helpers` ask too, and with `follows` what they are given counts. With `whole`, all that the
    function returns is a condition.
    """
    tracer = _Tracer(body, {*ASKING, *helpers}, helpers if follows else ())
    for condition in tracer.conditions(is_tool, whole):
        tracer.follow(condition)
    return tracer.inputs


class _Tracer:
    def __init__(self, body: list[ast.AST], asking: set[str], followed: Collection[str]) -> None:
        self._body, self._asking, self._followed = body, asking, followed
        self._nodes = [node for statement in body for node in ast.walk(statement)]
        self._assigned: dict[str, list[ast.AST]] = {}
        self._visited: set[str] = set()
        self.inputs: list[ast.expr] = []
        for node in self._nodes:
            for target, value in _assignments(node):
                for name in ast.walk(target):
                    if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                        self._assigned.setdefault(name.id, []).append(value)

    def conditions(self, is_tool: bool, whole: bool) -> Iterator[ast.AST]:
        nodes = self._nodes
        if is_tool:  # Once the answer has been heeded, the rest is the tool's work.
            nodes = [node for each in self._until_heeded() for node in ast.walk(each)]
        for node in nodes:
            if isinstance(node, ast.If | ast.IfExp | ast.While):
                if not (is_tool and _only_leaves(node)) or self._has_answer(node):
                    yield node.test
            elif isinstance(node, ast.Match):
                yield node.subject
            elif isinstance(node, ast.For) and self._has_answer(node):
                yield node.iter
            elif isinstance(node, ast.Return) and node.value and (whole or not is_tool):
                yield node.value
            elif isinstance(node, ast.BoolOp | ast.Call) and self._asks(node, only_itself=True):
                yield node

    def _until_heeded(self) -> list[ast.AST]:
        places = [n for n, statement in enumerate(self._body) if self._has_answer(statement)]
        return self._body[: max(places, default=len(self._body)) + 1]

    def _asks(self, node: ast.AST, only_itself: bool = False) -> bool:
        if only_itself and isinstance(node, ast.Call):
            return not self._asking.isdisjoint(dotted(node.func)[-1:])
        return not self._asking.isdisjoint(names_in([node]))

    def _has_answer(self, node: ast.AST) -> bool:
        """Whether a node asks, or reads a variable that comes of asking."""
        answers: set[str] = set()
        for _ in self._assigned:
            answers |= {
                name
                for name, values in self._assigned.items()
                if any(self._asks(v) or not answers.isdisjoint(names_in([v])) for v in values)
            }
        return self._asks(node) or not answers.isdisjoint(names_in([node]))

    def follow(self, node: ast.AST) -> None:
        is_call = isinstance(node, ast.Call)
        names = dotted(node.func if isinstance(node, ast.Call) else node)
        if is_call and names and names[-1] in self._asking:
            if names[-1] not in self._followed:
                return
        elif names and names[0] in self._assigned:
            if names[0] not in self._visited:
                self._visited.add(names[0])
                for value in self._assigned[names[0]]:
                    self.follow(value)
        elif names and isinstance(node, ast.expr):
            self.inputs.append(node)
        if not names:
            inner = list(ast.iter_child_nodes(node))
        elif isinstance(node, ast.Call):
            inner = [*node.args, *(keyword.value for keyword in node.keywords)]
        else:
            inner = [each.slice for each in ast.walk(node) if isinstance(each, ast.Subscript)]
        for each in inner:
            self.follow(each)


def _assignments(node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
    if isinstance(node, ast.Assign):
        yield from ((target, node.value) for target in node.targets)
    elif isinstance(node, ast.AnnAssign | ast.AugAssign | ast.NamedExpr) and node.value:
        yield node.target, node.value
    elif isinstance(node, ast.For | ast.AsyncFor | ast.comprehension):
        yield node.target, node.iter
    elif isinstance(node, ast.withitem) and node.optional_vars:
        yield node.optional_vars, node.context_expr


def _only_leaves(node: ast.AST) -> bool:
    """Whether an `if` only raises or returns, with no call that could be the write."""
    if not isinstance(node, ast.If) or node.orelse or len(node.body) != 1:
        return False
    [last] = node.body
    has_call = any(isinstance(inner, ast.Call) for inner in ast.walk(last))
    return isinstance(last, ast.Raise) or (isinstance(last, ast.Return) and not has_call)
