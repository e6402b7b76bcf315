import importlib
import json
import signal
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_server import Reply

from casewright import CasewrightError, load_suite, run_suite
from casewright.authoring.questions import Question, questions_in
from casewright.cases.question_detection import asks_back, invented_ids
from casewright.cases.script import slug
from casewright.cli.main import dispatch
from casewright.curate import generate_suites

DONE = {"message": "", "stop": True}


@pytest.fixture
def inline(suite, monkeypatch):
    """The same agent as an object, which saves starting workers."""
    monkeypatch.syspath_prepend(suite.parent)
    return importlib.import_module("billing").run


def test_a_plain_list_needs_no_model_and_makes_a_suite_for_each_domain(suite, write, capsys):
    write("q.txt", "Hello\n# Money matters\n- My bill\n- My bill?!\n# Post\nMy parcel\nraise\n")
    command = ["generate", str(suite), "--questions", "q.txt", "--json"]
    command += ["--ids", "customer_id=1", "--ids", "customer_id=2"]
    assert dispatch(command) == 0
    told = json.loads(capsys.readouterr().out)
    assert {(each["question"], each["reason"][:17]) for each in told["skipped"]} == {
        ("My parcel", "the agent only as"),
        ("raise", "the agent raised "),
    }
    assert not suite.with_name("post.yaml").exists()
    assert [case.input for case in load_suite(suite).cases] == ["Hello", "Hello"]
    money = load_suite("money-matters.yaml")
    assert len({case.id for case in money.cases}) == 4
    assert {(c.review_status, c.source.kind, c.domain) for c in money.cases} == {
        ("needs_review", "generated", "Money matters")
    }
    assert [c.snapshot.load().calls[0].args["customer_id"] for c in money.cases] == list("1212")
    assert run_suite(money, run_history=False).summary.passed == 4

    assert dispatch(command) == 0
    assert len(json.loads(capsys.readouterr().out)["already_there"]) == 6
    assert len(suite.with_name("calls.txt").read_text().split()) == 4


def test_a_clarifying_question_is_answered_and_is_not_expected(inline, model):
    server = model({"message": "It is B204", "stop": False})
    how = {"agent": inline, "simulator": server.spec, "ids": [{"order": "B204"}]}
    generate_suites(questions=["My parcel", "Is {order} {{late}}"], **how)
    asked, plain = load_suite("suites/generated.yaml").cases
    assert [(turn.input, turn.expect) for turn in asked.turns] == [
        ("My parcel", {}),
        ("It is B204", {"equals": "You said It is B204"}),
    ]
    assert plain.input == "Is B204 {late}"
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ({"message": "It is ORD-99812", "stop": False}, "making up an id"),
        ({"message": "", "stop": True, "gave_up": True}, "gave up"),
        ({"message": "That parcel", "stop": False}, "ran out of turns"),
        (DONE, "only asked a question"),
        (Reply(status=500), "simulated user failed"),
    ],
)
def test_a_question_that_gets_no_answer_makes_no_case(model, project, reply, told):
    def agent(text):
        heard.append(text)
        return "Which order do you mean?"

    heard = []
    with pytest.raises(CasewrightError, match=told):
        generate_suites(
            agent=agent, questions=["My parcel"], simulator=model(reply).spec, max_turns=2
        )
    assert not any("99812" in text for text in heard)
    assert not (project / "suites").exists()


def test_a_persona_holds_a_conversation_up_to_the_limit(inline, model):
    server = model({"personas": ["A curt broker"]}, {"message": "And my bill", "stop": False})
    how = {"agent": inline, "simulator": server.spec, "max_turns": 3}
    result = generate_suites(questions={"Chat": ["Hello"]}, personas=1, **how)
    (case,) = load_suite("suites/chat.yaml").cases
    assert [turn.input for turn in case.turns] == ["Hello", "And my bill", "And my bill"]
    assert case.expect["states"] == [42, *case.lookalikes]
    assert case.metadata == {"persona": "A curt broker"}
    assert "ran out of turns" in case.review.notes
    assert result.simulator_usage.calls == 3


def test_proposed_questions_keep_to_the_given_ids_and_their_domains_to_the_folder(inline, model):
    proposed = [
        {"domain": "../Money", "question": "The bill of {customer_id}"},
        {"domain": "post", "question": "Where is order 55123"},
        {"domain": "post", "question": "Where is {order_id}"},
    ]
    server = model({"questions": proposed})
    how = {"agent": inline, "simulator": server.spec, "count": 3}
    result = generate_suites(describe="Billing help", ids=[{"customer_id": "7"}], **how)
    assert [str(added.path) for added in result.suites] == ["suites/money.yaml"]
    assert [case.input for case in load_suite("suites/money.yaml").cases] == ["The bill of 7"]
    assert sum("made up" in warning for warning in result.warnings) == 2
    assert "maxItems" in json.dumps(server.requests[0].body)


@pytest.mark.parametrize(
    ("how", "told"),
    [
        ({}, "no questions"),
        ({"questions": ["My bill {order_id}"]}, "needs order_id"),
        ({"questions": ["My bill"], "persona": "Ana"}, "no model"),
        ({"describe": "Billing"}, "no model"),
        ({"questions": ["My bill"], "ids": [{"now": "2025-06-01"}]}, "cannot pin"),
        ({"questions": {"other": ["My bill"]}}, "another agent's"),
        ({"questions": ["My bill", 3]}, "must be text"),
        ({"questions": ["My bill"], "ids": [{"n": n} for n in range(10_001)]}, "the limit is"),
    ],
)
def test_mistakes_are_refused_before_the_agent_is_asked(suite, write, how, told):
    write("other.yaml", "format: 1\nname: other\nagent: other:run\n")
    with pytest.raises(CasewrightError, match=told):
        generate_suites(suite, **how)
    assert not suite.with_name("calls.txt").exists()


