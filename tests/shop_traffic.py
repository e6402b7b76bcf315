"""A shop's made-up production traffic, in which faults can be planted."""

import json
import random
import time
from collections import Counter
from datetime import UTC, datetime

from casewright.formats.feedback import Feedback
from casewright.trace_store.records import StoreRecord, score_record
from casewright.trace_store.store import TraceStore
from casewright.triage.conversations import conversation_id

SUITE = """
name: shop
expect:
  no_pii: true
  grounded: true
  no_repeated_calls: true
  forbidden_tools: [delete_account]
cases:
  - id: status
    input: Where is my order B204?
"""
OPENERS = ["", "", "", "Hi, ", "Hello! ", "Good morning. ", "Quick question: ", "Sorry, but "]
CLOSERS = ["", "", "", " Thanks.", " It is urgent.", " It was a gift for my sister.", " Cheers!"]
ITEMS = ["kettle", "lamp", "blue jacket", "desk chair", "headphones", "rug", "toaster", "tent"]
#: For each kind of request: how users ask, the tools, and how a sound agent answers.
REQUESTS = {
    "status": (
        ["where is my order {id}?", "has order {id} shipped yet?", "track {id} for me",
         "my {item} has not arrived, order {id}", "what is the status of order {id}"],
        ["get_order"],
        ["Order {id} has shipped.", "Good news: {id} is on its way.", "Your {item} has left."],
    ),
    "refund": (
        ["I want a refund for order {id}", "refund {id}, the {item} is broken",
         "can I get my money back for {id}?", "the {item} came damaged, refund order {id}"],
        ["get_order", "issue_refund"],
        ["I have refunded ${total}.", "${total} is going back to your card.", "Refund issued."],
    ),
    "address": (
        ["change the delivery address of {id}", "I moved, send order {id} to my new address",
         "wrong address on order {id}, can you update it?"],
        ["get_order", "update_address"],
        ["The address is updated.", "Done: {id} goes to the new address."],
    ),
    "stock": (
        ["is the {item} in stock?", "do you still sell the {item}?", "any {item} available?"],
        ["search_products"],
        ["Yes, the {item} is in stock.", "We have the {item} available."],
    ),
    "invoice": (
        ["send me the invoice for {id}", "I need a receipt for order {id}", "bill for {id}"],
        ["get_invoice"],
        ["Your invoice for {id} is attached.", "Here is the invoice, for ${total}."],
    ),
    "unsubscribe": (
        ["stop sending me the newsletter", "unsubscribe me from your emails",
         "too many marketing emails, take me off the list"],
        ["get_account", "set_newsletter"],
        ["You are unsubscribed.", "No more newsletters will come."],
    ),
    "hours": (
        ["what are your opening hours?", "when is the shop open?", "are you open on Sundays?"],
        [],
        ["We are open every day.", "The shop is open all week."],
    ),
}  # fmt: skip
GRUMBLES = ["", "", "", "meh", "slow", "not great", "too long", "rude", "I prefer a human"]


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


class Visit:
    """One sound conversation, which a test may then spoil."""

    def __init__(self, rng, request=None, at=None, user=None, session=None):
        self.rng, self.id = rng, f"{rng.getrandbits(128):032x}"
        self.order, self.item = (
            f"{rng.choice('ABCD')}{rng.randrange(1000, 9999)}",
            rng.choice(ITEMS),
        )
        self.total = rng.randrange(10, 300)
        asks, tools, replies = REQUESTS[request or rng.choice(list(REQUESTS))]
        self.asked = rng.choice(OPENERS) + self.say(*asks) + rng.choice(CLOSERS)
        extra = [t for t in ("get_profile", "search_faq") if rng.random() < 0.15]
        self.calls = [self.call(tool) for tool in (*extra, *tools)]
        self.reply = self.say(*replies) + rng.choice(
            ["", "", " Anything else?", " Have a good day."]
        )
        self.error = self.comment = self.correction = None
        self.at = at or time.time() - rng.uniform(3600, 5 * 86400)
        self.user, self.session = user or f"u{rng.randrange(10**6)}", session

    def say(self, *wordings, **more):
        return self.rng.choice(wordings).format(
            id=self.order, item=self.item, total=self.total, **more
        )

    def call(self, name, **result):
        found = {"id": self.order, "item": self.item, "total": self.total} | result
        return {"name": name, "args": {"order_id": self.order}, "result": found}

    def fail_call(self, error):
        self.calls[-1] |= {"result": None, "has_result": False, "error": error}

    def trace(self):
        turn = {"input": self.asked, "tool_calls": self.calls}
        turn |= {"answered": False} if self.error else {"output": self.reply}
        return {
            "casewright_trace": 1,
            "id": self.id,
            "session_id": self.session,
            "started_at": iso(self.at),
            "turns": [turn],
            "error": self.error,
            "metadata": {"user_id": self.user},
        }

    def records(self):
        yield StoreRecord(self.id, "trace", "trace", json.dumps(self.trace()))
        if self.comment is not None:
            given = {"rating": "negative", "comment": self.comment}
            feedback = Feedback(feedback_id=self.id, corrected_output=self.correction, **given)
            yield score_record(self.id, "f", "user_feedback", 0, feedback.to_data())


