"""The same idea works the same way in every command and function."""

import json
import pkgutil
import re
from importlib import import_module
from importlib.util import find_spec

import pytest

import casewright
from casewright import CasewrightError, Suite
from casewright.cli import commands
from casewright.cli.main import dispatch
from casewright.curate import Destination, suite_from_run

CASES = [{"id": "a", "input": "q", "expect": {"equals": "It is 42."}}]
SAMPLES = [{"case_id": "a", "output": "It is 42."}]


@pytest.mark.parametrize(
    "command",
    [
        "check s.json",
        "flaky s.json",
        "audit s.json",
        "report 1 --save out.json --suite s.json",
        "suite summary s.json",
        "suite diff s.json s.json",
        "suite dedupe s.json",
        "suite mask s.json --check",
        "suite split s.json",
        "suite export s.json --save out.yaml",
        "suite approve s.json --store store --approver qa",
    ],
)
def test_what_a_suites_own_code_prints_stays_out_of_the_json(command, write, project, capsys):
    casewright.evaluate(Suite(name="s", cases=CASES), SAMPLES)
    module = f"noisy_{abs(hash(project))}"
    write(f"{module}.py", "print('loading my checks')")
    write("s.json", json.dumps({"name": "s", "imports": [module], "cases": CASES}))
    assert dispatch([*command.split(), "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out) and "loading my checks" in err


@pytest.mark.parametrize(
    "use",
    [
        lambda suite, history: casewright.gate(1, run_history=history),
        lambda suite, history: casewright.gate(1, baseline=1, run_history=history),
        lambda suite, history: casewright.compare(1, 1, run_history=history),
        lambda suite, history: casewright.evaluate(suite, 1, run_history=history),
        lambda suite, history: casewright.audit(suite, report=1, run_history=history),
        lambda suite, history: casewright.save_report(1, html="out.html", run_history=history),
        lambda suite, history: casewright.wait_for_run(1, run_history=history),
        lambda suite, history: suite_from_run(1, "a", Destination("out.yaml"), run_history=history),
    ],
)
def test_a_run_can_be_named_by_its_number_and_a_history_by_its_path(use):
    suite = Suite(name="s", cases=CASES)
    casewright.evaluate(suite, SAMPLES, run_history="elsewhere.db")
    assert use(suite, "elsewhere.db") is not None
    with pytest.raises(CasewrightError, match="no run '1'"):
        use(suite, "empty.db")


@pytest.mark.parametrize("target", ["s.json", "store/s/1.json"])
def test_labels_are_never_saved_over_a_suite_or_a_version(target, write, project):
    write("s.json", json.dumps({"name": "s", "cases": CASES}))
    casewright.SuiteStore("store").approve("s.json", approver="qa")
    write("l.jsonl", json.dumps({"input": "q", "output": "a", "passed": True}))
    before = (project / target).read_bytes()
    for _ in range(2):
        casewright.split_labels("l.jsonl", save="split.yaml")
        casewright.split_labels("l.jsonl", save="split.json")
    with pytest.raises(CasewrightError):
        casewright.split_labels("l.jsonl", save=target)
    assert (project / target).read_bytes() == before


def test_a_title_is_given_with_title(write):
    write("s.json", json.dumps({"name": "s", "cases": CASES}))
    assert dispatch(["suite", "update-case", "s.json", "a", "--title", "The answer"]) == 0
    assert casewright.load_suite("s.json").case("a").title == "The answer"


def test_each_commands_docstring_names_the_module_that_does_its_work():
    modules = pkgutil.walk_packages(commands.__path__, "casewright.cli.commands.")
    for name in (module.name for module in modules if not module.ispkg):
        named = re.findall(r"`(casewright\.[\w.]+)`", import_module(name).__doc__)
        assert named and all(map(find_spec, named)), name