def test_ctrl_c_keeps_the_cases_that_were_finished(suite, start, project):
    suite.write_text(suite.read_text() + "concurrency: 1\n")
    process = start("generate", suite, "--question", "My bill", "--question", "hang")
    while not (project / "hanging").exists():
        assert process.poll() is None
        time.sleep(0.02)
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert [case.input for case in load_suite(suite).cases] == ["My bill"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.md", "\ufeff# Post\r\n\r\n1. Où est-il?\r\n---\r\n".encode()),
        ("q.txt", "## Post\nOù est-il?".encode("utf-16")),
        ("q.md", "```text\n# Post\nOù est-il?\n```\n".encode()),
        ("q.csv", "```csv\nquestion,domain\nOù est-il?,Post\n```\n".encode()),
        ("q.yaml", "Post:\n  - Où est-il?\n".encode()),
        ("q.csv", "Question;Domain\nOù est-il?;Post\n".encode()),
        ("q.csv", "Questions\r\nOwner,domain,input\r\nSales,Post,Où est-il?,\r\n".encode()),
        ("q.tsv", "Question\tDomain\nOù est-il?\tPost".encode("utf-16")),
    ],
)
def test_questions_read_the_same_from_any_file(project, name, content):
    (project / name).write_bytes(content)
    assert questions_in(name)[0] == [Question("Où est-il?", "Post")]


def test_a_workbook_is_read_from_every_sheet_with_questions(project):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Notes"])
    for name in ("Post", "Money"):
        sheet = book.create_sheet(name)
        sheet.append(["Question", "Domain", "Owner"])
        sheet.append([f"About {name}", name, "Sales"])
    book.save("q.xlsx")
    found, (note,) = questions_in("q.xlsx")
    assert found == [("About Post", "Post"), ("About Money", "Money")]
    assert note.endswith("not Owner")


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("q.csv", "Where is it?", "q.csv: there is no column `question`"),
        ("q.csv", "question\nHi, where is it?", "q.csv:2: this row has more cells"),
        ("q.csv", 'question\n"Hi', "q.csv:2: a quote"),
        ("q.csv", "question,domain\n,Post", "q.csv:2: this row has no question"),
        ("q.csv", "question,input\na,b", "q.csv:1: two columns"),
        ("q.xlsx", "question", "q.xlsx: this is not an Excel workbook"),
        ("q.yaml", "Post: Where is it?", "q.yaml:1:.*not a list"),
    ],
)
def test_a_fault_in_a_file_of_questions_has_its_place(write, name, content, told):
    with pytest.raises(CasewrightError, match=told):
        questions_in(write(name, content))


def test_a_reply_that_may_be_a_question_is_pointed_out_to_the_reviewer(model):
    how = {"agent": lambda text: "I found two. Which one?", "simulator": model(DONE).spec}
    assert "may be a question" in generate_suites(questions=["My parcel"], **how).warnings[1]
    assert "may be a question" in load_suite("suites/generated.yaml").cases[0].review.notes


def test_an_id_depends_on_the_masking_key_only_where_it_could_give_personal_data_away(inline):
    def ids(key):
        how = {"agent": inline, "salt": key, "folder": key}
        return generate_suites(questions=["Hi", "I am ana@shop.test"], **how).suites[0].added

    one, other = ids("one"), ids("other")
    assert (one[0] == other[0], one[1] == other[1]) == (True, False)
    assert one[1].startswith("i-am-email-")


def test_new_suites_start_with_the_agents_defaults(suite, write):
    text = "agents:\n  billing:run: {judge: 'openai:gpt-4o', expect: {dimensions: [clarity]}}"
    write("casewright.yaml", text)
    generate_suites(agent="billing:run", questions=["Hello"])
    new = load_suite("suites/generated.yaml")
    assert new.expect == {"dimensions": ["clarity"]}
    assert new.cases[0].expect == {"answer": "You said Hello"}


@pytest.mark.parametrize(
    ("reply", "asks"),
    [
        ("Which order do you mean?", True),
        ("I found two. Would you like the first or the second?", True),
        ("I can help. Please provide your order number.", True),
        ("Hello! Is there anything else?", True),
        ({"reply": "Which one?"}, True),
        ("It was $42. Is there anything else?", False),
        ("It was $42. Would you like a breakdown?", False),
        ("See https://shop.test/help?topic=bills", False),
    ],
)
def test_a_question_back_is_told_from_an_answer(reply, asks):
    assert asks_back(reply) == asks


def test_ids_are_told_from_other_numbers():
    text = "In 2024, on the 21st, I paid $1200 for 100GB: order 77, B204, b20, 4481902, a@b.test"
    assert invented_ids(text, [{"order": "b204"}, "177"]) == ["77", "4481902", "a@b.test"]


@given(st.text())
def test_what_was_given_is_never_invented_and_a_slug_is_one_safe_name(text):
    assert not invented_ids(text, [text])
    assert not set(slug(text)) & set("/\\. \0")
