"""Coverage in words."""

from __future__ import annotations

from collections.abc import Iterator

from casewright.audits.coverage.result import Coverage, Gap, GapKind
from casewright.audits.terminal import percent
from casewright.errors import count, some
from casewright.reports.text import one_line, table

KIND_LABELS: dict[GapKind, str] = {
    "tool": "tools",
    "path": "tool paths",
    "request": "kinds of request",
}
_MOST_GAPS = 10
_EXAMPLE_WIDTH = 100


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
