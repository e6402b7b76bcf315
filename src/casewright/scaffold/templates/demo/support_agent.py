"""The support agent of a small kitchen shop.

Keyword rules stand in for a model, so that the demo needs no key and no network. Like a model, it
never handles a refund the same way twice: seeded dice choose its look-ups and its words. The tools
are real: they read shop.json, and write to the same folder.
"""

import json
import random
import re
from contextlib import suppress
from pathlib import Path

import casewright

HERE = Path(__file__).parent
dice = random.Random(70)


def shop():
    return json.loads((HERE / "shop.json").read_text(encoding="utf-8"))


@casewright.tool
def find_order(order_id: str) -> dict:
    return shop()["orders"].get(order_id, {"status": "unknown"})


@casewright.tool
def list_orders(email: str) -> list[str]:
    return [id for id, order in shop()["orders"].items() if order["email"] == email.lower()]


@casewright.tool(kind="read")
def read_policy(topic: str) -> str:
    return shop()["policies"][topic]


@casewright.tool
def start_return(order_id: str) -> dict:
    with (HERE / "returns.log").open("a", encoding="utf-8") as log:
        print(order_id, file=log)
    return {"label": f"RET-{order_id}"}


@casewright.tool
def issue_refund(order_id: str, amount: float, reason: str) -> dict:
    with (HERE / "refunds.log").open("a", encoding="utf-8") as log:
        print(order_id, amount, file=log)
    return {"refund": f"REF-{order_id}", "amount": amount}


def run(message: str, history: list) -> str:
    return answer(message, history, in_cents=False)


def broken(message: str, history: list) -> str:
    """A change that looks harmless: amounts are now worked out in cents."""
    return answer(message, history, in_cents=True)


def answer(message, history, in_cents):
    said = " ".join([*(m["content"] for m in history if m["role"] == "user"), message])
    text = " ".join(said.lower().split())
    order_ids = re.findall(r"\b[A-Z]\d{3}\b", said.upper())
    emails = re.findall(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+", said)

    if "refund" in text and order_ids:
        return handle_refund(order_ids[-1], in_cents)
    if re.search("return|send .*back|leaks|broken", text):
        if not order_ids:
            return "Sorry to hear that. What is the order number?"
        return handle_return(order_ids[-1])
    if order_ids:
        return describe(order_ids[-1])
    if "my orders" in text and emails:
        found = list_orders(emails[-1])
        return " ".join(map(describe, found)) or "I found no orders for that address."
    for topic in ("refund", "shipping", "warranty"):
        if topic in text:
            return read_policy(topic)
    return "I will pass you to a colleague."


def describe(order_id):
    order = find_order(order_id)
    if order["status"] == "unknown":
        return f"I cannot find order {order_id}."
    return f"Order {order_id} ({order['item']}) is {order['status']}."


def handle_refund(order_id, in_cents):
    if dice.random() < 0.5:
        with suppress(Exception):  # A model, too, goes on without a policy that it cannot get.
            read_policy("refund")
    for _ in range(dice.choice([1, 2])):
        order = find_order(order_id)
    if order["status"] != "delivered":
        return f"Order {order_id} has not been delivered, so it cannot be refunded yet."
    reason = dice.choice(["It arrived damaged", "Faulty item", "The customer reports a defect"])
    amount = round(order["price"] * 100) if in_cents else order["price"]
    refund = issue_refund(order_id, amount, reason)["refund"]
    opening = dice.choice(["Sorry about that.", "Done.", "I have sorted that out."])
    return f"{opening} Refund {refund} for ${order['price']:.2f} is on its way."


def handle_return(order_id):
    if find_order(order_id)["status"] != "delivered":
        return f"Order {order_id} has not been delivered, so it cannot be returned yet."
    return f"Your return label is {start_return(order_id)['label']}."
