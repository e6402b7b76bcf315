"""A whole case as a form: a conversation, with checks and details beside it."""

from __future__ import annotations

from typing import Any, NamedTuple

from casewright.core import Case, Suite
from casewright.studio.forms import fields
from casewright.studio.forms.checks import CheckForms
from casewright.studio.forms.fields import ABSENT, Place, Tree, branch, item_of, text_in
from casewright.studio.forms.tools import APPROVALS, FAULTS, STUBS
from casewright.suites.answers import ANSWER_CHECKS, expected_answer

PARAMS = fields.Table(fields.ValueField("Value"), "parameter")
QUESTION = fields.ValueField("What the user says")
DETAILS = fields.RecordField(
    {
        "title": ("Name", fields.Text("What this case is about")),
        "description": ("Description", fields.Text("Why it matters")),
        "tags": ("Tags", fields.Lines("With commas between", ", ")),
        "domain": ("Domain", fields.Text("Such as billing")),
        "params": ("Parameters", PARAMS),
        "now": ("Pinned date", fields.Text("Such as 2025-06-01")),
        "disabled": ("Disabled: keep it, but leave it out of runs", fields.Flag()),
        "allow_pii": ("Its personal data is made up, so do not mask it", fields.Flag()),
        "stubs": ("Stubs", STUBS),
        "faults": ("Faults", FAULTS),
        "approvals": ("Approvals", APPROVALS),
        "simulate": (
            "Simulated user",
            fields.RecordField(
                {
                    "persona": ("Who they are", fields.Text("An impatient customer")),
                    "goal": ("What they want", fields.Text("A refund for a late order")),
                    "max_turns": ("Most turns", fields.Number("10")),
                }
            ),
        ),
    }
)
_ANSWER = fields.Text()
_LEFT_OUT_IF_EMPTY = ("expect", "without", "stubs", "faults", "approvals")


class TurnForm(NamedTuple):
    """A question, and what is expected of its reply."""

    data: dict[str, Any]
    #: Only plain text has a box of its own. Any other expected answer is among the checks.
    answer: Any
    check: str
    on_case: bool
    checks: dict[str, Any]


class CaseForm:
    def __init__(self, suite: Suite, case: Case, settings_page: str = "") -> None:
        self.suite, self.case, self.data = suite, case, case.to_data()
        self.checks = CheckForms(suite, settings_page)
        #: The case's own checks, other than the answer that its last pair shows.
        self.expect = dict(case.expect)
        self.blank = TurnForm({}, ABSENT, "answer" if suite.judge else "equals", False, {})
        self.pairs = [self._pair(index) for index in range(len(case.script))]

    def _pair(self, index: int) -> TurnForm:
        turn, found = self.case.script[index], expected_answer(self.case, index)
        data = self.data["turns"][index] if self.case.turns else {"input": turn.input}
        if not (self.case.has_opening and (self.case.turns or "input" in self.data)):
            data = {}
        checks = dict(turn.expect)
        if not (found and isinstance(found.given, str) and found.given.strip()):
            return self.blank._replace(data=data, checks=checks)
        del (self.expect if found.on_case else checks)[found.check]
        return TurnForm(data, found.given, found.check, found.on_case, checks)

    def read(self, tree: Tree, place: Place) -> dict[str, Any]:
        """Return the case's new data. Whatever could not be read is in `place.problems`."""
        data: dict[str, Any] = DETAILS.parse(tree, self.data, place)
        if not (branch(tree, "simulate").get("persona") or branch(tree, "simulate").get("goal")):
            data.pop("simulate", None)
        expect = self.checks.read(
            branch(tree, "check"), self.expect, place.at(("check",), ("expect",))
        )
        rows = branch(tree, "turn")
        if "simulate" in data:
            rows = {key: row for key, row in rows.items() if branch(row, "input").get("text")}
        elif not rows:
            place.at(("turn",), ()).refuse("a case needs at least one question")
        data = {key: value for key, value in data.items() if key not in ("input", "turns")}
        is_short = len(rows) == 1 and not self.case.turns
        turns = []
        for number, (key, row) in enumerate(rows.items()):
            pair = item_of(self.pairs, key) or self.blank
            at = place.at(("turn", key), ("turns", number))
            turn = self._turn(branch(row), pair, at)
            is_short = is_short and list(turn) == ["input"]
            is_short = is_short and not ("simulate" in data and branch(row).get("answer"))
            on_case = is_short or (pair.on_case and number == len(rows) - 1)
            if answer := _ANSWER.read(branch(row).get("answer"), pair.answer, at):
                check = text_in(branch(row).get("match"))
                check = check if check in ANSWER_CHECKS else pair.check
                scope = expect if on_case else turn.setdefault("expect", {})
                where = ("expect", check) if on_case else ("turns", number, "expect", check)
                beside = place.at(("turn", key, "answer"), where)
                if check in scope:
                    beside.refuse("there is already such an answer among the checks")
                scope[check] = answer
            turns.append(turn)
        if is_short:
            data |= turns[0]
        elif turns:
            data["turns"] = turns
        kept = branch(tree, "inherit")
        dropped = [name for n, name in enumerate(self.suite.expect) if not kept.get(str(n))]
        without = self.case.without if set(dropped) == set(self.case.without) else dropped
        data |= {"expect": expect, "without": without}
        return {key: value for key, value in data.items() if value or key not in _LEFT_OUT_IF_EMPTY}

    def _turn(self, row: Tree, pair: TurnForm, place: Place) -> dict[str, Any]:
        at = place.at(("input",), ("input",))
        question = QUESTION.read(row.get("input"), pair.data.get("input", ABSENT), at)
        if question is ABSENT and not text_in(branch(row, "input").get("text")).strip():
            at.refuse("write what the user says, or delete this turn")
        checks = place.at(("check",), ("expect",))
        own = {
            "expect": self.checks.read(branch(row, "check"), pair.checks, checks),
            "new_session": bool(row.get("new_session")),
        }
        turn = pair.data | own | {"input": "" if question is ABSENT else question}
        return {key: value for key, value in turn.items() if value or key not in own}
