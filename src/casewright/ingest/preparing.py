"""The work on a new case that needs no other: masking it, validating it and storing its snapshot.

Several processes may do it at once, so all that the import must know comes back as a value.
"""

from __future__ import annotations

import mmap
from dataclasses import dataclass, field
from typing import Any

from casewright.cases.expectations import is_sentence
from casewright.cases.identity import fingerprint, is_same_case
from casewright.cases.outcome_checks import with_outcome
from casewright.cases.overrides import with_suite_prohibitions
from casewright.cases.recordings import CapturedCase
from casewright.cases.weakening import find_disarmed_checks
from casewright.core import Case, SnapshotRef, Suite
from casewright.core.suite import ToolRules
from casewright.errors import CasewrightError, Problem
from casewright.privacy import Finding, PIIMasker
from casewright.privacy.disarming import mask_without_disarming, masked_checks
from casewright.privacy.mapping_store import HeldMappings
from casewright.privacy.policy import MaskingPolicy
from casewright.storage.snapshots import SnapshotFolder
from casewright.suites.validate import catalogue_of

_UNKEPT = "(unkept)"
_ANY_SUITE = Suite(name="any")


@dataclass
class PreparedCase:
    """A case that is ready to be written, unless the suite has it or it has problems."""

    id: str
    file: str | None
    fingerprint: str
    is_present: bool = False
    problems: list[Problem] = field(default_factory=list)
    #: Entries for the file of look-alikes.
    mappings: list[str] = field(default_factory=list)
    masked: Case | None = None
    in_ids: list[Finding] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    tools: ToolRules | None = None
    is_unchecked: bool = False
    has_masked_checks: bool = False
    pins_a_model: bool = False
    #: The unmasked `ModelRecording`, with the unmasked case.
    model_calls: tuple[Any, Case] | None = None
    replies: list[Any] = field(default_factory=list)

    def problem(self, message: str, hint: str = "") -> Problem:
        return Problem(f"case {self.id!r}: {message}", hint, self.file)


class CasePreparer:
    """Prepares cases for `suite`. Their snapshots go to `snapshots`."""

    def __init__(
        self, suite: Suite, masker: PIIMasker, policy: MaskingPolicy, snapshots: SnapshotFolder
    ) -> None:
        self._suite, self._masker, self._policy, self._snapshots = suite, masker, policy, snapshots
        self._catalogue = catalogue_of(suite)
        self._present = {case.id: case for case in suite.cases}
        #: The suite's rules for tools, with what the cases so far have added.
        self.rules = suite.tools
        # Memory that forked copies share.
        self._has_enough_replies = mmap.mmap(-1, 1)
        #: Masked data is staged by the process that masks it, and a model has threads of its own.
        self.may_fork = not (suite.data or policy.uses_a_model)

    def stop_keeping_replies(self) -> None:
        self._has_enough_replies[0] = True

    def prepare(self, given: Case | CapturedCase) -> PreparedCase:
        capture = given if isinstance(given, CapturedCase) else CapturedCase(given, [])
        capture, in_ids = with_outcome(capture, self.rules), list[Finding]()
        capture = capture._replace(case=with_suite_prohibitions(self._suite, capture.case))
        if capture.case.id not in self._present:
            renamed, in_ids = self._masker.mask_ids(capture.case)
            capture = capture._replace(case=renamed)
        raw, held = capture.case, HeldMappings()
        made = PreparedCase(raw.id, raw.source.file if raw.source else None, fingerprint(raw))
        made.in_ids, made.mappings = in_ids, held.entries
        masker = self._masker.saving_to(held)
        if not (old := self._present.get(raw.id)):
            self._finish(made, capture, *masked_capture(capture, masker, self._suite))
            return made
        made.is_present = True
        if not (
            is_same_case(old, raw)
            or is_same_case(old, masked_capture(capture, masker, self._suite)[0])
        ):
            hint = "give one of them another id, or remove the suite's first"
            made.problems.append(made.problem("the suite has another case with this id", hint))
        return made

    def _finish(
        self, made: PreparedCase, capture: CapturedCase, case: Case, findings: list[Finding]
    ) -> None:
        suite, raw = self._suite, capture.case
        expectations = [suite.expectations(case), *(turn.expect for turn in case.turns)]
        try:
            for expect in filter(None, expectations):
                self._catalogue.bind(expect)
        except CasewrightError as error:
            made.problems += (made.problem(str(problem)) for problem in error.problems)
            return
        made.findings, made.tools = findings, capture.tools
        made.is_unchecked = not (case.disabled or any(expectations))
        if case.recorded and case.recorded.tokens:
            made.pins_a_model = any(is_sentence(expect.get("equals")) for expect in expectations)
        if findings:
            made.has_masked_checks = not case.lookalikes and bool(masked_checks(raw, case))
            disarmed = find_disarmed_checks(suite, raw, suite, case)
            made.problems += (problem._replace(file=made.file) for problem in disarmed)
        if capture.model_calls:
            made.model_calls = capture.model_calls, raw
        if capture.replies and not self._has_enough_replies[0]:
            made.replies = _redacted_replies(capture, self._policy)
        if case.snapshot:
            case = case.replace(snapshot=SnapshotRef(self._snapshots.put(case.snapshot).hash))
        made.masked = case


def masked_capture(
    capture: CapturedCase, masker: PIIMasker, suite: Suite | None = None
) -> tuple[Case, list[Finding]]:
    """Mask a captured case. Its unkept tool data takes part, and is then left out."""
    case, unkept = capture.case, capture.unkept
    case, findings = mask_without_disarming(
        masker, suite or _ANY_SUITE, case.replace(metadata=case.metadata | {_UNKEPT: unkept})
    )
    metadata = {key: value for key, value in case.metadata.items() if key != _UNKEPT}
    return case.replace(metadata=metadata), [f for f in findings if _UNKEPT not in f.path]


def _redacted_replies(capture: CapturedCase, policy: MaskingPolicy) -> list[Any]:
    """Redact the replies, along with all else that shows which of their words are personal."""
    case = capture.case
    calls = case.snapshot.load().own_calls if case.snapshot else []
    rest = [case.stimulus(), capture.unkept, [{c.tool: [c.args, c.result]} for c in calls]]
    return list(policy.mask_value([list(capture.replies), rest])[0])
