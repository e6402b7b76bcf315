import json
import os
import signal
from pathlib import Path

import pytest

from casewright import RunStore, load_report, wait_for_run


@pytest.fixture
def held_run(suite, cli, until):
    """A run in the background, one of whose trials is waiting for the file `go`."""
    path = suite("a", "hold", "raise", {"input": "b", "tags": ["slow"]}, concurrency=1)
    options = "--name", "nightly", "--exclude-tag", "slow", "--save", "r.json", "--json"
    run = json.loads(cli("run", path, "--background", *options).stdout)["run"]
    try:
        until(lambda: list(Path().glob("held-*")) and RunStore().find("nightly").counts)
        yield run
    finally:
        Path("go").touch()
        wait_for_run("nightly", timeout_s=60)


def test_a_run_outlives_its_command_and_is_picked_up_by_name(held_run, cli):
    assert "still going" in cli("wait", "nightly", "--timeout", 0, code=3).stderr
    assert "still going" in cli("run", "suite.json", "--resume", code=2).stderr
    Path("go").touch()
    assert "2 passed, 1 failed" in cli("wait", "nightly", code=1).stdout
    assert load_report("r.json").complete


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_is_not_waited_for_and_resumes(held_run, cli, calls, how):
    os.kill(held_run["pid"], how)
    assert "stopped before its end" in cli("wait", "nightly", code=3).stderr
    Path("go").touch()
    cli("run", "suite.json", "--resume", "--name", "nightly", code=1)
    assert [text for *_, text in calls()] == ["a", "hold"]


def test_a_mistake_is_reported_by_the_command_that_made_it(suite, cli):
    result = cli("run", suite("a", agent="absent:run"), "--background", code=2)
    assert "no module 'absent'" in result.stderr
    assert "has no run" in cli("wait", "nightly", code=2).stderr


def test_evaluate_goes_into_the_background_too(suite, cli, write):
    write("said.jsonl", '{"case_id": "c0", "output": "I said so"}\n')
    assert "wait s-1" in cli("evaluate", suite("a"), "said.jsonl", "--background").stdout
    assert wait_for_run("s-1").exit_code == 0
