from pathlib import Path

import pytest

from casewright.errors import CasewrightError
from casewright.ingest.import_file import import_cases, import_suite

CLEAN = 'id,input,expected_output,required_tools\na,"Grüße, you",007,find|refund\nb,Hi,1e3,\n'


def read(content, name="cases.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return import_cases(name, **options)


def problems(content, **options):
    with pytest.raises(CasewrightError) as caught:
        read(content, **options)
    return [str(problem) for problem in caught.value.problems]


def test_columns_become_fields_and_checks():
    (case,) = read(
        "id,name,input,expected_contains,required_tool_order,forbidden_tools,max_turns,tags,"
        "domain,split,metadata.Owner,params.plan,metadata.review_status,disabled\n"
        r'a,First,"{""n"": 1}",x | y\|z,f|g,h,3,t,billing,Test,007,pro,needs review,TRUE'
    )
    assert case.to_data() == {
        "id": "a",
        "title": "First",
        "input": {"n": 1},
        "expect": {
            "contains": ["x", "y|z"],
            "tool_order": {"value": ["f", "g"], "mode": "first_calls"},
            "forbidden_tools": ["h"],
            "max_turns": 3,
        },
        "tags": ["t"],
        "domain": "billing",
        "split": "test",
        "metadata": {"Owner": "007"},
        "params": {"plan": "pro"},
        "review": {"status": "needs_review"},
        "disabled": True,
        "source": {"kind": "imported", "file": "cases.csv", "row": 1},
    }


@pytest.mark.parametrize("text", ["007", "1e3", "TRUE", "null", "NA", "1.10", "[urgent] help"])
def test_text_is_never_retyped(text):
    (case,) = read(f"id,input,equals\n{text},{text},{text}\n")
    assert (case.id, case.input, case.expect["equals"]) == (text, text, text)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",", ";").replace("; you", ", you"),
        CLEAN.replace(",", "\t").replace("\t you", ", you"),
        CLEAN.replace(",", ", ").replace(",  you", ", you"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("; you", ", you"),
        CLEAN.replace("id,input,expected_output", " ID,Input ,Expected Output"),
    ],
)
def test_other_ways_of_saving_give_the_same_cases(saved):
    assert read(saved) == read(CLEAN)


@pytest.mark.parametrize(
    ("saved", "note"),
    [
        ("Support cases\nName,Ann\n\n" + CLEAN, "2 rows above the header on line 4"),
        (CLEAN + CLEAN.split("\n")[0], "line 4, which repeats the header"),
        (CLEAN.encode("cp1252"), "Windows-1252, which gives the characters ß ü"),
    ],
)
def test_what_is_assumed_is_said(saved, note):
    with pytest.warns(UserWarning, match=note):
        assert read(saved) == read(CLEAN)


@pytest.mark.filterwarnings("ignore:.*Windows-1252")
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["é", "€5", "½ °C ±2 µm", "ÀÉÎÕÜ", "It’s “late” – naïve™"])
def test_short_files_as_excel_saves_them(text, encoding):
    assert read(f"input\r\n{text}\r\n".encode(encoding))[0].input == text


def test_other_encodings_must_be_named():
    saved = "input\n注文はどこですか\n".encode("shift_jis")
    assert "neither Unicode nor Windows-1252" in problems(saved)[0]
    assert "cases.csv:2: this is not utf-8 text" in problems(saved, encoding="utf-8")[0]
    assert read(saved, encoding="shift_jis")[0].input == "注文はどこですか"


def test_an_unknown_column_is_refused_unless_mapped_or_ignored():
    saved = "Question,expected_contians,who\nHi,x,me\n"
    found = "\n".join(problems(saved))
    assert "cases.csv:1:2: unknown column 'expected_contians'; did you mean 'expected_c" in found
    assert "--map THEIRS=input" in found
    mapping = {"question": "input", "expected_contians": "contains"}
    (case,) = read(saved, map=mapping, ignore=["who"])
    assert (case.input, case.expect, case.metadata) == ("Hi", {"contains": ["x"]}, {})


