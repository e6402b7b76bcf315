"""Finding a project's likely agent by parsing its code, which is never imported or run."""

from __future__ import annotations

import ast
import keyword
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

ENTRY_FILE = "casewright_agent.py"
_MOST_FILES_READ = 3_000
_MOST_FILE_BYTES = 300_000
_MOST_BYTES_PARSED = 1_500_000
#: Each framework by its packages, with the names that make one of its agents.
_FRAMEWORKS = {
    "pydantic_ai": ("pydantic-ai", {"Agent"}),
    "langgraph": ("LangGraph", {"create_react_agent"}),
    "langchain": ("LangGraph", {"create_agent"}),
    "agents": ("OpenAI Agents SDK", {"Agent"}),
    "strands": ("Strands", {"Agent"}),
}
_MODEL_CLIENTS = {"openai", "anthropic", "litellm", "ollama"}
_IMPORTS_OF_NOTE = re.compile(
    rf"(?:from|import) (?:{'|'.join([*_FRAMEWORKS, *_MODEL_CLIENTS, 'casewright'])})\b".encode()
)
_AGENT_WORDS = re.compile(r"agent|assistant|bot\b|chat|support", re.I)
_ENTRY_NAMES = re.compile(r"(run|chat|answer|respond|reply|ask|handle|agent|invoke|main)(_|$)")
_INPUT_NAMES = re.compile(r"(user_)?(message|msg|question|query|prompt|input|text)$")
_SUPPLIED = {"history", "session_id", "params", "model"}
_NOT_THE_PROJECTS = {"starter_agent.py", ENTRY_FILE, "conftest.py", "setup.py", "__main__.py"}

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class _Entry(NamedTuple):
    """Something that may answer a user's message."""

    function: _Function
    #: What to call: a name in the module, or in the object that `maker` gives.
    name: str
    #: A class or a function, which needs no arguments.
    maker: str | None = None


@dataclass(frozen=True)
class FoundAgent:
    file: Path
    #: The folder that `module` is imported from.
    root: Path
    module: str
    framework: str | None
    #: A function of the user's message, if there is one.
    function: str | None
    #: The framework's agent: a variable, or a function with no arguments that makes it.
    target: str | None
    is_factory: bool
    #: Its code marks tools, or instruments its framework.
    shows_tools: bool
    score: int
    #: The class or factory whose object has `function`. Each conversation needs its own.
    maker: str | None = None
    #: Those of `history`, `session_id`, `params` and `model` that `function` takes.
    takes: tuple[str, ...] = ()

    @property
    def reference(self) -> str:
        name = ".".join(filter(None, [self.maker, self.function or self.target]))
        return f"{self.module}:{name.removesuffix('.__call__')}"


def find_agents(folder: Path, files: list[Path]) -> list[FoundAgent]:
    """Return each file's likely agent, the likeliest first."""
    found: list[FoundAgent] = []
    marking: set[str] = set()
    imported: dict[Path, set[str]] = {}
    for path, tree in _parse_likely_files(folder, files):
        names = _imported_names(tree)
        imported[path] = {part for name in names.values() for part in name.split(".")}
        if marks := _marks_tools(tree, names):
            marking.add(path.parent.name if path.stem == "__init__" else path.stem)
        if agent := _agent_in(folder, path, tree, names, marks):
            found.append(agent)
    found = [replace(a, shows_tools=True) if imported[a.file] & marking else a for a in found]
    return sorted(found, key=lambda agent: -agent.score)


def _parse_likely_files(folder: Path, files: list[Path]) -> Iterator[tuple[Path, ast.Module]]:
    def is_named_like_an_agent(path: Path) -> bool:
        return bool(_AGENT_WORDS.search(str(path.relative_to(folder))))

    sources = [
        path
        for path in files
        if path.suffix == ".py"
        and path.name not in _NOT_THE_PROJECTS
        and not path.name.startswith("test_")
    ]
    sources.sort(key=lambda path: not is_named_like_an_agent(path))
    budget = _MOST_BYTES_PARSED
    for path in sources[:_MOST_FILES_READ]:
        try:
            if path.stat().st_size > min(budget, _MOST_FILE_BYTES):
                continue
            source = path.read_bytes()
            if is_named_like_an_agent(path) or _IMPORTS_OF_NOTE.search(source):
                budget -= len(source)
                with warnings.catch_warnings(action="ignore"):
                    tree = ast.parse(source)
                yield path, tree
        except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
            continue


