"""A suite: an agent, the settings of a run, and cases."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, PrivateAttr, Tag
from pydantic.json_schema import SkipJsonSchema

from casewright.core.agents.command import CommandAgent
from casewright.core.agents.http import HttpAgent
from casewright.core.agents.model_calls import ModelCallMode
from casewright.core.base import JsonMap, Model, Name, Text
from casewright.core.case import Case
from casewright.core.environment.data import DataSources
from casewright.core.environment.stub import Stub
from casewright.core.hashing import digest, digest_in_pieces
from casewright.core.judging import ModelChoice
from casewright.core.origin_file import Foreign
from casewright.core.packed import Many, collect_items
from casewright.errors import CasewrightError, suggest_or_list
from casewright.lazy import converters, lookups
from casewright.limits import MAX_CONCURRENCY, MAX_REPETITIONS, MAX_TIMEOUT_S
from casewright.runtime.intercept.policy import ToolPolicy

SUITE_FORMAT = 1
Function = SkipJsonSchema[Callable[..., Any]]
Isolation = Literal["worker", "fresh", "inline"]
ToolMode = Literal["replay", "record", "live"]

#: These keys label a suite or say how fast and how cheaply it runs, so they stay out of its hash.
_UNHASHED = (
    "format",
    "version",
    "description",
    "concurrency",
    "workers",
    "approval",
    "model_calls",
    "max_recording_age_days",
)


def content_hash_of(data: dict[str, Any]) -> str:
    """Hash a suite as it was written, whatever this release would make of it."""
    return digest_in_pieces({key: value for key, value in data.items() if key not in _UNHASHED})


def export_hash_of(data: dict[str, Any], content_hash: str | None = None) -> str:
    """Hash an export's content, with all that its `approval` stamp claims about it."""
    claims = {k: v for k, v in data["approval"].items() if k not in ("export_hash", "folder")}
    return digest([content_hash or content_hash_of(data), data.get("version"), claims])


def _has_relative_budget(expect: dict[str, Any]) -> bool:
    budgets = expect.keys() & ("max_tokens", "max_latency_ms", "max_cost_usd")
    return bool(budgets) and any("%" in str(expect[name]) for name in budgets)


def _agent_kind(value: Any) -> str:
    if isinstance(value, CommandAgent) or (isinstance(value, dict) and "command" in value):
        return "<command>"
    if isinstance(value, dict | HttpAgent):
        return "<http>"
    return "<function>" if callable(value) else "<reference>"


Agent = Annotated[
    Annotated[Name, Tag("<reference>")]
    | Annotated[HttpAgent, Tag("<http>")]
    | Annotated[CommandAgent, Tag("<command>")]
    | Annotated[Function, Tag("<function>")],
    Discriminator(_agent_kind),
]


def reference_to(function: Callable[..., Any]) -> str:
    """Return `module:name`, as a suite file would name this callable."""
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}:{named.__qualname__}"


class ToolRules(Model):
    """Which tools read and write, whether they replay, and how a call finds its recording."""

    mode: ToolMode | None = Field(None, description="By default, a case with a snapshot replays.")
    reads: list[Name] = Field(default_factory=list, description="Tools that only look things up.")
    writes: list[Name] = Field(default_factory=list, description="Tools that change the world.")
    ignore: dict[str, list[Name]] = Field(
        default_factory=dict, description="For each tool, arguments that take no part in a match."
    )
    by_order: list[Name] = Field(
        default_factory=list, description="Tools whose nth call gets the nth recording."
    )
    live: list[Name] = Field(default_factory=list, description="Tools that really run in replay.")
    inside: list[Name] = Field(
        default_factory=list,
        description="Tools that use only a case's `data`, and run on its copy.",
    )

    @property
    def policy(self) -> ToolPolicy:
        return ToolPolicy(self.mode, self.reads, self.writes, self.ignore, self.by_order, self.live)


class MaskingRules(Model):
    """A suite's additions to what counts as personal data."""

    patterns: dict[str, Text] = Field(
        default_factory=dict, description="More kinds, each with its regular expression."
    )
    keys: list[Name] = Field(default_factory=list, description="More sensitive keys.")
    allow: list[Text] = Field(default_factory=list, description="Values that are never masked.")


