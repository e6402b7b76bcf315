"""Everything that can be wrong with a suite, found in one pass and without importing its agent."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from casewright.checks import Catalogue
from casewright.checks.judged import NO_GOAL
from casewright.checks.scoring import CHECKS_NOTHING
from casewright.collector import collector_paused
from casewright.errors import CasewrightError, DataPath, Problem, format_path
from casewright.llm.providers import endpoint_of
from casewright.model import Suite
from casewright.model.judging import ModelSpec
from casewright.model.rules import broken_rules, expectations_in
from casewright.runtime.importing import load_module, split_reference
from casewright.storage.snapshots import SnapshotFolder


def import_folders(folder: Path | None) -> list[str]:
    """Where a suite's code is looked for: the working directory, then the suite's folder."""
    folders = [Path.cwd(), *([folder.resolve()] if folder and folder.is_dir() else [])]
    return list(dict.fromkeys(map(str, folders)))


def catalogue_of(suite: Suite) -> Catalogue:
    folders = import_folders(suite.folder)
    return Catalogue([load_module(name, folders) for name in suite.imports])


def build_suite(
    data: dict[str, Any],
    folder: Path | None,
    snapshots: SnapshotFolder,
    describe: Callable[[DataPath], str] = format_path,
) -> Suite:
    """A valid suite from plain data, or an error with every problem's path."""
    with collector_paused():
        problems = list(problems_across_fields(data, folder, describe))
        try:
            suite = Suite.from_data(data, {"load_snapshot": snapshots.load})
        except CasewrightError as error:
            raise CasewrightError([*error.problems, *problems]) from None
    if problems:
        raise CasewrightError(problems)
    return suite.in_folder(folder)


def require_valid(suite: Suite) -> dict[str, Any]:
    """Hold a suite that was built in Python to the rules for files. Returns its data."""
    with collector_paused():
        data = suite.to_data()
        # The data names a callable, but that name need not be one that could be imported.
        named = {k: v for k, v in data.items() if not callable(getattr(suite, k))}
        if problems := list(problems_across_fields(named, suite.folder)):
            raise CasewrightError(problems)
    return data


def reasons_it_cannot_pass(suite: Suite) -> Iterator[Problem]:
    """What a draft may be while it is edited, but a suite that is checked or approved may not."""
    if not suite.cases:
        yield Problem("the suite has no cases, so nothing would be evaluated", path=("cases",))
    for index, case in enumerate(suite.cases):
        if not (case.disabled or suite.expectations(case) or any(t.expect for t in case.turns)):
            hint = "add `expect` beside `input`, or set `disabled: true`"
            yield Problem(CHECKS_NOTHING, hint, path=("cases", index))
        if (
            not (case.disabled or case.simulate)
            and suite.expectations(case).get("goal_met") is True
        ):
            hint = "write the goal in place of `true`"
            hint += "" if "goal_met" in case.expect else ", or add `without: [goal_met]`"
            yield Problem(NO_GOAL, hint, path=("cases", index))
    yield from unusable_models(suite.judge, suite.simulator)


def unusable_models(
    judge: str | ModelSpec | None, simulator: str | ModelSpec | None
) -> Iterator[Problem]:
    """By their names alone: the machine that checks a suite need not hold its keys."""
    for key, given in (("judge", judge), ("simulator", simulator)):
        try:
            if given and not (spec := ModelSpec.of(given)).is_local:
                endpoint_of(spec)
            elif given and key == "simulator":
                yield Problem("the embedded judge cannot play a user", "name a model", path=(key,))
        except CasewrightError as error:
            yield error.problems[0].under(key)


def problems_across_fields(
    data: dict[str, Any], folder: Path | None, describe: Callable[[DataPath], str] = format_path
) -> Iterator[Problem]:
    yield from broken_rules(data, describe)
    for key in ("agent", "setup", "teardown"):
        if isinstance(data.get(key), str):
            try:
                split_reference(data[key])
            except CasewrightError as error:
                yield error.problems[0].under(key)
    yield from _broken_patterns(data.get("masking"))
    modules, imports_failed = [], False
    for index, name in enumerate(data["imports"] if isinstance(data.get("imports"), list) else ()):
        try:
            modules.append(load_module(str(name), import_folders(folder)))
        except CasewrightError as error:
            imports_failed = True
            yield error.problems[0].under("imports", index)
    catalogue = Catalogue(modules)
    for path, expect in expectations_in(data):
        try:
            catalogue.bind(expect, path)
        except CasewrightError as error:
            # A check that seems unknown may be one that the broken module defines.
            yield from (
                problem
                for problem in error.problems
                if not (imports_failed and problem.message.startswith("there is no check"))
            )


def _broken_patterns(masking: Any) -> list[Problem]:
    patterns = masking.get("patterns") if isinstance(masking, dict) else None
    if isinstance(patterns, dict):
        from casewright.privacy.patterns import Patterns

        try:
            Patterns({kind: text for kind, text in patterns.items() if isinstance(text, str)})
        except CasewrightError as error:
            return error.problems
    return []
