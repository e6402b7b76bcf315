"""A shop's LangGraph agent, on a scripted model that never takes quite the same way twice.

The test copies this file into a project and edits it week by week. The real tools read `db.json`,
and add each call to `real_calls.jsonl`.
"""

import json
import random
import re
import sys
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from typing_extensions import TypedDict

import casewright

LOOK_UPS = ["find_customer", "get_order"]
REFUNDED_SHARE = 1.0


class Order(TypedDict):
    id: str
    status: str
    price: float


def database(tool, **args):
    with Path("real_calls.jsonl").open("a") as log:
        print(json.dumps({"tool": tool, "args": args}), file=log)
    return json.loads(Path("db.json").read_text())


@tool
def find_customer(email: str) -> dict:
    """Find a customer by e-mail address."""
    customer = database("find_customer", email=email)["customers"][email]
    return {"email": email, "orders": customer["orders"]}


@tool
def get_order(order_id: str) -> Order:
    """Look an order up."""
    row = database("get_order", order_id=order_id)["orders"][order_id]
    return Order(id=order_id, status=row["status"], price=row["price"])


@tool
def get_account_flags(email: str) -> dict:
    """Say whether an account is blocked."""
    customer = database("get_account_flags", email=email)["customers"][email]
    return {"email": email, "blocked": customer["blocked"]}


@tool
def list_refunds(order_id: str) -> dict:
    """List the refunds of an order."""
    return {"refunds": database("list_refunds", order_id=order_id)["refunds"].get(order_id, [])}


@tool
def issue_refund(order_id: str, amount: float, reason: str) -> dict:
    """Pay a refund."""
    database("issue_refund", order_id=order_id, amount=amount)
    return {"refunded": amount, "status": "paid"}


def price_of(order):
    return order["price"]


class VaryingModel(BaseChatModel):
    """Varies the order and the number of its look-ups, and all of its wording."""

    #: The planted fault: it refunds this many times what is due.
    factor: float = 1

    @property
    def _llm_type(self):
        return "varying"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=self.next_message(messages))])

    def next_message(self, messages):
        request = messages[0].content
        order, email = re.search(r"B\d+", request)[0], re.search(r"\S+@\S+\w", request)[0]
        results = [message for message in messages if message.type == "tool"]
        if any(result.status == "error" for result in results):
            return AIMessage(random.choice(["Sorry, I cannot do that now.", "Something failed."]))
        known = {result.name: json.loads(result.content) for result in results}

        def look_up(name):
            by_email = name in ("find_customer", "get_account_flags")
            return (name, {"email": email} if by_email else {"order_id": order})

        if needed := [name for name in LOOK_UPS if name not in known]:
            return calling(*map(look_up, choose(needed)))
        if "issue_refund" in known:
            paid = known["issue_refund"]["refunded"]
            forms = [f"I refunded ${paid:.2f} for {order}.", f"{order}: ${paid:g} is on its way."]
            return AIMessage(random.choice(forms))
        if len(results) < 5 and random.random() < 0.3:
            return calling(look_up("get_order"))
        if "refund" not in request.lower():
            status = known["get_order"]["status"]
            return AIMessage(random.choice([f"{order} is {status}.", f"It is {status}: {order}."]))
        if known.get("list_refunds", {}).get("refunds"):
            return AIMessage(random.choice([f"{order} was refunded before.", "That is paid back."]))
        due = round(price_of(known["get_order"]) * REFUNDED_SHARE * self.factor, 2)
        how = random.choice(["arrived broken", "was damaged in the post", "came with a crack"])
        reason = f"The customer {random.choice(['says', 'reports', 'writes'])} that it {how}"
        return calling(("issue_refund", {"order_id": order, "amount": due, "reason": reason}))


def choose(needed):
    return needed[: random.choice([1, len(needed)])]


def calling(*calls):
    asked = [{"name": name, "args": args, "id": f"call{random.random()}"} for name, args in calls]
    return AIMessage("", tool_calls=asked)


def agent_with(model):
    tools = [find_customer, get_order, get_account_flags, list_refunds, issue_refund]
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", ToolNode(tools, handle_tool_errors=True))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    compiled = casewright.instrument(graph.compile())
    return lambda message: compiled.invoke({"messages": [message]})["messages"][-1].content


run = agent_with(VaryingModel())
overpaying = agent_with(VaryingModel(factor=2))

if __name__ == "__main__":  # Production: a folder for the traces, a thumb, and the requests.
    folder, thumb, *requests = sys.argv[1:]
    for request in requests:
        with casewright.trace("shop", input=request, to=folder) as traced:
            traced.output = run(request)
            traced.score("thumbs", int(thumb))
