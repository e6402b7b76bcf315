"""Annotations that cannot be evaluated, which need no `from __future__` from Python 3.14 on."""

import sys

from casewright import run_suite

AGENT = """
from dataclasses import dataclass
from typing import TYPE_CHECKING

import casewright

if TYPE_CHECKING:
    from billing import OrderId

@casewright.tool(kind="read")
def find_order(order_id: OrderId) -> Order:
    open("calls", "a").write("real ")
    return Order("shipped")

def run(message: OrderId) -> OrderId:
    return find_order(message).status

@dataclass
class Order:
    status: str
"""


def test_a_tool_and_an_agent_may_name_types_that_are_not_defined_yet(write, project):
    future = "from __future__ import annotations" if sys.version_info < (3, 14) else ""
    write("typed_shop.py", future + AGENT)
    cases = "[{id: a, input: B204, expect: {equals: shipped}}]"
    suite = write("s.yaml", f"name: s\nagent: typed_shop:run\ncases: {cases}\n")
    assert run_suite(suite, tools="record").exit_code == 0
    assert run_suite(suite, tools="replay").exit_code == 0
    assert (project / "calls").read_text() == "real "
