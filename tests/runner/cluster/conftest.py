import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

AGENT = """
import os, signal, time
import casewright

@casewright.tool
def bill(customer: str) -> int:
    with open("tool-calls", "a") as log:
        log.write("called\\n")
    return 42

def run(text):
    began = time.time()
    word, _, rest = text.partition(" ")
    if word == "raise":
        raise ValueError("no good")
    if word == "crash":
        os._exit(7)
    if word == "hang":
        time.sleep(600)
    if word == "sleep":
        time.sleep(float(rest))
    if word == "bill":
        return f"It was {bill(rest)}"
    if word == "hold":  # Until the test lets go.
        open(f"held-{os.getpid()}-{os.getppid()}", "w").close()
        while not os.path.exists("go"):
            time.sleep(0.02)
    with open("calls", "a") as log:
        log.write(f"{began} {time.time()} {os.getppid()} {text}\\n")
    return f"You said {text}"
"""
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def _until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class Cluster:
    """A real scheduler and real workers, each a process of its own, on loopback."""

    def __init__(self, folder):
        self.folder, self.workers = folder, []
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", "at.json")
        at = folder / "at.json"
        text = _until(lambda: at.exists() and at.read_text().endswith("}") and at.read_text())
        self.address = json.loads(text)["address"]

    def _start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        with (self.folder / "log").open("a") as log:
            env = os.environ | {"CASEWRIGHT_MIDDLEWARE_TOKEN": "t0ken" * 4}
            return subprocess.Popen(command, cwd=self.folder, env=env, stdout=log, stderr=log)

    def add_workers(self, number):
        options = "--no-nanny", "--nthreads", "1", "--local-directory", str(self.folder)
        self.workers += (self._start("worker", self.address, *options) for _ in range(number))
        log = self.folder / "log"
        _until(lambda: log.read_text().count("Registered to") >= len(self.workers))

    def close(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()


def _cluster(tmp_path_factory, workers):
    pytest.importorskip("distributed")
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.add_workers(workers)
        yield cluster
    finally:
        cluster.close()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two workers. A test that kills one starts another."""
    yield from _cluster(tmp_path_factory, 2)


@pytest.fixture
def doomed_cluster(tmp_path_factory):
    yield from _cluster(tmp_path_factory, 1)


@pytest.fixture
def until():
    return _until


@pytest.fixture
def suite(write):
    """Writes `suite.json`, with a case for each text or map, for the agent above."""

    def suite(*cases, **settings):
        write("talker.py", AGENT)
        cases = [{"input": case} if isinstance(case, str) else case for case in cases]
        data = {"name": "s", "agent": "talker:run", "expect": {"contains": "said"}, **settings}
        data["cases"] = [{"id": f"c{n}", **case} for n, case in enumerate(cases)]
        return write("suite.json", json.dumps(data))

    return suite


@pytest.fixture
def calls():
    """Each call that the agent answered: its start, its end, its parent process and its text."""

    def calls():
        rows = (line.split(" ", 3) for line in Path("calls").read_text().splitlines())
        return sorted((float(a), float(b), int(parent), text) for a, b, parent, text in rows)

    return calls


@pytest.fixture
def verdicts():
    return lambda report: [
        (t.case, t.case_hash, t.repetition, t.status, t.reason, t.output, t.checks)
        for t in report.trials
    ]
