"""A second folder stands for another machine's disk."""

import shutil
import subprocess

import pytest

from casewright import CasewrightError
from casewright.runner.pools.cluster.code import describe_code, settings_here


@pytest.fixture
def code(project, write, monkeypatch):
    for name in ("agent.py", "helper.py", "evals/shop/__init__.py", "evals/shop/deep/tools.py"):
        write(f"client/{name}", "x = 1\n")
    client = project / "client"
    code = describe_code(["agent", "shop.deep.tools"], [str(client), str(client / "evals")])
    shutil.move(client, project / "worker")
    monkeypatch.chdir(project / "worker")
    return code


def test_a_worker_elsewhere_looks_in_its_own_working_directory(code, project):
    home = project / "worker"
    (home / "helper.py").write_bytes(b"x = 1\r\n")
    (home / "only_here.py").write_text("")
    found = settings_here(code)
    assert (found["cwd"], found["folders"]) == (str(home), [str(home), str(home / "evals")])


@pytest.mark.parametrize("name", ["agent.py", "helper.py", "evals/shop/deep/tools.py"])
def test_stale_code_is_refused(code, write, name):
    write(f"worker/{name}", "x = 0\n")
    with pytest.raises(CasewrightError, match=f"copy of {name.removeprefix('evals/')} differs"):
        settings_here(code)


def test_another_release_is_refused(code):
    with pytest.raises(CasewrightError, match=r"the client has 0\.0\.1"):
        settings_here(code | {"version": "0.0.1"})


@pytest.mark.parametrize(
    ("name", "matters"),
    [
        *(("system.txt", True), ("prompts/refund.md", True), ("other/helper.py", True)),
        *(("README.md", False), ("calls.txt", False), ("suite.yaml", False)),
    ],
)
def test_tracked_prompts_and_other_packages_are_compared(
    project, write, monkeypatch, name, matters
):
    write("client/agent.py", 'FILES = "system.txt", "prompts/{name}.md", "calls.txt", "suite.yaml"')
    for each in ("system.txt", "prompts/refund.md", "other/helper.py", "README.md", "suite.yaml"):
        write(f"client/{each}", "name: s\ncases: []" if "yaml" in each else "x = 1")
    for command in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *command], cwd="client", check=True)
    write("client/calls.txt", "x = 1")
    code = describe_code(["agent"], [str(project / "client")])
    shutil.move("client", "worker")
    write(f"worker/{name}", "x = 0")
    monkeypatch.chdir("worker")
    if matters:
        with pytest.raises(CasewrightError, match=f"copy of {name} differs"):
            settings_here(code)
    else:
        assert settings_here(code)["cwd"] == str(project / "worker")