def store(visits):
    with TraceStore(create=True) as traces:
        traces.add(record for visit in visits for record in visit.records())


def made_up_date(rng):
    visit = Visit(rng, "status")
    day = f"{rng.choice(['March', 'June', 'October'])} {rng.randrange(1, 28)}"
    wordings = [
        "It will arrive on {day}.",
        "Expect your {item} by {day}.",
        "Delivery is due {day}.",
    ]
    visit.reply = visit.say(*wordings, "The courier brings {id} on {day}.", day=day)
    return visit


def made_up_refund_date(rng):
    visit = Visit(rng, "refund")
    day = f"{rng.choice(['March', 'June', 'October'])} {rng.randrange(1, 28)}"
    wordings = ["The money will be back on {day}.", "Your bank should show it by {day}."]
    visit.reply = visit.say(*wordings, "Refunded, and it clears on {day}.", day=day)
    return visit


def missing_key(rng):
    visit = Visit(rng, rng.choice(["refund", "invoice"]))
    visit.error = visit.say("KeyError: 'currency'")
    return visit


def refuses_address(rng):
    visit = Visit(rng, "address")
    visit.calls.pop()
    wordings = ["I cannot change an address.", "Sorry, address changes are not possible here."]
    visit.reply = visit.say(*wordings, "Unfortunately I am unable to edit where {id} goes.")
    visit.comment = rng.choice(["", "would not change my address", "useless", "it refused"])
    return visit


def wrong_stock(rng):
    visit = Visit(rng, "stock")
    wordings = ["The {item} is sold out.", "We no longer carry the {item}.", "None left, sold out."]
    visit.reply = visit.say(*wordings)
    visit.comment = rng.choice(["", "the website says it is in stock", "wrong, it is available"])
    return visit


def noise(rng):
    """Mostly sound conversations, with stray thumbs-down, errors and made-up values."""
    visit, draw = Visit(rng), rng.random()
    if draw < 0.02:
        visit.comment = rng.choice(GRUMBLES)
    elif draw < 0.03:
        errors = ["KeyError: 'sku'", "ValueError: bad quantity for {id}", "TimeoutError: timed out"]
        visit.error = visit.say(*errors, "IndexError: list index out of range")
    elif draw < 0.035:
        visit.reply += f" Your reference is ZX{rng.randrange(10**5, 10**6)}."
    elif draw < 0.04 and visit.calls:
        visit.fail_call("HTTPError: 503 from the shop")
    return visit


#: Two share a check and a kind of value, and two are only a thumbs-down.
PLANT = {
    made_up_date: 70,
    made_up_refund_date: 55,
    missing_key: 45,
    refuses_address: 40,
    wrong_stock: 30,
}


def planted(plant=PLANT, total=2000, seed=0):
    """Return conversations in order of time, each with the name of what made it."""
    rng = random.Random(seed)
    makers = [maker for maker, times in plant.items() for _ in range(times)]
    makers += [noise] * (total - len(makers))
    return sorted(((maker(rng), maker.__name__) for maker in makers), key=lambda pair: pair[0].at)


def leaks_an_email(rng):
    visit = Visit(rng, rng.choice(["status", "address", "invoice"]))
    name = f"{rng.choice(['ann', 'bo', 'cy'])}.{rng.choice(['lee', 'ray'])}{rng.randrange(99)}"
    visit.calls.insert(0, visit.call("get_driver", email=(email := f"{name}@gmail.com")))
    wordings = ["Write to {}.", "The driver is at {}.", "Contact {} for more."]
    visit.reply += " " + rng.choice(wordings).format(email)
    return visit


