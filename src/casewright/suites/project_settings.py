"""`casewright.yaml`: the judge and the checks that a project's new suites start with.

They are copied into a suite when it is made, so a later change here never alters what an
existing suite, or an approved version, means.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from casewright.core import CommandAgent, HttpAgent, Model, Suite
from casewright.core.base import JsonMap, Name
from casewright.core.judging import ModelChoice
from casewright.core.suite import reference_to
from casewright.errors import CasewrightError, Problem
from casewright.files.documents import read_document, require_format
from casewright.suites.validate import problems_across_fields, unusable_models

FILE_NAME = "casewright.yaml"
_FORMAT = 1


class _Defaults(Model):
    judge: ModelChoice | None = None
    simulator: ModelChoice | None = None
    imports: list[Name] = Field(default_factory=list)
    expect: JsonMap = Field(default_factory=dict)


class _ProjectFile(Model):
    format: Literal[1] = 1
    defaults: _Defaults = Field(default_factory=lambda: _Defaults())
    #: By `module:function` or address. Each is laid over `defaults`.
    agents: dict[Name, _Defaults] = Field(default_factory=dict)


def starting_settings(agent: Any, folder: Path | None = None) -> dict[str, Any]:
    """Return the keys that a new suite for `agent` starts with, if it is made in `folder`."""
    if (path := _project_file(folder or Path())) is None:
        return {}
    project = _read(path)
    own = project.agents.get(_name_of(agent), _Defaults())
    return _merge(project.defaults.to_data(), own.to_data())


def models_named(folder: Path | None = None) -> list[ModelChoice]:
    """Return every judge and simulator in the file of the project that holds `folder`."""
    if (path := _project_file(folder or Path())) is None:
        return []
    project = _read(path)
    starts = project.defaults, *project.agents.values()
    return [model for start in starts for model in (start.judge, start.simulator) if model]


def with_defaults(suite: Suite, folder: Path | None = None) -> Suite:
    """Give a new suite the project's defaults for whatever it does not set itself."""
    if not (defaults := starting_settings(suite.agent, folder)):
        return suite
    own = {key: value for key, value in suite.settings().items() if key in _Defaults.model_fields}
    return suite.replace(**vars(_Defaults.from_data(_merge(defaults, own))))


def _merge(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    both = {
        "imports": list(dict.fromkeys([*under.get("imports", ()), *over.get("imports", ())])),
        "expect": under.get("expect", {}) | over.get("expect", {}),
    }
    return under | over | {key: value for key, value in both.items() if value}


def _name_of(agent: Any) -> str:
    if isinstance(agent, CommandAgent | HttpAgent | dict):
        command = dict(agent).get("command")
        return " ".join(map(str, command)) if command else str(dict(agent).get("url"))
    return reference_to(agent) if callable(agent) else str(agent)


def _project_file(folder: Path) -> Path | None:
    """Find the nearest one above `folder`, within its repository or the working directory."""
    here, folder = Path.cwd(), folder.resolve()
    above = [folder, *folder.parents]
    top = next((each for each in above if (each / ".git").exists()), here)
    places = [folder, *(each for each in above if each.is_relative_to(top)), here]
    return next((each / FILE_NAME for each in places if (each / FILE_NAME).exists()), None)


def _read(path: Path) -> _ProjectFile:
    document = read_document(path)
    require_format(document, _FORMAT)
    data = {} if document.data is None else document.data
    try:
        project = _ProjectFile.from_data(data)
    except CasewrightError as error:
        raise document.error(error.problems) from None
    starts: dict[tuple[str, ...], _Defaults] = {("defaults",): project.defaults}
    starts |= {("agents", name): start for name, start in project.agents.items()}
    problems: list[Problem] = []
    for at, start in starts.items():
        settings = start.to_data() | {"imports": [*start.imports, *project.defaults.imports]}
        found = problems_across_fields(settings, path.parent)
        problems += (p.under(*at) for p in (*found, *unusable_models(start.judge, start.simulator)))
    if problems:
        raise document.error(problems)
    return project
