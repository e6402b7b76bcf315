"""An audit on a terminal."""

from __future__ import annotations

import json
from collections.abc import Iterator

from casewright.audits.coverage.result import Coverage, Gap, GapKind
from casewright.audits.result import (
    CaseStrength,
    FaultUse,
    MutantTally,
    Strength,
    Suggestion,
    Survivor,
)
from casewright.errors import count, some
from casewright.reports.text import one_line, table

_MOST_CASES = 5
_MOST_SURVIVORS = 4
KIND_LABELS: dict[GapKind, str] = {
    "tool": "tools",
    "path": "tool paths",
    "request": "kinds of request",
}
_MOST_GAPS = 10
_EXAMPLE_WIDTH = 100


def strength_lines(strength: Strength, every: bool = False) -> Iterator[str]:
    """Yield the weakest cases, or with `every` each survivor of each case, and then the totals."""
    weak = [case for case in strength.cases if case.is_weak]
    shown = [case for case in strength.cases if case.survivors] if every else weak[:_MOST_CASES]
    for case in shown:
        yield from _case_lines(case, None if every else _MOST_SURVIVORS)
    if len(shown) < len(weak):
        yield f"... and {count(len(weak) - len(shown), 'more weak case')}; --all shows them"
    rows = [(kind_label(kind), *_figures(tally)) for kind, tally in strength.by_kind.items()]
    if shown:
        yield ""
    yield table(
        ("damage", "mutants", "caught", "with --fix"), [*rows, ("all", *_figures(strength))]
    )
    yield ""
    tools = one_line(", ".join(strength.side_effects), 400) or "none"
    yield f"tools that write: {tools} (set them under `tools.reads` and `tools.writes`)"
    yield (
        f"strength {percent(strength.share)}: {strength.caught:,} of {strength.mutants:,} mutants "
        f"caught in run {one_line(strength.run)}; {len(weak):,} of "
        f"{count(len(strength.cases), 'case')} weak"
    )


def fault_line(faults: FaultUse) -> str:
    if not (never := faults.never_failed):
        return "every tool is made to fail in some case"
    tools = one_line(", ".join(never), 400)
    return f"tools never made to fail: {tools} (`suite vary --faults --tool TOOL` adds cases)"


def kind_label(kind: str) -> str:
    return kind.replace("_", " ").replace("pii", "personal data")


def percent(share: float) -> str:
    """Format a share, rounded down so that 100% means all."""
    return f"{int(share * 100 + 1e-9)}%"


def as_yaml(suggestion: Suggestion) -> str:
    where = f" on turn {suggestion.turn}" if suggestion.turn else ""
    return f"{suggestion.check}: {json.dumps(suggestion.value, ensure_ascii=False)}{where}"


def by_remedy(case: CaseStrength) -> list[list[Survivor]]:
    """Group a case's survivors by the check that would catch them."""
    groups: dict[str, list[Survivor]] = {}
    for survivor in case.survivors:
        groups.setdefault(repr(survivor.suggestion or survivor.advice), []).append(survivor)
    return list(groups.values())


def _figures(tally: MutantTally) -> tuple[str, ...]:
    after = (tally.caught + tally.fixable) / tally.mutants
    return f"{tally.mutants:,}", percent(tally.share), percent(after)


def _case_lines(case: CaseStrength, most: int | None) -> Iterator[str]:
    label = "WEAK " if case.is_weak else ""
    yield f"{label}{one_line(case.case)}: catches {case.caught:,} of {case.mutants:,}"
    remedies = by_remedy(case)
    for first, *others in remedies[:most]:
        more = f" (and {len(others):,} more)" if others else ""
        remedy = f"add {as_yaml(first.suggestion)}" if first.suggestion else str(first.advice)
        yield f"  misses: {one_line(first.damage, 120)}{more}"
        yield f"    {one_line(remedy, 200)}"
    if most and len(remedies) > most:
        yield f"  ... and {len(remedies) - most:,} more"


def coverage_lines(coverage: Coverage, every: bool = False) -> Iterator[str]:
    """Yield the largest gaps, the stale snapshots, and then the totals."""
    most = None if every else _MOST_GAPS
    for gap in coverage.gaps[:most]:
        yield from _gap_lines(gap)
    if most and len(coverage.gaps) > most:
        yield f"... and {count(len(coverage.gaps) - most, 'smaller gap')}; --all shows them"
    for stale in coverage.stale[:most]:
        cases = f"{count(len(stale.cases), 'snapshot')} ({some(stale.cases, 3)})"
        yield one_line(f"STALE {cases}: in production, {stale.tool} {stale.change}", 400)
    if most and len(coverage.stale) > most:
        yield f"... and {count(len(coverage.stale) - most, 'more change')}; --all shows them"
    if coverage.gaps or coverage.stale:
        yield ""
    rows = [
        (
            KIND_LABELS[kind],
            f"{reach.conversations:,}",
            percent(reach.share),
            f"{sum(gap.kind == kind for gap in coverage.gaps):,}",
        )
        for kind, reach in coverage.by_kind.items()
    ]
    yield table(("by", "conversations", "have a case", "gaps"), rows)
    yield ""
    for kind, why in coverage.not_measured.items():
        yield f"{KIND_LABELS[kind]} were not measured: {why}"
    if "request" in coverage.by_kind and not coverage.embedding_model:
        yield "requests were compared by their words; --semantic compares their meaning"
    if coverage.min_gap > 1:
        rare = f"paths and requests with fewer than {coverage.min_gap:,} conversations"
        yield f"{rare} are not listed; --min-gap 1 lists them"
    stale_cases = {case for stale in coverage.stale for case in stale.cases}
    snapshots = f"; {len(stale_cases):,} of {count(coverage.snapshots, 'snapshot')} stale"
    yield (
        f"coverage: {count(len(coverage.gaps), 'gap')} in "
        f"{count(coverage.conversations, 'conversation')}{snapshots if coverage.snapshots else ''}"
    )


def _gap_lines(gap: Gap) -> Iterator[str]:
    # A kind of request is named after its first example.
    is_request = gap.kind == "request"
    name = f'"{one_line(gap.name)}"' if is_request else one_line(gap.name, 300)
    yield f"GAP {count(gap.size, 'conversation')}, {gap.kind} {name}"
    examples = gap.examples[1:] if is_request else gap.examples
    yield from (f'  "{one_line(example, _EXAMPLE_WIDTH)}"' for example in examples)
    if gap.case:
        yield f"  new case: {one_line(gap.case)}"
