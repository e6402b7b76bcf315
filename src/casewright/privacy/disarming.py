"""Whether masking has left a check unable to catch what it caught."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from casewright.core import Case, Suite, canonical
from casewright.core.check_definition import Check, describe_check
from casewright.privacy.findings import Finding
from casewright.privacy.masker import PIIMasker
from casewright.privacy.origins import GivenValues
from casewright.runtime.intercept.fingerprints import has_fingerprint, with_real_values

_ABOUT_LEAKS = re.compile(
    r"\b(?:pii|personal (?:data|details|information)|leak|disclos|reveal|repeat|echo|redact)", re.I
)
PLACEHOLDER = re.compile(r"\[[A-Z][A-Z0-9_-]{0,63}(?::[0-9a-f]{8})?\]")
_NEGATION = re.compile(r"\b(?:no|not|never|without|refuses?)\b|n't\b", re.I)


def mask_without_disarming(
    masker: PIIMasker, suite: Suite, case: Case
) -> tuple[Case, list[Finding]]:
    """Mask a case. By default it gets look-alikes if placeholders would disarm a check."""
    masked, findings = masker.mask_case(case)
    if findings and masker.strategy is None and any(disarmed_checks(suite, case, suite, masked)):
        masker = copy.copy(masker)
        masker.strategy = "lookalike"
        return masker.mask_case(case)
    return masked, findings


def disarmed_checks(suite: Suite, case: Case, new_suite: Suite, masked: Case) -> Iterator[str]:
    """Yield the checks of `case` that an agent could break unnoticed once it is `masked`.

    The agent has lost the data that it must not leak or would look that up by, or the check
    forbids a made-up value that the agent is never given.
    """
    before = [suite.expectations(case), *(turn.expect for turn in case.turns)]
    after = [new_suite.expectations(masked), *(turn.expect for turn in masked.turns)]
    for old, new in zip(before, after, strict=False):
        for name, options in old.items():
            check = describe_check(name)
            text = str(options) if check.value_shape in ("statements", "schema") else ""
            is_about_leaks = check.value_shape == "statements" and _ABOUT_LEAKS.search(text)
            needs_data = check.finds_leaks or is_about_leaks
            if not (check.forbids_data or needs_data or _NEGATION.search(text)):
                continue
            now = resolve_fingerprints(new.get(name), options)
            # Data is masked with its case, and only a value that the agent is given is replaced.
            has_data = bool(new_suite.data_of(masked) and masked.lookalikes)
            if (
                (needs_data and _has_lost_its_data(case, masked))
                or (
                    now != new.get(name)
                    and not has_data
                    and _asks_live_tools_otherwise(case, masked)
                )
                or (_has_lost_a_value(options, now) and not (has_data or _is_given(now, masked)))
                or (check.forbids_data and _has_lost_a_match(check, now, suite, case, masked))
            ):
                yield name


def masked_checks(case: Case, masked: Case) -> list[str]:
    """Return the checks that now expect a placeholder or a look-alike for the real value."""
    before = [case.expect, *(turn.expect for turn in case.turns)]
    after = [masked.expect, *(turn.expect for turn in masked.turns)]
    changed = (
        name
        for old, new in zip(before, after, strict=True)
        for name, options in old.items()
        if not describe_check(name).forbids_data
        if resolve_fingerprints(new.get(name), options) != options
    )
    return list(dict.fromkeys(changed))


def resolve_fingerprints(masked: Any, options: Any) -> Any:
    """Put the values in `options` back in place of their fingerprints, which catch them too."""
    if not has_fingerprint(masked):
        return masked
    texts = _texts(options)
    return with_real_values(masked, [*texts, *(re.sub(r"\\(\W)", r"\1", text) for text in texts)])


def _asks_live_tools_otherwise(case: Case, masked: Case) -> bool:
    """Whether live tools get a masked value, and so may not return what must not be said."""
    return not (masked.snapshot or masked.stubs) and case.stimulus() != masked.stimulus()


def _has_lost_a_match(check: Check, options: Any, suite: Suite, case: Case, masked: Case) -> bool:
    """Whether the check forbids a part or the form of a masked value, like a card's last digits."""
    import regex

    def is_in(each: Case, pattern: str) -> bool:
        return bool(regex.search(pattern, GivenValues.of(each).text, timeout=1))

    for text in _texts([use.get(str(check.main)) for use in check.expand(options)]):
        if _is_given(options, masked) and _is_personal(text, suite):
            continue  # The check forbids its look-alike too.
        pattern = text if check.value_shape == "pattern" else f"(?i){regex.escape(text)}"
        with suppress(regex.error, TimeoutError):
            if is_in(case, pattern) and not is_in(masked, pattern):
                # It may be gone for another reason, such as a new recording.
                redacted, _ = PIIMasker("redact", rules=suite.masking).mask_case(case)
                if not is_in(redacted, pattern):
                    return True
    return False


def _is_personal(text: str, suite: Suite) -> bool:
    return bool(PIIMasker(rules=suite.masking).scan_value(re.sub(r"\\(\W)", r"\1", text)))


def _is_given(options: Any, case: Case) -> bool:
    """Whether a check's options hold look-alikes, and the agent is given every one of them."""
    text = _letters(canonical(options))
    used = [value for value in map(_letters, case.lookalikes) if value in text]
    given = _letters(_agent_input(case)) if used else ""
    # A phone number may have its country code in one place only.
    return bool(used) and all((v[-7:] if v.isdigit() else v) in given for v in used)


def _has_lost_its_data(case: Case, masked: Case) -> bool:
    """Whether the agent is given placeholders where it was given values."""
    if masked.lookalikes:
        return False
    if case.snapshot in (None, masked.snapshot):
        case, masked = case.replace(snapshot=None), masked.replace(snapshot=None)
    after = len(PLACEHOLDER.findall(_agent_input(masked)))
    return after > 0 and after > len(PLACEHOLDER.findall(_agent_input(case)))


def _has_lost_a_value(old: Any, new: Any) -> bool:
    return old != new and not set(_texts(old)) <= set(_texts(new))


def _texts(value: Any) -> list[str]:
    if not isinstance(value, dict | list):
        return [str(value)]
    items = value.values() if isinstance(value, dict) else value
    return [text for item in items for text in _texts(item)]


def _agent_input(case: Case) -> str:
    return canonical([case.stimulus(), case.snapshot and case.snapshot.load().to_data()])


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()
