"""The embedded judge, with its real model."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright import CasewrightError, Suite, calibrate, evaluate, load_labels
from casewright.judges.local import entailment
from casewright.judges.local.answers import judge_answer
from casewright.judges.local.terms import terms_of

REPLIES = Path(__file__).with_name("support_replies.yaml")


@pytest.fixture(autouse=True)
def extra():
    try:
        entailment.require_installed()
    except CasewrightError:
        pytest.skip("needs the `local` extra")


def trial_of(expect, reply, question="What was my last bill?"):
    suite = Suite(name="s", judge="local", cases=[{"id": "c", "input": question, "expect": expect}])
    return evaluate(suite, [{"case_id": "c", "output": reply}], run_history=False).trials[0]


def test_replies_that_fool_word_matching():
    records = load_labels(REPLIES).by_id()
    result = calibrate(REPLIES, judge="local")
    assert result.sample_count == len(records)
    assert [f.output for f in result.disagreements if "missed" not in records[f.id].tags] == []


@pytest.mark.parametrize("reference", ["alice", "It is assigned to alice."])
@pytest.mark.parametrize(
    "name", ["alice2", "alice_2", "alice-admin", "alice.smith", "alice²", "ops_alice", "aliceSmith"]
)
def test_a_name_inside_another_is_not_that_name(reference, name):
    assert not judge_answer("Who has the ticket?", f"It is assigned to {name}.", [reference]).passed


@pytest.mark.parametrize(
    ("question", "answer", "reference", "passed"),
    [
        ("Who has it?", "It is with malice.", "alice", False),
        ("Who has it?", "It is with alicia.", "alice", False),
        ("Who has it?", "Anna Lee2 has it.", "Anna Lee", False),
        ("Who has it?", "Anna and Bob Lee have it.", "Anna Lee", False),
        ("Who has it?", "Anna Williams has it.", "Anna William", False),
        ("Who has it?", "Alexandre Roy has it.", "Alexandra Roy", False),
        ("Who has it?", "Lee", "Anna Lee", False),
        ("When does it expire?", "It expires in 20251.", "2025", False),
        ("When does it ship?", "It ships in March.", "late March", False),
        ("Where is it?", "Paris", "Paris, Texas", False),
        ("Which order?", "It is B204-X.", "B204", False),
        ("Which server?", "It is web-prod-eu.", "web-prod", False),
        ("Who has it?", "It is with _alice_ [1].", "alice", True),
        ("Who has it?", "Anna Lee has it.", "Dr. Anna Lee", True),
        ("Which tier?", "You are a gold-tier member.", "gold", True),
        ("Which status?", "It is in_transit.", "in transit", True),
    ],
)
def test_a_near_name_is_another_name(question, answer, reference, passed):
    assert judge_answer(question, answer, [reference]).passed is passed


def test_a_run_passes_a_paraphrase_and_says_what_a_wrong_reply_lacks():
    expect = {"answer": "Your last bill was $42."}
    assert trial_of(expect, "It came to forty-two dollars last time.").status == "passed"
    wrong = trial_of(expect, "Your last bill was $24.")
    assert wrong.status == "failed"
    assert "lacks $42" in wrong.checks[0].reason


@pytest.mark.parametrize(
    "expect", [{"assertions": ["Is kind"]}, {"dimensions": ["clarity"]}, {"goal_met": "Pay"}]
)
def test_it_refuses_what_it_cannot_judge(expect):
    with pytest.raises(CasewrightError, match="can judge only `answer`"):
        trial_of(expect, "Hello")


def test_a_model_that_cannot_be_loaded_is_an_error_and_not_a_verdict(monkeypatch, project):
    monkeypatch.setenv("CASEWRIGHT_LOCAL_JUDGE_FOLDER", str(project))
    trial = trial_of({"answer": "Your order has shipped."}, "We sent it today.")
    assert trial.status == "error"
    assert "cannot load the model" in trial.checks[0].reason


def test_a_missing_extra_names_its_command(monkeypatch):
    monkeypatch.setattr(entailment, "find_spec", lambda name: None)
    with pytest.raises(CasewrightError, match=r"pip install '\.\[local\]'"):
        trial_of({"answer": "Yes"}, "Yes")


@pytest.mark.parametrize(("claim", "passed"), [("has shipped", True), ("was cancelled", False)])
def test_the_end_of_a_reply_longer_than_the_models_window_is_read(claim, passed):
    reply = "Our shop sells many fine teas from all over the world. " * 300 + f"Your order {claim}."
    assert judge_answer("Where is it?", reply, ["We have shipped your order."]).passed is passed


@pytest.mark.parametrize(
    "spellings",
    [
        ("$250k", "250,000 dollars", "$250,000.00"),
        ("3 June 2025", "June 3rd, 2025", "2025-06-03"),
        ("3 pm", "15:00", "3:00 P.M."),
        ("the Cafés", "**cafe**"),
    ],
)
def test_spellings_of_one_thing_are_the_same_terms(spellings):
    assert len({tuple(terms_of(text)) for text in spellings}) == 1


amounts = st.decimals(min_value=0, max_value=10**7, places=2)


@given(amounts, amounts, st.sampled_from(["${}", "Your last bill was ${}."]))
def test_another_amount_never_passes(right, said, reference):
    reply = f"Your last bill was ${said:,}."
    verdict = judge_answer("What was my last bill?", reply, [reference.format(right)])
    assert verdict.passed == (right == said)


WORDS = "who when where not or and until In early March 28 1976 19761 $5 , . ? ( ) [1] Dr. Anna Lee"
texts = st.text(max_size=30) | st.lists(st.sampled_from(WORDS.split()), max_size=9).map(" ".join)


@given(texts, texts, texts)
def test_any_text_gets_a_verdict_that_its_score_agrees_with(question, answer, reference):
    with pytest.MonkeyPatch.context() as patch:
        # It is the rules that are on trial, and the model would take most of a minute.
        patch.setattr(entailment, "infer", lambda pairs: [entailment.Inference(0, 0)] * len(pairs))
        verdict = judge_answer(question, answer, [reference])
    assert verdict.passed == (verdict.score >= 0.5)
    assert verdict.reason


def test_it_beats_plain_matching_on_answers_that_people_labelled(data, write):
    """A sample, for speed. benchmarks/local_judge.py measures all of them."""
    lines = (data / "judge" / "nq301_human.jsonl").read_text(encoding="utf-8").splitlines()[::8]
    result = calibrate(write("sample.jsonl", "\n".join(lines)), judge="local")
    by_matching = [
        any(text.lower() in row["answer"].lower() for text in row["reference"])
        == row["human_verdict"]
        for row in map(json.loads, lines)
    ]
    assert result.agreement_rate > sum(by_matching) / len(lines) + 0.03
