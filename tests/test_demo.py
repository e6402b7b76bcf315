import json
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from casewright import evaluate, load_report, load_suite, run_suite

#: When the store in examples/ was approved.
APPROVED = {"SOURCE_DATE_EPOCH": "1798156800"}


def files_in(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_the_demo_reproduces_the_example_store_and_leaves_a_project(cli, repository, monkeypatch):
    shown = cli("demo", "here", env=APPROVED).stdout
    ways = set(re.findall(r"(?m)^  passed  (.*issue_refund)$", shown))
    assert len(ways) == 3 and "issue_refund has amount 4250, not 42.5" in shown
    assert len(shown.splitlines()) < 100 and not Path("here/refunds.log").exists()
    assert files_in(Path("here/store")) == files_in(repository / "examples/support/store"), (
        "to accept the change: SOURCE_DATE_EPOCH=1798156800 casewright demo, and copy its store"
    )
    assert "already exists" in cli("demo", "here", code=2).stderr

    monkeypatch.chdir("here")
    assert b"tea@example.com" not in b"".join(files_in(Path("store")).values())
    broken = {t.case for t in load_report("reports/broken.json").trials if t.status != "passed"}
    assert broken == {"trace-cracked-lid"}
    assert "issue_refund" in cli(*shlex.split(shown.rpartition("casewright")[2])).stdout

    # What its README invites the user to try.
    shop = json.loads(Path("shop.json").read_text())
    shop["orders"]["B204"]["status"] = "lost"
    Path("shop.json").write_text(json.dumps(shop))
    assert run_suite("suites/support.yaml").exit_code == 0
    assert run_suite("suites/support.yaml", tools="live").exit_code == 1
    for command in re.findall(
        r"`casewright ((?:suite|audit) [^`]*)`", Path("README.md").read_text()
    ):
        cli(*shlex.split(command))


def test_the_example_samples_pass_the_example_version(repository):
    example = repository / "examples/support"
    report = evaluate(load_suite("support@1", store=example / "store"), example / "samples.jsonl")
    assert (report.summary.passed, report.exit_code) == (6, 0)


def test_init_writes_a_suite_that_runs_and_overwrites_nothing(cli):
    cli("init", "suites")
    assert "2 passed" in cli("run", "suites/suite.yaml").stdout
    Path("suites/suite.yaml").write_text("mine")
    cli("init", "suites", code=2)
    assert Path("suites/suite.yaml").read_text() == "mine"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed_away_from_the_checkout(repository, source):
    def python(*arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout

    if source == "wheel":
        python("-m", "build", "--no-isolation", "--outdir", "dist", repository)
        [package] = Path("dist").glob("*.whl")
        assert "casewright/suite.schema.json" in zipfile.ZipFile(package).namelist()
    elif (repository / ".git").exists():
        package = f"git+{repository.as_uri()}"
    else:
        pytest.skip("the source is not a git checkout")
    # The dependencies are this environment's, so that nothing is downloaded.
    python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", "site", package)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path("site").resolve()))
        assert "site" in Path(python("-c", "import casewright; print(casewright.__file__)")).parts
        assert "The gate stopped the broken agent" in python("site/bin/casewright", "demo")
