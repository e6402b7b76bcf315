"""Train, validation and test, by a hash of each case's lineage."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable

from casewright.core import Suite
from casewright.core.case import Split
from casewright.errors import CasewrightError


def assign_splits(
    suite: Suite,
    *,
    train: float = 0.7,
    validation: float = 0.15,
    test: float = 0.15,
    seed: int = 0,
    overwrite: bool = False,
) -> Suite:
    """Give each case a split. One that has a split keeps it, unless `overwrite`.

    No other case affects the choice, so the sizes only approximate the shares. A variant goes
    with its original.
    """
    by_hash = splitter(train, validation, test, seed)
    placed = [] if overwrite else [case for case in suite.cases if case.split]
    # An original's own split outranks its variants'.
    settled = {case.lineage: case.split for case in placed} | {c.id: c.split for c in placed}
    return suite.replace(
        cases=[
            case
            if case.split and not overwrite
            else case.replace(split=settled.get(case.lineage) or by_hash(case.lineage))
            for case in suite.cases
        ]
    )


def splitter(train: float, validation: float, test: float, seed: int) -> Callable[[str], Split]:
    """Return the function that gives a lineage its split."""
    shares = train, validation, test
    if not (all(share >= 0 for share in shares) and math.isclose(sum(shares), 1, abs_tol=1e-6)):
        raise CasewrightError(
            "the shares must add up to 1, and none can be negative",
            f"train is {train:g}, validation {validation:g} and test {test:g}",
        )

    def by_hash(lineage: str) -> Split:
        digest = hashlib.sha256(f"{seed}:{lineage}".encode()).digest()
        point = int.from_bytes(digest[:8]) / 2**64
        if point < train:
            return "train"
        return "validation" if point < train + validation else "test"

    return by_hash
