"""The tasks that a `BackgroundJob` can run, and the main function of its process."""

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

import casewright
from casewright.background.detach import Detached
from casewright.background.job import GRACE_S
from casewright.core import Selection, Trial
from casewright.core.report import Report, RunInfo
from casewright.errors import CasewrightError, Interrupted
from casewright.files.atomic import local_folder
from casewright.regression.compare import UnfitBaseline
from casewright.suites.load import load_suite

Send = Callable[[str, Any], None]

_detached = threading.Event()


def run(send: Send, suite: str, cases: list[str], **options: Any) -> int | None:
    """Run a suite. If its baseline no longer fits, it is run without, to be the next one."""
    counts, planned = Counter[str](), [0, 0]

    def progress(trial: Trial, done: int, total: int) -> None:
        if trial.extra:
            counts["extra"] += 1
        else:
            counts[trial.status] += 1
            counts["repeated"] += trial.repetition > 0
            planned[:] = done, total
        send("progress", [*planned, counts])

    loaded = load_suite(suite)
    # An agent that ran inline could hang the process that is meant to stop it.
    if loaded.isolation == "inline":
        options["isolation"] = "worker"
    options |= {"select": Selection(cases=cases), "progress": progress}
    try:
        return casewright.run_suite(loaded, **options).run.id
    except UnfitBaseline:
        if not options.pop("baseline", None):
            raise
        return casewright.run_suite(loaded, **options).run.id


def accept(send: Send, suite: str, run: int, **options: Any) -> Any:
    from casewright.runs.acceptance.proposal import propose

    return propose(suite, str(run), **options).model_dump(mode="json")


def generate(send: Send, suite: str, **options: Any) -> Any:
    from casewright.authoring.generate import generate_suites

    def progress(done: int, total: int) -> None:
        send("progress", [done, total, {}])

    return generate_suites(suite, progress=progress, **options).to_data()


def audit(_: Send, suite: str, **options: Any) -> Any:
    return casewright.audit(suite, **options).model_dump(mode="json")


def score(send: Send, suite: str, traces: list[str]) -> Any:
    inbox = casewright.Inbox(suite, traces)
    return {"notices": inbox.update(progress=lambda n: send("progress", [n, 0, {}])).notices}


def prove(send: Send, suite: str, group: str, repetitions: int) -> Any:
    """Try a group's case. `seen` names the state in which that left the group."""
    from casewright.triage.interactive import InteractiveInbox

    def progress(_: Trial, done: int, total: int) -> None:
        send("progress", [done, total, {}])

    result = casewright.Inbox(suite).test(group, repetitions=repetitions, progress=progress)
    return result.to_data() | {"seen": InteractiveInbox(suite).progress(group).seen}


def detached(
    send: Send, kind: str, source: str, store: str | None, options: dict[str, Any]
) -> None:
    """Carry out what `detach` asked for, with all output going to the run's log file."""

    def started(run: RunInfo) -> None:
        path = local_folder().absolute() / f"run-{run.id}.log"
        path.touch(mode=0o600)
        with path.open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        _detached.set()
        send("detached", Detached(run.id or 0, str(run.name), os.getpid(), str(path)))

    options |= {"select": Selection(**options["select"]), "started": started}
    operation = casewright.run_suite if kind == "run" else casewright.evaluate
    try:
        operation(load_suite(source, store=store), **options)
    except CasewrightError as error:
        print(error, file=sys.stderr)
        raise
    finally:
        sys.stdout.flush()


_TASKS = {task.__name__: task for task in (run, accept, generate, audit, score, prove, detached)}


def _stop_when_closed(parent_pipe: int) -> None:
    os.read(parent_pipe, 1)
    if _detached.is_set():
        return
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(GRACE_S)
    os.killpg(0, signal.SIGKILL)


def _main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    events = os.fdopen(descriptor, "w", buffering=1)

    def send(kind: str, value: Any) -> None:
        with suppress(BrokenPipeError):
            events.write(json.dumps([kind, value]) + "\n")

    # A shell starts a background command with Ctrl-C ignored, and children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        name, arguments = json.loads(sys.stdin.readline())
        threading.Thread(target=_stop_when_closed, args=(sys.stdin.fileno(),), daemon=True).start()
        send("done", _TASKS[name](send, **arguments))
    except KeyboardInterrupt as stop:
        done = stop.result if isinstance(stop, Interrupted) else None
        send("cancelled", done.run.id if isinstance(done, Report) else None)
    except CasewrightError as error:
        send("failed", [problem.to_wire() for problem in error.problems])
    # Not a plain exit, which would wait for a check that never returns.
    os._exit(0)


if __name__ == "__main__":
    _main(int(sys.argv[1]))
