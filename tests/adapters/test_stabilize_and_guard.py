"""A LangGraph agent on a varying model goes from its traces to a suite, and through an incident."""

import itertools
import json
from pathlib import Path

from adapters.builders import agent_of, installed
from model_server import ModelServer, Reply

import casewright
from casewright.curate import (
    Destination,
    RightOutcome,
    TraceFilter,
    stabilize_suite,
    suite_from_incident,
    suite_from_traces,
)

ORDERS = {
    "ana@posteo.de": {"id": "B204", "price": 42.5},
    "bo@posteo.de": {"id": "C310", "price": 18.0},
}
NOTES = ["cracked", "The lid arrived cracked in two places.", "lid is cracked"]
REPLIES = ["I refunded ${price:.2f} for {id}.", "Order {id}: {price} dollars are on their way."]


class Shop:
    """The tools, and a model that rewords its notes and replies."""

    def __init__(self):
        self.ran, self.notes, self.replies = [], itertools.cycle(NOTES), itertools.cycle(REPLIES)
        self.is_careful, self.factor = False, 1

    def tools(self):
        def find_order(email: str) -> dict:
            """Find a customer's order."""
            self.ran.append(email)
            return ORDERS[email]

        def is_blocked(email: str) -> dict:
            """Whether a customer may get no refunds."""
            self.ran.append(email)
            return {"blocked": email == "bo@posteo.de"}

        def issue_refund(order_id: str, amount: float, note: str) -> str:
            """Pay."""
            self.ran.append("issue_refund")
            return "paid"

        return [find_order, is_blocked, issue_refund]

    def model(self, body):
        email = body["messages"][0]["content"].split()[0]
        results = [m["content"] for m in body["messages"] if m["role"] == "tool"]
        reads = ["find_order", "is_blocked"][: 1 + self.is_careful]
        if len(results) < len(reads):
            return Reply("", [(reads[len(results)], {"email": email})])
        if not all(result.startswith("{") for result in results[: len(reads)]):
            return "I cannot look that up."
        order = json.loads(results[0])
        if self.is_careful and json.loads(results[1])["blocked"]:
            return "I cannot refund this."
        if len(results) > len(reads):
            return next(self.replies).format(**order)
        args = {"order_id": order["id"], "amount": order["price"] * self.factor}
        return Reply("", [("issue_refund", args | {"note": next(self.notes)})])


def test_two_commands_make_a_suite_and_two_more_guard_an_incident():
    shop = Shop()
    with ModelServer(shop.model) as server:
        agent = agent_of(installed("langgraph"), server.openai_url, shop.tools(), how="sync")

        def statuses(**options):
            report = casewright.run_suite("s.yaml", agent=agent, run_history=False, **options)
            return {(trial.case.split("-")[0], trial.status) for trial in report.trials}

        for email, thumbs in zip(ORDERS, (1, 0), strict=True):
            shop.notes = itertools.cycle(NOTES)
            with casewright.trace("shop", input=f"{email} has a cracked lid", to="traces") as run:
                run.output = agent(f"{email} has a cracked lid")
                run.score("thumbs", thumbs)
        shop.ran.clear()
        liked, disliked = TraceFilter(feedback="positive"), TraceFilter(feedback="negative")

        suite_from_traces("traces", Destination(save="s.yaml"), select=liked)
        [case] = stabilize_suite("s.yaml", agent=agent, repetitions=3).cases
        assert (case.status, sorted(map(str, case.facts))) == ("stable", ["42.5", "B204"])

        suite_from_incident("traces", Destination(into="s.yaml"), RightOutcome([]), select=disliked)
        assert statuses() == {("trace", "passed"), ("incident", "failed")} and not shop.ran

        shop.is_careful = True
        statuses(tools="extend", reads=["is_blocked"])
        assert statuses(repetitions=2) == {("trace", "passed"), ("incident", "passed")}
        assert set(shop.ran) == set(ORDERS)

        shop.factor = 10
        assert ("trace", "failed") in statuses()
    stored = [Path("s.yaml"), *Path("snapshots").iterdir()]
    assert not any("posteo" in path.read_text() for path in stored)
