import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright import Case, CasewrightError, Suite, load_suite, save_suite
from casewright.cases.splits import assign_splits


def suite_of(*cases):
    fields = [{"id": case} if isinstance(case, str) else case for case in cases]
    return Suite(name="s", cases=[Case(input="Hi", **case) for case in fields])


def variant(parent, **fields):
    return {
        "id": f"{parent}--v",
        "source": {"kind": "synthetic", "parent_case_id": parent},
    } | fields


def splits(suite, **options):
    return {case.id: case.split for case in assign_splits(suite, **options).cases}


def test_known_assignments():
    assert splits(suite_of(*"abc"), seed=7) == {"a": "train", "b": "test", "c": "train"}


def test_the_published_assignments_of_agenticlens(data):
    path = data / "agenticlens/suites/store/support-regression/1.0.0.json"
    theirs = {c["id"]: c["metadata"] for c in json.loads(path.read_text())["suite"]["cases"]}
    cases = [
        variant(parent, id=id) if (parent := m.get("source", {}).get("parent_case_id")) else id
        for id, m in theirs.items()
    ]
    ours = splits(suite_of(*cases), seed=7)
    assert ours == {id: metadata["split"] for id, metadata in theirs.items()}


ids = st.lists(st.text("abcé", min_size=1, max_size=4), unique=True, max_size=12)


@given(ids, ids, st.integers())
def test_a_split_does_not_depend_on_the_other_cases(some, others, seed):
    larger = suite_of(*dict.fromkeys([*others, *reversed(some)]), *map(variant, some))
    together = splits(larger, seed=seed)
    assert splits(suite_of(*some), seed=seed).items() <= together.items()
    assert all(together[f"{id}--v"] == together[id] for id in some)


def test_sizes_approach_the_shares():
    sizes = Counter(
        splits(suite_of(*map(str, range(4000))), train=0.8, validation=0, test=0.2).values()
    )
    assert sizes["validation"] == 0
    assert sizes["test"] == pytest.approx(800, rel=0.1)


def test_a_split_stays_and_its_lineage_follows():
    suite = suite_of({"id": "a", "split": "test"}, variant("a"), "c", variant("c", split="test"))
    assert set(splits(suite, seed=7).values()) == {"test"}
    assert set(splits(suite, seed=7, overwrite=True).values()) == {"train"}


@pytest.mark.parametrize(
    "shares", [{"train": 0.8}, {"train": 1, "test": -0.15}, {"train": float("nan")}]
)
def test_bad_shares(shares):
    with pytest.raises(CasewrightError, match="add up to 1"):
        assign_splits(suite_of("a"), **shares)


def test_the_command_warns_of_an_empty_split(cli):
    save_suite(suite_of(*"abc"), "s.yaml")
    result = cli("suite", "split", "s.yaml", "--seed", 7, "--json")
    assert json.loads(result.stdout)["splits"] == {"train": 2, "validation": 0, "test": 1}
    assert "the validation split is empty" in result.stderr
    assert load_suite("s.yaml").case("b").split == "test"
    shares = "--train", 1, "--validation", 0, "--test", 0
    assert not cli("suite", "split", "s.yaml", *shares, "--overwrite").stderr
    assert load_suite("s.yaml").case("b").split == "train"
