"""Every edit of cases takes a selection."""

import shlex
from pathlib import Path

import pytest

from casewright import CasewrightError, Selection, load_suite
from casewright.cli.main import dispatch
from casewright.curate import disable_cases, remove_cases

SUITE = """\
name: shop
expect: {forbidden_tools: [wipe]}
cases:
  - {id: a, input: one, tags: [x], domain: pay, split: train, review: {status: needs_review}}
  - {id: b, input: two, tags: [x, y], expect: {max_steps: 2}, review: {status: needs_review}}
  - {id: c, input: three, domain: pay, split: test, review: {status: needs_review}}
"""
EDITS = [
    "update-case s.yaml --title T",
    "remove-case s.yaml",
    "move-case s.yaml --to other.yaml",
    "duplicate-case s.yaml",
    "disable s.yaml",
    "quarantine s.yaml --reason flaky --until 3d",
    "review s.yaml --reviewer me --status accepted",
    "tag s.yaml --add z",
]


@pytest.fixture(autouse=True)
def files(write):
    write("s.yaml", SUITE)
    write("other.yaml", "name: other\ncases: []\n")


def suite(line):
    return dispatch(["suite", *shlex.split(line)])


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize(
    ("selection", "ids"),
    [
        ("--case a --case c", "ac"),
        ("--tag x", "ab"),
        ("--tag x --exclude-tag y", "a"),
        ("--domain pay --split test", "c"),
        ("--all", "abc"),
    ],
)
def test_an_edit_touches_only_the_chosen_cases(edit, selection, ids):
    before = load_suite("s.yaml").cases
    if edit.startswith("tag"):
        selection = selection.replace("--domain", "--in-domain")
    assert suite(f"{edit} {selection}") == 0
    after = {case.id: case for case in load_suite("s.yaml").cases}
    touched = [c.id for c in before if after.get(c.id) != c or f"{c.id}-copy" in after]
    assert touched == list(ids)


@pytest.mark.parametrize("edit", [*EDITS, "enable s.yaml"])
@pytest.mark.parametrize("selection", ["", "--tag ''", "--case ''", "--tag y --split test"])
def test_an_empty_selection_is_an_error(edit, selection, capsys):
    if edit.startswith("tag") and not selection:
        assert suite(edit) == 0 and "applied to all" in capsys.readouterr().err
        return
    assert suite(f"{edit} {selection}") == 2
    assert Path("s.yaml").read_text() == SUITE


def test_update_case_sets_labels_when_it_has_ids():
    assert suite("update-case s.yaml a c --tag new --domain ship") == 0
    assert suite("update-case s.yaml --with-tag y --set domain=help") == 0
    labels = [(case.tags, case.domain) for case in load_suite("s.yaml").cases]
    assert labels == [(["new"], "ship"), (["x", "y"], "help"), (["new"], "ship")]


def test_update_case_masks_each_case_and_keeps_the_suites_prohibitions():
    assert suite("update-case s.yaml --tag x --input bo@shop.test --forbidden-tool drop") == 0
    assert "bo@" not in Path("s.yaml").read_text()
    assert all("wipe" in str(case.expect) for case in load_suite("s.yaml").cases[:2])


def test_unset_skips_cases_that_lack_the_path_unless_all_do(capsys):
    assert suite("update-case s.yaml --all --unset expect.max_steps") == 0
    assert "updated b" in capsys.readouterr().out
    assert suite("update-case s.yaml --all --unset expect.max_steps") == 2


def test_a_filter_overrules_no_reviewer():
    assert suite("review s.yaml a --reviewer me --status rejected") == 0
    assert suite("review s.yaml --tag x --reviewer me --status accepted") == 0
    statuses = [case.review_status for case in load_suite("s.yaml").cases]
    assert statuses == ["rejected", "accepted", "needs_review"]


def test_one_new_id_cannot_name_two_copies():
    assert suite("duplicate-case s.yaml a b --id twin") == 2


def test_python_takes_a_selection_and_never_an_empty_one():
    loaded = load_suite("s.yaml")
    assert [case.id for case in remove_cases(loaded, Selection(tags="x")).cases] == ["c"]
    assert disable_cases(loaded, []) == loaded
    with pytest.raises(CasewrightError, match="selection is empty"):
        remove_cases(loaded, Selection())
