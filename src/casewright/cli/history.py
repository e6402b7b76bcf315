"""`runs` and `baseline`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from casewright.cli.output import (
    say,
    say_json,
    say_table,
)

if TYPE_CHECKING:
    from casewright.storage.history import StoredRun


def _list(found: list[StoredRun], key: str, as_json: bool, nothing: str, mask: bool) -> None:
    if as_json:
        from casewright.suites.masking_policy import policy_for

        policy = policy_for(*found, mask=mask)
        found = [replace(each, run=policy.mask_run(each.run)) for each in found]
        return say_json({key: [stored.to_data() for stored in found]}, as_is=True)
    if not found:
        return say(nothing)
    header = ("#", "name", "suite", "passed", "failed", "errors", "model", "commit", "started", "")
    say_table(header, map(_row, found))


def _row(stored: StoredRun) -> tuple[object, ...]:
    run, suite = stored.run, stored.suite
    return (
        run.id,
        run.name,
        f"{suite.name}@{suite.version}" if suite.approved_by else suite.name,
        *(stored.counts.get(status, 0) for status in ("passed", "failed", "error")),
        run.model,
        run.git_sha and run.git_sha[:8],
        run.started_at,
        _remark(stored),
    )


def _remark(stored: StoredRun) -> str:
    if not stored.run.complete:
        return "unfinished"
    if stored.run.shard:
        return f"shard {stored.run.shard}"
    return "baseline" if stored.is_baseline else "rerun" if stored.run.rerun_of else ""
