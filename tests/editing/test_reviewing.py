"""What is accepted passes, and what is undone comes back whole."""

import shutil
from functools import partial
from importlib.resources import files
from pathlib import Path

import pytest

from casewright import CasewrightError, Trace, load_suite
from casewright.cases.duplicates import find_conflicts
from casewright.cases.edits import remove_cases, update_case
from casewright.checks import CheckRegistry, plan_for, status_of
from casewright.core import Call, TraceTurn, Trial
from casewright.editing.exemptions import exempt_value, exemptable_values
from casewright.editing.reviewing import decide_on, why_it_cannot_pass
from casewright.editing.tool_kinds import effects_in, mark_tool
from casewright.editing.undo import Reversal
from casewright.editing.wider_undo import MoveReversal, mask_reversibly
from casewright.ingest.recorded_replies import recorded_replies
from casewright.suites.answers import accept_answer, correct_answer
from casewright.suites.masked_edit import whole_hash
from casewright.suites.move_cases import move_cases
from casewright.suites.transaction import edit_suite


def suite_of(write, *cases, settings=""):
    return write("s.yaml", f"name: s\n{settings}cases:\n" + "".join(f"  - {c}\n" for c in cases))


def correct(path, answer, turn=0):
    seen = whole_hash(load_suite(path).case("c"))
    return correct_answer(path, "c", turn, answer, reviewer="lead", seen=seen)


def status(suite, case, *replies, calls=()):
    turns = [
        TraceTurn(input=turn.input, output=reply, tool_calls=list(calls))
        for turn, reply in zip(case.script, replies, strict=True)
    ]
    return status_of(plan_for(suite, case, CheckRegistry()).score(Trace(turns=turns)))


@pytest.mark.parametrize(
    ("expect", "left"),
    [
        ("{contains: [10 days, refund]}", {"contains": ["refund"]}),
        ("{contains: [10 days], max_turns: 3}", {"max_turns": 3}),
        ("{matches: '^10', number: 10}", {}),
        ("{json_schema: {type: object}, not_contains: [never]}", {"not_contains": ["never"]}),
    ],
)
def test_a_corrected_answer_passes_its_case_and_a_wrong_one_does_not(write, expect, left):
    path = suite_of(write, f"{{id: c, input: When, expect: {expect}}}")
    edit, _ = correct(path, answer := "A refund takes 14 days; ask jo.baker@shop.org.")
    suite = load_suite(path)
    case = suite.case("c")

    assert {name: given for name, given in case.expect.items() if name != "equals"} == left
    assert edit.notes and "jo.baker" not in path.read_text()
    assert status(suite, case, answer) == "passed"
    assert status(suite, case, answer.replace("14", "10")) == "failed"


@pytest.mark.parametrize("answer", ['{"status": "late", "id": 7}', "It is late."])
def test_an_answer_that_was_expected_in_part_passes_when_corrected(write, answer):
    path = suite_of(write, "{id: c, input: When, expect: {equals: {value: sent, path: status}}}")
    suite = correct(path, answer)[0].after
    assert status(suite, suite.case("c"), answer) == "passed"
    assert status(suite, suite.case("c"), answer.replace("late", "sent")) == "failed"


def test_a_case_whose_snapshot_is_lost_can_still_be_looked_at(write):
    path = suite_of(write, f"{{id: c, input: When, snapshot: {'a' * 64}, expect: {{equals: x}}}}")
    suite = load_suite(path)
    assert why_it_cannot_pass(suite, suite.case("c")) is None


def test_a_check_on_the_last_reply_does_not_give_way_to_an_earlier_answer(write):
    turns = "[{input: a, expect: {contains: [old]}}, {input: b}]"
    path = suite_of(write, f"{{id: c, turns: {turns}, expect: {{contains: [label]}}}}")
    case = correct(path, "new")[0].after.case("c")
    assert (case.turns[0].expect, case.expect) == ({"equals": "new"}, {"contains": ["label"]})


@pytest.mark.parametrize(
    ("settings", "expect"),
    [
        ("", "{not_contains: [sorry]}"),
        ("", "{contains: {value: [ten], critical: true}}"),
        ("expect: {contains: [ten]}\n", "{}"),
    ],
)
def test_a_rule_never_gives_way(write, settings, expect):
    path = suite_of(write, f"{{id: c, input: When, expect: {expect}}}", settings=settings)
    before = path.read_text()
    with pytest.raises(CasewrightError, match="breaks the rule"):
        correct(path, "Sorry, no.")
    assert path.read_text() == before


@pytest.mark.parametrize("rest", ["disabled: true", "expect: {equals: No., contains: [days]}"])
def test_a_case_that_cannot_pass_is_not_accepted(write, rest):
    suite = load_suite(suite_of(write, f"{{id: c, input: When, {rest}}}"))
    with pytest.raises(CasewrightError, match=r"good answer|own check"):
        decide_on(suite, "c", "accepted", reviewer="lead")


def test_rejecting_one_side_settles_a_conflict(write):
    cases = (f"{{id: {id}, input: When, expect: {{equals: {id}}}}}" for id in "ab")
    suite = load_suite(suite_of(write, *cases))
    assert find_conflicts(suite)
    assert not find_conflicts(decide_on(suite, "a", "rejected", reviewer="lead", notes="Old"))


