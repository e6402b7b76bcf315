"""Text that YAML would cut short is refused, and comments are still comments."""

from pathlib import Path

import pytest

from casewright.errors import CasewrightError
from casewright.files.documents import parse_document
from casewright.files.splicing import splice
from casewright.files.yaml_text import parse


@pytest.mark.parametrize(
    ("line", "column", "cause"),
    [
        ("contains: order #6", 17, "comment"),
        ("input: Où est la commande #A12 ?", 27, "comment"),
        ("input: Where is order # 6 please", 23, "comment"),
        ("input: post it in #general", 19, "comment"),
        ("contains: #6", 11, "comment"),
        ("name: Case #1", 12, "comment"),
        ("contains: [$1,500]", 14, "comma"),
        ("contains: [1,000]", 13, "comma"),
        ("contains: [1,500]", 13, "comma"),
        ("not_contains: [12,50 EUR]", 18, "comma"),
        ("contains: [{mode: all}, {value: [EUR 9,5]}]", 39, "comma"),
        ("args: {amount: 1,500}", 17, "comma"),
        ("args: {é: Hello, world}", 18, "comma"),
    ],
)
def test_a_cut_is_refused_with_its_place(line, column, cause):
    with pytest.raises(CasewrightError, match=cause) as caught:
        parse(f"é: 1\r\n{line}\r\n")
    assert "in quotes" in str(caught.value)
    problem = caught.value.problems[0]
    assert (problem.line, problem.column) == (2, column)


def test_a_hash_that_swallows_a_closing_bracket_is_named():
    with pytest.raises(CasewrightError, match="comment"):
        parse("contains: [order #6, paid]\nequals: x\n")


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("contains: shipped # the usual word", "shipped"),
        ("contains: shipped  #the usual word", "shipped"),
        ("input: Where is it  # 2 users asked", "Where is it"),
        ("input: Hi #TODO longer", "Hi"),
        ("agent: shop:run #staging", "shop:run"),
        ("timeout: 5 #seconds", 5),
        ('contains: "order #6" #6 is late', "order #6"),
        ("contains: order#6", "order#6"),
        ("input: |\n  order #6", "order #6"),
        ("expect: #6\n  a: 1", {"a": 1}),
        ("input: It costs 1,500", "It costs 1,500"),
        ("rows: [1,500,B204,500]", [1, 500, "B204", 500]),
        ("contains: [1, 500,B204,7]", [1, 500, "B204", 7]),
        ("equals: {value: [1,500]}", {"value": [1, 500]}),
        ("args: {é: , b: }", {"é": None, "b": None}),
    ],
)
def test_comments_and_whole_values_load(line, value):
    assert list(parse(line).values()) == [value]


def test_an_edit_beside_a_comment_quotes_the_text():
    document = parse_document("answer: 6 #six\n", Path("suite.yaml"))
    assert splice(document, {"answer": "half a dozen"}) == 'answer: "half a dozen" #six\n'


@pytest.mark.parametrize(
    ("text", "cause"),
    [("```yaml\na: 1\n```", "Markdown fence"), ("a:\xa0x\nb: 1", "line 1 has a no-break space")],
)
def test_text_pasted_from_a_page_names_the_cause(text, cause):
    with pytest.raises(CasewrightError, match=cause):
        parse(text)
