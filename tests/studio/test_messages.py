"""No message that can reach the studio names a flag or a command."""

import ast
import re
from pathlib import Path

import pytest

import casewright
from casewright import stored_advice
from casewright.errors import Advice, Problem
from casewright.studio.messages import naming_cases, sentence

SOURCE = Path(casewright.__file__).parent
COMMAND = re.compile(r"(?<![\w-])--[a-z]{2}|`(casewright|suite|run) [a-z-]")
#: No page calls these, or their flags are another program's.
OUT_OF_REACH = (
    *("cli/", "pytest_plugin/", "scaffold/", "calibration/", "online/", "optimizer/", "shrinking/"),
    *("extraction/", "pulling/", "receiver/", "runner/pools/cluster/", "errors.py"),
    *("audits/terminal.py", "background/detach.py", "core/labelled.py", "core/suite.py"),
    *("ingest/from_run.py", "regression/gate_rules.py", "reports/comparison.py"),
    *("reports/flakiness.py", "runs/case_results.py", "runs/code_state.py", "runs/evaluate.py"),
    *("runs/only_failed.py", "runs/run_setup.py", "runs/shards.py", "runs/resume.py"),
    *("runtime/intercept/children.py", "storage/find_report.py", "storage/reports.py"),
    *("studio/guards.py", "studio/messages.py", "suites/dedupe.py", "suites/mask.py"),
    "suites/version_conflicts.py",
)
#: These put a message together from pieces of a command. `ASSEMBLED` has what they make.
IN_PIECES = (
    "runs/stale_tools.py",
    "runtime/intercept/environment.py",
    "runtime/intercept/renames.py",
    "runs/model_calls/replaying.py",
    "runs/update_baseline.py",
)
ASSEMBLED = (
    "it failed; add it with `run --tools extend --read a` if it only reads, or give `suite stub` x",
    "it failed; if it is a new write that is right, run `casewright suite accept S --write a`",
    "it failed; for a rename, `casewright suite rename-tool SUITE a b --argument c=d`",
    "it failed; refresh them with `casewright run s.yaml --tools extend --refresh a`",
    "it failed; if that changes nothing else, add `tools: {ignore: {a: [b]}}` to the suite",
    "it failed; make one with `run --model-calls record`",
)


def plain_texts(node):
    """Yield each string that is neither `Advice` nor a docstring, with its line."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.lineno, node.value
    elif isinstance(node, ast.JoinedStr):
        yield (
            node.lineno,
            "".join(p.value if isinstance(p, ast.Constant) else "X" for p in node.values),
        )
    elif not (
        (isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Advice")
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
    ):
        for child in ast.iter_child_nodes(node):
            yield from plain_texts(child)


def test_a_flag_is_named_through_advice_or_in_a_stored_clause_that_the_studio_drops():
    found = []
    for path in sorted(SOURCE.rglob("*.py")):
        name, code = path.relative_to(SOURCE).as_posix(), path.read_text()
        if not name.startswith((*OUT_OF_REACH, *IN_PIECES)) and COMMAND.search(code):
            for line, text in plain_texts(ast.parse(code)):
                # A worker's text is a clause that follows what went wrong.
                shown = f"it failed; {text}" if name.startswith("runtime/") else text
                if COMMAND.search(text) and COMMAND.search(sentence(shown)):
                    found.append(f"{name}:{line}: {text}")
    assert not found, "name the option with `Advice`:\n" + "\n".join(found)


@pytest.mark.parametrize("text", ASSEMBLED)
def test_an_assembled_command_is_left_out(text):
    assert sentence(text) == "It failed."


def test_no_stored_advice_is_shown_as_a_command():
    for advice in stored_advice.ALL:
        for shown in (sentence(f"it failed; {advice}"), sentence(Problem("it failed", advice))):
            assert not COMMAND.search(shown) and "`" not in shown, shown


def test_a_case_goes_by_its_name_and_an_ordinary_word_stays():
    with naming_cases({"refund": "Refund time", "case-1a": "Spoons"}.get):
        said = sentence("a refund failed in 2 cases (refund, case-1a); case 'refund' is slow")
    names = "(“Refund time”, “Spoons”); case “Refund time”"
    assert said == f"A refund failed in 2 cases {names} is slow."


def test_advice_names_the_field_that_follows_it():
    problem = Problem("it varies", Advice("run it with {}", repetitions=3))
    assert sentence(problem) == "It varies; run it with “Times to run each case” set to 3."


def test_a_stubs_guess_at_its_tool_names_no_key(write):
    from casewright.suites.edit_stubs import set_stub

    path = write("s.yaml", "name: s\ncases: [{id: a, input: Hi, expect: {contains: Hi}}]\n")
    stub = {"tool": "read_policy", "result": "30 days"}
    [note] = [each for each in set_stub(path, stub, ["a"]).notes if "guess" in each]
    assert sentence(note).startswith("Taken to only look things up") and "reads:" not in sentence(
        note
    )
