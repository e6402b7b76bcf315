"""`judge: local` for a write's prose: whether two texts agree in meaning."""

from __future__ import annotations

from casewright.core import Verdict
from casewright.judges.local import entailment
from casewright.judges.local.facts import ids_in, stems_of


def judge_agreement(expected: str, actual: str) -> Verdict:
    """Pass unless the texts contradict each other, or are about different things."""
    named, others = ids_in(expected), ids_in(actual)
    # One may name the order and the other its owner, so only ids of one length are compared.
    if not named & others and set(map(len, named)) & set(map(len, others)):
        return Verdict(False, "they name different ids", 0.0)
    # Bare phrases claim nothing, so the model would find any two of them compatible.
    one, other = (f"The reason: {text.strip().rstrip('.')}." for text in (expected, actual))
    both = entailment.infer([(one, other), (other, one)])
    if max(way.follows for way in both) >= 0.5:
        return Verdict(True, "one follows from the other", 1.0)
    less, more = sorted(way.contradicts for way in both)
    if less > 0.5 or (more > 0.9 and not stems_of(expected) & stems_of(actual)):
        return Verdict(False, "they contradict each other, or are about different things", 0.0)
    return Verdict(True, "they do not conflict", 0.75)
