"""Defining a check, and reading the options that a suite gives it.

A check is a function of a trace. Its other parameters are its options: their annotations
validate the suite and make the JSON Schema, and its docstring is its reference entry.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType, UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    NamedTuple,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import Field, create_model

from casewright.core import Model
from casewright.errors import CasewrightError, DataPath, Problem, suggest, suggest_or_list

if TYPE_CHECKING:
    from casewright.judges.judge import Judge

F = TypeVar("F", bound=Callable[..., Any])

_MARK = "__casewright_check__"
_MOST_REMEMBERED = 20_000
_built_in: dict[str, Check] = {}
_users: dict[str, Check] = {}


@dataclass
class Check:
    name: str
    function: Callable[..., Any]
    #: May wait or never return, so it runs on a thread of its own, with a deadline.
    slow: bool = False
    #: Sees all the options together, and raises `ValueError` if they make no sense.
    validate: Callable[..., None] | None = None
    #: The suite's judge decides it. It may wait, but keeps deadlines of its own.
    judged: bool = False
    #: Its parameter `context` is no option, but is given a `Context`.
    takes_context: bool = False
    #: A failure is never put down to noise, whether or not the suite says `critical: true`.
    always_critical: bool = False
    #: It forbids something, so a failure on half a conversation stands for the whole.
    prohibits: bool = False
    #: It needs no judge, but asks the suite's if there is one.
    judge_optional: bool = False
    _bound: dict[str, list[BoundCheck]] = field(default_factory=dict, repr=False, compare=False)

    def asks_judge(self, has_judge: bool = True) -> bool:
        """Whether it puts questions to a judge, in a suite that has one or has none."""
        return self.judged or (self.judge_optional and has_judge)

    @cached_property
    def options(self) -> type[Model]:
        try:
            hints = get_type_hints(self.function, include_extras=True)
            # An option may be called `schema` or `copy`, which a pydantic field may not.
            fields: dict[str, Any] = {
                f"option_{p.name}": (
                    hints.get(p.name, Any),
                    Field(... if p.default is p.empty else p.default, alias=p.name),
                )
                for p in list(inspect.signature(self.function).parameters.values())[1:]
                if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
                and not (self.takes_context and p.name == "context")
            }
            model: type[Model] = create_model(self.name, __base__=Model, **fields)
            model.model_rebuild(force=True)
        except Exception as error:
            reason = str(error).partition("\n")[0]
            raise CasewrightError(f"cannot read the options of {self.name}: {reason}") from error
        return model

    @cached_property
    def main(self) -> str | None:
        """The option that can stand bare: `value`, else the first."""
        names = [str(option.alias) for option in self.options.model_fields.values()]
        return "value" if "value" in names else next(iter(names), None)

    @cached_property
    def main_types(self) -> set[Any]:
        """The outer types that the main option accepts."""
        if self.main is None:
            return set()
        return set(_outer_types(self.options.model_fields[f"option_{self.main}"].annotation))

    def bind(self, given: Any) -> list[BoundCheck]:
        """One bound check for each set of options in an `expect` entry."""
        # A suite is bound when it is checked and again when it runs, and cases repeat entries.
        if (bound := self._bound.get(key := repr(given))) is None:
            if len(self._bound) > _MOST_REMEMBERED:
                self._bound.clear()
            bound = self._bound[key] = self._bind(given)
        return bound

    def spelt_out(self, given: Any) -> list[dict[str, Any]]:
        """An `expect` entry in its longest form: a list with a map of options for each use."""
        main = str(self.main)
        return [
            one if self._is_options(one) else {} if self._only_switches_on(one) else {main: one}
            for one in (given if self._is_list_of_options(given) else [given])
        ]

    def _bind(self, given: Any) -> list[BoundCheck]:
        bound: list[BoundCheck] = []
        problems: list[Problem] = []
        entries = enumerate(given) if self._is_list_of_options(given) else [(-1, given)]
        for index, entry in entries:
            try:
                entry, critical = self._without_critical(entry)
                bound.append(BoundCheck(self, self._read(entry), critical))
            except CasewrightError as error:
                problems += (p if index < 0 else p.under(index) for p in error.problems)
        if problems:
            raise CasewrightError(problems)
        return bound

    def _without_critical(self, given: Any) -> tuple[Any, bool]:
        """Split off the option `critical`, which every check takes."""
        is_its_own = "option_critical" in self.options.model_fields
        if is_its_own or not (self._is_options(given) and "critical" in given):
            return given, self.always_critical
        options = dict(given)
        critical = options.pop("critical")
        if not isinstance(critical, bool):
            raise CasewrightError(Problem("must be true or false", path=("critical",)))
        if self.always_critical and not critical:
            raise CasewrightError(Problem(f"{self.name} is always critical", path=("critical",)))
        return options, critical

    def _is_options(self, given: Any) -> bool:
        return isinstance(given, dict) and (self.main in given or not self.main_types & {Any, dict})

    def _is_list_of_options(self, given: Any) -> bool:
        if not (given and isinstance(given, list) and all(isinstance(g, dict) for g in given)):
            return False
        return all(self.main in entry for entry in given) or not self.main_types & {Any, list}

    def _read(self, given: Any) -> dict[str, Any]:
        bare = not self._is_options(given)
        if bare and self._only_switches_on(given):
            bare, given = False, {}
        elif given is False and self.main and self._only_switches_on(True):
            hint = "drop a suite's check with the case key `without`"
            raise CasewrightError("cannot be switched off", hint)
        elif bare and self.main is None:
            hint = "write `true`, or drop a suite's check with `without`"
            raise CasewrightError(f"{self.name} takes no value", hint)
        try:
            model = self.options.from_data({self.main: given} if bare else given)
        except CasewrightError as error:
            if not bare:
                raise
            raise CasewrightError(p._replace(path=p.path[1:]) for p in error.problems) from None
        options = {name.removeprefix("option_"): value for name, value in vars(model).items()}
        if self.validate:
            try:
                self.validate(**options)
            except ValueError as error:
                raise CasewrightError(str(error)) from None
        return options

    def _only_switches_on(self, given: Any) -> bool:
        if given is not True and given is not None:
            return False
        if any(option.is_required() for option in self.options.model_fields.values()):
            return False
        return given is None or self.main != "value" or not self.main_types & {Any, bool}


class BoundCheck(NamedTuple):
    check: Check
    options: dict[str, Any]
    critical: bool = False

    @property
    def stands_alone(self) -> bool:
        """Whether what it finds fails a trial, whatever else happened in it."""
        return self.check.prohibits and (self.critical or self.check.name == "effects")


def _outer_types(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from _outer_types(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for arm in get_args(annotation):
            yield from _outer_types(arm)
    else:
        kind = origin or annotation
        yield dict if isinstance(kind, type) and issubclass(kind, Mapping) else kind


def check(function: F) -> F:
    """Make `function(trace, *, options...) -> Verdict` available in `expect`, under its name."""
    name = function.__name__
    if name in _built_in:
        raise CasewrightError(f"{name!r} is a built-in check", "give yours another name")
    if not inspect.signature(function).parameters:
        raise CasewrightError(f"the check {name!r} must take a trace as its first parameter")
    _users[name] = Check(name, function, slow=True)
    setattr(function, _MARK, _users[name])
    return function


def built_in(
    validate: Callable[..., None] | None = None,
    slow: bool = False,
    judged: bool = False,
    critical: bool = False,
    prohibits: bool = False,
    judge_optional: bool = False,
) -> Callable[[F], F]:
    def register(function: F) -> F:
        name, takes_context = function.__name__, "context" in function.__annotations__
        _built_in[name] = Check(name, function, slow, validate, judged, takes_context, critical)
        _built_in[name].prohibits = prohibits or critical
        _built_in[name].judge_optional = judge_optional
        return function

    return register


def built_in_checks() -> list[Check]:
    return list(_built_in.values())


class CheckRegistry:
    """The checks that one suite can name, and the judge of those that need one."""

    def __init__(self, imports: Iterable[ModuleType] = ()) -> None:
        self.judge: Judge | None = None
        # The suite's own modules come last: another suite may have used one of their names.
        own = (
            vars(value).get(_MARK)
            for module in imports
            for value in vars(module).values()
            if inspect.isfunction(value)
        )
        self._checks = _built_in | _users | {found.name: found for found in own if found}

    def bind(self, expect: Mapping[str, Any], at: DataPath = ()) -> list[BoundCheck]:
        """The checks of an `expect` map, or every problem in it."""
        bound: list[BoundCheck] = []
        problems: list[Problem] = []
        for name, given in expect.items():
            try:
                bound += self.named(name).bind(given)
            except CasewrightError as error:
                problems += (problem.under(*at, name) for problem in error.problems)
        if problems:
            raise CasewrightError(problems)
        return bound

    def all(self) -> list[Check]:
        return list(self._checks.values())

    def named(self, name: str) -> Check:
        if name not in self._checks:
            hint = suggest(name, self._checks) or (
                f"{suggest_or_list(name, self._checks, most=40)}, "
                "or list the module that defines it under `imports`"
            )
            raise CasewrightError(Problem(f"there is no check {name!r}", hint, code="unknown-key"))
        return self._checks[name]
