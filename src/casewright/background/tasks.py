"""The far end of a `background.Job`."""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from casewright.background.job import GRACE_S
from casewright.core import Selection, Trial
from casewright.core.report import Report
from casewright.errors import CasewrightError, Interrupted
from casewright.suites.load import load_suite

Tell = Callable[[str, Any], None]

_detached = threading.Event()


def run(tell: Tell, suite: str, cases: list[str], **options: Any) -> int | None:
    from casewright.runs.run import run_suite

    counts = Counter[str]()

    def progress(trial: Trial, done: int, total: int) -> None:
        counts[trial.status] += 1
        tell("progress", [done, total, counts])

    loaded = load_suite(suite)
    # An agent that ran inline could hang the process that is meant to stop it.
    if loaded.isolation == "inline":
        options["isolation"] = "worker"
    return run_suite(loaded, select=Selection(cases=cases), progress=progress, **options).run.id


def generate(tell: Tell, suite: str, **options: Any) -> Any:
    from casewright.authoring.generate import generate_suites

    def progress(done: int, total: int) -> None:
        tell("progress", [done, total, {}])

    return generate_suites(suite, progress=progress, **options).to_data()


def audit(_: Tell, suite: str, **options: Any) -> Any:
    from casewright.audits import audit as auditing

    return auditing.audit(suite, **options).model_dump(mode="json")


def detached(tell: Tell, **arguments: Any) -> None:
    from casewright.background.detach import carry_on

    carry_on(lambda run: tell("detached", run), **arguments)


def _stop_when_closed(lifeline: int) -> None:
    os.read(lifeline, 1)
    if _detached.is_set():
        return
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(GRACE_S)
    os.killpg(0, signal.SIGKILL)


def _main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    events = os.fdopen(descriptor, "w", buffering=1)

    def tell(kind: str, value: Any) -> None:
        if kind == "detached":
            _detached.set()
        with suppress(BrokenPipeError):
            events.write(json.dumps([kind, value]) + "\n")

    # A shell starts a background command with Ctrl-C ignored, and children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        name, arguments = json.loads(sys.stdin.readline())
        threading.Thread(target=_stop_when_closed, args=(sys.stdin.fileno(),), daemon=True).start()
        tasks: dict[str, Callable[..., Any]] = {"run": run, "generate": generate, "audit": audit}
        tasks["detached"] = detached
        tell("done", tasks[name](tell, **arguments))
    except KeyboardInterrupt as stop:
        done = stop.result if isinstance(stop, Interrupted) else None
        tell("cancelled", done.run.id if isinstance(done, Report) else None)
    except CasewrightError as error:
        tell("failed", [problem.to_wire() for problem in error.problems])
    # Not a plain exit, which would wait for a check that never returns.
    os._exit(0)


if __name__ == "__main__":
    _main(int(sys.argv[1]))
