import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest
from fork_server import Fork

AGENT = """
    import os, pathlib, time

    def answer(input, model=None):
        with open("calls.txt", "a") as calls:
            calls.write(f"{input}\\n")
        if input.startswith("meet"):
            deadline = time.monotonic() + 30
            while pathlib.Path("calls.txt").read_text().count("meet") < 3:
                assert time.monotonic() < deadline, "the trials did not overlap"
                time.sleep(0.01)
        if input == "once":
            return "bad" if pathlib.Path("calls.txt").read_text().count("once") == 1 else "ok"
        if input == "die":
            os._exit(1)
        if input == "env":
            return os.environ.get("SHOP_STATE")
        return "bad" if input.startswith("bad") and model != "better" else "ok"

    def other(input):
        return "ok"
"""


@dataclass
class Session:
    output: str
    #: For each item's name: passed, failure, error, skip or xfail.
    outcomes: dict


@pytest.fixture
def suite(write):
    write("shop.py", AGENT)

    def suite(*cases, name="shop.suite.yaml", settings=""):
        head = f"name: shop\nagent: shop:answer\nexpect: {{equals: ok}}\n{settings}\ncases:\n"
        return write(name, head + "".join(f"  - {{{case}}}\n" for case in cases))

    return suite


@pytest.fixture
def calls(project):
    path = project / "calls.txt"
    return lambda: Counter(path.read_text().split() if path.exists() else ())


@pytest.fixture
def run_pytest(project, monkeypatch, tmp_path_factory, fork_server):
    """A real pytest in the project, with no other plugins than ours and those named by `-p`."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_DEBUG_TEMPROOT", str(tmp_path_factory.mktemp("inner")))
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)

    def run_pytest(*arguments, code=0):
        junit = project / "junit.xml"
        junit.unlink(missing_ok=True)
        command = ["pytest", "-p", "casewright.pytest_plugin.hooks"]
        command += ["--strict-markers", "-ra", f"--junitxml={junit}", *map(str, arguments)]
        if fork_server.can_fork():
            result = Fork(fork_server, "pytest:main", command, path=[str(Path.cwd())]).finish(300)
        else:
            command = [sys.executable, "-m", *command]
            result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)
        output = result.stdout + result.stderr
        assert result.returncode == code, output
        assert "Traceback" not in output and "INTERNALERROR" not in output, output
        cases = ElementTree.parse(junit).iter("testcase") if junit.exists() else ()
        return Session(output, {case.get("name"): outcome(case) for case in cases})

    return run_pytest


def outcome(case):
    for child in case:
        if child.tag != "properties":
            return child.get("type").removeprefix("pytest.") if child.get("type") else child.tag
    return "passed"
