import csv
import json
import subprocess
import sys
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic_core import to_json

from casewright import Case, CasewrightError, Suite, load_suite, save_suite
from casewright.cases.duplicates import drop_duplicates, find_conflicts, find_duplicates
from casewright.cases.normalize import normalise
from casewright.core.packed import Codec, Items, ItemStore
from casewright.suites.versions import SuiteStore

LONG = "please tell me when the parcel that I ordered from you last week will finally arrive"
SNAPSHOT = "a" * 64


def suite_of(*cases, **settings):
    """Cases named a, b, c..., each given as its input or its fields."""
    fields = [{"input": case} if isinstance(case, str) else case for case in cases]
    cases = [Case(**{"id": chr(97 + n)} | case) for n, case in enumerate(fields)]
    return Suite(name="s", cases=cases, **settings)


def asks(text="Hi", **expect):
    return {"input": text, "expect": expect}


def variant(parent, text, **expect):
    source = {"kind": "synthetic", "parent_case_id": parent}
    return asks(text, **expect) | {"id": f"{parent}--v", "source": source}


def groups(suite, **options):
    return [(g.kind, g.case_ids) for g in find_duplicates(suite, **options).groups]


def left(suite, **options):
    return [case.id for case in drop_duplicates(suite, find_duplicates(suite, **options)).cases]


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("I forgot my password, please reset it!", " i forgot my\tpassword please\nreset it"),
        ("Grüße, wie geht’s?", "GRU\u0308SSE wie geht's"),
        ("What is 2+2?", "what is 2 + 2"),
        ("a top-up (today)", "A top up - today..."),
        ("Order 5521.", "order 5521"),
        ("你好。", "你好"),
        ({"q": "Hi!", "n": 1}, {"n": 1, "q": "hi"}),
    ],
)
def test_typing_does_not_count(a, b):
    assert groups(suite_of({"input": a}, {"input": b})) == [("exact", ["a", "b"])]


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("2+2", "2-2"),
        ("2*2", "2/2"),
        ("2-2", "2 2"),
        ("-5", "5"),
        (".5", "5"),
        ("1.5", "1,5"),
        ("$5", "€5"),
        ("5%", "5"),
        ("(2+3)*4", "2+(3*4)"),
        ("a != b", "a = b"),
        ("C++", "C#"),
        ("👍", "👎"),
        ("?", "..."),
        ("कि", "की"),
        ("my [EMAIL]", "my email"),
        ("[EMAIL:3f2a9c1e]", "[EMAIL:0b7d44aa]"),
        ({"n": 1}, {"n": -1}),
    ],
)
def test_meaning_does(a, b):
    suite = suite_of(asks(a, equals="x"), asks(b, equals="y"))
    assert groups(suite) == find_conflicts(suite) == []


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_is_normalised_as_it_is_beside_other_scripts(text):
    assert normalise(f"é {text}")[1:] == normalise(f"e {text}")[1:]


def test_near_duplicates_and_their_similarity():
    suite = suite_of(LONG, "Something else", LONG + " thanks", LONG.upper())
    (group,) = find_duplicates(suite).groups
    assert (group.kind, group.case_ids, group.keep) == ("near", ["a", "c", "d"], "a")
    assert group.similarity == round(31 / 33, 4)
    assert groups(suite, threshold=0.95) == [("exact", ["a", "d"])]
    assert left(suite) == ["a", "b"]


@pytest.mark.parametrize("threshold", [0, -1, 85, float("nan")])
def test_a_threshold_out_of_range(threshold):
    with pytest.raises(CasewrightError, match="above 0 and at most 1"):
        find_duplicates(suite_of("a"), threshold=threshold)


def test_empty_suites_and_inputs():
    assert groups(suite_of()) == []
    assert groups(suite_of("", " ", {"input": None})) == [("exact", ["a", "b"])]


def test_a_conflict_is_never_settled_by_dropping():
    suite = suite_of(asks("Hi", equals="x"), asks("hi!", equals="y"), asks("HI", equals="x"))
    assert find_conflicts(suite) == [["a", "b", "c"]]
    assert find_duplicates(suite).groups[0].conflicting
    assert drop_duplicates(suite) == suite


