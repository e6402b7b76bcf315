import json
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from casewright import CasewrightError
from casewright.files import yaml_writer
from casewright.files.documents import dump_document, parse_document, read_document
from casewright.files.splicing import splice
from casewright.limits import MAX_DOCUMENT_BYTES

#: Python's own message names a trailing comma.
NAMES_COMMAS = sys.version_info >= (3, 13)
AWKWARD = ["no", "010", "12:30", "1.10", "2025-06-01", "a: b", "a #b", "- a", "<<", "a\n", " a\nb"]
texts = st.text(st.characters(codec="utf-8")) | st.text("a \n\t:#-,?'\"") | st.sampled_from(AWKWARD)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner | texts, max_size=4) | st.dictionaries(texts, inner | texts),
    max_leaves=12,
)


def parse(text, name="f.yaml"):
    return parse_document(text, Path(name)).data


def refusal(text, name="f.yaml"):
    with pytest.raises(CasewrightError) as caught:
        parse(text, name)
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((t, t) for t in ("no", "on", "010", "12:30", "2025-06-01", "12e3", "1_000", ".inf")),
        ("True", True),
        ("~", None),
        ("-12", -12),
        (".5", 0.5),
        ("2e-05", 2e-05),
        ("'true'", "true"),
        ("!!str 12", "12"),
        ("123456789012345678901234567890", 123456789012345678901234567890),
    ],
)
def test_a_plain_scalar_is_text_unless_it_is_plainly_something_else(text, value):
    assert repr(parse(f"k: {text}")["k"]) == repr(value)


@given(values)
def test_written_yaml_reads_back_the_same_here_and_in_yaml_1_1(value):
    text = yaml_writer.dump({"k": value})
    assert json.dumps(parse(text)["k"]) == json.dumps(value)
    assert json.dumps(yaml.safe_load(text)["k"]) == json.dumps(value)


def test_written_yaml_keeps_letters_and_emoji_readable():
    assert yaml_writer.dump({"k": "Grüße 🙂"}) == "k: Grüße 🙂\n"


def test_a_very_long_key_survives():
    value = {"k" * 2000: {"a": [1]}}
    assert parse(yaml_writer.dump(value)) == value


def test_anchors_and_merges_are_resolved():
    assert parse("a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}")["b"] == {"p": 1, "q": 3}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "f.yaml",
            "a: 1\nb: 2\na: 3",
            "f.yaml:3:1: the key 'a' appears twice; it is also at line 1",
        ),
        ("f.json", '{"a": 1,\n "a": 2}', "f.json:2:2: the key 'a' appears twice"),
        ("f.json", '{"a": NaN}', "f.json:1:7: JSON has no NaN"),
        ("f.json", r"""{"a": 1e999, "\x": 1}""", "f.json:1:7: not valid JSON: this number is too"),
        ("f.jsonl", '{}\n{}\n\n\n{"input":', "f.jsonl:5:10: not valid JSON"),
        ("f.yaml", "a: !!python/object:os.system x", "f.yaml:1:4: YAML tags are not supported"),
        ("f.yaml", "a:\n\tb: 1", "indent with spaces, not tabs"),
        ("f.yaml", "a: b: c", "in quotes"),
        ("f.yaml", "a: 1\n---\nb: 2", "f.yaml:2:1: a second YAML document"),
        ("f.yaml", "a: &x [*x]", "no finished anchor"),
        ("f.yaml", "a: 1\nb: \x1b", "f.yaml:2:1: not valid YAML"),
        ("f.yaml", "[" * 200 + "]" * 200, "nested more than 128"),
        ("f.json", "[" * 100_000, "f.json:1:129: lists and maps are nested"),
        ("f.json", "[" * 200 + "]" * 200, "nested more than 128"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_refused_with_its_position(name, text, message):
    assert message in refusal(text, name)


def test_aliases_cannot_expand_without_bound():
    lines = ["a0: &a0 [x, x, x, x, x, x, x, x, x]"]
    lines += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    assert "aliases expand past the limit" in refusal("\n".join(lines))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["f.yaml", "f.json", "f.jsonl"])
def test_a_byte_order_mark_and_crlf_change_nothing(name, encoding):
    Path(name).write_bytes('{"k": "Grüße"}\r\n'.encode(encoding))
    assert read_document(Path(name)).data in ({"k": "Grüße"}, [{"k": "Grüße"}])


def test_another_encoding_is_named_and_not_guessed():
    Path("f.yaml").write_bytes("a: 1\nk: Grüße".encode("cp1252"))
    with pytest.raises(CasewrightError, match=r"f\.yaml:2: this is not UTF-8"):
        read_document(Path("f.yaml"))


def test_half_an_emoji_in_json_becomes_the_replacement_character():
    assert parse(r'["\ud83d", "\ud83d\ude42"]', "f.json") == ["\ufffd", "🙂"]


def test_json_lines_that_were_joined_with_their_byte_order_marks_are_read_and_edited(write):
    document = read_document(write("f.jsonl", '{"id": "a"}\n\ufeff{"id": "b", "n": 1}\n'))
    assert document.data == [{"id": "a"}, {"id": "b", "n": 1}]
    edited = splice(document, [{"id": "a"}, {"id": "b", "n": 2}])
    assert edited == document.text.replace("1", "2")


def test_a_file_past_the_size_limit_is_refused_unread():
    with Path("f.json").open("wb") as file:
        file.truncate(MAX_DOCUMENT_BYTES + 1)
    with pytest.raises(CasewrightError, match="larger than the limit of 256 MB"):
        read_document(Path("f.json"))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (
            "a.json",
            '{"a": 1,\n}',
            "1:8: .*trailing comma" if NAMES_COMMAS else "2:1: .*remove the comma",
        ),
        ("a.json", "[1, ]", "trailing comma" if NAMES_COMMAS else "remove the comma"),
        ("a.json", "// note\n{}", "no comments"),
        ("a.json", "```json\n{}\n```", "Markdown fence"),
        ("a.json", "{'a': 1}", "double quotes"),
        ("a.jsonl", '[\n  {"a": 1}\n]', "JSON, not JSON Lines"),
    ],
)
def test_json_as_people_type_it_gets_the_cause(write, name, text, cause):
    with pytest.raises(CasewrightError, match=cause):
        read_document(write(name, text))


@pytest.mark.parametrize("name", ["f.json", "f.jsonl", "f.yaml", "f.txt", "f"])
@given(value=values, text=st.text("a \u2028\u2029\x7f\x85\x9f\ufeff\ufffe\uffff😀"))
def test_what_is_written_under_any_name_is_read_back_the_same(name, value, text):
    data = [{text: text, "value": value}]
    assert parse(dump_document(data, Path(name)), name) == data


@pytest.mark.parametrize("name", ["f.json", "f.jsonl"])
@pytest.mark.parametrize("rest", ['"b\x03": 1}', '"\\q": 1}'])
def test_a_bad_number_before_a_broken_key_is_refused(name, rest):
    assert "NaN or infinite" in refusal('{"a": -Infinityx, ' + rest, name)
