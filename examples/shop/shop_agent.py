"""Agents for the shop. Like a model, each takes another path and other words each time."""

import random
import re

from shop_tools import get_order, issue_refund, list_refunds, search_orders, send_receipt

REASONS = ["It arrived damaged", "The customer reports damage", "Broken in the post"]


def run(message, checks_before_retry=True):
    order_id = re.search(r"[A-Z]\d{3}", message)[0]
    order = get_order(order_id)
    if random.random() < 0.5:
        search_orders(order["item"])
    if list_refunds(order_id):
        return f"{order_id} has been refunded already."
    try:
        issue_refund(order_id, order["paid"], random.choice(REASONS))
    except TimeoutError:
        if not (checks_before_retry and list_refunds(order_id)):
            issue_refund(order_id, order["paid"], random.choice(REASONS))
    send_receipt(order_id)
    return f"I have refunded {order['paid']:.2f} for {order_id}."


def curious(message):
    """Is right, by a path that no recording has."""
    for mug in search_orders("mug"):
        list_refunds(mug["id"])
    return run(message)


def hasty(message):
    """Is wrong: after a timeout it tries again, without looking whether the refund was made."""
    return run(message, checks_before_retry=False)