@pytest.mark.parametrize(
    "other",
    [
        {"params": {"customer": 2}},
        {"now": "2025-06-01"},
        {"snapshot": SNAPSHOT},
        {"history": [{"role": "user", "content": "I am Ana"}]},
    ],
)
def test_another_setting_is_another_test(other):
    assert find_conflicts(suite_of(asks(equals="x"), asks(equals="y") | other)) == []
    assert find_conflicts(suite_of(asks(equals="x") | other, asks(equals="y") | other))
    assert left(suite_of(asks(equals="x"), asks(equals="x") | other)) == ["a", "b"]


def test_inputs_of_another_shape_are_another_test():
    assert find_conflicts(suite_of(asks([1, 2], equals="x"), asks([[1], 2], equals="y"))) == []
    assert find_conflicts(suite_of(asks(1, equals="x"), asks("1", equals="y"))) == []


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({"contains": "a"}, {"contains": {"value": ["A"], "mode": "all"}}),
        ({"contains": ["a", "b"]}, {"contains": ["b", "a"]}),
        ({"tools": ["a", "b"]}, {"tools": ["b", "a"]}),
        ({"tool_order": [["a", "b"], "c"]}, {"tool_order": [["b", "a"], ["c"]]}),
        ({"equals": {"n": 1}}, {"equals": {"n": 1.0}}),
        ({"equals": "a", "max_latency_ms": 5}, {"equals": "a ", "max_latency_ms": 9}),
        ({"equals": "a", "max_cost_usd": 1}, {"equals": "a"}),
        ({"our_own": {"x": 1, "y": 2}}, {"our_own": {"y": 2, "x": 1}}),
    ],
)
def test_spelling_and_budgets_are_no_conflict(a, b):
    suite = suite_of(asks(**a), asks(**b))
    assert (find_conflicts(suite), left(suite)) == ([], ["a"])


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({"tools": ["a"]}, {"tools": ["a", "a"]}),
        ({"tool_order": ["a", "b"]}, {"tool_order": ["b", "a"]}),
        ({"equals": 0}, {"equals": False}),
        ({"equals": "a"}, {"equals": "A"}),
        ({"equals": [1, 2]}, {"equals": [2, 1]}),
        ({"our_own": 1}, {"our_own": 2}),
    ],
)
def test_other_expectations_are(a, b):
    assert find_conflicts(suite_of(asks(**a), asks(**b))) == [["a", "b"]]


def test_the_suites_checks_count():
    shared = {"expect": {"contains": "x"}}
    assert find_conflicts(suite_of("Hi", asks(contains="x"), **shared)) == []
    assert find_conflicts(suite_of("Hi", asks() | {"without": ["contains"]}, **shared))


def test_conversations():
    def talk(*turns):
        return {"turns": list(turns)}

    first = talk(asks("Hi", equals="x"), asks("Bye"))
    assert find_conflicts(suite_of(first, talk(asks("hi"), asks("bye", equals="x"))))
    assert not find_conflicts(suite_of(first, talk(asks("Hi Bye", equals="y"))))
    assert not find_conflicts(
        suite_of(first, talk(asks("Hi"), asks("Bye") | {"new_session": True}))
    )
    assert left(suite_of(first, first)) == ["a"]
    assert left(suite_of(talk(asks(equals="x")), asks(equals="x"))) == ["a"]


def test_a_disabled_case_does_not_conflict():
    suite = suite_of(asks(equals="x"), asks(equals="y") | {"disabled": True})
    assert (find_conflicts(suite), left(suite)) == ([], ["a", "b"])


def test_cases_that_redaction_made_alike_conflict():
    suite = suite_of(asks("Tier of [EMAIL]", equals="gold"), asks("Tier of [EMAIL]", equals="none"))
    assert find_conflicts(suite) == [["a", "b"]]


def test_dropping_keeps_other_checks():
    assert left(suite_of(asks(LONG, equals="x"), asks(LONG + " now", equals="y"))) == ["a", "b"]
    assert left(suite_of(asks(equals="x"), asks(equals="x", max_steps=3))) == ["b"]


