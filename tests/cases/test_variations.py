import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright import Case, CasewrightError, Suite, load_suite, save_suite
from casewright.cases.duplicates import find_conflicts, find_duplicates
from casewright.cases.variations import generate_variations, vary_case
from casewright.core import RecordedCall, Snapshot

KINDS = ("lowercase", "uppercase", "whitespace", "punctuation", "typo", "prefix")
TEXT = "Where is my Parcel, please?"
CASE = Case(id="a", input=TEXT, expect={"contains": "ships"})


def varied(input, kind, seed=0, **fields):
    variant = vary_case(Case(id="a", input=input, **fields), kind, seed=seed)
    return variant and variant.input


def test_each_kind():
    assert varied(TEXT, "lowercase") == "where is my parcel, please?"
    assert varied(TEXT, "uppercase") == "WHERE IS MY PARCEL, PLEASE?"
    assert varied(TEXT, "whitespace") == "  Where  is  my  Parcel,  please?  "
    assert varied(TEXT, "punctuation") == "Where is my Parcel please"
    assert varied(TEXT, "prefix").endswith(f" {TEXT}")
    typo = varied(TEXT, "typo")
    first, second = (n for n in range(len(TEXT)) if typo[n] != TEXT[n])
    assert (second, sorted(typo)) == (first + 1, sorted(TEXT))


@pytest.mark.parametrize(
    ("input", "kind"),
    [("hi", "lowercase"), ("a b", "typo"), ("?", "punctuation"), (7, "prefix"), (None, "typo")],
)
def test_no_change_makes_no_variant(input, kind):
    assert varied(input, kind) is None


def test_what_a_variant_inherits():
    review = {"status": "accepted", "by": "ana", "notes": "fine"}
    fields = {"title": "Parcel", "tags": ["smoke"], "split": "test", "params": {"n": "Ana"}}
    variant = vary_case(Case(**CASE.to_data(), **fields, review=review), "uppercase", seed=7)
    assert variant.to_data() == CASE.to_data() | fields | {
        "id": "a--uppercase",
        "title": "Parcel (uppercase)",
        "input": TEXT.upper(),
        "tags": ["smoke", "synthetic", "variation:uppercase"],
        "source": {"kind": "synthetic", "parent_case_id": "a", "variation": "uppercase", "seed": 7},
        "review": {"status": "needs_review"},
    }


def test_structured_inputs_and_turns():
    input = {"q": ["Hi", 1], "role": "user", "mail": "[SENSITIVE_FIELD]"}
    assert varied(input, "uppercase") == input | {"q": ["HI", 1]}
    assert varied(input, "prefix")["mail"] == "[SENSITIVE_FIELD]"
    case = Case(id="a", turns=[{"input": "One", "expect": {"equals": "Yes"}}, {"input": "Two"}])
    assert vary_case(case, "lowercase").to_data()["turns"] == [
        {"input": "one", "expect": {"equals": "Yes"}},
        {"input": "two"},
    ]
    assert [turn.input == "Two" for turn in vary_case(case, "prefix").turns] == [False, True]


FIXED = ["[EMAIL]", "[EMAIL:3f2a9c1e]", "Mara Quill", "New York", "Kettle", "1,200.50", "10:30"]
FIXED += ["https://shop.test/Help?topic=Returns", "Ana.Lopez@shop.test"]


@given(st.permutations([*FIXED, "Some", "words,", "here!"]), st.sampled_from(KINDS), st.integers())
def test_masked_and_looked_up_values_stay(words, kind, seed):
    snapshot = Snapshot(calls=[RecordedCall(tool="stores", args={"where": {"city": "new york"}})])
    expect = {"tool_args": {"find": {"item": "Kettle"}}}
    fields = {"lookalikes": ["Mara Quill"], "snapshot": snapshot, "expect": expect}
    text = varied(" ".join(words), kind, seed, **fields)
    assert all(value in text for value in FIXED)


def test_a_looked_up_value_is_a_whole_word_or_the_whole_input():
    assert (
        varied("in invoice", "uppercase", expect={"tool_args": {"f": {"x": "in"}}}) == "in INVOICE"
    )
    suite = Suite(name="s", expect={"tool_args": {"search": {"q": TEXT}}}, cases=[CASE])
    assert generate_variations(suite) == suite


@given(st.lists(st.text(max_size=20), max_size=4), st.integers(1, 7), st.integers())
def test_variants_are_capped_seeded_and_added_once(texts, per_case, seed):
    suite = Suite(name="s", cases=[Case(id=str(n), input=text) for n, text in enumerate(texts)])
    once = generate_variations(suite, per_case=per_case, seed=seed)
    assert once == generate_variations(suite, per_case=per_case, seed=seed)
    assert once == generate_variations(once, per_case=per_case, seed=seed)
    assert once.cases[: len(texts)] == suite.cases
    assert all(n <= per_case + 1 for n in Counter(case.lineage for case in once.cases).values())
    assert len({(case.lineage, case.input) for case in once.cases}) == len(once.cases)


def test_the_cap_counts_earlier_variants():
    suite = generate_variations(Suite(name="s", cases=[CASE]), kinds=["typo"])
    assert [case.id for case in suite.cases] == ["a", "a--typo"]
    assert len(generate_variations(suite, seed=1).cases) == 3
    every = generate_variations(suite, per_case=9)
    assert len(every.cases) == 7
    assert find_duplicates(every).groups == find_conflicts(every) == []


def test_disabled_and_rejected_cases_get_none_and_a_taken_id_is_not_reused():
    cases = [
        Case(id="a", input=TEXT, disabled=True),
        Case(id="b", input=TEXT, review={"status": "rejected"}),
        Case(id="c", input=TEXT),
        Case(id="c--typo", input="Hi"),
    ]
    assert generate_variations(Suite(name="s", cases=cases), kinds=["typo"]).cases == cases


def test_bad_options():
    with pytest.raises(CasewrightError, match="did you mean 'typo'"):
        generate_variations(Suite(name="s"), kinds=["typos"])
    with pytest.raises(CasewrightError, match="at least 1"):
        generate_variations(Suite(name="s"), per_case=0)


def test_the_command(cli):
    save_suite(Suite(name="s", cases=[CASE]), "s.yaml")
    flags = "--per-case", 2, "--kind", "typo", "--kind", "prefix", "--seed", 7
    result = cli("suite", "vary", "s.yaml", *flags, "--save", "t.yaml", "--json")
    assert sorted(json.loads(result.stdout)["added"]) == ["a--prefix", "a--typo"]
    expected = generate_variations(load_suite("s.yaml"), kinds=["typo", "prefix"], seed=7)
    assert load_suite("t.yaml") == expected
    assert "added 0 variants" in cli("suite", "vary", "t.yaml", *flags).stdout
