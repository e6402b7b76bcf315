"""The pure functions: changing, counting and comparing suites."""

import pytest

from casewright import Case, CasewrightError, Selection, Suite
from casewright.cases import edits
from casewright.cases.diff import diff_suites
from casewright.cases.filter import filter_suite
from casewright.cases.review import review_cases
from casewright.cases.summary import summarize_suite

SUITE = Suite(
    name="s",
    cases=[
        Case(id="a", input=1, tags=["x", "y", "z"], domain="billing", split="test"),
        Case(id="b", turns=[{"input": "hi"}], review={"status": "needs_review", "notes": "why"}),
    ],
)


def test_paths_set_and_unset_values_and_leave_the_original():
    changes = {"turns[0].expect.max_steps": 2, "turns.1.input": "more", "params.a.b": None}
    case = edits.update_case(SUITE, "b", changes, unset=["review", "title"]).case("b")
    turns = [{"input": "hi", "expect": {"max_steps": 2}}, {"input": "more"}]
    assert case.to_data() == {"id": "b", "params": {"a": {"b": None}}, "turns": turns}
    assert edits.update_case(SUITE, "a", unset=["tags.0", "tags.1"]).case("a").tags == ["z"]
    assert SUITE.case("b").turns[0].expect == {}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda s: edits.update_case(s, "a", {"titel": "x"}), "did you mean 'title'"),
        (lambda s: edits.update_case(s, "a", {"id": "z"}), "never changes"),
        (lambda s: edits.update_case(s, "a", {"split": "dev"}), "split"),
        (lambda s: edits.update_case(s, "a", {"input.x": 1}), "single value"),
        (lambda s: edits.update_case(s, "b", {"turns.5.input": 1}), "no item '5'"),
        (lambda s: edits.update_case(s, "a", unset="expect.tools"), "has no"),
        (lambda s: edits.add_case(s, Case(id="a", input=1)), "already has"),
        (lambda s: edits.duplicate_case(s, "a", "b"), "already has"),
        (lambda s: edits.remove_cases(s, ["a", "p", "q"]), "(?s)'p'.*'q'"),
        (lambda s: edits.tag_cases(s, add="x", remove="x"), "both"),
        (lambda s: edits.tag_cases(s, add=" "), "empty"),
        (lambda s: review_cases(s, "a", status="ok", reviewer="me"), "accepted"),
        (lambda s: review_cases(s, "a", status="accepted", reviewer=" "), "empty"),
        (lambda s: filter_suite(s, Selection(tags="x", exclude_tags="y")), "no case matches"),
    ],
)
def test_mistakes_are_refused(edit, message):
    with pytest.raises(CasewrightError, match=message):
        edit(SUITE)


def test_no_ids_are_no_cases():
    assert edits.remove_cases(SUITE, []) == SUITE
    assert edits.tag_cases(SUITE, [], add="new") == SUITE
    assert review_cases(SUITE, [], status="accepted", reviewer="me") == SUITE


def test_tags_review_and_copies():
    tagged = edits.tag_cases(SUITE, add=["x", "n", "n"], remove="y", domain="")
    assert [(c.tags, c.domain) for c in tagged.cases] == [
        (["x", "z", "n"], None),
        (["x", "n"], None),
    ]
    review = review_cases(SUITE, "b", status="rejected", reviewer="me").case("b").review
    assert (review.status, review.by, review.notes) == ("rejected", "me", "why")
    twice = edits.duplicate_case(edits.duplicate_case(SUITE, "a"), "a")
    assert [case.id for case in twice.cases] == ["a", "a-copy-2", "a-copy", "b"]


def test_summary():
    summary = summarize_suite(edits.disable_cases(SUITE, "a"))
    assert (summary.total_cases, summary.disabled_cases) == (2, 1)
    assert summary.by_split == {"test": 1, "unassigned": 1}
    assert summary.by_source == {"authored": 2}
    assert summary.by_review_status == {"accepted": 1, "needs_review": 1}


def test_a_diff_names_each_value():
    new = edits.update_case(SUITE, "a", {"input": True, "expect.equals": None}, unset="domain")
    new = edits.update_case(new, "b", {"turns.0.expect.max_steps": 2}).replace(repetitions=3)
    diff = diff_suites(SUITE, edits.duplicate_case(new, "a"))
    found = [(c.field, c.kind, c.old, c.new) for cs in diff.changed.values() for c in cs]
    assert found == [
        ("domain", "removed", "billing", None),
        ("input", "changed", 1, True),
        ("expect.equals", "added", None, None),
        ("turns[0].expect.max_steps", "added", None, 2),
    ]
    assert (diff.added, diff.removed, diff.unchanged) == (["a-copy"], [], 0)
    assert [change.field for change in diff.settings] == ["repetitions"]
    assert diff_suites(SUITE, SUITE.replace(cases=SUITE.cases[::-1])).unchanged == 2


def test_a_new_case_may_be_a_map_as_in_a_suite():
    assert edits.add_case(SUITE, {"id": "c", "input": 3}).case("c") == Case(id="c", input=3)
