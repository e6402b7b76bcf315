import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

import casewright
from casewright.cli.main import dispatch
from casewright.core.comparison import CaseChange, Comparison, RunLabel
from casewright.reports.trend import trend_up_to

junitparser = pytest.importorskip("junitparser")

ALL = ["--junit", "o/j.xml", "--markdown", "o/m.md", "--html", "o/r.html", "--save", "o/r.json"]
ADDRESS = "maria.lopez@mailbox.org"


def run(*statuses, **options):
    cases = [{"id": f"c{n}", "input": s, "expect": {"equals": "."}} for n, s in enumerate(statuses)]
    suite = casewright.Suite(name="shop", cases=cases)
    return casewright.run_suite(suite, agent=lambda text: text, isolation="inline", **options)


def test_a_stored_run_and_its_file_give_the_same_outputs(capsys):
    run(".", "F", name="main", save="main.json")
    written = []
    for source in ("main", "1", "main.json"):
        assert dispatch(["report", source, *ALL, "--json"]) == 0
        paths = json.loads(capsys.readouterr().out)["written"]
        written.append({name: Path(path).read_bytes() for name, path in paths.items()})
    assert written[0] == written[1] == written[2] and len(written[0]) == 4
    assert junitparser.JUnitXml.fromfile("o/j.xml").failures == 1


def test_every_file_is_masked_with_the_baselines_examples(trials, report_of):
    (old,), (new,) = (trials("a", s, text="Hi", output=f"Mail {ADDRESS}") for s in ".F")
    change = CaseChange(case="a", finding="regressed", reason="r", old_trial=old, new_trial=new)
    runs = {"old": RunLabel(), "new": RunLabel(), "paired": 1, "clusters": 1}
    comparison = Comparison(verdict="regressed", reasons=["r"], cases=[change], **runs)
    report = report_of(trials("a", "F", reason=f"bounced: {ADDRESS}"), comparison=comparison)
    casewright.save_report(report, "raw.json", mask=False)
    for flag, shown in (("--mask", False), ("--no-mask", True)):
        assert dispatch(["report", "raw.json", *ALL, flag]) == 0
        assert [ADDRESS in p.read_text("utf-8") for p in Path("o").iterdir()] == [shown] * 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("main.json", "at least one of --junit"),
        ("nothing --html r.html", "the history has no run 'nothing'"),
        ("other.json --html r.html", "not a casewright report"),
        ("main.json --html main.json", "would overwrite this input"),
        ("main.json --html r.html --junit R.html", "--junit already writes to this file"),
        ("main.json --html r.html --junit .", "it is a folder"),
    ],
)
def test_bad_input_writes_nothing(trials, report_of, write, capsys, arguments, message):
    casewright.save_report(report_of(trials("a", ".")), "main.json")
    write("other.json", "{}")
    before = {path: path.read_bytes() for path in Path().glob("*.*") if path.is_file()}
    assert dispatch(["report", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().glob("*.*") if path.is_file()} == before


def test_the_trend_has_earlier_runs_of_the_same_selection():
    first = run(".", ".")
    run(".", "F", select=casewright.Selection(cases=["c1"]))
    run(".", "F")
    last = run(".", "F")
    run("F", "F")
    history = casewright.RunStore().runs("shop")
    points = trend_up_to(last, history).points
    assert [(p.rate, p.suite_changed) for p in points] == [(1, False), (0.5, True), (0.5, False)]
    assert trend_up_to(first, history) is None


def test_actionlint_accepts_the_github_recipe(repository):
    if not (program := shutil.which("actionlint")):
        pytest.skip("needs actionlint on the PATH")
    recipe = repository / "examples/ci/github-actions.yml"
    result = subprocess.run([program, recipe], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_the_recipes_stop_a_broken_agent_and_write_what_they_publish(repository, write, cli):
    github, gitlab = (
        yaml.safe_load((repository / "examples/ci" / name).read_text("utf-8"))
        for name in ("github-actions.yml", "gitlab-ci.yml")
    )
    steps = {step.get("name"): step for step in github["jobs"]["agent-tests"]["steps"]}
    job = gitlab["agent-tests"]
    casewright.create_starter(".")
    cli("run", "suite.yaml", "--repetitions", 3, "--save", "baseline.json")
    cli(*shlex.split(job["script"][0].replace("$MODEL_CALLS", "reuse"))[1:])
    junit = junitparser.JUnitXml.fromfile(job["artifacts"]["reports"]["junit"])
    assert (junit.tests, junit.failures, junit.errors) == (2, 0, 0)

    agent = Path("starter_agent.py")
    agent.write_text(agent.read_text("utf-8").replace("delivered", "lost"), "utf-8")
    cli(*shlex.split(steps["Run the suite"]["run"].replace("$MODEL_CALLS", "live"))[1:], code=1)
    script = f"GITHUB_STEP_SUMMARY=shown.md; {steps['Show the summary']['run']}"
    subprocess.run(["sh", "-ec", script], check=True)
    shown = Path("shown.md").read_text("utf-8")
    assert "Worse than the baseline" in shown and "Order B204 is delivered" in shown
    assert junitparser.JUnitXml.fromfile("reports/junit.xml").failures == 1
