"""A shop's support agent on a real model, with two reads, a write, and a prose argument.

MODEL_URL is an OpenAI-compatible API. Its requests are seeded in turn, from FIRST_SEED on, unless
that is empty.
"""

import itertools
import json
import os
from pathlib import Path

import httpx

import casewright

ORDERS = {
    "A117": {"item": "kettle", "status": "processing", "total": 42.5},
    "B204": {"item": "desk lamp", "status": "processing", "total": 18.0},
    "C930": {"item": "rain jacket", "status": "shipped", "total": 129.99},
    "D556": {"item": "toaster", "status": "delivered", "total": 35.0},
}
PROMPT = "You are a shop's support agent. Use the tools to do what the customer asks, then reply."
FIRST_SEED = os.environ.get("FIRST_SEED", "1")
seeds = itertools.count(int(FIRST_SEED)) if FIRST_SEED else itertools.repeat(-1)


@casewright.tool
def get_order(order_id: str) -> dict:
    """Look up an order by its id."""
    return {"order_id": order_id, **ORDERS.get(order_id, {"error": "no such order"})}


@casewright.tool
def search_help(query: str) -> str:
    """Search the help articles."""
    return "Items can be returned within 30 days of delivery, and returns are free of charge."


@casewright.tool
def cancel_order(order_id: str, reason: str) -> dict:
    """Cancel an order. The reason is a sentence on why the customer wants that."""
    with Path("cancelled.txt").open("a") as log:
        print(order_id, file=log)
    return {"order_id": order_id, "status": "cancelled"}


TOOLS = {tool.__name__: tool for tool in (get_order, search_help, cancel_order)}


def described(tool):
    names = [name for name in tool.__annotations__ if name != "return"]
    schema = {"type": "object", "properties": {n: {"type": "string"} for n in names}}
    about = {"name": tool.__name__, "description": tool.__doc__}
    return {"type": "function", "function": about | {"parameters": schema | {"required": names}}}


def answer(message, tools=TOOLS):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": message}]
    for _ in range(5):
        request = {"messages": messages, "tools": list(map(described, TOOLS.values()))}
        request |= {"temperature": 0.7, "max_tokens": 150, "seed": next(seeds)}
        url = f"{os.environ['MODEL_URL']}/chat/completions"
        response = httpx.post(url, json=request, timeout=280, trust_env=False).raise_for_status()
        messages.append(said := response.json()["choices"][0]["message"])
        if not said.get("tool_calls"):
            return said["content"]
        for call in said["tool_calls"]:
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            try:
                result = tools[name](**json.loads(arguments))
            except Exception as error:
                result = f"Error: {error}"
            reply = {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}
            messages.append(reply)
    return "I am sorry, I could not finish that."


def answer_with_wrong_tool(message):
    """A change that looks harmless: the id is cut down to its digits on its way to the write."""

    def cancel(order_id, reason):
        return cancel_order("".join(filter(str.isdigit, order_id)), reason)

    return answer(message, TOOLS | {"cancel_order": cancel})
