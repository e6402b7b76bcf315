"""A LangGraph agent on a varying model changes its policy, and its suite follows."""

import json
import random

from adapters.builders import agent_of, installed
from model_server import ModelServer, Reply

from casewright import load_suite, run_suite
from casewright.curate import accept_run

SUITE = """
name: shop
tools: {reads: [get_order, get_customer], writes: [issue_refund]}
cases:
  - id: lid
    input: Refund B204 for ana@shop.test
    expect:
      effects: [{tool: issue_refund, args: {order_id: B204, amount: 42.5}}]
      states: ["42.5"]
      grounded: true
"""


def test_a_new_refund_policy_is_accepted_without_a_real_write(write):
    paid, policy, chance = [], {"share": 1}, random.Random(0)

    def get_order(order_id: str) -> dict:
        """Look an order up."""
        return {"order_id": order_id, "price": 42.5}

    def get_customer(email: str) -> dict:
        """Look a customer up."""
        return {"email": email, "tier": "gold"}

    def issue_refund(order_id: str, amount: float, reason: str) -> dict:
        """Pay money back."""
        paid.append(amount)
        return {"refund_id": "RF-881", "amount": amount}

    def model(body):
        messages = body["messages"]
        told = [message["content"] for message in messages if message["role"] == "tool"]
        email = messages[0]["content"].split()[-1]
        reads = [("get_order", {"order_id": "B204"}), ("get_customer", {"email": email})]
        if not told:
            return Reply("", chance.sample(reads, 2) + reads[: chance.randint(0, 1)])
        if "not available" in told[-1]:
            return "Sorry, I could not do that."
        if "refund_id" not in told[-1]:
            reason = chance.choice(["The lid is cracked", "It arrived with a broken lid"])
            args = {"order_id": "B204", "amount": 42.5 * policy["share"], "reason": reason}
            return Reply("", [("issue_refund", args)])
        return f"{chance.choice(['I sent', 'You get'])} ${json.loads(told[-1])['amount']:.2f}."

    path, tools = write("s.yaml", SUITE), [get_order, get_customer, issue_refund]
    with ModelServer(model) as server:
        agent = agent_of(installed("langgraph"), server.openai_url, tools, "sync")
        assert run_suite(path, agent=agent, tools="record")
        policy["share"] = 0.5
        assert run_suite(path, agent=agent).exit_code == 1

        assert accept_run(path, agent=agent).written

        assert load_suite(path).case("lid").expect["states"] == ["21.25"]
        assert run_suite(path, agent=agent, repetitions=3)
        policy["share"] = 10
        assert run_suite(path, agent=agent).exit_code == 1
    assert paid == [42.5] and "ana@" not in path.read_text()
