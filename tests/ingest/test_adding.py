import pytest
from ingest.making import call, files_in, trace

from casewright.core import Case
from casewright.errors import CasewrightError
from casewright.ingest import add_cases as adding
from casewright.ingest.add_cases import Destination, add_cases
from casewright.ingest.trace_case import case_from_run
from casewright.storage.suite_files import suite_text
from casewright.suites.load import check_suite, load_suite
from casewright.suites.mask import mask_file
from casewright.suites.versions import SuiteStore

EMAIL = "ana.berg@posteo.de"


def plain(id="a", input="Hi"):
    return Case(id=id, input=input, expect={"contains": ["hello"]})


def recorded(id="r", question=f"I am {EMAIL}"):
    return case_from_run(trace(id, call("find", args={"who": EMAIL, "n": id}), input=question))


@pytest.mark.parametrize("name", ["new/support.yaml", "new/support.json"])
def test_a_new_suite_is_masked_and_written_as_any_other(project, name):
    cases = [plain(input="two\nlines\u2028 []"), recorded()]
    added = add_cases(cases, Destination(save=name, version="1.10", agent="bot:run"))
    suite = check_suite(name)
    assert (suite.name, suite.version, suite.agent) == ("support", "1.10", "bot:run")
    assert added.added == ["a", "trace-r"] and added.masked["email"] == 2
    assert (project / name).read_bytes().decode() == suite_text(suite, project / name)
    assert not any(EMAIL.encode() in content for content in files_in(project).values())


def test_another_file_is_not_replaced_unless_forced(project):
    add_cases([plain()], Destination(save="s.yaml"))
    before = files_in(project)
    assert add_cases([plain()], Destination(save="s.yaml")).already_there == ["a"]
    for cases in ([plain("b")], [plain(), recorded()]):
        with pytest.raises(CasewrightError, match=r"into=.*force=True"):
            add_cases(cases, Destination(save="s.yaml"))
    assert files_in(project) == before
    add_cases([plain("b")], Destination(save="s.yaml", force=True))
    assert [case.id for case in load_suite("s.yaml").cases] == ["b"]


def test_adding_keeps_comments_and_adding_again_changes_nothing(project, write):
    path = write("s.yaml", "name: s  # ours\ncases:\n  # first\n  - {id: z, input: Yo}\n")
    add_cases([plain(), recorded()], Destination(into=path))
    assert "# ours" in path.read_text() and "# first" in path.read_text()
    before = files_in(project)
    again = add_cases([plain(), recorded()], Destination(into=path, salt="another key"))
    assert (again.added, again.already_there) == ([], ["a", "trace-r"])
    assert files_in(project) == before


def test_a_reviewers_edit_wins_over_the_trace(project):
    add_cases([recorded()], Destination(save="s.yaml"))
    path = project / "s.yaml"
    path.write_text(path.read_text().replace("[find]", "[verify]"))
    assert add_cases([recorded()], Destination(into=path)).already_there == ["trace-r"]
    assert load_suite(path).cases[0].expect["looked_up"] == ["verify"]


@pytest.mark.parametrize(
    "clash",
    [
        [plain(input="Other")],
        [plain().replace(expect={"contains": ["bye"]})],
        [recorded(question="Another log's run r")],
        [plain("b"), plain("b", "Other")],
    ],
)
def test_one_id_for_two_cases_is_an_error_and_nothing_is_written(project, clash):
    add_cases([plain(), recorded()], Destination(save="s.yaml"))
    before = files_in(project)
    with pytest.raises(CasewrightError, match="this id"):
        add_cases([recorded("fine"), *clash], Destination(into="s.yaml"))
    assert files_in(project) == before


def test_a_copy_in_another_folder_carries_old_and_new_snapshots(project):
    add_cases([recorded()], Destination(save="a/s.yaml"))
    before = files_in(project / "a")
    copy = Destination(into="a/s.yaml", save="b/s.yaml", version="2")
    add_cases([recorded("new")], copy)
    assert (len(check_suite("b/s.yaml").cases), load_suite("b/s.yaml").version) == (2, "2")
    assert files_in(project / "a") == before
    add_cases([recorded("new")], copy)
    with pytest.raises(CasewrightError, match="force=True"):
        add_cases([recorded("other")], copy)


