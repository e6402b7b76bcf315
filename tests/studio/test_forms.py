"""What a form shows, it reads back; and two people's edits are laid over one another."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright import Case, Suite
from casewright.editing.concurrent_edits import with_edit
from casewright.studio.forms import fields
from casewright.studio.forms.checks import CheckForms

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-99, 99) | st.text("a1 ,+.\n\r", max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a. ", max_size=2), inner),
    max_leaves=6,
)
FIELDS = st.sampled_from(
    [
        *(fields.Text(), fields.Number(), fields.Flag(), fields.ValueField()),
        *(fields.Lines(), fields.Lines(groups=True), fields.Table(fields.ValueField())),
    ]
)
PARAMS = st.dictionaries(st.sampled_from("abcd"), st.integers(0, 2))


@given(FIELDS, VALUES)
def test_a_field_that_is_left_alone_keeps_its_value(field, value):
    posted = fields.as_posted(field.fitted(value).show(value))
    assert field.read(posted, value, fields.Place()) is value


@given(st.dictionaries(st.text("ab", min_size=1), VALUES, min_size=1), st.text("xy", min_size=1))
def test_typing_in_one_row_leaves_the_others(value, text):
    table = fields.Table(fields.ValueField())
    posted = table.show(value) | {"n1": {"key": "new", "value": {"text": text}}}
    assert table.read(posted, value, fields.Place()) == value | {"new": text}


@given(PARAMS, PARAMS, PARAMS)
def test_only_what_i_changed_is_laid_over_theirs(base, mine, theirs):
    def case(params):
        return Case(id="c", input="x", params=params)

    suite = Suite(name="s", cases=[case(theirs)])
    merged = with_edit(suite, "c", case(base).to_data(), case(mine).to_data()).case("c").params
    for key in "abcd":
        assert merged.get(key) == (theirs if mine.get(key) == base.get(key) else mine).get(key)


@pytest.mark.parametrize(
    ("name", "given", "other"),
    [
        ("not_contains", {"value": ["internal"], "critical": True}, {"case_sensitive": "on"}),
        ("no_error", {"critical": True}, {"tools": ""}),
        ("grounded", {"known": ["5 days"], "critical": True}, {"known": "5 days\n$3"}),
        ("effects", {"value": [], "critical": True}, {"in_order": "on"}),
        (
            "effects",
            {"value": [{"tool": "refund", "args": {"note": None}}], "in_order": True},
            {"critical": "on"},
        ),
    ],
)
def test_changing_one_option_of_a_check_keeps_the_others(name, given, other):
    forms, place = CheckForms(Suite(name="s")), fields.Place()
    [(_, options)] = forms.rows({name: given})
    posted = forms.form(name).record.show(options) | other
    saved = forms.read({"0": {"name": name, "options": posted}}, {name: given}, place)[name]
    assert not place.problems and saved != given and saved.keys() == {*given, *other}
    assert all(saved[key] == given[key] for key in given.keys() - other.keys())


def test_critical_is_offered_unless_the_check_always_is():
    forms = CheckForms(Suite(name="s"))
    assert "critical" in forms.form("contains").folded
    assert "critical" not in forms.form("no_pii").folded
