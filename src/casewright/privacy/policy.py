"""The one masking policy for reports, logs and whatever else other people may read."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from casewright.core import MaskingRules, Suite, Trial
from casewright.core.comparison import Comparison
from casewright.core.packed import changed
from casewright.core.report import Report, RunInfo
from casewright.privacy.masker import PIIMasker

_BEFORE_A_CUT = re.compile(r"""[^\]"'\\]{1,200}?(?=\.\.\.|…)""")
_CONTEXT = 12
#: Scripts look things up by these.
_IDENTIFIERS = frozenset(("id", "case", "case_id", "approved_by"))


def combined(*given: MaskingRules | None) -> MaskingRules:
    """Rules that find whatever any of these finds. Only the last says what is allowed."""
    known = [rules for rules in given if rules is not None]
    patterns: dict[str, str] = {}
    for rules in reversed(known):
        for kind, pattern in rules.patterns.items():
            if pattern not in patterns.values():
                patterns[f"{kind[:40]}_{len(patterns)}" if kind in patterns else kind] = pattern
    keys = list(dict.fromkeys(key for rules in known for key in rules.keys))
    return MaskingRules(patterns=patterns, keys=keys, allow=known[-1].allow if known else [])


class MaskingPolicy:
    """Redacts results by the built-in rules and `rules`. `lookalikes` stay, by case."""

    def __init__(
        self,
        rules: MaskingRules | None = None,
        lookalikes: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.rules, self._lookalikes = rules or MaskingRules(), lookalikes or {}
        self._masker = PIIMasker("redact", rules=self.rules)

    @classmethod
    def of(cls, suite: Suite | None, *earlier: MaskingRules | None) -> MaskingPolicy:
        """The suite's policy, which also finds what the `earlier` rules find."""
        if suite is None:
            return cls(combined(*earlier))
        kept = {case.id: case.lookalikes for case in suite.cases if case.lookalikes}
        return cls(combined(*earlier, suite.masking or MaskingRules()), kept)

    def mask_value(self, value: Any) -> Any:
        """A user's JSON value, whose keys say what is sensitive."""
        return self._masker.mask_value(value)

    def mask_text(self, text: str) -> str:
        return str(self.mask_value(text))

    def mask_texts_in(self, data: Any) -> Any:
        """JSON of our own. Its keys say nothing: `{"email": 2}` may be a count of findings."""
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
        masked = self._masker.mask_trial(trial, keep=self._lookalikes.get(trial.case, ()))
        return trial if masked is trial else _without_cut_values(trial, masked)

    def mask_comparison(self, comparison: Comparison) -> Comparison:
        return comparison.map_trials(self.mask_trial)

    def mask_run(self, run: RunInfo) -> RunInfo:
        """Its patterns are left out too, since one may spell the value that it hides."""
        told = self.mask_value({"config": run.config, "warnings": run.warnings})
        return run.replace(**told, masking=MaskingRules(allow=self.rules.allow), suite_file=None)

    def mask_report(self, report: Report) -> Report:
        comparison = report.comparison
        return report.replace(
            run=self.mask_run(report.run),
            trials=changed(report.trials, self.mask_trial),
            # Not `and`: a comparison that found a regression is false.
            comparison=None if comparison is None else self.mask_comparison(comparison),
        )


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

    def mended(text: str) -> str:
        return _BEFORE_A_CUT.sub(shortened, text)

    return masked.replace(
        reason=masked.reason and mended(masked.reason),
        refused_reads=list(map(mended, masked.refused_reads)),
        checks=[check.replace(reason=mended(check.reason)) for check in masked.checks],
    )
