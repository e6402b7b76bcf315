"""A stand-in for your agent. Point `agent:` in the suite at your own function instead."""

import casewright

ORDERS = {"B204": "delivered", "A117": "in transit"}


@casewright.tool
def find_order(order_id: str) -> str:
    return ORDERS.get(order_id, "unknown")


def run(message: str) -> str:
    for word in message.replace("?", " ").split():
        if word[:1].isupper() and word[1:].isdigit():
            return f"Order {word} is {find_order(word)}."
    return "What is your order number?"
