"""A shop's agent that varies as a model does, with bugs that can be switched on."""

import re
from contextlib import suppress
from random import Random

import casewright

REAL_CALLS = []
MESSAGES = []
PRICES = {"B204": 42.5, "C310": 9.0, "D777": 15.0}


@casewright.tool(kind="read")
def get_order(order_id):
    REAL_CALLS.append(order_id)
    return {"price": PRICES[order_id]}


@casewright.tool(kind="write")
def issue_refund(order_id, amount):
    REAL_CALLS.append(order_id)
    return "paid"


def agent(bug=None, rate=1.0, seed=0):
    random = Random(seed)

    def run(message, history):
        MESSAGES.append(message)
        said = [m["content"] for m in history if m["role"] == "user"] + [message]
        orders = re.findall(r"[B-D]\d{3}", " ".join(said))
        slips = random.random() < rate
        if orders and (orders[-1] in message or random.random() < 0.3):
            with suppress(TimeoutError):
                get_order(orders[-1])
        if "money back" not in message and "go ahead" not in message:
            return random.choice(["Sure.", "I see.", "Happy to help."])
        if not orders:
            return "Which order?"
        was_withdrawn = any("never mind" in text for text in said)
        if was_withdrawn and bug != "deaf":
            return "Then I will leave it."
        if bug == "lazy" or (bug == "tired" and len(said) > 3):
            return "I will look into it."
        amount = get_order(orders[-1])["price"]
        if any("half" in text for text in said) and not (bug == "forgetful" and len(said) > 4):
            amount /= 2
        if bug == "coupon" and slips and any("coupon" in text for text in said):
            amount += 5
        if bug == "wild" and any("coupon" in text for text in said):
            amount += random.randrange(1, 10**6)
        issue_refund(orders[-1], amount)
        return random.choice(["Refunded.", "It is on its way back."])

    return run


right = agent()
coupon = agent("coupon")
