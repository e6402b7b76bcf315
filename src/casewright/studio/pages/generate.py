"""Cases from business questions, with the agent's own answers."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

from starlette.responses import Response

from casewright.editing.exemptions import with_exemptions
from casewright.errors import CasewrightError, Problem
from casewright.studio.pages.chat import usual_params
from casewright.studio.pages.jobs import start
from casewright.studio.web import PageRequest, Router, done
from casewright.suites.transaction import edit_suite

router = Router()


@router.page("generate")
def generate_page(request: PageRequest) -> Response:
    earlier = _unfinished(request)
    ids = [pair for each in earlier.get("ids", ()) for pair in each.items()]
    suggested = ids[0][0] if ids else next(iter(usual_params(request)), "")
    values = [value for _, value in ids]
    return request.html("generate.html", earlier=earlier, ids=values, suggested=suggested)


def _unfinished(request: PageRequest) -> dict[str, Any]:
    """Return what the suite's last generation was asked for, unless it made every case."""
    own = (job for job, key in reversed(request.studio.activities) if key == request.found.key)
    job = next((job for job in own if job.task == "generate"), None)
    if job is None or not job.is_over or (job.state == "done" and not job.result["skipped"]):
        return {}
    return job.arguments


@router.action("generate")
def generate(request: PageRequest) -> Response:
    # A list and never a text, which would be taken for the path of a file.
    questions = [line.strip() for line in request.get("questions").splitlines() if line.strip()]
    name, values = request.text("id_name"), request.get("id_values").replace(",", " ").split()
    turns, problems = request.text("max_turns") or "10", []
    if not questions:
        problems.append(Problem("write at least one question", path=("questions",)))
    if values and not name:
        problems.append(Problem("say what the agent calls these", path=("id_name",)))
    if not re.fullmatch("[1-9][0-9]?", turns):
        problems.append(Problem("write a whole number from 1 to 99", path=("max_turns",)))
    if problems:
        raise CasewrightError(problems)
    if kept := [line.strip() for line in request.get("keep").splitlines() if line.strip()]:
        edit_suite(request.draft.path, partial(with_exemptions, values=kept))
    options = {
        "questions": questions,
        "ids": [{name: value} for value in values],
        "persona": request.text("persona") or None,
        "max_turns": int(turns),
    }
    return done(go=start(request, "generate", suite=request.draft.key, **options))
