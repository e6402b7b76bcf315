"""The form that asks what would have been right in a conversation."""

from __future__ import annotations

from typing import Any

from casewright.errors import CasewrightError, Problem
from casewright.ingest.incident_case import RightOutcome
from casewright.studio.forms import fields
from casewright.studio.forms.tools import EFFECTS

REPLY = fields.RecordField(
    {
        "contains": ("It should have mentioned", fields.Lines("Words, one on each line")),
        "not_contains": ("It should never have said", fields.Lines("Words, one on each line")),
        "states": ("It should have given these ids, amounts or dates", fields.Lines()),
        "answer": ("Or the right answer, in any words", fields.Text()),
    }
)
CHANGES = {
    "recorded": "What it changed here, if anything, was right",
    "none": "It should have changed nothing",
    "listed": "It should have made these changes, and no others",
}
_SAY_MORE = "say something that the reply or the changes in it get wrong"


def read_outcome(tree: fields.Tree) -> RightOutcome:
    place, changes = fields.Place(), fields.text_in(tree.get("changes"))
    expect = REPLY.read(tree, fields.ABSENT, place) or {}
    effects: Any = {"recorded": "recorded", "none": []}.get(changes)
    if changes == "listed":
        at = place.at(("effects",), ("effects",))
        effects = EFFECTS.read(tree.get("effects"), fields.ABSENT, at) or []
        if not (place.problems or (effects and all("tool" in each for each in effects))):
            at.refuse("add each change, and name the tool that makes it")
    if place.problems:
        raise CasewrightError(place.problems)
    return RightOutcome(effects, expect)


def in_the_form(problem: Problem) -> Problem:
    """Word a refusal of an outcome for the form, and put it beside its field."""
    if "keep_effects" in problem.options:
        hint = "say whether that was right"
        return Problem("the agent changed something here", hint, path=("changes",))
    if "not_contains" in problem.options:
        return Problem("this conversation would pass such a test", _SAY_MORE)
    return problem._replace(path=("effects",)) if "write" in problem.options else problem
