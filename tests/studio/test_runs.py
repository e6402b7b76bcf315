"""Work in the background, judges' verdicts, and audits."""

import json
import os
import time
from pathlib import Path

import pytest
from model_server import ModelServer

from casewright import RunStore, Trial, load_suite
from casewright.calibration.labels import load_labels
from casewright.core import CheckResult
from casewright.core.report import RunInfo, SuiteInfo
from casewright.storage.history import writing

HANGS = """
    import os

    def run(message):
        if message == "hang":
            with open("hung.part", "w") as file:
                print(os.getpid(), file=file)
            os.rename("hung.part", "hung")
            while True:
                os.read(os.pipe()[0], 1)
        return "fine"
"""
SLOW = """
    name: slow
    agent: hangs:run
    concurrency: 1
    timeout_s: 600
    expect: {equals: fine}
    cases: [{id: quick, input: hi}, {id: stuck, input: hang}]
"""


@pytest.fixture
def hangs(write):
    write("hangs.py", HANGS), write("slow.yaml", SLOW)


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def hung_agent_has_ended():
    status = Path(f"/proc/{int(Path('hung').read_text())}/stat")
    try:
        return status.read_text().rpartition(") ")[2][0] == "Z"
    except OSError:
        return True


def test_a_hung_run_shows_progress_and_can_be_cancelled(hangs, tab, studio):
    tab.open("suite", suite="slow.yaml")
    tab.click("Run suite")
    tab.sees("1 of 2 done")
    eventually(Path("hung").exists)
    studio.post("cases/disable", id="refund")
    assert "busy" in str(studio.post("suite/run", 422, suite="slow.yaml"))
    tab.go("Overview")
    tab.page.get_by_role("link", name="Running").click()
    tab.sees("1 of 2 done")
    tab.click("Cancel")

    tab.sees("The run is unfinished: 1 of 2 trials ran")
    assert not RunStore().runs("slow")[0].run.complete
    eventually(hung_agent_has_ended)


def test_a_hung_chat_can_be_stopped_and_saved(hangs, tab):
    tab.open("chat", suite="slow.yaml")
    tab.go("Start chat")
    tab.say("Good day")
    tab.sees("fine")
    tab.say("hang")
    eventually(Path("hung").exists)
    tab.click("Stop")
    tab.sees("The agent was stopped")
    eventually(hung_agent_has_ended)
    tab.click("Save as a case…")
    tab.go("Save")
    assert load_suite("slow.yaml").cases[-1].input == "Good day"


@pytest.mark.parametrize("ending", ["interrupt", "kill"])
def test_no_agent_outlives_the_studio(hangs, studio, ending):
    studio.post("suite/run", suite="slow.yaml")
    eventually(Path("hung").exists)
    if ending == "kill":
        studio.process.kill()
    assert "Traceback" not in studio.stop()
    eventually(hung_agent_has_ended)


def test_an_agent_that_cannot_be_imported_is_explained(tab, write):
    write("support_agent.py", "import not_installed")
    tab.open("case", "id=refund")
    tab.click("Save and run")
    tab.sees("It could not be done")
    tab.sees("not_installed")


def test_disagreeing_with_a_judge_makes_a_label(tab, write, cli, monkeypatch):
    pytest.importorskip("pydantic_ai")
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
    case = {"id": "a", "input": "How long is a refund?", "expect": {"answer": "Ten days."}}
    with ModelServer('{"reason": "They differ.", "verdict": "fail"}') as server:
        judge = {"model": "scripted", "base_url": server.openai_url}
        suite = {"name": "judged", "agent": "support_agent:run", "judge": judge, "cases": [case]}
        cli("run", write("judged.json", json.dumps(suite)), code=1)
    tab.open("result", "run=1&id=a")
    tab.sees("They differ.")

    for button, is_right in (("Disagree", True), ("Agree", False)):
        tab.go(button)
        tab.expect(tab.page.get_by_role("button", pressed=True)).to_have_text(button)
        (label,) = load_labels("labels/judged.yaml").records
        assert (label.passed, label.judged.passed, label.by) == (is_right, False, "lead")


def test_an_audit_shows_strength_and_coverage_and_acts_on_both(tab, shop, cli):
    cli("run", shop)
    strength = json.loads(cli("audit", shop, "--json").stdout)["strength"]
    cli("run", shop, "--case", "refund")
    tab.open("audit")
    assert tab.page.locator("main .callout").count() == 0
    tab.click("Measure strength")
    tab.sees(f"{strength['caught']} of {strength['mutants']} mistakes caught")
    assert "has been edited" not in tab.page.inner_text("main")
    tab.click("Add the suggested checks…")
    tab.click("Add them")
    tab.sees("Checks were added to")
    assert len(load_suite(shop).case("refund").expect) > 1

    tab.upload("inputs/chats.jsonl")
    tab.click("Measure coverage")
    tab.sees("What has no case")
    tab.go("Runs"), tab.go("Audit")
    tab.sees("list_orders")
    tab.click("Add a case for each gap")
    tab.sees(" added.")
    assert {case.source.kind for case in load_suite(shop).cases[2:]} == {"trace"}


def test_a_runs_pages_name_refused_reads_and_critical_failures(studio):
    check = CheckResult(name="no_pii", status="failed", reason="a card", critical=True)
    trials = [
        Trial(case="refund", case_hash="h", status="passed", refused_reads=["find(id=7)"]),
        Trial(case="early-return", case_hash="h", status="failed", checks=[check]),
    ]
    with writing(RunStore(), SuiteInfo(name="support", hash="h"), RunInfo(complete=True)) as writer:
        for position, trial in enumerate(trials):
            writer.add(position, trial)
    page = studio.get("run", run=1)
    assert "find(id=7)" in page and ">Critical<" in page
    assert "find(id=7)" in studio.get("result", run=1, id="refund")
    assert ">Critical<" in studio.get("result", run=1, id="early-return")


@pytest.mark.parametrize("excuse", ["quarantine", "baseline"])
def test_a_case_that_does_not_block_is_not_red_on_its_own_page(excuse, write, cli, studio):
    held = ", quarantine: {reason: slow, until: 2999-01-01}" if excuse == "quarantine" else ""
    write("echo.py", "def run(message): return message")
    write(
        "echo.yaml",
        f"""
        name: echo
        agent: echo:run
        expect: {{equals: fine}}
        cases: [{{id: good, input: fine}}, {{id: bad, input: wrong{held}}}]
        """,
    )
    cli("run", "echo.yaml", code=0 if held else 1)
    cli("run", "echo.yaml", *([] if held else ["--baseline", 1]))
    assert "Not blocking" in studio.get("run", run=2)
    assert "Not blocking" in studio.get("result", run=2, id="bad")
