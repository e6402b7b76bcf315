"""Cases from business questions, with the agent's own answers."""

from __future__ import annotations

from starlette.responses import Response

from casewright.errors import CasewrightError, Problem
from casewright.studio.pages.chat import usual_params
from casewright.studio.pages.jobs import start
from casewright.studio.web import PageRequest, Router, done

router = Router()


@router.page("generate")
def generate_page(request: PageRequest) -> Response:
    return request.html("generate.html", suggested=next(iter(usual_params(request)), ""))


@router.action("generate")
def generate(request: PageRequest) -> Response:
    # A list and never a text, which would be taken for the path of a file.
    questions = [line.strip() for line in request.get("questions").splitlines() if line.strip()]
    name, values = request.text("id_name"), request.get("id_values").replace(",", " ").split()
    if not questions:
        raise CasewrightError(Problem("write at least one question", path=("questions",)))
    if values and not name:
        raise CasewrightError(Problem("say what the agent calls these", path=("id_name",)))
    options = {
        "questions": questions,
        "ids": [{name: value} for value in values],
        "persona": request.text("persona") or None,
        "max_turns": request.number("max_turns", 10),
    }
    return done(go=start(request, "generate", suite=request.draft.key, **options))