def test_a_dry_run_or_an_interruption_leaves_nothing(project):
    def interrupted():
        yield recorded()
        raise KeyboardInterrupt

    added = add_cases([recorded()], Destination(save="new/s.yaml", dry_run=True))
    assert "+  - id: trace-r\n" in added.diff and EMAIL not in added.diff
    with pytest.raises(KeyboardInterrupt):
        add_cases(interrupted(), Destination(save="new/s.yaml"))
    assert {path.name for path in project.iterdir()} <= {".casewright"}


@pytest.mark.parametrize("where", [{"save": "new.yaml"}, {"into": "s.yaml"}])
def test_a_suite_too_large_to_open_is_not_written(project, monkeypatch, where):
    add_cases([plain()], Destination(save="s.yaml"))
    before = files_in(project)
    monkeypatch.setattr(adding, "MAX_DOCUMENT_BYTES", 2000)
    with pytest.raises(CasewrightError, match="could not be opened"):
        add_cases((recorded(f"r{n}") for n in range(20)), Destination(**where))
    assert files_in(project) == before


def test_cases_that_check_nothing_are_named():
    cases = [plain(), Case(id="b", input="Hi"), Case(id="c", input="Hi", disabled=True)]
    assert add_cases(cases, Destination(save="s.yaml")).unchecked == ["b"]


@pytest.mark.parametrize(
    ("cases", "where", "cause"),
    [
        ([plain()], {}, "save="),
        ([], {"save": "s.yaml"}, "no cases"),
        ([plain()], {"save": "s.csv"}, r"\.yaml or \.json"),
        ([plain()], {"save": "s.yaml", "agent": "bot"}, "agent"),
        ([plain()], {"into": "nowhere/s.yaml"}, "no such file"),
        ([plain().replace(expect={"contians": "x"})], {"save": "s.yaml"}, "mean 'contains'"),
    ],
)
def test_mistakes(project, cases, where, cause):
    with pytest.raises(CasewrightError, match=cause):
        add_cases(cases, Destination(**where))
    assert files_in(project) == {}


def test_cases_that_test_for_a_leak_keep_something_to_leak():
    cases = [
        Case(id="check", input=EMAIL, expect={"no_pii": True}),
        Case(id="words", turns=[{"input": EMAIL, "expect": {"assertions": "Never repeats it"}}]),
        Case(id="kept", input=EMAIL, expect={"no_pii": True}, allow_pii=True),
        Case(id="clean", input="Hi", expect={"no_pii": True}),
        plain(input=EMAIL),
    ]
    add_cases(cases, Destination(save="s.yaml"))
    add_cases(cases, Destination(save="raw.yaml", mask=False))
    with pytest.raises(CasewrightError, match="'check': once masked, `no_pii`"):
        add_cases(cases, Destination(save="t.yaml", strategy="redact"))
    with pytest.raises(CasewrightError, match="'words': once masked, `assertions`"):
        mask_file("raw.yaml", strategy="hash")
    mask_file("raw.yaml")
    for path in ("s.yaml", "raw.yaml"):
        assert [case.id for case in load_suite(path).cases if case.lookalikes] == ["check", "words"]


def test_cases_that_now_expect_a_placeholder_are_named():
    expect = {"equals": f"Write to {EMAIL}"}
    cases = [plain().replace(expect=expect), plain("b", input=EMAIL).replace(expect=expect)]
    assert add_cases(cases, Destination(save="s.yaml")).masked_checks == ["b"]


def test_force_does_not_replace_an_approved_version(project):
    add_cases([plain()], Destination(save="s.yaml"))
    SuiteStore("store").approve("s.yaml", approver="qa")
    with pytest.raises(CasewrightError, match="approved version"):
        add_cases([plain("b")], Destination(save="store/s/1.json", force=True))
