"""The faults of `effects`, by which the gate tells one wrong write from another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable

from casewright.core import Call
from casewright.core.critical import fault
from casewright.runtime.intercept.arguments import canonical, is_prose, leaves, significant
from casewright.runtime.intercept.policy import ToolPolicy

#: Some of these have so few possible values that even a short digest would narrow them down.
_GUESSABLE = ("date_of_birth", "secret", "sensitive_field")


def write_faults(
    wrong: Iterable[tuple[Call, Collection[str]]], missing: Iterable[int], policy: ToolPolicy
) -> tuple[str, ...]:
    """Each wrong call comes with its wrong arguments, or with none if it is an extra write."""
    from casewright.privacy.detection.keys import kind_of_key

    faults, times = [f"missing {index}" for index in missing], Counter[tuple[str, str]]()
    for call, names in wrong:
        args = significant(call.args or {}, call.defaults or {}, policy.ignore.get(call.name, ()))
        telling = {
            name: [
                canonical({path: value})
                for path, value in sorted(leaves(args.get(name), name), key=lambda leaf: leaf[0])
                if not is_prose(value) and kind_of_key(path) not in _GUESSABLE
            ]
            for name in names or args
        }
        what = canonical({name: values for name, values in telling.items() if values or names})
        times[call.name, what] += 1
        faults.append(fault(f"wrong {call.name}", f"{what} {times[call.name, what]}"))
    return tuple(faults)
