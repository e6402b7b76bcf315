import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

AGENT = r"""
    import os
    def run(text):
        print("chatter")
        if text == "flaky":
            open("count", "a").write("x")
            return "no" if os.path.getsize("count") == 3 else "ok"
        return "\x1b[2J\n::error::Grüße 🙂 ana@shop.test" if text == "odd" else "ok"
"""
SUITE = """
    name: s
    agent: talker:run
    concurrency: 1
    expect: {equals: ok}
    cases:
      - {id: fine, input: x, tags: [smoke], split: test}
      - {id: blind, input: x, expect: {forbidden_tools: [refund]}}
      - {id: flaky, input: flaky}
      - {id: "odd\\e[31m", input: odd, tags: [odd]}
      - {id: parked, input: x, disabled: true}
"""


@pytest.fixture(autouse=True)
def files(write):
    write("talker.py", AGENT), write("s.yaml", SUITE)


def test_the_terminal_shows_failures_first_then_strips_then_the_next_command(cli):
    result = cli("run", "s.yaml", "--exclude-tag", "odd", "--repetitions", 4, code=1)
    lines = result.stdout.splitlines()
    assert lines[:3] == [
        "FAILED flaky",
        '  equals: expected "ok", got "no" (1 of 4 trials)',
        "ERROR blind",
    ]
    assert lines[5:12] == [
        "flaky   ..F.  3 of 4",
        "blind   EEEE  0 of 4",
        "fine    ....  4 of 4",
        "parked  s",
        "",
        "7 passed, 1 failed, 4 errors of 12 trials, 1 skipped; pass rate 58.3%",
        "pass^1 0.583  pass^2 0.500  pass^3 0.417  pass^4 0.333",
    ]
    assert lines[-1] == "Next: casewright runs 1 --case flaky"


@pytest.mark.parametrize(("case", "code"), [("fine", 0), ("odd\x1b[31m", 1), ("blind", 3)])
def test_json_is_the_saved_report_and_keeps_the_exit_code(cli, case, code):
    flags = "--case", case, "--isolation", "inline", "--json", "--save", "out/r.json"
    printed = cli("run", "s.yaml", *flags, code=code).stdout
    report = json.loads(printed)
    assert report == json.loads(Path("out/r.json").read_text(encoding="utf-8"))
    assert "ana@shop.test" not in printed
    assert report["run"]["filters"] == {"cases": [case]}
    assert report["suite"].keys() >= {"name", "version", "hash"}
    assert report["trials"][0].keys() >= {"case_hash", "repetition", "output", "trace", "checks"}


def test_an_agents_text_stays_text_whatever_the_terminal(cli):
    cli("run", "s.yaml", "--tag", "odd", code=1)
    narrow = {"PYTHONIOENCODING": "ascii", "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0"}
    for env in ({}, narrow):
        shown = cli("runs", 1, "--case", "odd\x1b[31m", env=env).stdout
        assert r"\x1b[2J" in shown
        assert not any(line.strip().startswith("::") for line in shown.splitlines())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run s.yaml --tag smoek", "no case has the tag 'smoek'; did you mean 'smoke'?"),
        ("run s.yaml --split train", "no case has the split 'train'"),
        ("run s.yaml --tag odd --split test", "no case matches all of the filters"),
        ("run s.yaml --repetitions 0", "repetitions: must be greater than or equal to 1"),
        ("run s.yaml --timeout nan", "timeout_s: must be a finite number"),
        ("run s.yaml --agent talker", "write module:function"),
        ("run s.yaml --save s.yaml", "would overwrite this input"),
        ("run s.yaml --save talker.py/r.json", "talker.py is not a folder"),
        ("run s.yaml --repetitons 2", "--repetitions"),
        ("run s@1", "--store"),
        ("run .", "cannot read"),
        ("gate s.yaml", "not valid JSON"),
        ("gate nothing", "there is no file 'nothing'"),
        ("approve s.yaml", "did you mean 'suite approve'?"),
    ],
)
def test_bad_input_exits_2_names_the_cause_and_changes_nothing(cli, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in cli(*arguments.split(), code=2).stderr
    assert {p: p.read_bytes() for p in Path().iterdir() if p.name != "__pycache__"} == before


def test_a_terminal_gets_a_progress_bar(start):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
    assert start("run", "s.yaml", "--tag", "smoke", stderr=theirs, env=env).wait(60) == 0
    assert re.search(rb"\r.* 1/\d+, \d+ s", os.read(ours, 10_000))


@pytest.mark.parametrize(
    "code",
    [
        "import casewright; casewright.tool, casewright.now, casewright.trace, casewright.wrap_llm",
        "import casewright.runtime.worker.process",
        "from casewright.cli.main import *\n"
        "for line in [[], *([c] for c in COMMANDS), *(['suite', c] for c in SUITE_COMMANDS)]:\n"
        "    assert dispatch([*line, '--help']) == 0",
    ],
    ids=["agent", "worker", "help"],
)
def test_what_must_start_quickly_imports_nothing_heavy(code):
    listing = "\nimport sys; print(*sys.modules, file=sys.stderr)"
    result = subprocess.run([sys.executable, "-c", code + listing], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert not {"pydantic", "yaml", "asyncio", "httpx", "numpy", "rich"} & set(
        result.stderr.split()
    )
