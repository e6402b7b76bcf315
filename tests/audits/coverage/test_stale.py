import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright.core import Call, RecordedCall, Snapshot
from casewright.runs.result_shapes import Shapes


def changes(recorded, *live):
    shapes = Shapes()
    shapes.learn(Call(name="t", result=result) for result in live)
    found = shapes.changes(Snapshot(calls=[RecordedCall(tool="t", result=recorded)]))
    return sorted(change for _, change in found)


@pytest.mark.parametrize(
    ("recorded", "live", "expected"),
    [
        ({"a": 1, "old": {"x": 1}}, [{"a": 2.5}], ["no longer gives result.old"]),
        ({"a": 1}, [{"a": 1, "new": None}] * 3, ["now always gives result.new"]),
        ([{"a": 1}], [[{"a": "1"}]], ["gives result[].a as text, and no longer as a number"]),
        ("fine", [{"a": 1}], ["gives result as an object, and no longer as text"]),
        ('{"a": {"b": 1}}', [{"a": {"c": 1}}], ["no longer gives result.a.b"]),
        ({"card_12": {"a": 1}}, [{"card_34": {"b": 1}}], ["no longer gives result.*.a"]),
    ],
)
def test_a_changed_shape(recorded, live, expected):
    assert changes(recorded, *live) == expected


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        ({"a": 1}, [{"a": 1, "b": 1}, {"a": 1, "b": 1}, {"a": 1}]),
        ({"a": None}, [{"a": 1}]),
        ({"a": 1}, [{"a": None}]),
        ({"a": [{"b": 1}]}, [{"a": []}]),
        ({"phone": "[PHONE]"}, [{"phone": 5550100}]),
        ({"2024-01-01": 1}, [{"2025-03-03": 2}] * 3),
        ({"Oslo": 1}, [{"Rome": 1}, {"Lima": 2}, {"Pune": 3}]),
        ({"a": 1}, ['{"a": 1, "b": "cut sho']),
        (5, ["7.5"]),
    ],
)
def test_what_only_varies_is_no_change(recorded, live):
    assert changes(recorded, *live) == []


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "b", "*", "[]", "12"]), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(st.lists(VALUES, min_size=1, max_size=5))
def test_a_result_that_production_gave_is_never_stale(results):
    assert changes(results[0], *results) == []


def test_stale_snapshots_are_listed_by_change(shop, cli):
    old = {"find": {"status": "sent"}}
    shop.traffic(
        shop.chat("a", "Where is it?", "find", results=old),
        shop.chat("b", "Fax it to me", "find", "fax", results=old),
    )
    cli("suite", "from-traces", "traces", "--save", "s.yaml")
    assert shop.audit().coverage.stale == []
    shop.traffic(shop.chat("c", "Where is it?", "find", results={"find": {"state": "sent"}}))
    assert [(s.tool, s.change, s.cases) for s in shop.audit().coverage.stale] == [
        ("find", "no longer gives result.status", ["trace-a", "trace-b"]),
        ("fax", "is never called", ["trace-b"]),
    ]
    shop.traffic(shop.chat("d", "Where is it?"))
    result = shop.audit()
    assert (result.coverage.stale, result.coverage.snapshots) == ([], 0)
    assert "no trace shows a tool call, so no snapshot was compared" in result.warnings