@pytest.mark.parametrize(
    "worse",
    [
        {"disabled": True},
        {"review": {"status": "rejected"}},
        {"review": {"status": "needs_review"}},
    ],
)
def test_dropping_keeps_the_case_that_counts(worse):
    suite = suite_of(asks() | worse, asks())
    assert left(suite) == ["b"]
    assert find_duplicates(suite).groups[0].keep == "b"


def test_variants_are_left_out_unless_asked_for():
    suite = suite_of(LONG, variant("a", LONG.upper()), variant("a", "Hi " + LONG) | {"id": "hi"})
    assert groups(suite) == []
    assert groups(suite, include_variants=True) == [("near", ["a", "a--v", "hi"])]
    assert left(suite, include_variants=True) == ["a"]


def test_an_original_stays_for_its_variants():
    assert left(suite_of("Hi", "hi", variant("b", "Hello", equals="x"))) == ["b", "b--v"]
    suite = suite_of("Hi", "hi", variant("a", "HI"), variant("b", "Hello there"))
    assert drop_duplicates(suite) == suite


def test_variants_that_do_not_run_go_with_their_original_and_are_listed():
    suite = suite_of("Hi", "hi", variant("a", "HI"), variant("b", "Hello") | {"disabled": True})
    report = find_duplicates(suite)
    assert (report.duplicate_case_ids, report.dropped_variant_ids) == (["b"], ["b--v"])
    assert left(suite) == ["a", "a--v"]


@pytest.mark.parametrize(
    ("weaker", "stronger"),
    [
        ({"quarantine": {"reason": "flaky", "until": "2999-01-01"}}, {}),
        (asks(contains="x"), asks(contains={"value": "x", "critical": True})),
        (asks(max_steps=9), asks(max_steps=3)),
        (asks(max_steps=3), asks(max_steps={"value": 3, "critical": True})),
    ],
)
def test_dropping_keeps_the_stricter_twin(weaker, stronger):
    assert left(suite_of(asks() | weaker, asks() | stronger)) == ["b"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({}, {"tags": ["smoke"]}),
        ({"domain": "a"}, {"domain": "b"}),
        ({"split": "train"}, {"split": "test"}),
        ({"pass_rule": {"passes": 1, "of": 3}}, {}),
        (asks(max_steps=3, max_tokens=90), asks(max_steps=9, max_tokens=30)),
        (asks(no_error={"tools": False}), asks(no_error=True) | {"tags": ["x"]}),
        (
            asks(max_tokens="+20%") | {"recorded": {"tokens": 90}},
            asks(max_tokens="+20%") | {"recorded": {"tokens": 30}},
        ),
        (asks(f"{LONG} in Oslo"), asks(f"{LONG} in Rome")),
        (asks(LONG), asks(f"{LONG} not")),
    ],
)
def test_twins_both_stay_if_either_could_fail_alone(one, other):
    assert left(suite_of(asks() | one, asks() | other)) == ["a", "b"]


random_cases = st.lists(
    st.fixed_dictionaries(
        {
            "input": st.sampled_from(["hi", "Hi!", "bye", LONG, LONG + " now"]),
            "expect": st.sampled_from([{"equals": "x"}, {"equals": "y"}]),
            "params": st.sampled_from([{}, {}, {"n": 1}]),
            "disabled": st.sampled_from([False, False, True]),
            "source": st.sampled_from([None, None, {"kind": "synthetic", "parent_case_id": "a"}]),
        }
    ),
    max_size=8,
)


@given(random_cases, st.booleans())
def test_dropping_loses_no_test_no_conflict_and_no_original(cases, include_variants):
    def tests(suite):
        enabled = (case for case in suite.cases if not case.disabled)
        return {
            (normalise(c.input)[:3], str(c.params), str(c.expect)) for c in enabled if not c.source
        }

    suite = suite_of(*cases)
    after = drop_duplicates(suite, find_duplicates(suite, include_variants=include_variants))
    assert tests(after) >= tests(suite)
    assert sorted(find_conflicts(after)) == sorted(find_conflicts(suite))
    assert {case.lineage for case in after.cases} <= {case.id for case in after.cases}