def _imported_names(tree: ast.Module) -> dict[str, str]:
    """Map each imported name to its full one. A relative import's begins with a dot."""
    names: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for each in node.names:
                package = each.name.partition(".")[0]
                names |= {package: package, each.asname or each.name: each.name}
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            names |= {each.asname or each.name: f"{module}.{each.name}" for each in node.names}
    return names


def _full_name(node: ast.AST, names: dict[str, str]) -> str:
    parts: list[str] = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Attribute):
            parts.insert(0, node.attr)
        node = node.value
    return ".".join([names.get(node.id, "") if isinstance(node, ast.Name) else "", *parts])


def _marks_tools(tree: ast.Module, names: dict[str, str]) -> bool:
    marks = {"casewright.tool", "casewright.instrument", "casewright.record_call"}
    used = (node for node in ast.walk(tree) if isinstance(node, ast.Name | ast.Attribute))
    return any(_full_name(node, names) in marks for node in used)


def _framework_made(node: ast.AST | None, names: dict[str, str]) -> str | None:
    """Return the framework, if `node` is a call that makes one of its agents."""
    if not isinstance(node, ast.Call):
        return None
    called = _full_name(node.func, names)
    if called == "casewright.instrument" and node.args:
        return _framework_made(node.args[0], names)
    package, last = called.partition(".")[0], called.rpartition(".")[2]
    if package in _FRAMEWORKS and last in _FRAMEWORKS[package][1]:
        return _FRAMEWORKS[package][0]
    has_graph = any(name.startswith("langgraph.graph") for name in names.values())
    return "LangGraph" if has_graph and last == "compile" and not package else None


def _framework_within(node: ast.AST, names: dict[str, str]) -> str | None:
    return next(filter(None, (_framework_made(each, names) for each in ast.walk(node))), None)


def _required(function: _Function) -> list[str]:
    given = function.args
    by_place = [*given.posonlyargs, *given.args]
    named = (
        a for a, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if not default
    )
    needed = (*by_place[: len(by_place) - len(given.defaults)], *named)
    return [each.arg for each in needed if each.arg not in ("self", "cls")]


