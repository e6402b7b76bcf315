"""Finding the run that `--resume` goes on with, and making sure that it is the same run."""

from __future__ import annotations

from typing import Any, cast

from casewright.core import Selection, Suite
from casewright.core.report import RunInfo, SuiteInfo
from casewright.errors import Advice, CasewrightError, Problem
from casewright.runs.options import RunOptions
from casewright.storage.history import RunStore, StoredRun

#: What trials must share to be of one run, with the word for each.
SETTINGS = {
    "git_sha": "git commit",
    "model": "model",
    "agent": "agent",
    "judge": "judge",
    "simulator": "simulator",
    "repetitions": "number of repetitions",
    "timeout_s": "timeout",
    "tools": "tool mode",
    "model_calls": "mode of model calls",
    "filters": "selection of cases",
    "baseline": "baseline",
}
_MUST_MATCH = SETTINGS | {"planned": "number of trials"}
_INHERITED = {"repetitions", "concurrency", "timeout_s", "tools", "requests_per_minute"}


def unfinished_run(
    history: RunStore | None, suite: str, name: str | None, shard: str | None = None
) -> StoredRun:
    """Find the suite's latest unfinished run, or the latest with this name or of this shard."""
    for stored in history.runs(suite) if history else ():
        run = stored.run
        is_wanted = name in (None, run.name) and shard in (None, str(run.shard))
        has_started = run.planned is not None
        if run.kind == "run" and has_started and not run.complete and is_wanted:
            return stored
    named = f" named {name!r}" if name else ""
    named += f" of shard {shard}" if shard else ""
    hint = "`casewright runs` lists the history"
    raise CasewrightError(f"suite {suite!r} has no unfinished run{named} to resume", hint)


def edits_in(options: RunOptions) -> dict[str, Any]:
    """Return the given options that decide what a run writes to the suite's files."""
    edits: dict[str, Any] = {}
    for name in ("dry_run", "update_recordings", "reads", "refresh"):
        if value := cast(dict[str, Any], options).get(name):
            edits[name] = value if isinstance(value, int | str) else list(value)
    return edits


def resumed_options(run: RunInfo, suite: Suite, given: RunOptions) -> RunOptions:
    """Fill in the options that were not given from the run that is being resumed."""
    options: dict[str, Any] = run.model_dump(include=_INHERITED)
    options["model_calls"] = run.model_calls or "live"
    options |= {name: value for name, value in given.items() if value is not None}
    options |= run.edits | edits_in(given)  # A flag that was not given is false.
    options["shard"] = run.shard and str(run.shard)
    if not ("select" in options and options["select"].to_data()):
        options["select"] = Selection(**run.filters)
    if suite.agent is None and "://" not in str(run.agent) and str(run.agent)[:1] != "<":
        options.setdefault("agent", run.agent)
    # The baseline's name may by now mean the run being resumed. The stored number cannot.
    if run.baseline and options.get("baseline") in (None, run.name):
        options["baseline"] = run.baseline
    return cast(RunOptions, options)


def has_same_code(one: RunInfo, other: RunInfo) -> bool:
    """Compare the code hashes. Runs stored without one match only if their code was committed."""
    if one.code_hash and other.code_hash:
        return one.code_hash == other.code_hash
    return not (one.git_dirty or other.git_dirty)


def require_same(stored: StoredRun, suite: SuiteInfo, run: RunInfo) -> None:
    """Refuse to resume after a change, as trials from before and after it are not one run."""
    changes = [
        f"the {noun} has changed from {before!r} to {after!r}"
        for field, noun in _MUST_MATCH.items()
        if (before := getattr(stored.run, field)) != (after := getattr(run, field))
    ]
    if str(stored.run.shard) != str(run.shard):
        changes.append(f"the shard has changed from {stored.run.shard} to {run.shard}")
    if run.config and run.config != stored.run.config:
        changes.append("--config has changed")
    if (stored.suite.hash, stored.suite.filters) != (suite.hash, suite.filters):
        changes.insert(0, "the suite has changed")
    if not changes and not has_same_code(stored.run, run):
        changes.append("the code has changed")
    if changes:
        prefix = f"cannot resume {stored.run.name!r}"
        hint = Advice("run it afresh, without {}", resume=True)
        raise CasewrightError(Problem(f"{prefix}: {change}", hint) for change in changes)