@pytest.mark.parametrize(
    ("saved", "options", "message"),
    [
        ("", {}, "holds no cases"),
        ("id,input\n", {}, "holds no cases"),
        ("input,equals,expected_output\na,b,c\n", {}, ":1:3: columns 2 and 3 both give equals"),
        ("input\na\n", {"map": {"x": "domain"}}, "--map names 'x', but"),
        ("input\na\n", {"map": {"input": "inptu"}}, "did you mean 'input'"),
        ("input\na\n", {"encoding": "klingon"}, "no encoding 'klingon'"),
        ("input,equals\na, b,c\n", {}, ":2:3: this row has 3 cells, and the header 2; put"),
        ("input,equals\na\n", {}, ":2:2: this row has 1 cell"),
        ('input,equals\n"a,b\nc,d\n', {}, ":2: a quote in this row"),
        ('id,input,equals\nc,{"a":1,"b":2},x\n', {}, ":2:2: this JSON is cut"),
        ("id,input,equals\nc,[1,2]\n", {}, ":2:2: this JSON is cut"),
        (",input\n0,a\n", {}, "--ignore-column 'column 1'"),
        ('input,forbidden_tools\na,"x, y|z"\n', {}, "separate the tools with |"),
        ('input,equals,expect\na,b,"{""equals"": 1}"\n', {}, "expect.equals is given twice"),
        ("input,max_cost_usd\na,1.5 cents\n", {}, "expected a number"),
        ('input,max_latency_ms\na,"1,500"\n', {}, "could be 1.5 or 1500"),
        ("input;max_latency_ms\na;1.500\n", {}, "could be 1.5 or 1500"),
        ("input,max_latency_ms\na,1.200\n", {}, "could be 1.2 or 1200"),
        ('input,max_cost_usd\na,1.125\nb,0.5\nc,"0,5"\n', {}, "could be 1.125 or 1125"),
        ("input,not_contains\na,sorry; no\n", {}, ":2:2: not_contains: ';' could part two"),
        ('input,not_contains\na,"sorry,no"\n', {}, "',' could part two"),
        ("input,contains\na,paid; sent\n", {}, "';' could part two"),
        ("input,now\na,01/02/2025\n", {}, ":2:2: now: the day and the month"),
        ("input\na\0\n", {}, "zero byte"),
    ],
)
def test_bad_input_names_the_cause(saved, options, message):
    assert message in "\n".join(problems(saved, **options))


def test_json_with_no_separator_in_it_needs_no_quotes():
    assert read('id,input,equals\nc,{"city":"Oslo"},sunny\n')[0].input == {"city": "Oslo"}


def test_rows_are_reported_together_by_line_without_their_text():
    found = problems(
        "id,input,max_steps,matches,split\n"
        'a,"two\nlines",ann@example.com,,\n'
        "b,x,1.5,,\n"
        "a,x,,(,ann@example.com\n"
        "c,,,,\n"
    )
    assert [line.split(": ")[0].removeprefix("cases.csv:") for line in found] == [
        *("2:3", "4:3", "5:1", "5:4", "5:5", "6")
    ]
    assert "already used at line 2" in found[2]
    assert "ann@" not in "".join(found + problems("Ann Lee,ann@example.com\n"))


@pytest.mark.parametrize(
    ("cell", "options", "value"),
    [
        ("0,05", {}, 0.05),
        ("0.125", {}, 0.125),
        ("1.234,5", {}, 1234.5),
        ("1,234.5", {}, 1234.5),
        ("1\u00a0500", {}, 1500),
        ("$2", {}, 2),
        ("1,500", {"decimal": "point"}, 1500),
        ("1,500", {"decimal": "comma"}, 1.5),
    ],
)
def test_numbers(cell, options, value):
    assert read(f"input;max_cost_usd\na;{cell}\n", **options)[0].expect["max_cost_usd"] == value


@pytest.mark.parametrize(("latency", "cost"), [("1.200", "0,25"), ("1,200", "0.25")])
def test_one_number_shows_the_decimal_mark_of_the_others(latency, cost):
    first, _ = read(f"input\tmax_latency_ms\tmax_cost_usd\na\t{latency}\t\nb\t\t{cost}\n")
    assert first.expect == {"max_latency_ms": 1200}