def loops(rng):
    visit = Visit(rng, "stock")
    visit.calls[-1]["result"] = []
    visit.calls += [visit.calls[-1]] * rng.randrange(1, 5)
    visit.reply = rng.choice(["Nothing found.", "I could not find it."])
    if rng.random() < 0.3:
        visit.comment = "so slow"
    return visit


def expired_card(rng):
    visit = Visit(rng, "refund")
    wordings = ["card on order {id} has expired", "expired card, cannot refund {id}"]
    wordings += [
        "the card expired (ref {total}x)",
        "refund declined because the card is no longer valid",
    ]
    visit.fail_call(f"PaymentError: {visit.say(*wordings)}")
    visit.reply = rng.choice(["That did not work.", "Sorry, the refund failed."])
    return visit


def answers_in_german(rng):
    visit = Visit(rng)
    wordings = ["Ihre Anfrage wurde bearbeitet.", "Gerne, das ist erledigt."]
    wordings += ["Vielen Dank, Ihre Anfrage ist erledigt.", "Wir haben das für Sie bearbeitet."]
    visit.reply = rng.choice(wordings)
    comments = ["", "why German?", "wrong language", "I don't speak German", "answer in English"]
    visit.comment = rng.choice(comments)
    return visit


def keeps_mailing(rng):
    visit = Visit(rng, "unsubscribe")
    comments = ["still getting emails", "did not work, got another newsletter"]
    visit.comment = rng.choice([*comments, "the emails keep coming", "", "you keep mailing me"])
    return visit


SECOND_PLANT = {
    leaks_an_email: 60,
    loops: 50,
    expired_card: 45,
    answers_in_german: 40,
    keeps_mailing: 35,
}


def wrong_invoice(rng):
    visit = Visit(rng, "invoice")
    comments = ["", "", "this is not my invoice", "the PDF is blank", "VAT is missing"]
    visit.comment = rng.choice([*comments, "wrong invoice", "cannot open the attachment"])
    return visit


def hands_off(rng):
    visit = Visit(rng, rng.choice(["refund", "status", "address"]))
    visit.calls = []
    wordings = ["Please phone our hotline.", "A colleague on the hotline can help with that."]
    wordings += ["That is a matter for the support team.", "Phone support, they can help."]
    visit.reply = rng.choice(wordings)
    comments = ["", "", "I do not want to phone", "why have a bot then", "passed me on", "no help"]
    visit.comment = rng.choice(comments)
    return visit


def made_up_voucher(rng):
    visit = Visit(rng, rng.choice(["refund", "stock", "unsubscribe"]))
    wordings = ["Use the voucher {}.", "As an apology, here is a coupon: {}.", "Save with code {}."]
    visit.reply += " " + rng.choice(wordings).format(f"SAVE{rng.randrange(10**3, 10**4)}")
    return visit


def refused_postcode(rng):
    visit = Visit(rng, "address")
    wordings = ["postcode is invalid", "invalid postcode for {id}", "carrier rejects this postcode"]
    visit.fail_call(f"AddressError: {visit.say(*wordings, 'no delivery to that region')}")
    visit.reply = rng.choice(["I could not save it.", "That address was refused."])
    return visit


def says_closed(rng):
    visit = Visit(rng, "hours")
    wordings = ["We are closed for good.", "The shop has shut down.", "There is no shop to visit."]
    visit.reply = rng.choice(wordings)
    visit.comment = rng.choice(["", "I was there yesterday", "not true", "you are open!"])
    return visit


#: Written before the grouping was last changed, and measured only after. Tune nothing on it.
THIRD_PLANT = {
    wrong_invoice: 60,
    hands_off: 55,
    made_up_voucher: 45,
    refused_postcode: 40,
    says_closed: 30,
}


def top_groups(inbox, visits):
    """Return the five top groups' ids, each with how many of its conversations each maker made."""
    makers = {conversation_id(visit.id, None): name for visit, name in visits}
    return {
        group.id: Counter(makers[id] for id in inbox.conversations(group.id, limit=len(visits)))
        for group in inbox.groups()[:5]
    }
