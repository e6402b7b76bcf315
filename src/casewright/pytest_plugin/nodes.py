"""A suite file as a collector, and each of its cases as an item."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from casewright.core import Case, Suite
from casewright.core.outcome import all_quarantined
from casewright.errors import CasewrightError, as_flag
from casewright.privacy.policy import MaskingPolicy
from casewright.pytest_plugin.naming import item_name, marker_name
from casewright.pytest_plugin.sharing import has_peers, shared_folder, shared_results
from casewright.reports.text import one_line, printable
from casewright.runs.case_results import CaseResult, results_of, suite_to_test
from casewright.scoring.case_scorer import is_runnable
from casewright.suites.masking_policy import policy_for

_RESULTS = pytest.StashKey[dict[Path, dict[str, CaseResult]]]()


class SuiteCollector(pytest.File):
    suite: Suite

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        # By path, because pytest may make several collectors of one file.
        self._results = self.session.stash.setdefault(_RESULTS, {}).setdefault(self.path, {})

    def collect(self) -> Iterator[CaseItem]:
        try:
            self.suite = suite_to_test(self.path)
        except CasewrightError as error:
            text = policy_for(mask=not self._is_unmasked).mask_text(error.worded(as_flag))
            raise self.CollectError(printable(text)) from None
        for name in {marker_name(tag) for case in self.suite.cases for tag in case.tags}:
            self.config.addinivalue_line("markers", f"{name}: a tag of casewright cases.")
        for case in self.suite.cases:
            yield CaseItem.from_parent(self, name=item_name(case.id), case=case)

    @property
    def _is_unmasked(self) -> bool:
        return bool(self.config.getoption("casewright_no_mask"))

    @cached_property
    def policy(self) -> MaskingPolicy:
        return policy_for(suite=self.suite, mask=not self._is_unmasked)

    @cached_property
    def is_all_quarantined(self) -> bool:
        return all_quarantined(list(filter(is_runnable, self.suite.cases)))

    def result_of(self, item: CaseItem) -> CaseResult:
        """Return an item's result. The first call runs every selected case of the file."""
        if item.case.id not in self._results:
            warnings: list[str] = []

            def run(ids: list[str], stop_after: int | None = None) -> dict[str, CaseResult]:
                names = ("agent", "model", "repetitions", "model_calls")
                options = {name: self.config.getoption(f"casewright_{name}") for name in names}
                baselines = self.config.getoption("casewright_baseline") or ()
                return results_of(
                    self.suite, ids, stop_after, warnings.append, self.policy, baselines, **options
                )

            ids = self._still_to_run(item)
            if not has_peers(self.config):
                most = self.config.getoption("maxfail")
                self._results |= run(ids, most - self.session.testsfailed if most else None)
            elif folder := shared_folder(self.config):
                self._results |= shared_results(folder, self.path, ids, run)
            else:  # A remote worker cannot know which of the other items will come to it.
                self._results |= run(ids[:1])
            for text in warnings:
                item.warn(pytest.PytestWarning(printable(text)))
        return self._results[item.case.id]

    def _still_to_run(self, first: CaseItem) -> list[str]:
        others = (i for i in self.session.items if isinstance(i, CaseItem) and i.path == self.path)
        ids = dict.fromkeys([first.case.id, *(i.case.id for i in others if not _may_skip(i))])
        return [id for id in ids if id not in self._results]


class CaseItem(pytest.Function):
    """A `Function`, so that the project's autouse fixtures are set up before the agent runs."""

    def __init__(self, *, case: Case, **arguments: Any) -> None:
        super().__init__(callobj=_takes_no_fixtures, **arguments)
        self.case = case
        for name in dict.fromkeys(["casewright", *map(marker_name, case.tags)]):
            self.add_marker(name)
        if not is_runnable(case):
            why = "is disabled" if case.disabled else "was rejected in review"
            self.add_marker(pytest.mark.skip(reason=f"the case {why}"))
            self.user_properties.append(("casewright", "switched off"))
        elif case.quarantine and case.quarantine.in_force:
            self.add_marker("quarantined")

    def setup(self) -> None:
        """Run the case. One that cannot be judged fails here, which pytest reports as an error."""
        super().setup()
        if self.config.getoption("setuponly", False):
            return
        file = self.getparent(SuiteCollector)
        assert file
        self._result = result = file.result_of(self)
        state = "binding"
        if result.quarantine:
            state = "whole suite quarantined" if file.is_all_quarantined else "quarantined"
            # Only now, because quarantine does not excuse a run that could not start.
            reason, excused = one_line(result.quarantine, 300), pytest.fail.Exception
            self.add_marker(pytest.mark.xfail(reason=reason, raises=excused, strict=False))
        elif result.excuse:
            reason, excused = one_line(result.excuse, 300), pytest.fail.Exception
            self.add_marker(pytest.mark.xfail(reason=reason, raises=excused, strict=False))
        elif result.outcome not in ("passed", "failed"):
            pytest.fail(result.explanation, pytrace=False)
        self.user_properties.append(("casewright", state))
        if result.refusal:
            self.user_properties.append(("casewright_refused_reads", result.refusal))

    def runtest(self) -> None:
        if self._result.outcome != "passed":
            pytest.fail(self._result.explanation, pytrace=False)

    def mask_casewright_report(self, report: pytest.TestReport) -> None:
        """Mask what pytest captured, such as the prints and the logging of an inline agent."""
        if file := self.getparent(SuiteCollector):
            report.sections = [
                (title, file.policy.mask_text(text)) for title, text in report.sections
            ]

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _takes_no_fixtures() -> None:
    raise NotImplementedError("`CaseItem.runtest` stands in for this")


def _may_skip(item: pytest.Item) -> bool:
    """Tell whether pytest may skip an item. Its case is then run only if it is set up."""
    conditions = (mark.args or [True] for mark in item.iter_markers("skipif"))
    return bool(item.get_closest_marker("skip")) or any(map(any, conditions))
