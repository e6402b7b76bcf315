"""A judged answer and a simulated customer, written and run in a browser.

A model this small judges no better than chance, so only the shape of its work is checked.
"""

import json
import re

import pytest
from browser import browser, page  # noqa: F401
from studio.conftest import Studio, Tab

from casewright import RunStore

AGENT = """
import casewright

@casewright.tool(kind="read")
def last_bill() -> int:
    return 42

def run(text):
    return f"Your last bill was ${last_bill()}."
"""


@pytest.fixture
def tab(page, write, start, real_model):  # noqa: F811
    pytest.importorskip("starlette"), pytest.importorskip("uvicorn")
    write("billing.py", AGENT)
    suite = {"format": 1, "name": "billing", "agent": "billing:run", "judge": real_model}
    write("billing.json", json.dumps(suite | {"concurrency": 1, "timeout_s": 600, "cases": []}))
    studio = Studio(start("studio", "--no-browser", "--port", 0, "--user", "lead"))
    yield Tab(page, studio)
    assert "Traceback" not in (said := studio.stop()), said


def test_a_judged_answer_and_a_simulated_customer(tab):
    tab.open("case/new", suite="billing.json")
    tab.field("What the user says").fill("What was my bill?")
    tab.field("Expected answer").fill("It was $42.")
    tab.field("How the answer must match").select_option("answer")
    tab.page.get_by_text("Let a simulated user go on").click()
    tab.field("Who they are").fill("A curt customer")
    tab.field("What they want").fill("Learn why the bill is high")
    tab.field("Most turns").fill("2")
    tab.click("Save and run")
    tab.page.wait_for_url(re.compile(r"/result\?"), timeout=900_000)

    [trial] = RunStore().report(1).trials
    [verdict] = trial.checks
    assert (verdict.name, trial.judge_usage.calls, trial.simulator_usage.calls) == ("answer", 1, 1)
    assert verdict.status in ("passed", "failed"), verdict.reason
    tab.sees(verdict.reason[:30])
    tab.sees(trial.trace.simulation.ending)
    for turn in trial.trace.turns[1:]:
        tab.sees("Simulated user")
        tab.sees(turn.input[:30])
    tab.go("Agree")
    tab.expect(tab.page.get_by_role("button", pressed=True)).to_have_text("Agree")
