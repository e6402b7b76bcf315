"""Accepting what the agent did in a run: working it out, showing it, and writing what was shown."""

from __future__ import annotations

from starlette.responses import Response

from casewright.errors import CasewrightError, count
from casewright.runs.acceptance.proposal import Proposal
from casewright.studio.edits import edited
from casewright.studio.pages.jobs import finished_job, start
from casewright.studio.pages.runs import stored_run
from casewright.studio.web import PageRequest, Router, done
from casewright.studio.wording import changes_between

router = Router()


@router.action("accept/start")
def work_out(request: PageRequest) -> Response:
    if not (ids := [id for id in request.all("id") if id in request.index.by_id]):
        raise CasewrightError("no case was chosen that is still in this suite")
    known = [line.strip() for line in request.text("known").splitlines() if line.strip()]
    options = {"run": stored_run(request).run.id, "ids": ids, "write": request.all("write")}
    return done(go=start(request, "accept", suite=request.draft.key, known=known, **options))


@router.page("accept")
def show(request: PageRequest) -> Response:
    job = finished_job(request, "accept")
    proposal, rows = Proposal.from_data(job.result), request.index.by_id
    outdated, refusals = proposal.outdated(request.suite), proposal.refusals
    cases = [
        (each, changes_between(old := rows[each.id].case, each.replacing(old)))
        for each in proposal.cases
        if each.id not in outdated
    ]
    advised = [problem.options for problem in refusals.values()]
    return request.html(
        "accepting.html",
        asked=job.arguments,
        cases=[(each, [c for c in found if c.path[0] != "review"]) for each, found in cases],
        outdated=outdated,
        refusals=refusals,
        new_writes=proposal.tools.writes,
        unknown_tools=sorted({tool for options in advised for tool in options.get("write", ())}),
        needs_values=any("known" in options for options in advised),
        names=request.case_names(request.found),
    )


@router.action("accept/apply")
def apply(request: PageRequest) -> Response:
    proposal = Proposal.from_data(finished_job(request, "accept").result)
    ids = [each.id for each in proposal.cases if each.id in request.all("id")]
    edit = proposal.apply(request.draft.path, ids)
    said = f"Accepted what the agent did in {count(len(ids), 'case')}"
    notes = ["A changed case waits for review before it can be approved."]
    return edited(request, said, edit, go=request.here("review", id=ids[0]), notes=notes)
