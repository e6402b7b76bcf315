"""A suite's settings: its judge, who plays its customers, and how often its cases run."""

from __future__ import annotations

from starlette.responses import Response

from casewright.authoring.suite_settings import (
    ModelOnOffer,
    change_settings,
    model_key,
    models_on_offer,
    settings_hash,
)
from casewright.runs.models import lacking_models
from casewright.studio.edits import edited
from casewright.studio.web import PageRequest, Router

router = Router()


def _offers(request: PageRequest) -> dict[str, ModelOnOffer]:
    return models_on_offer(request.suite, (found.suite for found in request.suites if found.suite))


@router.page("settings")
def settings(request: PageRequest) -> Response:
    suite = request.suite
    return request.html(
        "settings.html",
        offers=_offers(request),
        chosen={"judge": model_key(suite.judge), "simulator": model_key(suite.simulator)},
        lacking=list(lacking_models(suite, suite.cases)),
        seen=settings_hash(suite),
    )


@router.action("settings")
def save(request: PageRequest) -> Response:
    names = "seen", "description", "repetitions", "judge", "simulator"
    texts = {name: request.text(name) for name in names}
    edit = change_settings(request.draft.path, _offers(request), **texts)
    notes = []
    if edit.before.judge and model_key(edit.before.judge) != model_key(edit.after.judge):
        notes.append("Two judges' verdicts cannot be compared, so make a new baseline.")
    return edited(request, "Saved the settings", edit, notes=notes)