def test_undo_restores_all_of_an_edit_and_keeps_later_ones(write):
    path = suite_of(write, *(f"{{id: {id}, input: {id}, expect: {{equals: x}}}}" for id in "abcd"))
    before = load_suite(path)

    def change(suite):
        return mark_tool(
            update_case(remove_cases(suite, ["a", "c"]), "b", {"title": "B"}), "t", "read"
        )

    reversal = Reversal.of(edit_suite(path, change))
    edit_suite(path, later := partial(update_case, id="d", changes={"title": "Later"}))
    reversal.apply()
    assert load_suite(path).to_data() == later(before).to_data()

    reversal = Reversal.of(edit_suite(path, change))
    edit_suite(path, partial(update_case, id="b", changes={"domain": "later"}))
    with pytest.raises(CasewrightError, match="changed again"):
        reversal.apply()


def test_one_value_is_exempted_and_the_others_stay_masked(write):
    path = suite_of(write, "{id: c, input: Who, expect: {replied: true}}")
    edit, _ = correct(path, "Ask jo@shop.org, not ana.k@mail.org. Card 4111 1111 1111 1111.")
    assert set(exemptable_values(edit.after, edit.unmasked)) == {"jo@shop.org", "ana.k@mail.org"}
    exempt_value(path, edit.unmasked, "jo@shop.org", seen=whole_hash(edit.after.case("c")))

    assert load_suite(path).case("c").expect["equals"].startswith("Ask jo@shop.org, not [EMAIL")
    assert "ana.k" not in path.read_text() and "4111" not in path.read_text()


@pytest.fixture
def traced(project, cli):
    demo = files("casewright.scaffold") / "templates" / "demo"
    shutil.copytree(demo, project, dirs_exist_ok=True)
    cli("suite", "from-traces", "inputs/chats.jsonl", "--save", "traced.yaml")
    return Path("traced.yaml")


def test_the_replies_of_a_trace_are_kept_for_review_masked_and_outside_the_suite(traced):
    cases = load_suite(traced).cases
    replies = [recorded_replies(case) for case in cases]
    assert list(map(len, replies)) == [len(case.script) for case in cases]
    assert replies[0][0] not in traced.read_text()
    assert "tea@example.com" not in str(replies)


def test_a_case_passes_on_its_recording_whichever_kind_its_tool_is_given(traced):
    first = load_suite(traced)
    case = next(case for case in first.cases if effects_in(case.expect))
    write = effects_in(case.expect)[0]["tool"]
    calls = [
        Call(name=c.tool, args=c.args, result=c.result) for c in case.snapshot.load().own_calls
    ]

    for tool, kind in ((write, "read"), (write, "write"), (calls[0].name, "write")):
        suite = edit_suite(traced, partial(mark_tool, tool=tool, kind=kind)).after
        now, replies = suite.case(case.id), ["Done."] * len(case.script)
        assert (tool in [effect["tool"] for effect in effects_in(now.expect)]) == (kind == "write")
        last = Trace(turns=[TraceTurn(input=now.script[0].input, output="Done.", tool_calls=calls)])
        assert status_of(plan_for(suite, now, CheckRegistry()).score(last)) == "passed"
        assert status(suite, now, *replies) == "failed", "an agent that does nothing"


def test_an_answer_that_a_judge_failed_is_refused_and_an_untried_one_says_so(write):
    path = suite_of(write, "{id: c, input: Hi, expect: {assertions: [It apologises]}}")
    suite = load_suite(path)
    case = suite.case("c")

    def accept(verdict):
        hashes = {"case_hash": suite.case_hash(case), "input_hash": suite.input_hash(case)}
        checks = [{"name": "assertions", "status": verdict}]
        trial = Trial.from_data({"case": "c", "status": verdict, "checks": checks} | hashes)
        trial = trial.replace(trace=Trace(turns=[TraceTurn(input="Hi", output="No")]))
        return accept_answer(path, "c", trial, 0, seen=whole_hash(case))[0]

    with pytest.raises(CasewrightError, match="the judge failed this answer"):
        accept("failed")
    assert not accept("passed").notes
    assert "No judge has tried" in correct(path, "Go away")[0].notes[0]


def test_undoing_a_move_takes_back_what_was_copied_unless_the_case_was_edited(traced, write):
    traced.write_text(traced.read_text().replace("cases:", "expect: {max_turns: 9}\ncases:", 1))
    other = write("elsewhere/other.yaml", "name: other\ncases:\n  - {id: a, input: Hi}\n")
    before, ids = (traced.read_text(), other.read_text()), ["trace-chat-1", "trace-chat-3"]
    MoveReversal.of(move_cases(traced, ids, other, allow_loss=True)).apply()
    assert (traced.read_text(), other.read_text()) == before
    assert all(case.snapshot.load() for case in load_suite(traced).cases)

    reversal = MoveReversal.of(move_cases(traced, ids, other, allow_loss=True))
    edit_suite(other, partial(update_case, id=ids[0], changes={"title": "Mine"}))
    with pytest.raises(CasewrightError, match="changed again"):
        reversal.apply()
    assert len(load_suite(other).cases) == 3


def test_undoing_a_masking_brings_back_the_snapshots_that_it_deleted(traced, cli):
    cli("suite", "from-traces", "inputs/chats.jsonl", "--save", "raw/raw.yaml", "--no-mask")
    path = Path("raw/raw.yaml")
    before = [(case.to_data(), case.snapshot.load()) for case in load_suite(path).cases]
    masking, reversal = mask_reversibly(path)
    assert masking.edit.before.cases[0].snapshot != masking.edit.after.cases[0].snapshot
    reversal.apply()
    assert [(case.to_data(), case.snapshot.load()) for case in load_suite(path).cases] == before
