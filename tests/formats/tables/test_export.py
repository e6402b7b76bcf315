import csv
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from casewright.core import Case, Suite, canonical
from casewright.errors import CasewrightError
from casewright.ingest.import_file import import_cases
from casewright.suites.export_table import export_table

AWKWARD = [*"=+-@'|\\\",;\t\n\r []{}1\x00\x1a\x85\u2028\uffff", "_x000D_", "x005F_", "#N/A", "id"]
texts = st.text(max_size=5) | st.lists(st.sampled_from(AWKWARD), max_size=5).map("".join)
words = texts.filter(str.strip)
lists = st.lists(words, min_size=1, max_size=3)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)
maps = st.dictionaries(texts | st.sampled_from(["split", "source", "a"]), values, max_size=2)
expects = st.fixed_dictionaries(
    {},
    optional={
        "equals": values,
        "contains": lists | words,
        "tools": lists,
        "tool_order": st.lists(words | lists, min_size=1, max_size=2),
        "max_steps": st.integers(0, 5000),
        "max_cost_usd": st.floats(0, 5000) | st.just(1.125),
        "no_error": st.just(True),
        "answer": lists | words,
        "assertions": lists | words,
        "dimensions": st.sampled_from(["clarity", ["accuracy", "clarity"], {"Tone": "Is a|b"}]),
    },
)
turns = st.lists(
    st.fixed_dictionaries({"input": values, "expect": expects}), min_size=1, max_size=2
)
names = st.text("ab =|'\\,", min_size=1, max_size=4).filter(str.strip)
details = st.fixed_dictionaries(
    {"id": names, "source": st.just({"kind": "trace", "trace_id": "t"})},
    optional={
        "title": texts,
        "tags": st.lists(names, max_size=2),
        "split": st.just("test"),
        "disabled": st.booleans(),
        "now": st.sampled_from(["2025-06-01", "2025-06-01T09:30:00+02:00"]),
        "params": maps,
        "metadata": maps,
        "history": st.lists(st.fixed_dictionaries({"role": st.just("user"), "content": values})),
        "review": st.fixed_dictionaries({"status": st.just("rejected"), "notes": texts}),
        "expect": expects,
    },
)
asked = st.fixed_dictionaries({"input": values}) | st.fixed_dictionaries({"turns": turns})
cases = st.builds(lambda one, other: Case.from_data(one | other), details, asked)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.xlsx"])
@settings(max_examples=60)
@given(cases=st.lists(cases, min_size=1, max_size=3, unique_by=lambda case: case.id))
def test_round_trip(name, cases):
    export_table(Suite(name="s", cases=cases), name, force=True)
    assert [canonical(c.to_data()) for c in import_cases(name)] == [
        canonical(c.to_data()) for c in cases
    ]


def test_plain_cases_get_plain_columns():
    case = Case(id="a", input="Grüße", params={"plan": "pro"}, expect={"tools": ["find", "refund"]})
    export_table(Suite(name="s", cases=[case]), "out.csv")
    assert Path("out.csv").read_text("utf-8-sig") == (
        "id,input,tools,params.plan\na,Grüße,find|refund,pro\n"
    )


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@sum", " =1", "'=1"])
def test_a_cell_is_never_a_formula(text):
    suite = Suite(name="s", cases=[Case(id="a", input=text)])
    export_table(suite, "out.csv")
    export_table(suite, "out.xlsx")
    assert list(csv.reader(Path("out.csv").read_text().splitlines()))[1][1] == f"'{text}"
    cell = openpyxl.load_workbook("out.xlsx").active["B2"]
    assert (cell.value, cell.data_type) == (text, "s")
    assert import_cases("out.csv")[0].input == import_cases("out.xlsx")[0].input == text


def test_it_says_what_a_table_cannot_hold():
    recorded = Case.from_data({"id": "b", "input": "y", "snapshot": "ab" * 32})
    cases = [Case(id="a", input="x", without=["max_steps"]), recorded]
    suite = Suite(name="s", agent="bot:run", expect={"max_steps": 3}, cases=cases)
    settings, checks, snapshots = export_table(suite, "out.csv")
    assert settings.endswith("name, agent")
    assert "max_steps" in checks
    assert snapshots.endswith("1 case will need recording again if imported from it: b")
    assert [case.expect for case in import_cases("out.csv")] == [{}, {"max_steps": 3}]


def test_text_too_long_for_excel_is_refused_and_not_cut():
    suite = Suite(name="s", cases=[Case(id="a", input="x" * 200_000)])
    with pytest.raises(CasewrightError, match="case 'a': input is longer"):
        export_table(suite, "out.xlsx")
    assert not Path("out.xlsx").exists()
    export_table(suite, "out.csv")
    assert len(import_cases("out.csv")[0].input) == 200_000


@pytest.mark.parametrize(
    ("dimensions", "cell"),
    [(["clarity", "accuracy"], "clarity|accuracy"), ({"clarity": 3}, '"{""clarity"":3}"')],
)
def test_judged_checks_have_columns(dimensions, cell):
    expect = {"answer": "007", "assertions": ["Is kind", "Is brief"], "dimensions": dimensions}
    export_table(Suite(name="s", cases=[Case(id="a", input="q", expect=expect)]), "out.csv")
    assert Path("out.csv").read_text("utf-8-sig").replace(": ", ":") == (
        f"id,input,answer,assertions,dimensions\na,q,007,Is kind|Is brief,{cell}\n"
    )
    assert import_cases("out.csv")[0].expect == expect
