"""No edit lets a failure go unnoticed unless it was asked to."""

import pytest

from casewright import Case, CasewrightError, Suite, edit_suite, load_suite, run_suite, save_suite
from casewright.cases import edits
from casewright.cli.main import dispatch
from casewright.core import Snapshot
from casewright.core.tolerance import PassRule, Quarantine
from casewright.curate import Destination, vary_case
from casewright.ingest.import_file import import_file
from casewright.suites.move_cases import move_cases

CRITICAL = {"value": ["x"], "case_sensitive": True, "critical": True}
REFUND = Snapshot(calls=[{"tool": "refund", "args": {"why": "broken"}, "result": "ok"}])


def saved(name, *cases, **settings):
    cases = [{"id": f"{name}{n}", "input": "hi"} | case for n, case in enumerate(cases)]
    save_suite(Suite(name=name, cases=cases, **settings), f"{name}.yaml")


@pytest.mark.parametrize(
    "change",
    [
        {"disabled": True},
        {"quarantine": Quarantine(reason="flaky", until="2999-01-01")},
        {"pass_rule": PassRule(passes=1, of=3)},
        {"expect": {}},
        {"expect": {"contains": {"value": ["x"], "case_sensitive": True}}},
        {"without": ["no_error"]},
        {"id": "other", "input": "bye"},
    ],
)
def test_an_edit_that_may_not_weaken_is_refused(change):
    def changed(suite):
        return suite.replace(cases=[suite.cases[0].replace(**change)])

    saved("s", {"expect": {"contains": CRITICAL}}, expect={"no_error": True})
    before = load_suite("s.yaml")
    with pytest.raises(CasewrightError, match="case 's0': it would"):
        edit_suite("s.yaml", changed, may_weaken=False)
    assert load_suite("s.yaml") == before
    edit_suite("s.yaml", changed)


def test_a_new_value_keeps_the_options_of_its_check():
    suite = Suite(name="s", cases=[Case(id="a", input="hi", expect={"contains": CRITICAL})])

    def after(value, **how):
        return edits.update_case(suite, "a", {"expect.contains": value}, **how).cases[0].expect

    assert after(["y"]) == {"contains": CRITICAL | {"value": ["y"]}}
    assert after({"value": "y"}) == {"contains": {"value": "y"}}
    assert after("y", unset="expect.contains") == {"contains": "y"}


@pytest.mark.parametrize(
    "command",
    [
        "update-case s.yaml s0 --set expect.not_contains=b",
        "add-case s.yaml --id new --input hi --set expect.not_contains=b",
        "import t.yaml --into s.yaml",
        "move-case t.yaml t0 --to s.yaml",
    ],
)
def test_a_cases_own_prohibition_adds_to_the_suites(command):
    saved("s", {}, expect={"not_contains": "a"})
    saved("t", {"expect": {"not_contains": "b"}})
    assert dispatch(["suite", *command.split()]) == 0
    for reply, status in (("a", "failed"), ("b", "failed"), ("c", "passed")):
        report = run_suite("s.yaml", agent=lambda _, reply=reply: reply, run_history=False)
        assert report.trials[-1].status == status


def test_a_moved_case_takes_its_tool_and_masking_rules():
    tools = {"reads": ["find"], "writes": ["refund"], "ignore": {"refund": ["why"], "mail": ["x"]}}
    masking = {"patterns": {"member": r"M-\d{6}"}}
    saved("s", {"snapshot": REFUND, "expect": {"no_pii": True}}, tools=tools, masking=masking)
    saved("t")
    move_cases("s.yaml", "s0", "t.yaml")
    settings = load_suite("t.yaml").settings()
    assert settings["tools"] == tools | {"ignore": {"refund": ["why"]}}
    assert settings["masking"] == masking


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"repetitions": 5}, {}),
        ({"timeout_s": 5}, {}),
        ({}, {"tools": {"ignore": {"refund": ["why"]}}}),
        ({"tools": {"ignore": {"refund": ["why"]}}}, {}),
        ({}, {"tools": {"by_order": ["refund"]}}),
        ({}, {"tools": {"live": ["refund"]}}),
        ({}, {"tools": {"mode": "live"}}),
        ({"tools": {"writes": ["refund"]}}, {"tools": {"reads": ["refund"]}}),
        ({}, {"masking": {"allow": ["bo@shop.test"]}}),
    ],
)
def test_a_move_between_suites_that_disagree_must_be_asked_for(ours, theirs):
    case = {"snapshot": REFUND, "expect": {"no_pii": True}}
    saved("s", case, **ours)
    saved("t", case, **theirs)
    rules = load_suite("t.yaml").tools.ignore
    with pytest.raises(CasewrightError, match="allow_loss=True"):
        move_cases("s.yaml", "s0", "t.yaml")
    move_cases("s.yaml", "s0", "t.yaml", allow_loss=True)
    assert load_suite("t.yaml").tools.ignore == rules


def test_an_imported_suite_keeps_its_rules():
    masking = {"patterns": {"member": r"M-\d{6}"}}
    saved("s", {"input": "I am M-123456"}, repetitions=3, masking=masking)
    saved("t")
    import_file("s.yaml", Destination(save="new.yaml"))
    new = load_suite("new.yaml")
    assert (new.repetitions, new.cases[0].input) == (3, "I am [MEMBER]")
    with pytest.raises(CasewrightError, match="`repetitions` is 1"):
        import_file("s.yaml", Destination(into="t.yaml"))


def test_a_variant_keeps_ids_choices_and_the_values_of_effects():
    effects = [{"tool": "book", "args": {"city": "Oslo"}}]
    asked = {"text": "Book B204 to Oslo", "cabin": "ECONOMY"}
    variant = vary_case(Case(id="a", input=asked, expect={"effects": effects}), "lowercase")
    assert variant.input == asked | {"text": "book B204 to Oslo"}


def test_reviewing_all_overrules_no_reviewer():
    decided = [{"review": {"status": status, "by": "ana"}} for status in ("accepted", "rejected")]
    saved("s", *decided, {"review": {"status": "needs_review"}}, {})
    before = load_suite("s.yaml").cases
    for status, reviewers in (("accepted", ["bo", None]), ("needs_review", ["bo", "bo"])):
        dispatch(["suite", "review", "s.yaml", "--all", "--reviewer", "bo", "--status", status])
        cases = load_suite("s.yaml").cases
        assert cases[:2] == before[:2]
        assert [case.review and case.review.by for case in cases[2:]] == reviewers
