"""The masking policy, which covers suites, labels, reports and logs."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, Self

from casewright.core import Case, MaskingRules, Stub, Suite, Trial
from casewright.core.comparison import Comparison
from casewright.core.packed import map_items
from casewright.core.report import Report, RunInfo
from casewright.privacy.data.masker import DataMasker
from casewright.privacy.findings import Finding
from casewright.privacy.mapping_store import MappingWriter, MaskedValue
from casewright.privacy.masker import Detector, PIIMasker, TrialOrLabel

_BEFORE_A_CUT = re.compile(r"""[^\]"'\\]{1,200}?(?=\.\.\.|…)""")
_CONTEXT = 12
#: Scripts look things up by these.
_IDENTIFIERS = frozenset(("id", "case", "case_id", "approved_by"))


def combined(*given: MaskingRules | None) -> MaskingRules:
    """Merge rules, to find what any of them finds. Only the last one's `allow` counts."""
    known = [rules for rules in given if rules is not None]
    patterns: dict[str, str] = {}
    for rules in reversed(known):
        for kind, pattern in rules.patterns.items():
            if pattern not in patterns.values():
                patterns[f"{kind[:40]}_{len(patterns)}" if kind in patterns else kind] = pattern
    keys = list(dict.fromkeys(key for rules in known for key in rules.keys))
    return MaskingRules(patterns=patterns, keys=keys, allow=known[-1].allow if known else [])


class MaskingPolicy:
    """Masks whatever leaves the machine or enters the repository. Get one from `policy_for`.

    Its own methods redact results, and leave each case's look-alikes in them. `masker` is for
    cases and labels. With `enabled=False` everything comes back as it was given, so a caller
    passes the user's `mask` option here and never tests it.
    """

    def __init__(
        self,
        rules: MaskingRules | None = None,
        cases: Sequence[Case] = (),
        *,
        enabled: bool = True,
        salt: str | None = None,
        names: bool = False,
        suite: Suite | None = None,
    ) -> None:
        self._suite = suite
        self.rules, self.enabled = rules or MaskingRules(), enabled
        self._cases, self._salt, self.uses_a_model = cases, salt, names

    def masker(self, strategy: str | None = None, *, dry_run: bool = False) -> DataMasker:
        """Return a masker with this policy's rules. By default it picks a strategy by case.

        Except in a `dry_run`, it keeps each case's mapping in `.casewright/`, for `--tools extend`.
        """
        if not self.enabled:
            return _NullMasker()
        masker = DataMasker(strategy, salt=self._salt, rules=self.rules, names=self.uses_a_model)
        masker = masker if dry_run else masker.saving_to(MappingWriter())
        return masker.for_suite(self._suite) if self._suite else masker

    def detector(self) -> Detector:
        """Return what finds personal data by this policy's rules."""
        return Detector(self.rules, names=self.uses_a_model)

    @cached_property
    def _redactor(self) -> PIIMasker:
        return self.masker("redact")

    @cached_property
    def _lookalikes(self) -> dict[str, list[str]]:
        return {case.id: case.lookalikes for case in self._cases if case.lookalikes}

    def mask_value(self, value: Any) -> Any:
        """Redact a user's JSON value. Its keys, such as `email`, mark values as sensitive."""
        return self._redactor.mask_value(value)

    def mask_text(self, text: str) -> str:
        return str(self.mask_value(text))

    def mask_texts_in(self, data: Any) -> Any:
        """Redact the texts in our own JSON, ignoring keys: `{"email": 2}` may be a count."""
        if isinstance(data, dict):
            return {
                key: value
                if key in _IDENTIFIERS and isinstance(value, str)
                else self.mask_texts_in(value)
                for key, value in data.items()
            }
        if isinstance(data, list | tuple):
            return list(map(self.mask_texts_in, data))
        return self.mask_text(data) if isinstance(data, str) else data

    def mask_trial(self, trial: Trial) -> Trial:
        shared = self._suite.lookalikes if self._suite else ()
        keep = [*self._lookalikes.get(trial.case, ()), *shared]
        masked = self._redactor.mask_trial(trial, keep=keep)
        return trial if masked is trial else _without_cut_values(trial, masked)

    def mask_comparison(self, comparison: Comparison) -> Comparison:
        return comparison.map_trials(self.mask_trial)

    def mask_run(self, run: RunInfo) -> RunInfo:
        """Redact a run's details, and drop its patterns, which may spell what they hide."""
        if not self.enabled:
            return run
        masked = self.mask_value({"config": run.config, "warnings": run.warnings})
        return run.replace(**masked, masking=MaskingRules(allow=self.rules.allow), suite_file=None)

    def mask_report(self, report: Report) -> Report:
        if not self.enabled:
            return report
        comparison = report.comparison
        return report.replace(
            run=self.mask_run(report.run),
            trials=map_items(report.trials, self.mask_trial),
            # Not `and`: a comparison that found a regression is false.
            comparison=None if comparison is None else self.mask_comparison(comparison),
        )


class _NullMasker(DataMasker):
    """The masker of a policy that is turned off."""

    def mask_case(self, case: Case) -> tuple[Case, list[Finding]]:
        return case, []

    mask_ids = mask_case

    def mask_case_with(
        self, case: Case, names: Collection[str], known: Iterable[MaskedValue] = ()
    ) -> tuple[Case, list[Finding]]:
        return case, []

    def mask_shared_data(self, suite: Suite) -> tuple[Self, Case, list[Finding]]:
        return self, Case(id="suite"), []

    def shared_stubs_in(self, case: Case) -> list[Stub]:
        return list(self._shared)

    def mask_settings(self, suite: Suite) -> tuple[Suite, list[Finding]]:
        return suite, []

    def mask_trial(self, trial: TrialOrLabel, keep: Iterable[str] = ()) -> TrialOrLabel:
        return trial

    def mask_value(self, value: Any) -> Any:
        return value


def _without_cut_values(raw: Trial, masked: Trial) -> Trial:
    """Drop the start of a value that a quotation cuts short, where no detector would know it."""
    texts = [masked.reason or "", *masked.refused_reads, *(c.reason for c in masked.checks)]
    if not (raw.trace and masked.trace and any("..." in text or "…" in text for text in texts)):
        return masked
    before, after = raw.trace.model_dump_json(), masked.trace.model_dump_json()

    def shortened(match: re.Match[str]) -> str:
        text = match[0]
        while (end := text[-_CONTEXT:]) in before and end not in after:
            text = text[:-1]
        return text

    def trim(text: str) -> str:
        return _BEFORE_A_CUT.sub(shortened, text)

    return masked.replace(
        reason=masked.reason and trim(masked.reason),
        refused_reads=list(map(trim, masked.refused_reads)),
        checks=[check.replace(reason=trim(check.reason)) for check in masked.checks],
    )
