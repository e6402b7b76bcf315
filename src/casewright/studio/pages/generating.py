"""Cases from business questions, with the agent's own answers."""

from __future__ import annotations

from starlette.responses import Response

from casewright.errors import CasewrightError, Problem
from casewright.studio.pages.chat import usual_params
from casewright.studio.pages.jobs import start
from casewright.studio.web import PageRequest, Router, done

area = Router()


@area.page("generate")
def generate_page(visit: PageRequest) -> Response:
    return visit.html("generating.html", suggested=next(iter(usual_params(visit)), ""))


@area.action("generate")
def generate(visit: PageRequest) -> Response:
    # A list and never a text, which would be taken for the path of a file.
    questions = [line.strip() for line in visit.get("questions").splitlines() if line.strip()]
    name, values = visit.get("id_name").strip(), visit.get("id_values").replace(",", " ").split()
    if not questions:
        raise CasewrightError(Problem("write at least one question", path=("questions",)))
    if values and not name:
        raise CasewrightError(Problem("say what the agent calls these", path=("id_name",)))
    options = {
        "questions": questions,
        "ids": [{name: value} for value in values],
        "persona": visit.get("persona").strip() or None,
        "max_turns": visit.number("max_turns", 10),
    }
    return done(go=start(visit, "generate", suite=visit.draft.key, **options))
