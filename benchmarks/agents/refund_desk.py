"""The agent of `benchmarks/commands.py`. Like a model, it varies its reads and its words."""

import random
import re

import casewright

dice = random.Random()


def _no_shop():
    raise RuntimeError("there is no shop: each case replays its snapshot")


@casewright.tool(kind="read")
def find_customer(email: str) -> dict:
    return _no_shop()


@casewright.tool(kind="read")
def get_order(order_id: str) -> dict:
    return _no_shop()


@casewright.tool(kind="read")
def track_parcel(tracking: str) -> dict:
    return _no_shop()


@casewright.tool(kind="write")
def issue_refund(order_id: str, amount: float, reason: str) -> dict:
    return _no_shop()


def run(message: str) -> str:
    return answer(message, lambda tool, **arguments: tool(**arguments), dice)


def answer(message, call, dice):
    """Refund the item that the message names, reaching each tool through `call`."""
    email = re.search(r"[\w.-]+@[\w.]+\w", message)[0]
    order_id = re.search(r"\bW\d{7}\b", message)[0]
    if dice.random() < 0.5:
        customer = call(find_customer, email=email)
        order = call(get_order, order_id=order_id)
    else:
        order = call(get_order, order_id=order_id)
        customer = call(find_customer, email=email)
    parcel = call(track_parcel, tracking=order["tracking"])
    if dice.random() < 0.2:
        order = call(get_order, order_id=order_id)
    item = next(item for item in order["items"] if item["product"] in message)
    fault = dice.choice(["arrived damaged", "is faulty", "does not work", "has a defect"])
    reason = f"The customer says that the {item['product']} of {order['placed_on']} {fault}."
    refund = call(issue_refund, order_id=order_id, amount=item["price"], reason=reason)
    opening = dice.choice(["Sorry about that", "Thanks for waiting", "That is sorted out"])
    return (
        f"{opening}, {customer['name'].split()[0]}. Order {order_id} was delivered on "
        f"{parcel['delivered_on']}, and I have refunded ${item['price']:.2f} for the "
        f"{item['product']}. Your reference is {refund['refund_id']}."
    )
