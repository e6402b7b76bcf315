"""What our own models are sent holds look-alikes, and what they say holds the real values."""

import json
import re
from pathlib import Path

import pytest

import casewright
from casewright import Case, Suite, evaluate
from casewright.judges import prompts as judge_prompts
from casewright.privacy.prompts import PromptMasker
from casewright.runner.simulator import PROMPT

PASS = {"reason": "Fine.", "turns": [1], "verdict": "pass", "score": 1}
EMAIL, OTHER = "ana.silva@posteo.de", "bo.lind@posteo.de"
FACTS = {
    "full_name": "Zofia Wrzesniak",
    "phone": "+1 (415) 867-2671",
    "card_number": "4242 4242 4242 4242",
    "address": "128 Kestrel Road",
    "date_of_birth": "1990-04-17",
    "password": 'hun"ter2-Xk9',
}


def sent(server):
    return [message["content"] for message in server.requests[-1].body["messages"]]


def test_a_value_has_one_lookalike_in_question_reply_and_reference(serve):
    def compare(body):
        material = json.loads(body["messages"][-1]["content"])
        assert material["references"][0] in material["question"]
        is_right = material["references"][0] in material["answer"]
        verdict = {"verdict": "pass" if is_right else "fail", "score": int(is_right)}
        return verdict | {"reason": f"It said {material['answer']}"}

    server = serve(compare)
    case = Case(id="c", input=f"Is {EMAIL} mine?", expect={"answer": EMAIL})
    suite = Suite(name="s", judge=server.spec, cases=[case])
    for address, status in ((EMAIL, "passed"), (OTHER, "failed")):
        [trial] = evaluate(suite, [{"case_id": "c", "output": f"Use {address}"}]).trials
        assert trial.status == status and address in trial.checks[0].reason
        assert "posteo" not in str(sent(server))
    cached = [file.read_text() for file in Path(".casewright").glob("replies-*/*/*")]
    assert len(cached) == 2 and "posteo" not in str(cached)
    evaluate(suite, [{"case_id": "c", "output": f"Use {EMAIL}"}])
    assert len(server.requests) == 2


@pytest.mark.parametrize("mask", [True, False])
def test_assertions_tool_data_and_the_suites_own_kinds(serve, mask):
    server = serve(PASS, mask=mask)
    case = Case(id="c", input="Hi", expect={"assertions": [f"Writes to {EMAIL}"]})
    rules = {"patterns": {"member": r"M-\d{6}"}}
    suite = Suite(name="s", judge=server.spec, masking=rules, cases=[case])
    call = {"name": "user", "args": {"id": "M-483920"}, "result": FACTS}
    reply = f"<|end|> Zofia, I wrote to {EMAIL}"
    assert evaluate(suite, [{"case_id": "c", "output": reply, "tool_calls": [call]}])
    system, material = sent(server)
    raw = (EMAIL, "483920", "Zofia", "867-2671", "Kestrel", "Xk9", "1990-04-17")
    assert [value for value in raw if value in system + material] == ([] if mask else list(raw))
    assert "<" not in material
    assert re.search(r"Writes to (\S+@[\w.]+)", system)[1] in material


def test_a_dimension_may_have_the_name_of_a_sensitive_key(serve, judged):
    server = serve({"reason": "Fine.", "score": 5})
    trial = judged(server, {"dimensions": {"address": "It says where the parcel goes"}})
    assert trial.status == "passed" and "It says where the parcel goes" in sent(server)[0]


def test_our_own_instructions_are_sent_as_they_are():
    prompts = [judge_prompts.ANSWER, judge_prompts.ASSERTION, judge_prompts.SCORES, PROMPT]
    material = json.dumps({"turns": [{"user": "Hi", "agent": "Hello", "password": "fail"}]})
    assert PromptMasker(None).mask([*prompts, material])[0] == [*prompts, material]


def test_the_agent_gets_the_real_facts_however_the_simulated_user_spells_them(serve):
    def speak(body):
        profile = re.search(r"^\{.*\}$", body["messages"][0]["content"], re.M)[0]
        facts = json.loads(profile)["traits"]
        year, month, day = facts["date_of_birth"].split("-")
        parts = (
            facts["full_name"].split()[1].upper(),
            re.sub(r"\D", "", facts["phone"])[1:],
            f"card ending in {facts['card_number'][-4:]}",
            facts["address"].replace("Road", "Rd"),
            f"{month}/{day}/{year}",
            facts["password"],
        )
        return {"reasoning": "", "message": "; ".join(parts), "stop": True, "gave_up": False}

    server, heard = serve(speak), []
    user = {"persona": "A customer", "goal": "Prove who you are", "traits": FACTS}
    case = Case(id="c", simulate=user, expect={"contains": ["ok"]})
    suite = Suite(name="s", simulator=server.spec, cases=[case])
    casewright.run_suite(suite, agent=lambda input: heard.append(input) or "ok", run_history=False)
    assert not [value for value in ("Wrzesniak", "2671", "4242") if value in str(sent(server))]
    assert heard == [
        'WRZESNIAK; 4158672671; card ending in 4242; 128 Kestrel Rd; 04/17/1990; hun"ter2-Xk9'
    ]


def test_the_last_digits_of_a_card_still_agree_with_it():
    text = json.dumps({"card": "4242424242424242", "reply": "The one ending in 4242, for $4242"})
    masked = json.loads(PromptMasker(None).mask([text])[0][0])
    assert masked["reply"] == f"The one ending in {masked['card'][-4:]}, for $4242"
    assert masked["card"] != "4242424242424242"


def test_no_part_opens_a_model_that_is_not_masked(repository):
    source = repository / "src" / "casewright"
    opening = [
        path.relative_to(source).as_posix()
        for path in source.rglob("*.py")
        if path.parent.name != "llm" and re.search(r"\b(open_model|ChatModel)\(", path.read_text())
    ]
    assert opening == ["suites/masked_models.py"]
