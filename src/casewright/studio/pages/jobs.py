"""Work in the background: starting it, watching it and cancelling it."""

from __future__ import annotations

from typing import Any

from starlette.responses import Response

from casewright.background.job import BackgroundJob, Task
from casewright.errors import CasewrightError, Problem
from casewright.runs.resume import unfinished_run
from casewright.stored_advice import NAME_A_SIMULATOR
from casewright.studio.pages.explorer import chosen_ids
from casewright.studio.pages.runs import stored_run
from casewright.studio.state import Activity
from casewright.studio.web import NotFound, PageRequest, Router, done

router = Router()


def start(request: PageRequest, task: Task, onward: str = "", /, **arguments: Any) -> str:
    """Start a job, and return the address of its page, which leads `onward` once it is done."""
    studio, key = request.studio, request.found.key
    if task not in ("audit", "score") and request.suite.agent is None:
        raise CasewrightError(
            "this suite has no agent yet", f"ask an engineer to name one in {key}"
        )
    with studio.lock:
        if studio.is_busy(key):
            raise CasewrightError("this suite is busy", "wait for its run to end, or cancel it")
        studio.activities.append(Activity(BackgroundJob(task, **arguments), key))
        studio.onward[studio.activities[-1].job] = onward
        return request.url("job", job=len(studio.activities) - 1)


def start_run(request: PageRequest, cases: list[str]) -> str:
    """Run these cases. With none, run the whole suite, against its baseline if it has one."""
    options: dict[str, Any] = {"name": request.text("run_name") or None}
    if request.get("repetitions"):
        options["repetitions"] = request.number("repetitions")
    if not (cases or request.get("alone")) and request.studio.history.baselines(request.suite.name):
        options["baseline"] = True
    return start(request, "run", suite=request.found.key, cases=cases, **options)


@router.action("suite/run")
def run_suite(request: PageRequest) -> Response:
    return done(go=start_run(request, []))


@router.action("run/resume")
def resume(request: PageRequest) -> Response:
    run = stored_run(request).run
    if run.complete:
        raise CasewrightError(Problem("this run has been finished", code="stale"))
    if unfinished_run(request.studio.history, request.suite.name, run.name).run.id != run.id:
        raise CasewrightError(
            "a later run has this name", "finish that one, or run the suite again"
        )
    key = request.found.key
    return done(go=start(request, "run", suite=key, cases=[], resume=True, name=run.name))


@router.action("cases/run")
def run_cases(request: PageRequest) -> Response:
    return done(go=start_run(request, chosen_ids(request)))


def _activity(request: PageRequest) -> Activity:
    if (number := request.number("job")) >= len(request.studio.activities):
        raise NotFound("there is no such run")
    return request.studio.activities[number]


@router.page("job")
def watch(request: PageRequest) -> Response:
    job, key = _activity(request)
    state = job.state
    onward = request.studio.onward[job] if state == "done" else ""
    if job.task == "run" and state in ("done", "cancelled") and job.result:
        cases = job.arguments["cases"]
        if len(cases) == 1 and state == "done":
            onward = request.url("result", run=job.result, id=cases[0])
        else:
            onward = request.url("run", run=job.result)
    if job.task == "accept" and state == "done":
        onward = request.url("accept", suite=key, job=request.get("job"))
    return request.html(
        "jobs.html",
        job=job,
        state=state,
        key=key,
        onward=onward,
        found=request.lookup(key),
        needs_model=any("judge" in p.options or p.hint == NAME_A_SIMULATOR for p in job.problems),
    )


def finished_job(request: PageRequest, task: Task) -> BackgroundJob:
    """Return the job that the address names, which must have done `task` for its suite."""
    job, key = _activity(request)
    if (job.task, job.state, key) != (task, "done", request.found.key):
        raise NotFound("there is no such page")
    return job


@router.page("activity")
def activity(request: PageRequest) -> Response:
    return request.html("jobs_activity.html")


@router.action("job/cancel")
def cancel(request: PageRequest) -> Response:
    _activity(request).job.cancel()
    return done(refresh="job")