@pytest.mark.parametrize(
    ("column", "cell", "items"),
    [
        ("not_contains", '"1,500", "2,500"', ["1,500", "2,500"]),
        ("not_contains", "1,500", ["1,500"]),
        ("not_contains", "sorry, no|never", ["sorry, no", "never"]),
        ("not_contains", "['sorry', \"can't\"]", ["sorry", "can't"]),
        ("not_contains", "[EMAIL]", ["[EMAIL]"]),
        ("contains", "Hello, Ann", ["Hello, Ann"]),
        ("contains", '["paid; sent"]', ["paid; sent"]),
        ("contains", '"status"', ['"status"']),
        ("forbidden_tools", "refund; cancel,drop", ["refund", "cancel", "drop"]),
        ("tags", "smoke, orders", ["smoke", "orders"]),
    ],
)
def test_lists(column, cell, items):
    quoted = cell.replace('"', '""')
    (case,) = read(f'input,{column}\nHi,"{quoted}"\n')
    assert case.expect.get(column, case.tags) == items


def test_an_empty_list_of_effects_is_an_expectation():
    table = read("input,effects,grounded\nHi,[],yes\n")
    records = read('[{"input": "Hi", "effects": [], "grounded": true}]', "cases.json")
    assert table[0].expect == records[0].expect == {"effects": [], "grounded": True}


def test_a_point_is_decimal_where_commas_separate():
    assert read("input,max_cost_usd\na,1.125\n")[0].expect["max_cost_usd"] == 1.125


@pytest.mark.parametrize(
    ("cell", "options", "now"),
    [
        ("2025-06-01T09:30:00+02:00", {}, "2025-06-01T09:30:00+02:00"),
        ("2025/6/1", {}, "2025-06-01"),
        ("01.06.2025 09:30", {}, "2025-06-01T09:30:00"),
        ("June 1st, 2025", {}, "2025-06-01"),
        ("1-Jun-25", {}, "2025-06-01"),
        ("6/13/2025 1:05:09 PM", {}, "2025-06-13T13:05:09"),
        ("01/06/2025", {"date_order": "dmy"}, "2025-06-01"),
        ("01/06/2025", {"date_order": "mdy"}, "2025-01-06"),
    ],
)
def test_dates(cell, options, now):
    assert read(f"input;now\na;{cell}\n", **options)[0].now == now


def test_a_derived_id_survives_new_rows_and_other_expectations():
    before = read("input,equals\nHi,a\nBye,b\n")
    after = read("input,equals\nNew,x\nBye,changed\nHi,a\n")
    assert [case.id for case in before] == [after[2].id, after[1].id]


def test_identical_rows_are_kept_apart():
    with pytest.warns(UserWarning, match="kept 1 row with the same input"):
        first, second = read("input\nHi\nHi\n")
    assert second.id == f"{first.id}-2"


def test_a_derived_id_says_too_little_of_a_number_to_recover_it():
    cases = read("input\n" + "".join(f"My SSN is 078-05-{n}\n" for n in range(1000, 2000)))
    assert len({case.id for case in cases}) == 1000
    assert len({case.id.split("-")[1] for case in cases}) <= 256


def test_the_agenticlens_example(data):
    suite = import_suite(data / "agenticlens/suites/inputs/support_cases.csv", version="1.0.0")
    assert (suite.name, len(suite.cases)) == ("support_cases", 5)
    expect = suite.case("cancel-plan").expect
    assert expect == {"contains": ["cancelled"], "forbidden_tools": ["delete_account"]}


@pytest.mark.filterwarnings("ignore:.*the same input")
def test_banking77(data):
    path = data / "utterances/banking77_test.csv"
    cases = import_cases(path, map={"text": "input", "label": "domain"})
    assert (len(cases), len({case.domain for case in cases})) == (3080, 77)


def test_forbidden_texts_in_another_form_of_list_are_not_one_text():
    (case,) = read('input,not_contains\nHi,"[""sorry"", ""cannot""]"\n')
    assert case.expect == {"not_contains": ["sorry", "cannot"]}
    assert "separate the texts with |" in problems('input,not_contains\nHi,"sorry\ncannot"\n')[0]
