"""Work in the background: starting it, watching it and cancelling it."""

from __future__ import annotations

from typing import Any

from starlette.responses import Response

from casewright.background.job import BackgroundJob, Task
from casewright.errors import CasewrightError
from casewright.studio.pages.explorer import chosen_ids
from casewright.studio.state import Activity
from casewright.studio.web import NotFound, PageRequest, Router, done

area = Router()


def start(visit: PageRequest, task: Task, onward: str = "", /, **arguments: Any) -> str:
    """Returns the address at which the job can be watched. That leads `onward` once it is done."""
    studio, key = visit.studio, visit.found.key
    if task != "audit" and visit.suite.agent is None:
        raise CasewrightError(
            "this suite has no agent yet", f"ask an engineer to name one in {key}"
        )
    with studio.lock:
        if any(each.suite == key and not each.job.is_over for each in studio.activities):
            raise CasewrightError("this suite is busy", "wait for its run to end, or cancel it")
        studio.activities.append(Activity(BackgroundJob(task, **arguments), key))
        studio.onward[studio.activities[-1].job] = onward
        return visit.url("job", job=len(studio.activities) - 1)


def start_run(visit: PageRequest, cases: list[str]) -> str:
    """Of these cases, or with none of the whole suite, against its baseline if it has one."""
    options: dict[str, Any] = {"name": visit.get("run_name").strip() or None}
    if visit.get("repetitions"):
        options["repetitions"] = visit.number("repetitions")
    if not (cases or visit.get("alone")) and visit.studio.history.baselines(visit.suite.name):
        options["baseline"] = True
    return start(visit, "run", suite=visit.found.key, cases=cases, **options)


@area.action("suite/run")
def run_suite(visit: PageRequest) -> Response:
    return done(go=start_run(visit, []))


@area.action("cases/run")
def run_cases(visit: PageRequest) -> Response:
    return done(go=start_run(visit, chosen_ids(visit)))


def _activity(visit: PageRequest) -> Activity:
    if (number := visit.number("job")) >= len(visit.studio.activities):
        raise NotFound("there is no such run")
    return visit.studio.activities[number]


@area.page("job")
def watch(visit: PageRequest) -> Response:
    job, key = _activity(visit)
    state = job.state
    onward = visit.studio.onward[job] if state == "done" else ""
    if job.task == "run" and state in ("done", "cancelled") and job.result:
        cases = job.arguments["cases"]
        is_one = len(cases) == 1 and state == "done"
        onward = visit.url("result" if is_one else "run", run=job.result, id=cases * is_one)
    found = next((each for each in visit.suites if each.key == key), None)
    return visit.html("jobs.html", job=job, state=state, key=key, onward=onward, found=found)


@area.page("activity")
def activity(visit: PageRequest) -> Response:
    return visit.html("jobs_activity.html")


@area.action("job/cancel")
def cancel(visit: PageRequest) -> Response:
    _activity(visit).job.cancel()
    return done(refresh="job")
