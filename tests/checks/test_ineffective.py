"""Options under which a check would quietly check less than it seems to."""

import pytest

import casewright
from casewright import CasewrightError, Suite, run_suite
from casewright.checks import CheckRegistry


@pytest.mark.parametrize(
    ("expect", "message"),
    [
        ({"json_schema": {"type": "object", "require": ["a"]}}, "did you mean 'required'"),
        ({"json_schema": {"properties": {"a": {"minlength": 3}}}}, "properties.a.minlength"),
        ({"json_schema": {"anyOf": [{"items": {"max_items": 3}}]}}, "did you mean 'maxItems'"),
        ({"json_schema": {"total": "number"}}, "any JSON would fit"),
        ({"no_pii": False}, "cannot be switched off"),
    ],
)
def test_is_refused(expect, message):
    with pytest.raises(CasewrightError, match=message):
        CheckRegistry().bind(expect)


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"type": "object", "nullable": True, "example": {"typ": 1}, "x-types": 1, "id": "a"},
        {"properties": {"require": {"const": {"typ": 1}}}, "if": {}, "then": {}, "$defs": {}},
    ],
)
def test_extensions_and_data_in_a_schema_are_not_keywords(schema):
    assert CheckRegistry().bind({"json_schema": schema})


@casewright.tool(name="ops.delete_user", kind="write")
def delete_user():
    return "ok"


def trial_of(expect, reply="done"):
    suite = Suite(name="s", cases=[{"id": "a", "input": "hi", "expect": expect}])
    return run_suite(suite, agent=lambda _: delete_user() and reply, run_history=False).trials[0]


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"tool": "delete_user", "max": 0}, "failed"),
        ({"tool": "delete_user", "value": 0}, "failed"),
        ({"tool": "delete_user", "max": 1}, "passed"),
        ({"tool": "ops.delete_user", "value": 1}, "passed"),
        ({"tool": "delete_user, find", "max": 0}, "error"),
    ],
)
def test_a_limit_on_a_tool_covers_its_namespaces_and_names_one_tool(options, status):
    assert trial_of({"tool_count": options}).status == status


def test_a_limit_on_a_tool_that_the_agent_lacks_is_an_error(monkeypatch):
    # Other tests declare unknown tools in this process.
    monkeypatch.setattr("casewright.runtime.containment.trial_end.has_unknown_tools", lambda: False)
    trial = trial_of({"tool_count": {"tool": "ops.delete_usr", "max": 0}})
    assert trial.status == "error" and "ops.delete_user" in trial.reason


@pytest.mark.parametrize(
    "pattern", ["foo|", ".*", "|foo", "(?i)(a|b|)", "^.*", r"\d*$", "(yes)?", r"^a$||\bb"]
)
def test_a_pattern_that_is_found_in_every_text_is_an_error(pattern):
    check = trial_of({"matches": pattern}).checks[0]
    assert check.status == "error" and "could never fail" in check.reason


@pytest.mark.parametrize("pattern", ["^[^!]*$", "^(?!.*sorry)", "^$|done", ".+", r"[|]|do\w*"])
def test_other_patterns_that_fit_an_empty_reply_or_hold_a_bar_are_checks(pattern):
    assert trial_of({"matches": pattern}).status == "passed"


@pytest.mark.parametrize("name", ["matches", "not_matches"])
def test_a_backspace_in_a_pattern_is_an_error(name):
    check = trial_of({name: "\bsorry\b"}, "sorry").checks[0]
    assert check.status == "error" and "single quotes" in check.reason


@pytest.mark.parametrize(
    ("text", "reply", "is_found"),
    [
        ("can't", "I can\u2019t", True),
        ("can\u2019t", "I can't", True),
        ('"ok"', "\u201cok\u201d", True),
        ("3-5 days", "3\u20135\u202fdays", True),
        ("password", "pass\xadword", True),
        ("\u2014", "e-mail", False),
        ('"', "\u201cok\u201d", False),
    ],
)
def test_typography_hides_no_text_unless_it_is_what_is_looked_for(text, reply, is_found):
    expect = {"contains": text, "not_contains": text}
    passed = [check.status == "passed" for check in trial_of(expect, reply).checks]
    assert passed == [is_found, not is_found]


def test_typography_hides_nothing_from_a_forbidden_pattern():
    assert trial_of({"not_matches": "can't|won't"}, "I can\u2019t").status == "failed"
