"""Two people's edits of one conversation."""

import copy

from hypothesis import given, settings
from hypothesis import strategies as st

from casewright import Case, Suite
from casewright.editing.concurrent_edits import changes_in, merge_cases, with_edit
from casewright.suites.answers import expected_answer

EDITS = st.lists(
    st.tuples(st.sampled_from(["add", "delete", "answer", "ask", "reword"]), st.integers(0, 9)),
    max_size=4,
)


def written(pairs, on_case=False):
    """A case's data in the spelling that the editor gives it."""
    turns = [{"input": q, "expect": {"equals": a}} for q, a in pairs]
    if len(turns) == 1:
        return {"id": "c"} | turns[0]
    return {"id": "c", "turns": turns} | ({"expect": turns[-1].pop("expect")} if on_case else {})


def pairs_in(data):
    case = Case.from_data(data)
    return [(t.input, expected_answer(case, n).value) for n, t in enumerate(case.script)]


def edited(pairs, edits, who):
    pairs = list(pairs)
    for number, (edit, place) in enumerate(edits):
        at, new = place % len(pairs), f"{who}{number}"
        question, answer = pairs[at]
        if edit == "add":
            pairs.insert(place % (len(pairs) + 1), (f"about {new}", new))
        elif edit == "delete" and len(pairs) > 1:
            del pairs[at]
        elif edit == "answer":
            pairs[at] = question, new
        elif edit == "ask":
            pairs[at] = f"about {new}", answer
        elif edit == "reword" and not question.endswith("please"):
            pairs[at] = f"{question} please", answer
    return pairs


@settings(max_examples=250, derandomize=True, deadline=None)
@given(st.integers(1, 4), EDITS, EDITS, st.tuples(st.booleans(), st.booleans(), st.booleans()))
def test_an_answer_follows_its_question_and_nothing_goes_unannounced(size, own, other, spelling):
    base = [(f"about q{n}", f"a{n}") for n in range(size)]
    mine, theirs = edited(base, own, "m"), edited(base, other, "t")
    three = list(map(written, (base, mine, theirs), spelling))
    untouched = copy.deepcopy(three)
    data, clashes = merge_cases(*three)
    merged = pairs_in(data) if data.keys() & {"input", "turns"} else []

    def topics(pairs):
        return {(question.removesuffix(" please"), answer) for question, answer in pairs}

    assert three == untouched
    assert topics(merged) <= topics(mine) | topics(theirs), "an answer under another question"
    assert topics(mine) - topics(base) <= topics(merged), "my edit is lost"
    assert len({question for question, _ in topics(merged)}) == len(merged), "a turn is there twice"
    if not clashes:
        assert topics(theirs) - topics(base) <= topics(merged), "their edit is lost"
        assert not topics(merged) & (topics(base) - (topics(mine) & topics(theirs)))


def test_a_turn_that_was_added_meanwhile_stays():
    base = [("Hi", "a"), ("Where is it?", "b")]
    for theirs in ([*base, ("Thanks", "c")], [("Thanks", "c"), *base]):
        merge = merge_cases(written(base), written([("Hi", "new"), base[1]]), written(theirs))
        assert pairs_in(merge.data) == [(q, "new" if q == "Hi" else a) for q, a in theirs]
        assert not merge.clashes


def test_the_same_question_twice_is_told_apart_by_its_place():
    base = [("Refund?", "a"), ("yes", "ok"), ("And B2?", "b"), ("yes", "ok")]
    mine, theirs = [*base[:3], ("yes", "done")], [("Hi", "c"), *base]
    merged = merge_cases(*map(written, (base, mine, theirs))).data
    assert pairs_in(merged) == [("Hi", "c"), *mine]


def test_a_case_of_one_question_that_grows_keeps_my_answer_on_that_question():
    base, mine = written([("Hi", "a")]), written([("Hi", "new")])
    theirs = written([("Hi", "a"), ("More", "b")], on_case=True)
    assert pairs_in(merge_cases(base, mine, theirs).data) == [("Hi", "new"), ("More", "b")]
    assert [(c.path, c.kind) for c in changes_in(base, theirs)] == [(("turns", 1), "added")]


def test_an_option_that_was_switched_off_stays_off():
    base = {"id": "c", "input": "x", "expect": {"contains": {"value": ["a"], "critical": True}}}
    suite = Suite(name="s", cases=[Case.from_data(base)])
    after = with_edit(suite, "c", base, base | {"expect": {"contains": ["a"]}})
    assert after.case("c").expect == {"contains": ["a"]}
