"""Everything that can be wrong with a suite, found in one pass and without importing its agent."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from casewright.checks import CheckRegistry
from casewright.checks.scoring import CHECKS_NOTHING
from casewright.core import Case, Suite
from casewright.core.judging import ModelSpec
from casewright.core.packed import PACK_PAST, Codec, collect_items
from casewright.core.rules import CaseRules, expectations_in
from casewright.core.suite import content_hash_of
from casewright.errors import CasewrightError, DataPath, Problem, count, format_path
from casewright.files.json_lines import LongLines
from casewright.limits import MAX_PROBLEMS
from casewright.llm.providers import split_model_name
from casewright.runtime.references import load_module, split_reference
from casewright.storage.snapshots import SnapshotFolder

_id_of = attrgetter("id")


def import_folders(folder: Path | None) -> list[str]:
    """Return where a suite's code is looked for: the working directory, then its own folder."""
    folders = [Path.cwd(), *([folder.resolve()] if folder and folder.is_dir() else [])]
    return list(dict.fromkeys(map(str, folders)))


def catalogue_of(suite: Suite) -> CheckRegistry:
    folders = import_folders(suite.folder)
    return CheckRegistry([load_module(name, folders) for name in suite.imports])


def build_suite(
    data: dict[str, Any],
    folder: Path | None,
    snapshots: SnapshotFolder,
    describe: Callable[[DataPath], str] = format_path,
) -> Suite:
    """Build a valid suite from plain data, or raise an error with every problem's path."""
    context = {"load_snapshot": snapshots.load}
    if isinstance(lines := data.get("cases"), LongLines):
        settings = {key: value for key, value in data.items() if key != "cases"}
        rules = _SuiteValidator(settings, folder, describe)
        codec = Codec(_encoded, partial(Case.model_validate_json, context=context), _id_of)
        cases = collect_items(_valid_cases(lines, rules, context), codec)
        data, problems = settings | {"cases": cases}, rules.problems
    elif isinstance(lines, list) and len(lines) > PACK_PAST:
        # One by one, so that a great many mistakes do not fill the memory.
        rules = _SuiteValidator(data, folder, describe)
        data, problems = data | {"cases": list(_valid_cases(lines, rules, context))}, rules.problems
    else:
        problems = problems_across_fields(data, folder, describe)
    try:
        suite = Suite.from_data(data, context)
    except CasewrightError as error:
        raise CasewrightError([*error.problems, *problems]) from None
    if problems:
        raise CasewrightError(problems)
    return suite.in_folder(folder)


def _encoded(case: Case) -> bytes:
    return to_json(case.to_data())


def _valid_cases(
    lines: Iterable[Any], rules: _SuiteValidator, context: dict[str, Any]
) -> Iterator[Case]:
    """Yield the valid cases, and add the others' problems to those of `rules`."""
    for index, data in enumerate(lines):
        try:
            yield Case.from_data(data, context)
        except CasewrightError as error:
            rules.problems += (problem.under("cases", index) for problem in error.problems)
        rules.check(index, data)
        if len(rules.problems) >= MAX_PROBLEMS:
            message = f"reading stopped here, after {count(len(rules.problems), 'problem')}"
            rules.problems.append(Problem(message, path=("cases", index)))
            return


def require_valid(suite: Suite) -> str:
    """Hold a suite that was built in Python to the rules for files. Returns its content hash."""
    settings = suite.settings()
    # The data names a callable, but that name need not be one that could be imported.
    named = {k: v for k, v in settings.items() if not callable(getattr(suite, k))}
    rules = _SuiteValidator(named, suite.folder, format_path)

    def checked_cases() -> Iterator[dict[str, Any]]:
        for index, case in enumerate(suite.cases):
            rules.check(index, data := case.to_data())
            yield data

    content_hash = content_hash_of(settings | {"cases": checked_cases()})
    if rules.problems:
        raise CasewrightError(rules.problems)
    return content_hash


def reasons_it_cannot_pass(suite: Suite) -> Iterator[Problem]:
    """Yield the faults that a draft may have, but a checked or approved suite may not."""
    from casewright.checks.judged import NO_GOAL

    if not suite.cases:
        yield Problem("the suite has no cases, so nothing would be evaluated", path=("cases",))
    elif all(case.disabled for case in suite.cases):
        yield Problem("every case is disabled, so nothing would be evaluated", path=("cases",))
    for index, case in enumerate(suite.cases):
        checks = suite.expectations(case) or case.approvals or any(t.expect for t in case.turns)
        if not (case.disabled or checks):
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
    """Check the models by name alone, since the machine need not hold their keys."""
    for key, given in (("judge", judge), ("simulator", simulator)):
        try:
            if given and not (spec := ModelSpec.of(given)).is_local:
                split_model_name(spec)
            elif given and key == "simulator":
                yield Problem("the embedded judge cannot play a user", "name a model", path=(key,))
        except CasewrightError as error:
            yield error.problems[0].under(key)


def problems_across_fields(
    data: dict[str, Any], folder: Path | None, describe: Callable[[DataPath], str] = format_path
) -> list[Problem]:
    rules = _SuiteValidator(data, folder, describe)
    for index, case in enumerate(data["cases"] if isinstance(data.get("cases"), list) else ()):
        rules.check(index, case)
    return rules.problems


class _SuiteValidator:
    """Checks a suite's settings at once, and its cases as they are given."""

    def __init__(
        self, settings: dict[str, Any], folder: Path | None, describe: Callable[[DataPath], str]
    ) -> None:
        self.problems: list[Problem] = []
        self._of_cases = CaseRules(settings, describe)
        self.problems += self._of_cases.broken_by_settings()
        for key in ("agent", "setup", "teardown"):
            if isinstance(settings.get(key), str):
                try:
                    split_reference(settings[key])
                except CasewrightError as error:
                    self.problems.append(error.problems[0].under(key))
        self.problems += _broken_patterns(settings.get("masking"))
        names = settings["imports"] if isinstance(settings.get("imports"), list) else []
        modules = []
        for index, name in enumerate(names):
            try:
                modules.append(load_module(str(name), import_folders(folder)))
            except CasewrightError as error:
                self.problems.append(error.problems[0].under("imports", index))
        self._imports_failed = len(modules) < len(names)
        self._catalogue = CheckRegistry(modules)
        if isinstance(settings.get("expect"), dict):
            self._bind(settings["expect"], ("expect",))

    def check(self, index: int, case: Any) -> None:
        if isinstance(case, dict):
            self.problems += self._of_cases.broken_by(index, case)
            for path, expect in expectations_in(case):
                self._bind(expect, ("cases", index, *path))

    def _bind(self, expect: dict[str, Any], path: DataPath) -> None:
        try:
            self._catalogue.bind(expect, path)
        except CasewrightError as error:
            # A check that seems unknown may be one that the broken module defines.
            self.problems += (
                problem
                for problem in error.problems
                if not (self._imports_failed and problem.message.startswith("there is no check"))
            )


def _broken_patterns(masking: Any) -> list[Problem]:
    patterns = masking.get("patterns") if isinstance(masking, dict) else None
    if isinstance(patterns, dict):
        from casewright.privacy.detection.patterns import Patterns

        try:
            Patterns({kind: text for kind, text in patterns.items() if isinstance(text, str)})
        except CasewrightError as error:
            return error.problems
    return []
