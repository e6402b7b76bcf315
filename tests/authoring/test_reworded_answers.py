"""A case made from a chat passes a model that rewords its answers, and fails a wrong one."""

import random

import pytest

import casewright
from casewright import Chat, Suite, load_suite, run_suite
from casewright.curate import Destination


@casewright.tool(kind="read")
def get_order(order_id: str) -> dict:
    return {"price": 42.5, "status": "shipped"}


@casewright.tool(kind="write")
def refund(order_id: str, amount: float) -> str:
    return "paid"


def model_agent(paid=42.5, said="${price}", has_model=True):
    chance = random.Random(1)

    def run(message):
        if has_model:
            casewright.record_usage(input_tokens=10, output_tokens=2, model="gpt-4o-mini")
        opening = " ".join(chance.sample(["Well,", "so,", "right,", "now,", "thanks,", "yes,"], 4))
        if "Hello" in message:
            return f"{opening} how can I help?"
        order = get_order("B204")
        if "Refund" in message:
            refund("B204", paid)
        return f"{opening} it is {order['status'] if 'Where' in message else said.format(**order)}."

    return run


def recorded(*messages, correct=None, **how):
    with Chat(Suite(name="shop"), agent=model_agent(**how)) as chat:
        for message in messages:
            chat.send(message)
        if correct:
            chat.correct(len(messages), answer=correct)
        added = chat.save(Destination(save="shop.yaml")).added
    suite = load_suite("shop.yaml")
    is_pinned = "equals" in suite.cases[0].expect and how.get("has_model", True)
    assert added.word_for_word == (added.added if is_pinned else [])
    return suite


def statuses(suite, **how):
    report = run_suite(suite, agent=model_agent(**how), repetitions=4, run_history=False)
    return {trial.status for trial in report.trials}


@pytest.mark.parametrize("opening", [[], ["Hello there"]])
def test_an_answer_must_give_its_facts_in_any_words(opening):
    suite = recorded(*opening, "What did B204 cost?")
    assert statuses(suite) == statuses(suite, said="{price} dollars") == {"passed"}
    assert statuses(suite, said="$45") == statuses(suite, said="hard to say") == {"failed"}


def test_a_write_stands_in_for_the_words():
    suite = recorded("Refund B204")
    assert statuses(suite) == statuses(suite, said="done") == {"passed"}
    assert statuses(suite, paid=425) == statuses(suite, said="$425") == {"failed"}


@pytest.mark.parametrize(
    ("message", "how"),
    [
        ("Where is B204?", {}),
        ("Hello there", {}),
        ("What did B204 cost?", {"has_model": False}),
        ("Refund B204", {"correct": "I cannot refund that order."}),
    ],
)
def test_the_words_stay_where_nothing_else_checks_the_answer_or_no_model_wrote_it(message, how):
    assert "equals" in recorded(message, **how).cases[0].expect
