"""The tools and the scripted model that every framework's agent is given."""

import json
from datetime import UTC, datetime
from pathlib import Path

from model_server import Reply
from pydantic import BaseModel

import casewright

ORDERS = {}
#: The name of each tool that really ran.
RAN = []


def restock():
    ORDERS.update(B204="shipped", C17="packed")
    RAN.clear()


class Parcel(BaseModel):
    order_id: str
    sent: datetime
    kilos: float


class NoSuchOrder(ValueError):
    def __str__(self):
        return f"no order is called {self.args[0]}"


def find_order(order_id: str, detail: bool = False) -> dict:
    """Look an order up."""
    RAN.append("find_order")
    if order_id not in ORDERS:
        raise NoSuchOrder(order_id)
    return {"status": ORDERS[order_id], "id": order_id, "sizes": (1, 2.0), "note": "café"}


async def track(order_id: str) -> Parcel:
    """Say where a parcel is."""
    RAN.append("track")
    return Parcel(order_id=order_id, sent=datetime(2025, 6, 1, tzinfo=UTC), kilos=len(ORDERS))


def refund(order_id: str) -> str:
    """Give the money back."""
    RAN.append("refund")
    return f"refunded {order_id}"


def plan(*rounds):
    """A question that tells the model what to call. A round is a list of names and arguments."""
    return "Please: " + json.dumps(rounds)


def model(body):
    """Makes the planned calls that are on offer, then answers with all that it was told."""
    messages = body["messages"]
    asked = next(_text(m) for m in messages if m["role"] == "user")
    offered = {tool["function"]["name"] for tool in body.get("tools", ())}
    rounds = json.loads(asked.partition("Please: ")[2] or "[]")
    done = sum(bool(m.get("tool_calls")) for m in messages)
    if calls := [call for calls in rounds[done : done + 1] for call in calls if call[0] in offered]:
        return Reply("", calls, input_tokens=100 + done, cached_tokens=40)
    told = sorted(_text(m) for m in messages if m["role"] == "tool")
    return Reply("Told: " + " | ".join(told), input_tokens=200)


def _text(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def save(question, expect=None, **keys):
    case = {"id": "one", "input": question, "expect": expect or {"max_steps": 9}}
    suite = {"format": 1, "name": "shop", "cases": [case], **keys}
    Path("suite.json").write_text(json.dumps(suite), encoding="utf-8")


def ask(question, expect=None, **keys):
    """Change the saved case, and keep its snapshot."""
    suite = json.loads(Path("suite.json").read_text(encoding="utf-8"))
    suite["cases"][0] |= {"input": question, **({"expect": expect} if expect else {})}
    Path("suite.json").write_text(json.dumps(suite | keys), encoding="utf-8")


def play(agent, suite="suite.json", **options):
    """The one trial of the saved suite."""
    RAN.clear()
    (trial,) = casewright.run_suite(suite, agent=agent, mask=False, **options).trials
    return trial


def names(trial):
    return [call.name for call in trial.trace.calls()]


def record_and_replay(agent):
    """Both trials, once it is sure that the second ran nothing and told the model the same."""
    recorded = play(agent, tools="record")
    assert recorded.status == "passed", (recorded.reason, recorded.checks, recorded.log)
    assert RAN
    ORDERS.update(B204="lost", C17="lost", D9="new")
    replayed = play(agent)
    assert replayed.status == "passed", (replayed.reason, replayed.checks, replayed.log)
    assert RAN == []
    assert replayed.output == recorded.output
    return recorded, replayed
