"""Cases that may ask the same thing in other words. These are suggestions for a person."""

from __future__ import annotations

from dataclasses import dataclass

from casewright.cases.duplicates import DuplicateReport, find_duplicates
from casewright.cases.embeddings import DEFAULT_MODEL, embed
from casewright.cases.normalize import inputs_of, texts_of
from casewright.core import Suite
from casewright.errors import Advice, CasewrightError

#: Every vector is compared with every other.
_MOST_CASES = 100_000
_BATCH = 256


@dataclass(frozen=True)
class Paraphrase:
    case_id: str
    #: The earlier case that is closest in meaning.
    similar_to: str
    #: The cosine of their embeddings.
    similarity: float


def find_paraphrases(
    suite: Suite,
    duplicates: DuplicateReport | None = None,
    *,
    threshold: float = 0.9,
    model: str = DEFAULT_MODEL,
) -> list[Paraphrase]:
    """Find each case whose input is close in meaning to an earlier one's, the closest first.

    Variants are left out, and one case stands for each group of `duplicates` (by default, a fresh
    report). Needs the `local` extra.
    """
    import numpy as np

    if not 0 < threshold <= 1:
        message = f"the semantic threshold must be above 0 and at most 1, not {threshold}"
        raise CasewrightError(message)
    groups = (duplicates or find_duplicates(suite)).groups
    grouped = {id for group in groups for id in group.case_ids if id != group.keep}
    cases = [case for case in suite.cases if case.lineage == case.id and case.id not in grouped]
    if len(cases) > _MOST_CASES:
        message = f"at most {_MOST_CASES:,} cases can be compared by meaning, not {len(cases):,}"
        raise CasewrightError(message, Advice("take a part with `casewright suite filter`"))
    vectors = embed(["\n".join(texts_of(inputs_of(case))) for case in cases], model)
    found = []
    for start in range(0, len(cases), _BATCH):
        stop = start + _BATCH
        cosines = vectors[start:stop] @ vectors[:stop].T
        cosines[:, start:] = np.tril(cosines[:, start:], -1)
        for case, row in zip(cases[start:stop], cosines, strict=True):
            if row[closest := int(row.argmax())] >= threshold:
                found.append(Paraphrase(case.id, cases[closest].id, round(float(row[closest]), 4)))
    return sorted(found, key=lambda paraphrase: -paraphrase.similarity)
