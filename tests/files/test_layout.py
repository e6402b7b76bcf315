"""An edit changes the text that it must, and no other."""

import codecs
import json
from pathlib import Path
from textwrap import dedent

import pytest

from casewright import Case, edit_suite, load_suite
from casewright.cases import edits
from casewright.files.text_diff import unified_diff

SUITE = """\
# About the suite.
name:   shop     # aligned
timeout_s: 60
repetitions: 1

cases:
  # Returns

  # About the kettle.
  - input: 'Grüße 😀'   # first
    id: kettle
    disabled: false
    tags: ["smoke", 2024]
    expect:
      contains: [refund]  # policy
      # max_steps: 4

  # About seven.
  - id: 7
    input: >
      Folded
      # text

  # About the last.
  - {id: last, input: no}

# The end.
"""
NEW = Case(id="new", input="hi")


def edited(text, change, name="suite.yaml"):
    Path(name).write_bytes(dedent(text).encode())
    edit_suite(name, change)
    return Path(name).read_bytes().decode()


def setting(id, changes=None, unset=()):
    return lambda suite: edits.update_case(suite, id, changes, unset=unset)


def adding(suite):
    return edits.add_case(suite, NEW)


def removing(*ids):
    return lambda suite: edits.remove_cases(suite, ids)


@pytest.mark.parametrize(
    ("change", "old", "new"),
    [
        (setting("kettle", {"input": "it's"}), "'Grüße 😀'", "'it''s'"),
        (setting("kettle", {"disabled": True}), "disabled: false", "disabled: true"),
        (setting("kettle", {"tags.2": "x"}), "2024]", "2024, x]"),
        (setting("kettle", unset="tags.0"), '"smoke", ', ""),
        (setting("kettle", {"expect.contains.0": "no"}), "[refund]", '["no"]'),
        (setting("7", {"title": "Seven"}), "id: 7\n", "id: 7\n    title: Seven\n"),
        (setting("7", {"input": "x"}), ">\n      Folded\n      # text", "x"),
        (setting("last", {"domain": "d"}), "last, input", "last, domain: d, input"),
        (lambda suite: suite.replace(name="store"), "shop", "store"),
        (adding, "input: no}\n", "input: no}\n\n  - id: new\n    input: hi\n"),
        (removing("last"), "\n  # About the last.\n  - {id: last, input: no}\n", ""),
        (
            removing("7"),
            SUITE[SUITE.index("  # About seven") : SUITE.index("  # About the la")],
            "",
        ),
        (
            removing("kettle"),
            SUITE[SUITE.index("  # About the k") : SUITE.index("  # About s")],
            "",
        ),
    ],
)
def test_only_the_changed_text_changes(change, old, new):
    assert edited(SUITE, change) == SUITE.replace(old, new)


@pytest.mark.parametrize(
    ("before", "change", "after"),
    [
        ("cases: []  # soon\n", adding, "cases:  # soon\n  - id: new\n    input: hi\n"),
        ("# none\n", adding, "cases:\n  - id: new\n    input: hi\n# none\n"),
        (
            "cases:\n- id: a\n  input: x",
            adding,
            "cases:\n- id: a\n  input: x\n- id: new\n  input: hi",
        ),
        ("cases:  # all\n  # a\n  - id: a\n    input: x\n", removing("a"), "cases: []  # all\n"),
        (
            "cases: [{id: a, input: x}]\n",
            adding,
            "cases: [{id: a, input: x}, {id: new, input: hi}]\n",
        ),
        (
            "cases: [\n  {id: a, input: x},  # a\n  # b\n  {id: b, input: x}\n]\n",
            removing("a"),
            "cases: [\n  # b\n  {id: b, input: x}\n]\n",
        ),
        (
            "cases:\n- id: a\n  input: x\n  disabled: true  # flaky\n",
            lambda suite: edits.enable_cases(suite, "a"),
            "cases:\n- id: a\n  input: x\n  # flaky\n",
        ),
        (
            "cases:\n- id: a\n  input: 1\n",
            setting("a", {"input": True}),
            "cases:\n- id: a\n  input: true\n",
        ),
        (
            "cases:\n- id: a\n  input: |\n    text",
            adding,
            "cases:\n- id: a\n  input: text\n- id: new\n  input: hi",
        ),
        (
            "cases:\n- id: a\r\n  input: x\r\n",
            setting("a", {"input": "z"}),
            "cases:\n- id: a\r\n  input: z\r\n",
        ),
    ],
)
def test_awkward_layouts(before, change, after):
    assert edited(f"name: s\n{before}", change) == f"name: s\n{after}"


LINKED = """\
name: s
cases:
  - &base
    id: a
    input: x
    expect: &checks {max_steps: 3}  # shared
  - id: b
    input: x
    expect: *checks
  - <<: *base
    id: c
"""


def test_aliases_and_merges_stay_while_they_are_true():
    assert edited(LINKED, setting("c", {"input": "z"})) == LINKED + "    input: z\n"
    changed = edited(LINKED, setting("b", {"expect.max_steps": 4}))
    assert changed == LINKED.replace("*checks", "{max_steps: 4}")


@pytest.mark.parametrize(
    "change", [setting("a", {"expect.max_steps": 9, "title": "t"}), removing("a")]
)
def test_a_change_to_an_anchor_reaches_no_other_case(change):
    edited(LINKED, change)
    for id in "bc":
        assert load_suite("suite.yaml").case(id) == Case(id=id, input="x", expect={"max_steps": 3})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_line_ends_and_encoding_stay(encoding):
    path = Path("suite.yaml")
    path.write_bytes(SUITE.replace("\n", "\r\n").encode(encoding))
    edit_suite(path, setting("7", {"title": "é"}))
    expected = SUITE.replace("id: 7\n", "id: 7\n    title: é\n").replace("\n", "\r\n")
    assert path.read_bytes() == expected.encode(encoding)
    assert path.read_bytes().startswith(codecs.BOM_UTF8) == (encoding == "utf-8-sig")


@pytest.mark.parametrize("indent", [None, 4, "\t"])
def test_json_keeps_its_indentation_and_order(indent):
    data = {"cases": [{"input": "é", "id": 7}], "timeout_s": 60, "name": "s"}
    text = edited(json.dumps(data, indent=indent), adding, "suite.json")
    data["cases"].append(NEW.to_data())
    assert text == json.dumps(data, indent=indent)


@pytest.mark.parametrize(
    ("name", "before"),
    [
        ("c.jsonl", '{"input":"old","id":"a"}\n\n{"id": "b",  "input": 1.50}\n'),
        ("c.json", '{"cases": [\n  {"id": "a", "input": "old"}\n]}\n'),
        ("c.yaml", "# mine\n- id: a\n  input: old  # note\n"),
    ],
)
def test_cases_in_their_own_file_are_edited_there(write, name, before):
    suite, cases = write("suite.yaml", f"name: s\ncases: {name}\n"), write(name, before)
    stamp = suite.stat().st_ino
    edit_suite(suite, setting("a", {"input": "new"}))
    assert cases.read_text() == before.replace("old", "new")
    assert suite.stat().st_ino == stamp


def test_a_diff_is_as_small_as_the_change():
    old = "".join(f"- id: {n}\n  input: x\n" for n in range(2000))
    assert unified_diff(old, old, "a", "b") == ""
    lines = unified_diff(old, old.replace("x\n", "x\n  split: test\n"), "a", "b").splitlines()
    assert lines[:3] == ["--- a", "+++ b", "@@ -1,4000 +1,6000 @@"]
    assert [line for line in lines[3:] if line[0] != " "] == ["+  split: test"] * 2000
