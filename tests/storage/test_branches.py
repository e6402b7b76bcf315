import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest

import casewright
from casewright import Case, CasewrightError, SuiteStore, curate, edit_suite, load_suite
from casewright.cli.main import dispatch
from casewright.storage import rewrites
from casewright.storage.unused_snapshots import hashes_in
from casewright.suites.workspace import Workspace

SUITE = """\
# The shop.
name: shop
agent: branch_bot:answer
isolation: inline
tools:
  reads: [find_order]  # Safe.
expect: {contains: [ok]}
cases:
  # Asked daily.
  - id: order
    input: |
      Where is
      my order  # not a comment
    tags: [a]  # Keep.

  # Rare ones.

  - {id: Refund/1, input: Refund it}  # Inline.
  - id: invoice
    input: An invoice
# The end.
"""
FOLDER = Path("shop-cases")


@pytest.fixture(autouse=True)
def suite(write):
    write("branch_bot.py", "def answer(question):\n    return 'ok'")
    Path("shop.yaml").write_text(SUITE)
    Path(".gitignore").write_text("__pycache__\n")


def do(command, code=0):
    assert dispatch(command.split()) == code


def git(*arguments, check=True):
    identity = ["-c", "user.name=qa", "-c", "user.email=qa@example.com"]
    done = subprocess.run(["git", *identity, *arguments], capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.returncode


def merge(ours, theirs, check=True):
    """Make each change on its own branch, and return the exit code of their merge."""

    def commit():
        git("add", "-A")
        git("commit", "-qm", "change")

    git("init", "-qb", "main")
    commit()
    git("checkout", "-qb", "other")
    theirs()
    commit()
    git("checkout", "-q", "main")
    ours()
    commit()
    return git("merge", "--no-edit", "other", check=check)


def add(id, *reads, path="shop.yaml"):
    def change(suite):
        tools = suite.tools.replace(reads=[*suite.tools.reads, *reads])
        return suite.replace(cases=[*suite.cases, Case(id=id, input=id)], tools=tools)

    return edit_suite(path, change)


def ids(path="shop.yaml"):
    return [case.id for case in load_suite(path).cases]


def texts():
    return {p: p.read_text() for p in Path().rglob("*.yaml") if ".casewright" not in p.parts}


def comments():
    return sorted(
        line.partition("# ")[2] for line in "".join(texts().values()).split("\n") if "# " in line
    )


def test_both_layouts_have_one_hash_and_every_comment(capsys):
    before, remarks = load_suite("shop.yaml").content_hash(), comments()
    do("layout shop.yaml folder --dry-run")
    assert "+++ shop-cases/0010-order.yaml" in capsys.readouterr().out and not FOLDER.exists()
    for layout in ("folder", "folder", "file", "file"):
        do(f"layout shop.yaml {layout}")
        assert (load_suite("shop.yaml").content_hash(), comments()) == (before, remarks)
        assert FOLDER.exists() == (layout == "folder")
        if layout == "folder":
            assert (FOLDER / "0010-order.yaml").read_text().startswith("# Asked daily.\nid: order")


@pytest.mark.parametrize("baseline", ["baseline.json", "baseline/"])
def test_branches_that_add_edit_and_review_different_cases_merge(baseline):
    do("layout shop.yaml folder")
    do(f"baseline shop.yaml --save {baseline}")

    def work(new, read, old):
        add(new, read, "shared")
        edit_suite("shop.yaml", lambda s: curate.update_case(s, old, {"input": f"{old}?"}))
        do(f"suite review shop.yaml {old} --status accepted --reviewer qa")
        do(f"baseline shop.yaml --save {baseline}")

    merge(lambda: work("new-1", "stock", "order"), lambda: work("new-2", "rates", "Refund/1"))
    suite = casewright.check_suite("shop.yaml")
    assert ids() == ["order", "Refund/1", "invoice", "new-1", "new-2"]
    assert sorted(suite.tools.reads) == ["find_order", "rates", "shared", "stock"]
    assert casewright.run_suite(suite, baseline=baseline).comparison.paired == 5
    assert not casewright.update_baseline(suite, baseline).diff


def test_a_conflict_in_a_baseline_file_names_the_command_that_mends_it(capsys):
    do("layout shop.yaml folder")
    do("baseline shop.yaml --save b.json")
    assert merge(*[lambda: do("baseline shop.yaml --save b.json --all")] * 2, check=False)
    do("run shop.yaml --baseline b.json", 2)
    assert "mend it with `casewright baseline SUITE --save b.json`" in capsys.readouterr().err
    assert casewright.update_baseline("shop.yaml", "b.json").trials == 0
    do("run shop.yaml --baseline b.json")


def test_any_edit_reads_back_as_it_was_made():
    rng = random.Random(0)
    names = [
        "a",
        "A",
        "con",
        "../x",
        "日本",
        "中文",
        "x" * 400,
        "x" * 401,
        "1.5",
        "a b",
        "a-b",
        ".a",
    ]
    curate.cases_to_folder("shop.yaml")
    for _ in range(40):
        cases = list(load_suite("shop.yaml").cases)
        for id in rng.sample(names, 2):
            cases = [case for case in cases if case.id != id]
            if rng.random() < 0.8:
                cases.insert(rng.choice([0, 1, len(cases)]), Case(id=id, input=rng.random()))
        reads = rng.sample(["find_order", "b", "B", "c/d"], rng.randint(0, 3))
        ignore = {name: [rng.choice("xy")] for name in rng.sample("pq", rng.randint(0, 2))}
        edit_suite(
            "shop.yaml",
            lambda s: s.replace(cases=cases, tools=s.tools.replace(reads=reads, ignore=ignore)),  # noqa: B023
        )
        suite = load_suite("shop.yaml")
        assert list(suite.cases) == cases
        assert (sorted(suite.tools.reads), suite.tools.ignore) == (sorted(reads), ignore)
        files = [path.name.lower() for path in FOLDER.glob("*.yaml")]
        assert len(set(files)) == len(cases)


def test_an_edit_touches_only_the_files_of_its_cases():
    curate.cases_to_folder("shop.yaml")
    (FOLDER / "by-hand.yaml").write_text("id: mine\ninput: hi\n")
    before = texts()
    do("suite duplicate-case shop.yaml order")
    add("last")
    assert before.items() < texts().items() and ids()[-1] == "mine"


def test_problems_are_placed_in_their_files():
    curate.cases_to_folder("shop.yaml")
    for name, text, words in [
        ("x.yaml", "id: x\ninput: a\nexpect: {contians: a}", r"x.yaml:3:\d+.*contians"),
        ("x.yaml", "id: order\ninput: a", r"x.yaml:1:\d+.*0010-order.yaml, line 2"),
        ("x.yaml", "", "x.yaml"),
        (
            "x.yaml",
            "id: x\n<<<<<<< a\ninput: a\n=======\ninput: b\n>>>>>>> b",
            "x.yaml:2.*conflict",
        ),
        ("tools/x.yaml", "raeds: [a]", r"x.yaml:1:\d+.*raeds"),
        ("more/x.yaml", "id: x", "would never run"),
    ]:
        (file := FOLDER / name).parent.mkdir(exist_ok=True)
        file.write_text(text)
        with pytest.raises(CasewrightError, match=words):
            load_suite("shop.yaml")
        file.unlink()


@pytest.mark.parametrize("written", [0, 1, 2])
@pytest.mark.parametrize("is_killed", [False, True])
def test_an_edit_of_several_files_is_whole_or_not_at_all(written, is_killed, monkeypatch, project):
    curate.cases_to_folder("shop.yaml")
    before, write, count = texts(), rewrites.Rewrite.write, iter(range(9))
    copy = project.with_name(f"{project.name}-killed")

    def failing(rewrite):
        if next(count) == written:
            shutil.copytree(project, copy)
            raise CasewrightError("the disk is full")
        write(rewrite)

    monkeypatch.setattr(rewrites.Rewrite, "write", failing)
    with pytest.raises(CasewrightError, match="full"):
        edit_suite("shop.yaml", lambda s: s.replace(cases=[s.cases[2], Case(id="z", input="z")]))
    if is_killed:
        monkeypatch.chdir(copy)
    if is_killed and written:
        assert ids() == ["invoice", "z"]
    else:
        assert len(ids()) == 3 and texts() == before


def test_the_other_commands_work_on_a_folder(write):
    write(
        "other.yaml",
        "name: other\nagent: branch_bot:answer\nisolation: inline\nexpect: {contains: [ok]}",
    )
    curate.cases_to_folder("shop.yaml")
    do("suite move-case shop.yaml order --to other.yaml")
    assert "# Keep." in Path("other.yaml").read_text()
    do("suite move-case other.yaml order --to shop.yaml")
    assert "# Keep." in (FOLDER / "0040-order.yaml").read_text()
    add("mia.ito@gmail.com")
    do("suite mask shop.yaml")
    assert "mia" not in str(texts())
    do("suite export shop.yaml --save copy.json")
    assert ids("copy.json") == ids()
    version = SuiteStore("store").approve("shop.yaml", approver="qa", allow_unreviewed=True)
    assert version.hash == load_suite("shop.yaml").content_hash()
    do("suite tag shop.yaml order --add b --save shop-cases/copy.yaml", 2)
    workspace = Workspace()
    assert [found.key for found in workspace.suites()] == ["other.yaml", "copy.json", "shop.yaml"]
    (FOLDER / "new.yaml").write_text("id: new\ninput: hi")
    assert workspace.suites()[-1].suite.case("new")
    for id in ("one", "two"):  # As the studio edits: from what it has already parsed.
        add(id)
        assert [case.id for case in workspace.suites()[-1].suite.cases] == ids()
    workspace.close()


def test_a_snapshot_counts_as_used_even_while_a_case_file_is_broken():
    curate.cases_to_folder("shop.yaml")
    for text in ("", "[broken"):
        (FOLDER / "x.yaml").write_text(f"id: x\nsnapshot: {'a' * 64}\n{text}")
        assert hashes_in(Path("shop.yaml")) == {"a" * 64}


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_two_approvals_of_one_number_are_both_kept(style, monkeypatch, capsys):
    curate.cases_to_folder("shop.yaml")
    store, approved = SuiteStore("store"), {}

    def approve(who, time):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", time)
        for parent in (None, "1"):
            add(f"{who}{parent}")
            version = store.approve("shop.yaml", approver=who, parent_version=parent)
            approved[who, version.version] = (
                version,
                Path(f"store/shop/{version.version}.json").read_text(),
            )

    assert merge(lambda: approve("ann", "2000"), lambda: approve("bo", "1000"), check=False)
    git("checkout", f"--conflict={style}", "store")
    do("suite verify --store store", 6)
    assert "store/shop/1.json" in (error := capsys.readouterr().err) and "--resolve" in error
    do("suite versions --store store --resolve --dry-run --keep ours --json")
    assert json.loads(capsys.readouterr().out)["resolved"][0]["kept"]["approved_by"] == "ann"
    conflict = Path("store/shop/2.json").read_text()
    do("suite versions --store store --resolve")
    assert store.verify() and store.references() == [f"shop@{n}" for n in "1234"]
    for old, new in ("13", "24"):
        assert Path(f"store/shop/{old}.json").read_text() == approved["bo", old][1]
        assert store.get(f"shop@{new}").hash == approved["ann", old][0].hash
    assert store.get("shop@4").parent_version == "3"
    Path("store/shop/2.json").write_text(conflict)  # As if it had been cut short.
    do("suite versions --store store --resolve")
    assert store.verify() and len(store.references()) == 4
