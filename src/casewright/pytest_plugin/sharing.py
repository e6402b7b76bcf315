"""One run for all of xdist's workers: the first to need it makes it, and the others read it.

A worker is handed items a few at a time, so left alone it could only run them one by one.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path

import pytest
from filelock import FileLock

from casewright.core.hashing import digest
from casewright.files.atomic import write_text
from casewright.runs.case_results import CaseResult

_LOST = CaseResult("error", "the xdist worker that was running this suite stopped before it ended")


def has_peers(config: pytest.Config) -> bool:
    """Tell whether the items are split among several workers."""
    return bool(getattr(config, "workerinput", {}).get("casewright_splits"))


def shared_folder(config: pytest.Config) -> Path | None:
    """Return the folder that the workers share, or `None` for a worker on another machine."""
    worker, own = vars(config)["workerinput"], config.getoption("basetemp", None)
    if not (own and Path(own).name == f"popen-{worker['workerid']}"):
        return None
    return Path(own).parent / f"casewright-{worker['testrunuid']}"


def shared_results(
    folder: Path, suite: Path, ids: list[str], run: Callable[[list[str]], dict[str, CaseResult]]
) -> dict[str, CaseResult]:
    """Return results that include that of `ids[0]`. No worker runs a case a second time."""
    folder.mkdir(exist_ok=True)
    path = folder / f"{digest(str(suite))[-32:]}.json"
    with FileLock(path.with_suffix(".lock")):
        stored = json.loads(path.read_bytes()) if path.exists() else {}
        results = {id: CaseResult(*fields) for id, fields in stored.items()}
        if ids[0] not in results:
            missing = [id for id in ids if id not in results]
            # What the others find if this worker dies, so that none of them starts again.
            write_text(path, json.dumps(results | dict.fromkeys(missing, _LOST)))
            results |= run(missing)
            write_text(path, json.dumps(results))
    return results
