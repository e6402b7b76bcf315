import gc
import os
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from fork_server import Fork, ForkServer
from hypothesis import HealthCheck, settings
from postgres import postgres, postgres_url  # noqa: F401

from casewright.cli.output import CI_VARIABLES
from casewright.runtime.intercept import children

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every command that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The frameworks are millions of objects, which the collector would go through again and again.
gc.set_threshold(50_000)

REPOSITORY = Path(__file__).resolve().parent.parent
NO_DATA = "needs the public data sets in ../shared/data"
#: What casewright says of a missing extra, and Python of a library that only those bring.
NEEDS_EXTRA = re.compile(
    r"needs the `\w+` extra|No module named '(agents|aiohttp|anthropic|boto3|distributed|google"
    r"|grpc|langchain\w*|langgraph|mcp|openai|opentelemetry|psycopg|pyarrow|pydantic_ai|requests"
    r"|sqlalchemy|strands|zstandard)\b"
)
COMMAND = str(Path(sys.executable).with_name("casewright"))
ENTRY_POINT = "casewright.cli.main:main"
#: Made here, so that it has the environment from before any test.
FORK_SERVER = ForkServer()


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="fail a test that skips for want of a package"
    )
    parser.addoption(
        "--no-extras", action="store_true", help="skip a test that needs an extra or a framework"
    )


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return fail_if_skipped(skip_if_extra((yield), item.config), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_if_skipped(skip_if_extra((yield), collector.config), collector.config)


def skip_if_extra(report, config):
    may_skip = report.failed and config.getoption("--no-extras")
    if may_skip and (found := NEEDS_EXTRA.search(str(report.longrepr))):
        report.outcome, report.longrepr = "skipped", (report.nodeid, 0, found[0])
    return report


def fail_if_skipped(report, config):
    if report.skipped and config.getoption("--no-skips") and NO_DATA not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Every test works in an empty folder of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in [name for name in os.environ if name.startswith("CASEWRIGHT_")]:
        monkeypatch.delenv(name)
    for name in CI_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CASEWRIGHT_DEBUG", "1")
    # Python would take an agent that is edited within a second, and keeps its size, for unchanged.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    # Once a test has served the middleware, this process's children stay refused after a replay.
    children.set_replaying(False)
    return tmp_path


@pytest.fixture
def write(project):
    """Write a file in the project, with its common indentation removed."""

    def write(name, text):
        path = project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def fork_server():
    yield FORK_SERVER
    FORK_SERVER.close()


@pytest.fixture
def cli(fork_server):
    """Run the command in a process, and require the exit code `code` and no traceback of ours.

    With `env` or `input`, that is the installed command. Otherwise it may be a fork.
    """

    def cli(*arguments, code=0, env=None, input=None):
        command = [COMMAND, *map(str, arguments)]
        if env is None and input is None and fork_server.can_fork():
            result = Fork(fork_server, ENTRY_POINT, command).finish(timeout=300)
        else:
            result = subprocess.run(
                command,
                capture_output=True,
                encoding="utf-8",
                env=os.environ | (env or {}),
                input=input or "",
                timeout=300,
            )
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == code, result.stdout + result.stderr
        return result

    return cli


@pytest.fixture
def start(fork_server):
    """Start the command without waiting for it. It is killed when the test ends."""
    processes = []

    def start(*arguments, **options):
        command = [COMMAND, *map(str, arguments)]
        if not options and fork_server.can_fork():
            processes.append(Fork(fork_server, ENTRY_POINT, command))
        else:
            options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
            processes.append(subprocess.Popen(command, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def repository():
    return REPOSITORY


@pytest.fixture
def data():
    """The folder of public data sets, which is kept outside the repository."""
    folder = REPOSITORY.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(NO_DATA)
    return folder
