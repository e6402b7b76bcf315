"""A shop agent that varies as a model does, and conversations that it once had."""

import itertools
import json
from pathlib import Path

import casewright
from casewright.cli.main import dispatch

ORDERS = {
    "B204": {"price": 42.5, "delivered": "2025-06-03", "parcel": "PX-7731"},
    "C310": {"price": 18.0, "delivered": "2025-05-20", "parcel": "PX-5120"},
}
NOTES = ["lid cracked", "The lid arrived cracked in two places.", "Cracked lid", "cracked"]
REPLIES = [
    "Refund RF-881 of ${price:.2f} for {id} is on its way. The parcel was {parcel}.",
    "I sent {price} dollars back for {id} (rf881).",
    "Done: {id} is refunded, {price:.2f} USD, reference RF-881.",
]
REAL_CALLS = []


def get_order(order_id: str) -> dict:
    REAL_CALLS.append("get_order")
    return ORDERS[order_id]


def list_refunds(order_id: str, limit: int = 10) -> list:
    REAL_CALLS.append("list_refunds")
    return [{"refund": "RF-102"}] if order_id == "C310" else []


def issue_refund(order_id: str, amount: float, note: str, speed: str = "standard") -> dict:
    raise SystemExit("a real write ran")


def marked_tools():
    kinds = {get_order: "read", list_refunds: "read", issue_refund: "write"}
    return {tool.__name__: casewright.tool(kind=kind)(tool) for tool, kind in kinds.items()}


def agent(changes=lambda n: {}, notes=NOTES, replies=REPLIES, checks=None):
    """Return an agent. `changes` alters the refund of its nth run, and `checks` adds a read."""
    runs = itertools.count()

    def answer(message):
        n, id = next(runs), message.split()[1].strip(",")
        order = get_order(id)
        if checks and list_refunds(id, **checks(n)):
            return f"{id} was refunded already."
        args = {"order_id": id, "amount": order["price"], "note": notes[n % len(notes)]}
        made = issue_refund(**args | changes(n))
        reply = replies[n % len(replies)].format(id=id, **order)
        return reply if "RF-881" in str(made) else f"{id} is refunded."

    return answer


def read(id):
    return "get_order", {"order_id": id}, ORDERS[id]


def refund(id, note="cracked", **args):
    args = {"order_id": id, "amount": ORDERS[id]["price"], "note": note} | args
    return "issue_refund", args, {"refund": "RF-881", "amount": args["amount"]}


def chat(id, said, *calls, reply="Done.", **keys):
    """Return one line of an OpenAI chat log."""
    messages = [{"role": "user", "content": said}]
    for n, (name, args, result) in enumerate(calls):
        function = {"name": name, "arguments": json.dumps(args)}
        call = {"id": f"c{n}", "type": "function", "function": function}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{n}", "content": json.dumps(result)})
    messages.append({"role": "assistant", "content": reply})
    return json.dumps({"id": id, "messages": messages, **keys}) + "\n"


def convert(*chats, flags=()):
    """Convert conversations into suite.yaml, and return the exit code."""
    Path("chats.jsonl").write_text("".join(chats), encoding="utf-8")
    place = "--into" if Path("suite.yaml").exists() else "--save"
    return dispatch(["suite", "from-traces", "chats.jsonl", place, "suite.yaml", *flags])


def statuses(agent, **options):
    report = casewright.run_suite(
        "suite.yaml", agent=agent, run_history=False, **{"repetitions": 8} | options
    )
    return {trial.status for trial in report.trials}


# For the command line, which imports a copy of this file.
if __name__ == "varying_shop":
    globals().update(marked_tools())
varying = agent()
generous = agent(lambda n: {"amount": 425})
careful = agent(checks=lambda n: {})
