"""A run that does not finish loses no baseline, leaves no pass behind, and joins no other code."""

import json
import subprocess
from pathlib import Path

import pytest

from casewright import CasewrightError, compare, evaluate, gate, load_report, merge, run_suite
from casewright.cli.main import dispatch

FILES = ["--save", "r.json", "--junit", "j.xml", "--markdown", "m.md", "--html", "h.html"]
SUITE = """
name: s
agent: parrot_agent:run
isolation: inline
concurrency: 1
cases:
  - {id: a, input: a, expect: {equals: a}}
  - {id: b, input: b, expect: {equals: b}}
"""


@pytest.fixture(autouse=True)
def files(write):
    write("parrot_agent.py", "def run(message): return message\n")
    write("s.yaml", SUITE)


def interrupted(**options):
    def interrupt(trial, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_suite("s.yaml", progress=interrupt, **options)


@pytest.mark.parametrize(
    "command",
    [
        "run gone.yaml",
        "run s.yaml --agent gone:run",
        "run s.yaml --baseline gone.json",
        "run s.yaml --repetitions many",
        "run s.yaml --repetitons 3",
        "evaluate s.yaml gone.jsonl",
        "merge gone.json",
    ],
)
def test_a_command_that_fails_to_start_leaves_no_report_that_passes(command):
    assert dispatch(["run", "s.yaml", "--name", "ci", *FILES]) == 0
    assert dispatch([*command.split(), "--name", "ci", *FILES]) == 2
    assert gate("r.json").exit_code == gate("ci").exit_code == 1
    assert not load_report("r.json")
    assert not json.loads(Path("r.json").read_text())["run"]["complete"]
    assert "<error" in Path("j.xml").read_text()
    assert all("did not start" in Path(name).read_text("utf-8") for name in ("m.md", "h.html"))
    assert dispatch(["run", "s.yaml", "--name", "ci", *FILES]) == 0
    assert gate("r.json") and gate("ci")


def test_nor_does_the_library_and_nothing_else_takes_the_earlier_report_for_the_new():
    first = run_suite("s.yaml", save="r.json")
    with pytest.raises(CasewrightError):
        run_suite("gone.yaml", save="r.json")
    for use in (lambda: compare(first, "r.json"), lambda: evaluate("s.yaml", "r.json")):
        with pytest.raises(CasewrightError, match="is an earlier one"):
            use()


@pytest.mark.parametrize("reformat", [False, True])
def test_an_interrupted_run_takes_neither_a_baselines_file_nor_its_name(reformat):
    first = run_suite("s.yaml", repetitions=3, save="base.json", name="main")
    if reformat:
        Path("base.json").write_text(json.dumps(json.loads(Path("base.json").read_text())))
    for _ in range(2):
        interrupted(save="base.json", name="main")
    assert load_report("base.json").trials == first.trials
    assert not gate("base.json") and not gate("main")
    for baseline in ("base.json", "main"):
        report = run_suite("s.yaml", baseline=baseline)
        assert report and report.comparison.old.id == first.run.id
    assert run_suite("s.yaml", resume=True, save="base.json")
    assert gate("base.json") and len(load_report("base.json").trials) == 2


def test_a_baseline_that_is_named_as_the_output_by_mistake_is_not_touched():
    run_suite("s.yaml", save="base.json")
    before = Path("base.json").read_bytes()
    assert dispatch(["run", "s.yaml", "--baseline", "base.json", "--save", "base.json"]) == 2
    assert Path("base.json").read_bytes() == before


def commit(*paths):
    who = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    for command in (["init", "-q"], ["add", *paths], [*who, "commit", "-qm", "x"]):
        subprocess.run(["git", *command], check=True)


@pytest.mark.parametrize("git", ["none", "tracked", "untracked"])
@pytest.mark.parametrize("name", ["parrot_agent.py", "lib/helper.py", "prompts/refunds.txt"])
def test_trials_of_different_code_are_never_joined(write, git, name):
    write(name, Path("parrot_agent.py").read_text())
    if git != "none":
        commit("." if git == "tracked" else "s.yaml")
    # The tree differs from the commit on both sides, and only its content tells them apart.
    write(name, Path(name).read_text() + "# one\n")
    run_suite("s.yaml", shard="1/2", save="1.json")
    interrupted()
    write(name, Path(name).read_text() + "# two\n")
    run_suite("s.yaml", shard="2/2", save="2.json")
    with pytest.raises(CasewrightError, match="the code has changed"):
        run_suite("s.yaml", resume=True)
    with pytest.raises(CasewrightError, match="the code was changed"):
        merge(["1.json", "2.json"])


@pytest.mark.parametrize("git", [False, True])
def test_reports_and_logs_are_not_code(write, git):
    outputs = {"save": "system.json", "markdown": "prompt.md"}
    run_suite("s.yaml", **outputs)
    if git:
        commit(".")
    interrupted(**outputs)
    write("out.txt", "a log")
    report = run_suite("s.yaml", resume=True, **outputs)
    assert report and not report.run.git_dirty


def test_a_run_cannot_resume_under_another_config():
    interrupted(config={"release": 41})
    with pytest.raises(CasewrightError, match="--config has changed"):
        run_suite("s.yaml", resume=True, config={"release": 42})
