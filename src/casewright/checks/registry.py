"""The decorator that defines a check, and the registry that finds one by name.

A check is a function of a trace. Its other parameters are its options: their annotations
validate the suite and make the JSON Schema, and its docstring is its reference entry. Whatever
else other modules need to know is a field of `Check`, which the decorator sets.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import fields, replace
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar, get_args, overload

from casewright.core.check_definition import BoundCheck as BoundCheck
from casewright.core.check_definition import Check, CheckKind, NameShape
from casewright.errors import CasewrightError, DataPath, Problem, suggest, suggest_or_list
from casewright.runtime.signatures import signature_of

if TYPE_CHECKING:
    from casewright.judges.judge import Judge

F = TypeVar("F", bound=Callable[..., Any])

_MARK = "__casewright_check__"
#: The modules that most suites need. Any other is imported only for a check that these lack.
_COMMON_MODULES = ("output", "tools", "budgets", "effects", "economy", "judged", "grounding.check")
_built_in: dict[str, Check] = {}
_users: dict[str, Check] = {}


@overload
def check(function: F, /) -> F: ...
@overload
def check(**description: Any) -> Callable[[F], F]: ...
def check(
    function: Any = None,
    /,
    *,
    kind: CheckKind = "other",
    label: str | None = None,
    critical: bool = False,
    prohibits: bool = False,
    unmasked: Collection[str] | bool = (),
    validate: Callable[..., None] | None = None,
    **traits: Any,
) -> Any:
    """Make `function(trace, *, options...) -> Verdict` available in `expect`, under its name.

    The studio lists it by `kind`, under its `label`. A `critical` check's failure is never put down
    to noise. One that `prohibits` something can fail on half a conversation. Every option is masked
    but those in `unmasked`, or none if that is true. `validate` is given all the options, and
    raises `ValueError` if they make no sense together. `tool_names={"tool": "tools"}` says that
    the option `tool` names tools, so that `suite rename-tool` reaches it.
    """
    known = [field.name for field in fields(Check)]
    for trait in traits.keys() - known:
        raise CasewrightError(f"`check` takes no {trait!r}", suggest(trait, [*known, "critical"]))
    traits |= {"kind": kind, "label": label, "always_critical": critical, "prohibits": prohibits}
    traits |= {"unmasked": [unmasked] if isinstance(unmasked, str) else unmasked}

    def register(function: F) -> F:
        is_built_in = str(function.__module__).startswith("casewright.checks.")
        _register(Check(function.__name__, function, is_built_in, validate=validate, **traits))
        return function

    return register if function is None else register(function)


def _register(new: Check) -> None:
    name = new.name
    if name in _built_in or (not new.built_in and _find_built_in(name)):
        raise CasewrightError(f"{name!r} is a built-in check", "give yours another name")
    if not signature_of(new.function).parameters:
        raise CasewrightError(f"the check {name!r} must take a trace as its first parameter")
    kinds = [kind for kind in get_args(CheckKind) if new.built_in or kind != "judged"]
    if new.kind not in kinds:
        message = f"the check {name!r} cannot be of the kind {new.kind!r}"
        raise CasewrightError(message, suggest_or_list(new.kind, kinds))
    for option in () if isinstance(new.unmasked, bool) else new.unmasked:
        if option not in new.parameters:
            message = f"the check {name!r} has no option {option!r} to leave unmasked"
            raise CasewrightError(message, suggest_or_list(option, new.parameters))
    for option, shape in new.tool_names.items():
        if option not in new.parameters or shape not in get_args(NameShape):
            message = f"`tool_names` of the check {name!r} cannot hold {option!r}: {shape!r}"
            raise CasewrightError(message, f"map its options to {', '.join(get_args(NameShape))}")
    if new.built_in:
        _built_in[name] = new
        return
    setattr(new.function, _MARK, new)
    # Masking goes by name alone. If two suites' checks share one and disagree, it masks it all.
    disagrees = name in _users and _users[name].unmasked != new.unmasked
    _users[name] = replace(new, unmasked=()) if disagrees else new


@cache
def _import_every_module() -> None:
    from pkgutil import walk_packages

    for module in walk_packages(sys.modules[__package__].__path__, f"{__package__}."):
        import_module(module.name)


@cache
def _find_built_in(name: str) -> Check | None:
    for module in _COMMON_MODULES:
        if name not in _built_in:
            import_module(f"{__package__}.{module}")
    if name not in _built_in:
        _import_every_module()
    return _built_in.get(name)


def built_in_checks() -> list[Check]:
    """Return the built-in checks, sorted by name."""
    _import_every_module()
    return [_built_in[name] for name in sorted(_built_in)]


def defined_check(name: str) -> Check | None:
    """Return the check with this name, if there is one whose options can be read."""
    found = _find_built_in(name) or _users.get(name)
    try:
        return found if found and (found.built_in or found.options) else None
    except CasewrightError:
        return None


class CheckRegistry:
    """The checks that one suite can name, and the judge of those that need one."""

    def __init__(self, imports: Iterable[ModuleType] = ()) -> None:
        self.judge: Judge | None = None
        marks = (
            vars(value).get(_MARK)
            for module in imports
            for value in vars(module).values()
            if inspect.isfunction(value)
        )
        #: The checks that the suite's own modules define.
        self.own: dict[str, Check] = {found.name: found for found in marks if found}
        # They come last, because another suite may have used one of their names.
        self._checks = _users | self.own

    def bind(self, expect: Mapping[str, Any], at: DataPath = ()) -> list[BoundCheck]:
        """Return the checks of an `expect` map, or raise with every problem in it."""
        bound: list[BoundCheck] = []
        problems: list[Problem] = []
        for name, entry in expect.items():
            try:
                bound += self.named(name).bind(entry)
            except CasewrightError as error:
                problems += (problem.under(*at, name) for problem in error.problems)
        if problems:
            raise CasewrightError(problems)
        return bound

    def all(self) -> list[Check]:
        """Return the built-in checks and then the users', each sorted by name."""
        return [*built_in_checks(), *(self._checks[name] for name in sorted(self._checks))]

    def named(self, name: str) -> Check:
        if (found := self._checks.get(name) or _find_built_in(name)) is None:
            names = [each.name for each in self.all()]
            hint = suggest(name, names) or (
                f"{suggest_or_list(name, names, most=40)}, "
                "or list the module that defines it under `imports`"
            )
            raise CasewrightError(Problem(f"there is no check {name!r}", hint, code="unknown-key"))
        return found
