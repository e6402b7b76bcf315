"""The examples in the docs run, top to bottom, in an empty folder for each page.

In a `console` block, lines that start with `$ ` are commands, which exit 0 or as their
`# exits N` says, and the other lines must appear in the output, with `...` for anything. A
`python` block is a script. A block with `file=NAME` is written to that file. Blocks in any
other language, such as `sh` or `py`, are only shown: use those for what needs a key or a server.
"""

import os
import re
import runpy
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)(?: file=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def run(*command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        env=os.environ | {"PATH": path},
        timeout=300,
    )


def has_examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return any(language in ("console", "python") for language, _, _ in blocks)


@pytest.mark.parametrize("page", [p for p in PAGES if has_examples(p)], ids=lambda p: p.name)
def test_examples_run(page, write):
    if "```js file=" in page.read_text(encoding="utf-8") and not shutil.which("node"):
        pytest.skip("needs node on the PATH")
    for language, name, body in BLOCK.findall(page.read_text(encoding="utf-8")):
        if name:
            write(name, body)
        elif language == "python":
            result = run(sys.executable, write("example.py", body))
            assert result.returncode == 0, body + result.stdout
        elif language == "console":
            for command, shown in COMMAND.findall(body):
                result = run("bash", "-c", command)
                code = re.search(r"# exits (\d+)$", command)
                assert result.returncode == (int(code[1]) if code else 0), command + result.stdout
                for line in shown.splitlines():
                    pattern = ".*".join(map(re.escape, line.strip().split("...")))
                    assert re.search(pattern, result.stdout), f"{line}\nnot in\n{result.stdout}"


def anchors_of(page):
    """As GitHub makes them: a heading that repeats an earlier one gets a number."""
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")))
    counts = Counter(re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings)
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            assert anchor in anchors_of(path)


def test_the_generated_pages_are_current():
    for name, text in runpy.run_path(str(ROOT / "scripts/write_reference.py"))["pages"]().items():
        current = (ROOT / name).read_text(encoding="utf-8")
        assert current == text, f"{name} is out of date: run scripts/write_reference.py"
