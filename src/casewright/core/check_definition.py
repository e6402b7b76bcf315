"""What a check says about itself, and the one parser of `expect` entries.

The checks are in `casewright.checks`. Their definition is here so that masking and the suite's
rules, which lie below that package, can ask about a check as well.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from pydantic import Field, create_model

from casewright.core.base import Model
from casewright.errors import CasewrightError, DataPath, Problem
from casewright.lazy import lookups
from casewright.runtime.signatures import signature_of

#: The main option of a `budget` is an upper limit on what a trial uses. A `limit` is any other
#: bound. The suite's judge decides a `judged` check.
CheckKind = Literal["output", "judged", "tool", "budget", "limit", "other"]
#: What the main option holds. Masking keeps each of these valid in its own way.
ValueShape = Literal["data", "pattern", "schema", "statements", "criteria", "arguments", "calls"]
#: How an option holds the names of tools: as a name or lists of names, as a list of `{tool, args}`,
#: or as a map from each tool to its arguments, which are a map or a list of names.
NameShape = Literal["tools", "calls", "arguments"]

_MAX_CACHED_ENTRIES = 20_000


@dataclass
class Check:
    """A function of a trace, with all that the rest of casewright needs to know about it.

    An `expect` entry holds one or more uses of a check. Each is a map of options, the main
    option's bare value, or `true`.
    """

    name: str
    function: Callable[..., Any]
    built_in: bool = False
    # These are the parameters of the `check` decorator, which explains them.
    kind: CheckKind = "other"
    label: str | None = None
    always_critical: bool = False
    prohibits: bool = False
    unmasked: Collection[str] | bool = ()
    validate: Callable[..., None] | None = None

    value_shape: ValueShape = "data"
    #: The options that hold the names of tools or of their arguments, which a rename must reach.
    tool_names: Mapping[str, NameShape] = field(default_factory=dict)
    #: Given the options, returns the main one in a form that is equal for equal meanings.
    normalize: Callable[..., Any] | None = None
    #: It gives one result for each item of its main option.
    has_parts: bool = False
    #: It also runs on a trace that ended in an error.
    sees_errors: bool = False
    #: No change to a reply can change its result.
    ignores_replies: bool = False
    #: It looks for personal data, so it cannot fail once the agent is given none.
    finds_leaks: bool = False
    #: It needs no judge, but asks the suite's if there is one.
    judge_optional: bool = False
    #: The local judge can decide it.
    judged_locally: bool = False
    #: Its main option lists every write that is allowed, so any other fails the trial.
    lists_writes: bool = False
    #: Its main option names tools that must be called.
    requires_tools: bool = False
    #: Given a tool, its kind and the options, tells whether one more call could fail the check.
    limits_calls: Callable[..., bool] | None = None
    #: Given the options, returns the tools that it names and yet passes without.
    unwanted_tools: Callable[..., list[str]] | None = None
    #: Given the options, returns what to ask of the data at the end, as `(data or None, query)`.
    queries: Callable[..., list[tuple[str | None, str]]] | None = None
    #: What the studio calls the rows of the main option's table, and the rows within those.
    row_names: tuple[str, ...] = ()
    #: The studio offers to add it to a case.
    offered: bool = True
    _cache: dict[str, list[BoundCheck]] = field(default_factory=dict, repr=False, compare=False)

    @property
    def judged(self) -> bool:
        return self.kind == "judged"

    @property
    def slow(self) -> bool:
        """Whether it needs a thread of its own and a deadline, as a user's code may hang."""
        return not self.built_in

    @cached_property
    def takes_context(self) -> bool:
        """Whether its parameter `context` is given a `Context`, and so is no option."""
        return self.built_in and "context" in self.function.__annotations__

    @property
    def forbids_data(self) -> bool:
        """Whether it passes when its value is absent, as a real value is after masking."""
        return self.prohibits and self.main is not None and self.masks(self.main)

    def masks(self, option: str) -> bool:
        """Whether an option may hold personal data."""
        return not self.unmasked if isinstance(self.unmasked, bool) else option not in self.unmasked

    def asks_judge(self, has_judge: bool = True) -> bool:
        """Whether it puts questions to a judge, in a suite that has one or has none."""
        return self.judged or (self.judge_optional and has_judge)

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The function's parameters that are options."""
        return {
            p.name: p
            for p in list(signature_of(self.function).parameters.values())[1:]
            if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
            and not (self.takes_context and p.name == "context")
        }

    @cached_property
    def required(self) -> list[str]:
        """The options that have no default."""
        return [name for name, p in self.parameters.items() if p.default is p.empty]

    @cached_property
    def main(self) -> str | None:
        """The option that can stand bare: `value`, else the first."""
        return "value" if "value" in self.parameters else next(iter(self.parameters), None)

    @cached_property
    def options(self) -> type[Model]:
        """The model that validates the options."""
        try:
            hints = get_type_hints(self.function, include_extras=True)
            # An option may be called `schema` or `copy`, which a pydantic field may not.
            fields: dict[str, Any] = {
                f"option_{name}": (
                    hints.get(name, Any),
                    Field(... if name in self.required else parameter.default, alias=name),
                )
                for name, parameter in self.parameters.items()
            }
            model: type[Model] = create_model(self.name, __base__=Model, **fields)
            model.model_rebuild(force=True)
        except Exception as error:
            reason = str(error).partition("\n")[0]
            raise CasewrightError(f"cannot read the options of {self.name}: {reason}") from error
        return model

    @cached_property
    def _main_types(self) -> set[Any]:
        """The outer types that the main option accepts."""
        if self.main is None:
            return set()
        return set(_outer_types(self.options.model_fields[f"option_{self.main}"].annotation))

    def is_options(self, use: Any) -> bool:
        """Whether a use is a map of options, and not the main option's value."""
        return isinstance(use, dict) and (self.main in use or not self._main_types & {Any, dict})

    def split(self, entry: Any) -> list[tuple[DataPath, Any]]:
        """Return each use in an entry as it is written, with its path in the entry."""
        is_maps = entry and isinstance(entry, list) and all(isinstance(e, dict) for e in entry)
        if is_maps and (all(self.main in e for e in entry) or not self._main_types & {Any, list}):
            return [((index,), use) for index, use in enumerate(entry)]
        return [((), entry)]

    def expand(self, entry: Any) -> list[dict[str, Any]]:
        """Return an entry in its longest form: a map of options for each use."""
        return [self._as_options(use) for _, use in self.split(entry)]

    def shorten(self, uses: list[dict[str, Any]]) -> Any:
        """Return the shortest entry that expands to these uses."""
        if len(uses) > 1:
            return uses
        if list(uses[0]) != [self.main]:
            return uses[0] or True
        [bare] = uses[0].values()
        looks_like_options = isinstance(bare, dict) and Any in self._main_types
        return bare if self.expand(bare) == uses and not looks_like_options else uses[0]

    def bind(self, entry: Any) -> list[BoundCheck]:
        """Validate an entry, and return one bound check for each use in it."""
        # A suite is bound when it is checked and again when it runs, and cases repeat entries.
        if (bound := self._cache.get(key := repr(entry))) is not None:
            return bound
        bound, problems = [], list[Problem]()
        for path, use in self.split(entry):
            try:
                use, critical = self._without_critical(use)
                bound.append(BoundCheck(self, self._validated(use), critical))
            except CasewrightError as error:
                problems += (problem.under(*path) for problem in error.problems)
        if problems:
            raise CasewrightError(problems)
        if len(self._cache) > _MAX_CACHED_ENTRIES:
            self._cache.clear()
        self._cache[key] = bound
        return bound

    def _as_options(self, use: Any) -> dict[str, Any]:
        if self.is_options(use):
            return dict(use)
        return {} if self._only_switches_on(use) else {str(self.main): use}

    def _without_critical(self, use: Any) -> tuple[Any, bool]:
        """Split off the option `critical`, which every check takes."""
        if "critical" in self.parameters or not (self.is_options(use) and "critical" in use):
            return use, self.always_critical
        options = dict(use)
        critical = options.pop("critical")
        if not isinstance(critical, bool):
            raise CasewrightError(Problem("must be true or false", path=("critical",)))
        if self.always_critical and not critical:
            raise CasewrightError(Problem(f"{self.name} is always critical", path=("critical",)))
        return options, critical

    def _validated(self, use: Any) -> dict[str, Any]:
        is_bare = not (self.is_options(use) or self._only_switches_on(use))
        if use is False and self.main and self._only_switches_on(True):
            hint = "drop a suite's check with the case key `without`"
            raise CasewrightError("cannot be switched off", hint)
        if is_bare and self.main is None:
            hint = "write `true`, or drop a suite's check with `without`"
            raise CasewrightError(f"{self.name} takes no value", hint)
        try:
            model = self.options.from_data(self._as_options(use))
        except CasewrightError as error:
            if not is_bare:
                raise
            raise CasewrightError(p._replace(path=p.path[1:]) for p in error.problems) from None
        options = {name.removeprefix("option_"): value for name, value in vars(model).items()}
        if self.validate:
            try:
                self.validate(**options)
            except ValueError as error:
                raise CasewrightError(str(error)) from None
            except Exception as error:
                raise CasewrightError(f"its `validate` raised {error!r}") from error
        return options

    def _only_switches_on(self, use: Any) -> bool:
        if (use is not True and use is not None) or self.required:
            return False
        return use is None or self.main != "value" or not self._main_types & {Any, bool}


class BoundCheck(NamedTuple):
    """One use of a check, with its validated options."""

    check: Check
    options: dict[str, Any]
    critical: bool = False

    @property
    def stands_alone(self) -> bool:
        """Whether what it finds fails a trial, whatever else happened in it."""
        return self.check.lists_writes or (self.check.prohibits and self.critical)


def find_check(name: str) -> Check | None:
    """Return the check with this name. A user's is unknown until its module has been imported."""
    found: Check | None = lookups["check"](name)
    return found


def describe_check(name: str) -> Check:
    """Return the check with this name, or else a stand-in whose every option is masked."""
    return find_check(name) or _UNKNOWN


def _unknown(trace: Any, *, value: str) -> None:
    """Stand for a check that is not known. Any map is taken for its options."""


_UNKNOWN = Check("unknown", _unknown)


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