class Approval(Model):
    """The stamp that ties an exported suite to its approved version."""

    hash: str = Field(description="The content hash of the whole version.")
    approved_by: Text
    approved_at: str
    export_hash: str = Field("", description="Shows whether this file has been edited since.")
    filters: JsonMap = Field(default_factory=dict)
    folder: str | None = Field(None, description="Where the draft was, relative to this file.")


class Suite(Model):
    """Cases for one agent, and how to run them."""

    format: Literal[1] = 1
    name: Name
    version: Name | None = Field(None, description="If absent, approval takes the next number.")
    description: Text | None = None
    agent: Agent | None = Field(
        None, description="`module:function`, `{url: ...}` or `{command: [...]}`."
    )
    model: Name | None = Field(None, description="Given to an agent that names `model`.")
    judge: ModelChoice | None = Field(None, description="`provider:name`, a map, or `local`.")
    simulator: ModelChoice | None = Field(None, description="By default, the judge.")
    repetitions: int = Field(1, ge=1, le=MAX_REPETITIONS, strict=True)
    concurrency: int = Field(4, ge=1, le=MAX_CONCURRENCY, strict=True)
    timeout_s: float = Field(
        300, gt=0, le=MAX_TIMEOUT_S, strict=True, description="For one whole trial."
    )
    isolation: Isolation | None = Field(
        None, description="`worker` for a reference, `inline` for a Python callable."
    )
    workers: int = Field(
        8, ge=1, le=512, strict=True, description="Past this many processes, trials share one."
    )
    clock: Literal["context", "process"] = Field(
        "context", description="`process` makes a case's `now` move the worker's whole clock."
    )
    imports: list[Name] = Field(default_factory=list, description="Modules with your own checks.")
    setup: Name | Function | None = Field(None, description="Called before each trial.")
    teardown: Name | Function | None = Field(None, description="Called after each trial.")
    tools: ToolRules = Field(default_factory=lambda: ToolRules())
    data: DataSources = Field(
        default_factory=dict, description="Files and databases. Each trial gets a private copy."
    )
    model_calls: ModelCallMode = Field(
        "live", description="Whether the agent's model calls are recorded, or replayed."
    )
    max_recording_age_days: float = Field(
        30, gt=0, strict=True, description="Older recordings of model calls are not replayed."
    )
    stubs: list[Stub] = Field(default_factory=list, description="Tool answers for every case.")
    lookalikes: list[Text] = Field(
        default_factory=list, description="Made-up values that masking put in the suite's stubs."
    )
    masking: MaskingRules = Field(default_factory=lambda: MaskingRules())
    metadata: JsonMap = Field(default_factory=dict)
    approval: Approval | None = Field(None, description="Written by `suite export`.")
    expect: JsonMap = Field(default_factory=dict, description="Checks for every case.")
    #: Read-only. `replace(cases=...)` makes a suite with other cases.
    cases: Many[Case] = Field(default_factory=lambda: collect_items(()))

    _folder: Path | None = PrivateAttr(None)
    _file: Path | None = PrivateAttr(None)
    _foreign: Foreign | None = PrivateAttr(None)

    @classmethod
    def _convert_keywords(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """`Suite(...)` also takes the keys `defaults` and `evaluators`, and converts them."""
        cases = fields["cases"] if isinstance(fields.get("cases"), list | tuple) else ()
        if "defaults" in fields or any(isinstance(c, dict) and "evaluators" in c for c in cases):
            return converters["suite"](fields)
        return fields

    @property
    def foreign(self) -> Foreign | None:
        """Set if the suite was read from another tool's file, which is never edited in place."""
        return self._foreign

    def read_from(self, foreign: Foreign) -> Self:
        suite = self.model_copy()
        suite._foreign = foreign
        return suite

    @property
    def folder(self) -> Path | None:
        """Where the suite was loaded from. Its agent and imports are also looked for there."""
        return self._folder

    @property
    def file(self) -> Path | None:
        """The file that the suite was loaded from, unless that was a version."""
        return self._file

    @property
    def agent_is_python(self) -> bool:
        """Whether the agent is a function, and not a server or a command."""
        return isinstance(self.agent, str) or callable(self.agent)

    def in_folder(self, folder: Path | None, file: Path | None = None) -> Self:
        suite = self.model_copy()
        suite._folder, suite._file = folder, file
        return suite

    def case(self, id: str) -> Case:
        """Return the case with this id."""
        for case in self.cases:
            if case.id == id:
                return case
        hint = suggest_or_list(id, (case.id for case in self.cases))
        raise CasewrightError(f"suite {self.name!r} has no case {id!r}", hint)

    def expectations(self, case: Case) -> dict[str, Any]:
        """Return the checks on a case's whole conversation: the suite's, then its own."""
        if not self.expect:
            return case.expect
        inherited = {k: v for k, v in self.expect.items() if k not in case.without}
        return inherited | case.expect

    def data_of(self, case: Case) -> DataSources:
        """Return the data that a case's trials get a copy of: the suite's, then its own."""
        return self.data | case.data if self.data else case.data

    def stubs_of(self, case: Case) -> list[Stub]:
        """Return the stubs that answer a case's calls: its own, then the suite's."""
        return [*case.stubs, *self.stubs]

    def with_shared_stubs(self, case: Case) -> Case:
        """Return the case with the suite's stubs as its own, for use outside this suite."""
        if not self.stubs:
            return case
        stubs = [*case.stubs, *(stub for stub in self.stubs if stub not in case.stubs)]
        return case.replace(stubs=stubs, lookalikes=sorted({*case.lookalikes, *self.lookalikes}))

    def stub_functions(self) -> list[str]:
        """Return the `module:name` of each function that a stub names."""
        stubs = (*self.stubs, *(stub for case in self.cases for stub in case.stubs))
        return list(dict.fromkeys(stub.function for stub in stubs if stub.function))

    def input_hash(self, case: Case) -> str:
        """Hash all that the agent is given in a case, with the suite's stubs and data."""
        if self.stubs or self.data or case.data:
            case = self.with_shared_stubs(self.with_hashed_data(case))
        return case.input_hash()

    def with_hashed_data(self, case: Case) -> Case:
        """Return the case with all of its data, each source with the hash of its content."""
        hashed = {
            name: source.replace(hash=source.hash or lookups["data"](source, self.folder))
            for name, source in self.data_of(case).items()
        }
        return case.replace(data=hashed) if hashed else case

    def repetitions_of(self, case: Case) -> int:
        return max(self.repetitions, case.pass_rule.of if case.pass_rule else 0)

    def case_hash(self, case: Case, input_hash: str | None = None) -> str:
        """Hash what can change a case's result. Its id, tags and review do not count."""
        whole = self.expectations(case)
        turns = {str(n): turn.expect for n, turn in enumerate(case.turns) if turn.expect}
        covered: list[Any] = [input_hash or self.input_hash(case), whole, turns]
        if any(map(_has_relative_budget, (whole, *turns.values()))):
            recorded = case.recorded, *(turn.recorded for turn in case.turns)
            covered.append([figures and figures.to_data() for figures in recorded])
        return digest(covered)

    def content_hash(self) -> str:
        """Hash every field of every case, and each setting that can change a result."""
        return content_hash_of({**self.settings(), "cases": map(Case.to_data, self.cases)})

    def stamped(self, approval: Approval) -> Self:
        """Return this suite as an export of an approved version."""
        export_hash = export_hash_of(
            self.replace(approval=approval).settings(), self.content_hash()
        )
        return self.replace(approval=approval.replace(export_hash=export_hash))

    def settings(self) -> dict[str, Any]:
        """Return `to_data()` without the cases. A callable appears as its `module:name`."""
        references = {
            key: reference_to(value)
            for key in ("agent", "setup", "teardown")
            if callable(value := getattr(self, key))
        }
        data = self.replace(**references).model_dump(
            mode="json", exclude_defaults=True, exclude={"cases"}
        )
        return {"format": SUITE_FORMAT, **data}

    def to_data(self) -> dict[str, Any]:
        return {**self.settings(), "cases": [case.to_data() for case in self.cases]}

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        if update and "cases" in update:
            update = {**update, "cases": collect_items(update["cases"])}
        return super().model_copy(update=update, deep=deep)

    def __eq__(self, other: object) -> bool:
        # Pydantic would also compare where each was loaded from.
        return isinstance(other, Suite) and vars(self) == vars(other)