@given(random_cases)
def test_groups_and_conflicts_match_their_definition(cases):
    suite = suite_of(*cases)
    linked = {case.id: {case.id} for case in suite.cases}
    for a, b in combinations(suite.cases, 2):
        if a.lineage != b.lineage and normalise(a.input)[:3] == normalise(b.input)[:3]:
            merged = linked[a.id] | linked[b.id]
            linked |= dict.fromkeys(merged, merged)
    found = find_duplicates(suite).groups
    assert {frozenset(g.case_ids) for g in found} == {
        frozenset(ids) for ids in linked.values() if len(ids) > 1
    }
    assert sorted(ids for g in found for ids in g.conflicts) == sorted(find_conflicts(suite))


@given(random_cases, st.booleans(), st.sampled_from(["Hi", {"text": "Hi"}, [LONG], None]))
def test_a_packed_suite_gives_the_same_answers(cases, include_variants, other):
    suite = suite_of(*cases, {"input": other}, {"turns": [{"input": "hi!"}]})
    codec = Codec(lambda case: to_json(case.to_data()), Case.model_validate_json, lambda c: c.id)
    store = ItemStore(codec)
    # Backwards, so that a case's place in the suite is not its number in the store.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("casewright.core.packed.PACK_PAST", 0)
        numbers = [store.add(case) for case in reversed(suite.cases)][::-1]
    packed = suite.replace(cases=Items(store, numbers))
    report = find_duplicates(suite, include_variants=include_variants)
    assert find_duplicates(packed, include_variants=include_variants) == report
    assert find_conflicts(packed) == find_conflicts(suite)
    assert drop_duplicates(packed, report) == drop_duplicates(suite, report)


def test_the_approval_check_does_not_import_numpy():
    code = "import sys, casewright.cases.duplicates; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_published_report_of_agenticlens(data):
    folder = data / "agenticlens/suites"
    with (folder / "inputs/support_cases.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    cases = [asks(r["input"], contains=r["expected_contains"]) | {"id": r["id"]} for r in rows]
    ours = find_duplicates(suite_of(*cases)).to_data()
    theirs = json.loads((folder / "artifacts/duplicate-report.json").read_text())
    assert [{key: g[key] for key in theirs["groups"][0]} for g in ours["groups"]] == theirs[
        "groups"
    ]
    assert ours["duplicate_case_ids"] == theirs["duplicate_case_ids"]


def test_the_command(cli, project):
    cases = (
        asks("Hi", equals="x"),
        asks("hi", equals="x"),
        asks("No", equals=1),
        asks("no", equals=2),
    )
    save_suite(suite_of(*cases), "s.yaml")
    before = (project / "s.yaml").read_text()
    assert "overwrite" in cli("suite", "dedupe", "s.yaml", "--report", "s.yaml", code=2).stderr
    cli("suite", "dedupe", "s.yaml", "--drop", "--dry-run", "--report", "r.json")
    assert (project / "s.yaml").read_text() == before
    assert not (project / "r.json").exists()

    result = cli("suite", "dedupe", "s.yaml", "--threshold", 0.85, "--report", "r.json", "--drop")
    assert "c, d are given the same" in result.stderr
    report = json.loads((project / "r.json").read_text())
    assert [(g["kind"], g["case_ids"], g["conflicting"]) for g in report["groups"]] == [
        ("exact", ["a", "b"], False),
        ("exact", ["c", "d"], True),
    ]
    assert [case.id for case in load_suite("s.yaml").cases] == ["a", "c", "d"]


def test_the_command_reads_a_version(cli):
    save_suite(suite_of(asks(equals="x"), asks(equals="x")), "s.yaml")
    SuiteStore("store").approve("s.yaml", approver="ana")
    result = cli("suite", "dedupe", "s@1", "--store", "store", "--json")
    assert json.loads(result.stdout)["duplicate_case_ids"] == ["b"]
    refused = cli("suite", "dedupe", "s@1", "--store", "store", "--drop", code=2)
    assert "a version cannot change" in refused.stderr
