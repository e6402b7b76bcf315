"""Values that masking took for personal data, and that a person says are not."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from casewright.cases.edits import change_each
from casewright.core import Case, Suite
from casewright.privacy import Finding
from casewright.suites.masked_edit import edit_case
from casewright.suites.masking_policy import policy_for
from casewright.suites.transaction import Edit

#: No business hands these out. A case whose data is all made up can say so instead.
_NEVER_PUBLIC = ("secret", "credit_card", "us_ssn", "date_of_birth", "sensitive_field")


def exemptable_values(suite: Suite, case: Case) -> dict[str, str]:
    """Return the values that masking replaces in `case` and that may be kept, with their kinds."""
    found = policy_for(suite=suite).masker(dry_run=True).values_in(case)
    return {value: kind for value, kind in sorted(found) if kind not in _NEVER_PUBLIC}


def with_exemptions(suite: Suite, values: Iterable[str]) -> Suite:
    """Return `suite` with these among the values that are never masked."""
    allow = list(dict.fromkeys([*suite.masking.allow, *values]))
    return suite.replace(masking=suite.masking.replace(allow=allow))


def exempt_value(path: Path, typed: Case, value: str, *, seen: str) -> tuple[Edit, list[Finding]]:
    """Never mask `value` in this suite, and mask again a case as it was `typed`."""

    def change(suite: Suite) -> Suite:
        return change_each(with_exemptions(suite, [value]), typed.id, lambda _: typed)

    return edit_case(path, typed.id, change, seen=seen)