def _names_used(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _framework_agents(
    body: list[ast.stmt], names: dict[str, str]
) -> tuple[dict[str, str], set[str]]:
    """Return the framework of each agent and factory, in order, and which are the factories."""
    made: dict[str, str] = {}
    factories: set[str] = set()
    # Every factory. One that needs arguments counts only where the module calls it.
    builders: dict[str, str] = {}
    for node in body:
        match node:
            case ast.FunctionDef(body=[*_, ast.Return(value=value)]):
                framework = _framework_made(value, names)
                if isinstance(value, ast.Name):
                    framework = _framework_agents(node.body, names)[0].get(value.id)
                if framework:
                    builders[node.name] = framework
                if framework and not _required(node):
                    made[node.name] = framework
                    factories.add(node.name)
            case (
                ast.Assign(targets=[ast.Name(id=variable)], value=ast.Call() as call)
                | ast.AnnAssign(target=ast.Name(id=variable), value=ast.Call() as call)
            ):
                if isinstance(call.func, ast.Name) and call.func.id in builders:
                    made[variable] = builders[call.func.id]
                elif framework := _framework_made(call, names):
                    made[variable] = framework
    return made, factories


def _needs_arguments(node: ast.ClassDef | ast.FunctionDef) -> bool:
    if isinstance(node, ast.FunctionDef):
        return bool(_required(node))
    for each in node.body:
        if isinstance(each, ast.FunctionDef) and each.name == "__init__":
            return bool(_required(each))
    has_fields = node.decorator_list or node.bases
    return bool(has_fields) and any(isinstance(n, ast.AnnAssign) and not n.value for n in node.body)


def _entries(body: list[ast.stmt]) -> Iterator[_Entry]:
    """Yield each function, and each method or closure of an object that can be had."""
    # For each class and factory: the functions of its objects, by name.
    offers: dict[str, dict[str, _Function]] = {}

    def offered_by(value: ast.expr | None) -> dict[str, _Function]:
        return offers.get(getattr(value.func, "id", ""), {}) if isinstance(value, ast.Call) else {}

    instances: list[_Entry] = []
    for node in body:
        if isinstance(node, _Function):
            yield _Entry(node, node.name)
        match node:
            case ast.ClassDef():
                offers[node.name] = {n.name: n for n in node.body if isinstance(n, _Function)}
            case ast.FunctionDef(body=[*steps, ast.Return(value=value)]):
                offers[node.name] = offered_by(value)
                returned = value.id if isinstance(value, ast.Name) else None
                for step in steps:
                    if isinstance(step, _Function) and step.name == returned:
                        offers[node.name] = {"__call__": step}
                    elif isinstance(step, ast.Assign) and returned in _names_used(step.targets[0]):
                        offers[node.name] = offers[node.name] or offered_by(step.value)
            case (
                ast.Assign(targets=[ast.Name(id=variable)], value=value)
                | ast.AnnAssign(target=ast.Name(id=variable), value=value)
            ):
                instances += (_Entry(f, f"{variable}.{n}") for n, f in offered_by(value).items())
    makers = [n for n in body if isinstance(n, ast.ClassDef | ast.FunctionDef) and n.name in offers]
    # A factory knows how to set its class up, and a new object shares no state between trials.
    for maker in sorted(makers, key=lambda node: isinstance(node, ast.ClassDef)):
        if not _needs_arguments(maker):
            yield from (_Entry(f, name, maker.name) for name, f in offers[maker.name].items())
    yield from instances


def _entry_score(function: _Function, made: dict[str, str], names: dict[str, str]) -> int:
    """Say how much a function looks like the one that answers a user. At 0 it cannot be."""
    required = _required(function)
    is_call = function.name == "__call__"
    if (
        (function.name.startswith("_") and not is_call)
        or not required
        or not set(required[1:]) <= _SUPPLIED
    ):
        return 0
    marks = (each.func if isinstance(each, ast.Call) else each for each in function.decorator_list)
    if any("tool" in ast.unparse(mark) for mark in marks):
        return 0
    is_named = is_call or _ENTRY_NAMES.match(function.name)
    takes_text = _INPUT_NAMES.match(required[0])
    if not takes_text or not any(isinstance(n, ast.Return | ast.Yield) for n in ast.walk(function)):
        return 0
    uses_agent = bool(_names_used(function) & made.keys() or _framework_within(function, names))
    if made and not uses_agent:
        return 0
    return 2 * bool(is_named) + 3 * uses_agent


def _agent_in(
    folder: Path, path: Path, tree: ast.Module, names: dict[str, str], marks: bool
) -> FoundAgent | None:
    made, factories = _framework_agents(tree.body, names)
    # A function that an agent is built from is one of its tools.
    given_away = {
        name
        for call in ast.walk(tree)
        if isinstance(call, ast.Call) and _framework_made(call, names)
        for name in _names_used(call)
    }
    entries = [entry for entry in _entries(tree.body) if entry.function.name not in given_away]
    # On a tie, the module's last function wins, as it may well call the others.
    functions = [e for e in reversed(entries) if e.function in tree.body]
    entries = functions + [e for e in entries if e.function not in tree.body]
    entry = max(entries, key=lambda e: _entry_score(e.function, made, names), default=None)
    score = _entry_score(entry.function, made, names) if entry else 0
    entry = entry if score else None
    targets = sorted(made, key=lambda name: name not in factories)
    if entry:
        targets = [name for name in targets if name in _names_used(entry.function)]
    # The last is taken, since an agent is defined after those that it hands over to.
    target = targets[-1] if targets else None
    place = _import_path(folder, path, names)
    if not (score or target) or place is None:
        return None
    framework = made[target] if target else _framework_within(tree, names)
    packages = {name.partition(".")[0] for name in names.values()}
    score += 4 * bool(target) + 2 * marks + bool(packages & _MODEL_CLIENTS)
    score += bool(_AGENT_WORDS.search(path.stem))
    score -= 4 * bool({"examples", "docs", "scripts"} & set(path.relative_to(folder).parts))
    found = FoundAgent(path, *place, framework, None, target, target in factories, marks, score)
    if entry is None:
        return found
    parameters = (*entry.function.args.args, *entry.function.args.kwonlyargs)
    takes = tuple(each.arg for each in parameters if each.arg in _SUPPLIED)
    return replace(found, function=entry.name, maker=entry.maker, takes=takes)


def _import_path(folder: Path, path: Path, names: dict[str, str]) -> tuple[Path, str] | None:
    """Return the folder to import a file from and its module's name, if it can be imported."""
    root = path.parent
    if root != folder and any(name.startswith(".") for name in names.values()):
        root = root.parent
    while root != folder and (root / "__init__.py").exists():
        root = root.parent
    parts = path.relative_to(root).with_suffix("").parts
    parts = parts[:-1] if parts[-1] == "__init__" else parts
    if parts and all(part.isidentifier() and not keyword.iskeyword(part) for part in parts):
        return root, ".".join(parts)
    return None
