import json
import subprocess
import sys
from urllib.parse import unquote

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from casewright.formats.kinds import is_runnable_suite, signs_in
from casewright.pytest_plugin.naming import item_name
from casewright.suites.workspace import Workspace

CASES = [{"id": "a", "input": "hi", "expect": {"equals": "ok"}}]
SUITE = {"name": "shop", "agent": "shop:answer", "cases": CASES}
STRANGERS = {
    "test_table.yaml": "name: sums\ncases:\n  - {input: [1, 2], expect: 3}\n",
    "test_pydantic_evals.yaml": "name: x\ncases:\n- inputs: a\n  expected_output: b\n",
    "test_nested.yaml": "job:\n  agent: any\n  format: 1\n  cases: []\n  expect: 1\n",
    "test_list.yaml": "- name: x\n  agent: a\n  cases: []\n  expect: 1\n",
    "test_dates.yaml": "format: iso\ncases:\n  - expect: 2020\n",
    "suites/report.json": json.dumps({"format": 1, "suite": SUITE, "trials": []}),
    "suites/cases.json": json.dumps(CASES),
    "suites/cases.yaml": "cases:\n  - {id: a, expect: {equals: ok}}\n",
    "suites/broken.json": "{",
    "suites/empty.yml": "",
    "package.json": json.dumps(SUITE),
}


def collected(session):
    return {line.split("::")[0] for line in session.output.splitlines() if "::" in line}


def test_which_files_are_suites(suite, run_pytest, write, calls):
    names = {"a.suite.yaml", "b.suite.yml", "test_c.yaml", "suites/d.yaml", "evals/e.yaml"}
    for name in [*names, "unasked.yaml"]:
        suite("id: a, input: hi", name=name)
    for name in ("f.suite.json", "suites/g.json"):
        names.add(name)
        write(name, json.dumps(SUITE))
    names.add("suites/lens.yaml")
    lens = {"id": "a", "input": "hi", "evaluators": ["no_error"]}
    write("suites/lens.yaml", json.dumps(SUITE | {"cases": [lens]}))
    for name, text in STRANGERS.items():
        write(name, text)
    write("pytest.ini", "[pytest]\ncasewright_suites = evals/*.yaml")
    assert collected(run_pytest("--collect-only", "-q")) == names
    assert collected(run_pytest("--collect-only", "-q", "unasked.yaml")) == {"unasked.yaml"}
    assert "not found" in run_pytest("test_nested.yaml", code=4).output
    assert not calls()


def test_a_named_file_stays_with_the_plugin_that_knows_it(run_pytest, write):
    write("test_table.yaml", STRANGERS["test_table.yaml"])
    write(
        "conftest.py",
        """
        import pytest

        class Row(pytest.Item):
            def runtest(self):
                pass

        class Table(pytest.File):
            def collect(self):
                yield Row.from_parent(self, name="row")

        def pytest_collect_file(file_path, parent):
            if file_path.suffix == ".yaml":
                return Table.from_parent(parent, path=file_path)
        """,
    )
    assert run_pytest("test_table.yaml").outcomes == {"row": "passed"}


def test_broken_suites_are_collection_errors_with_positions(suite, run_pytest, write):
    suite("id: a, input: hi, expect: {contians: [x]}")
    suite("id: a, input: [", name="test_syntax.yaml")
    suite("id: a, input: hi", name="recording.suite.yaml", settings="tools: {mode: record}")
    write("suites/cut.json", json.dumps(SUITE)[:-3])
    write("empty.suite.yaml", "name: empty\ncases: []")
    output = run_pytest(code=2).output
    assert "5 errors" in output
    for text in ("shop.suite.yaml:6:", "'contains'?", "test_syntax.yaml:6:", "cut.json:1:"):
        assert text in output
    assert "has no cases" in output and "which a test never does" in output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(SUITE, indent=2),
        "# note\r\n---\r\nagent: a:b\r\ncases:\r\n- expect: {}\r\n",
        "  'agent': a:b\n  cases:\n    - expect: {}\n",
        "# note\n{agent: 'a:b', cases: [{expect: {}}]}",
    ],
)
def test_a_suite_is_known_however_it_was_saved(project, text, encoding):
    (path := project / "test_it.yaml").write_bytes(text.encode(encoding))
    assert signs_in(path) >= {"agent", "cases", "expect"}


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
@pytest.mark.parametrize("agent", ["shop:answer", {"url": "http://localhost:8000"}])
@pytest.mark.parametrize(
    "slip",
    [
        *(
            "agent agnet",
            "agent Agent",
            "agent agents",
            "cases csaes",
            "cases case",
            "cases checks",
        ),
        *("expect expcet", "expect checks", "name nmae", "input prompt"),
    ],
)
def test_one_wrong_key_hides_a_suite_from_neither_pytest_nor_the_studio(write, dump, agent, slip):
    path = write("test_it.yaml", dump(SUITE | {"agent": agent}).replace(*slip.split()))
    assert is_runnable_suite(signs_in(path))
    [found] = Workspace().suites()
    assert found.problems


def test_a_misspelt_suite_fails_the_session(suite, run_pytest):
    for name, slip in {"test_a.yaml": "agnet:", "suites/b.yaml": "target:"}.items():
        path = suite("id: a, input: hi", name=name)
        path.write_text(path.read_text().replace("agent:", slip))
    output = run_pytest(code=2).output
    assert "2 errors" in output and "did you mean 'agent'?" in output


@given(st.text(":%3Aa \n[é", min_size=1))
def test_an_items_name_is_one_part_of_a_node_id_and_gives_its_case_back(case_id):
    name = item_name(case_id)
    assert f"file::{name}".split("::") == ["file", name] and "\n" not in name
    assert unquote(name) == case_id


def test_a_project_without_suites_loads_only_the_hooks(write):
    write("settings.yaml", "cases: []")
    write(
        "test_plain.py",
        """
        import sys

        def test_modules(pytestconfig):
            assert pytestconfig.pluginmanager.has_plugin("casewright")
            ours = {name for name in sys.modules if name.startswith("casewright.")}
            plugin = "casewright.pytest_plugin"
            assert ours == {"casewright.lazy", plugin, plugin + ".hooks"}
            assert not {"pydantic", "yaml", "click"} & sys.modules.keys()
        """,
    )
    command = [sys.executable, "-m", "pytest", "-p", "casewright"]
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stdout + result.stderr


def test_disabled_cases_alone_never_pass(suite, run_pytest):
    off = "id: off, input: a, disabled: true", "id: no, input: b, review: {status: rejected}"
    suite(*off)
    assert "every case is disabled or rejected" in run_pytest(code=2).output
    suite(*off, "id: live, input: c")
    assert "so this session fails" in run_pytest("-k", "not live", code=1).output
    assert run_pytest().outcomes == {"off": "skip", "no": "skip", "live": "passed"}
