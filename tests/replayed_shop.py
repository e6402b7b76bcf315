"""A small tool-calling agent, and a scripted model for it that never says the same thing twice."""

import json
import random
import re
import socket
import uuid
from pathlib import Path

import httpx
from model_server import Reply

import casewright

PROMPT = "You work for a shop.\nRefund broken goods.\nBe brief."
REFUND = {"tool": "refund", "args": {"order": "B204", "amount": 42}}
#: The calls that reached a real tool.
reached = []


def find_order(order: str) -> dict:
    """Look an order up."""
    reached.append("find_order")
    return {"order": order, "total": 42, "email": "ines.duarte@fastmail.com"}


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    reached.append("refund")
    return "refunded"


TOOLS = {
    "find_order": casewright.tool(kind="read")(find_order),
    "refund": casewright.tool(kind="write")(refund),
}


def model(body):
    """Look the order up once or twice, refund it, and answer with the customer's address."""
    said = json.dumps(body["messages"])
    order = re.search(r"\b[A-Z]\d{3}\b", said)[0]
    results = [m for m in body["messages"] if m["role"] == "tool"]
    if "refunded" in said:
        address = re.search(r"[\w.-]+@[\w.]+\w", json.dumps(results))[0]
        return f"{random.choice(['Done', 'Sorted', 'All set'])} ({random.random()}). See {address}"
    if not results or (len(results) == 1 and random.random() < 0.5):
        return Reply("", [("find_order", {"order": order})])
    return Reply("", [("refund", {"order": order, "amount": 42})])


_client = httpx.Client()


def ask(url, messages, **settings):
    """Return the message of one chat completion."""
    messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    body = {"model": "gpt-4o-mini", "messages": messages, **settings}
    response = _client.post(f"{url}/chat/completions", json=body)
    if response.is_error:
        raise RuntimeError(response.text)
    return response.json()["choices"][0]["message"]


class Shop:
    def __init__(self, url, prompt=PROMPT):
        self.url, self.prompt, self.tools = url, prompt, dict(TOOLS)

    def agent(self, text):
        messages = [{"role": "system", "content": self.prompt}, {"role": "user", "content": text}]
        while True:
            messages.append(message := ask(self.url, messages, user=uuid.uuid4().hex))
            if not message.get("tool_calls"):
                return message["content"]
            for call in message["tool_calls"]:
                name, args = call["function"]["name"], json.loads(call["function"]["arguments"])
                content = json.dumps(self.tools[name](**args))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})


def suite_of(agent, *inputs, expect=None, **settings):
    cases = [
        casewright.Case(id=f"c{n}", input=text, expect=expect or {"no_error": True})
        for n, text in enumerate(inputs or ["Hi"])
    ]
    return casewright.Suite(name="shop", agent=agent, cases=cases, **settings)


def saved_suite(*inputs, **settings):
    expect = {"effects": [REFUND], "contains": ["See"]}
    suite = suite_of("shop_agent:run", *inputs or ["Refund B204"], expect=expect, **settings)
    casewright.save_suite(suite, "shop.yaml")
    return Path("shop.yaml")


def run(suite, mode, **options):
    return casewright.run_suite(suite, model_calls=mode, **{"run_history": False} | options)


def trial(agent, mode, **settings):
    return run(suite_of(agent, **settings), mode).trials[0]


def recorded(folder="model_calls"):
    """Return the text of every recording."""
    return "\n".join(file.read_text() for file in sorted(Path(folder).rglob("*.json")))


def forbid_connections(monkeypatch):
    """Make every connection of this process fail, and return a list of those that were tried."""
    tried = []

    def connect(self, address):
        tried.append(address)
        raise ConnectionRefusedError

    monkeypatch.setattr(socket.socket, "connect", connect)
    return tried
