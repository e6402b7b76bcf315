"""What JSON Schema would let through unseen."""

import json

import pytest

from casewright import CasewrightError, evaluate, load_suite


@pytest.fixture
def status(write):
    def status(reply, **options):
        case = {"id": "a", "input": "Hi", "expect": {"json_schema": options}}
        suite = load_suite(write("suite.json", json.dumps({"name": "s", "cases": [case]})))
        return (
            evaluate(suite, [{"case_id": "a", "output": reply}], run_history=False).trials[0].status
        )

    return status


@pytest.mark.parametrize(
    ("format", "good", "bad"),
    [
        ("date-time", "2025-06-01T09:30:00.5+02:00", "soon"),
        ("date-time", "2024-02-29t23:59:60z", "2025-02-29T09:30:00Z"),
        ("time", "09:30:00Z", "25:00:00Z"),
        ("duration", "P1DT12H", "PT"),
        ("hostname", "shop.example.com", "-shop.example.com"),
        ("uri", "https://example.com/a%20b?c=1#d", "see our site"),
        ("date", "2025-06-01", "June"),
    ],
)
def test_a_format_is_checked_with_no_other_package(status, format, good, bad):
    schema = {"properties": {"it": {"format": format}}}
    found = [status({"it": it}, value=schema) for it in (good, 7, bad)]
    assert found == ["passed", "passed", "failed"]


@pytest.mark.parametrize("text", ['{"p": NaN}', '{"p": -Infinity}', '{"p": 9, "p": 1}'])
def test_embedded_json_is_as_strict_as_any(status, text):
    options = {"value": {"properties": {"p": {"maximum": 5}}}, "parse": "embedded"}
    assert status('Here: {"p": 1}.', **options) == "passed"
    assert status(f"Here: {text}.", **options) == "failed"


def test_a_keyword_of_another_draft_is_refused(status):
    old = {"$schema": "http://json-schema.org/draft-07/schema#"}
    rule = {"type": "object", "dependencies": {"a": ["b"]}}
    assert status({"a": 1}, value=old | rule) == "failed"
    for schema in (rule, old | {"prefixItems": [{"type": "string"}]}):
        with pytest.raises(CasewrightError, match="name a draft that has it"):
            status({"a": 1}, value=schema)


def test_patterns_on_keys_and_below_a_reference_cannot_hang_a_run(status):
    slow, long = "^(a+)+$", "a" * 60 + "!"
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "properties": {"inner": {"$ref": "#"}},
        "patternProperties": {slow: {"type": "string", "pattern": slow}},
        "additionalProperties": False,
    }
    replies = [{"inner": {"aa": "a"}}, {"aa": 1}, {long: "a"}, {"inner": {"a": long}}]
    assert [status(reply, value=schema) for reply in replies] == ["passed", *["failed"] * 3]
