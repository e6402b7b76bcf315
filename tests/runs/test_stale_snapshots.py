"""A tool that no longer fits its recordings keeps a run from being green."""

import json
import random
from dataclasses import dataclass, field
from pathlib import Path
from typing import NotRequired, TypedDict

import pytest
from pydantic import BaseModel, Field

import casewright
from casewright.core import Case, RecordedCall, Snapshot, Suite, ToolRules
from casewright.runtime.intercept.python_schemas import result_schema, schema_of
from casewright.runtime.intercept.schema_fit import result_misfits
from casewright.runtime.intercept.stale import stale_result

ORDER = {"id": "B204", "price": 42.5}
REFUND = {"order_id": "B204", "amount": 42.5}
RULES = ToolRules(reads=["get_order"], writes=["refund"], ignore={"refund": ["reason"]})


def never():
    raise AssertionError("a real tool ran")


def get_order(order_id: str) -> dict:
    return never()


def refund(order_id: str, amount: float, reason: str = "") -> str:
    return never()


def run(agent, *, result=ORDER, expect=None, **options):
    calls = [
        RecordedCall(tool="get_order", args={"order_id": "B204"}, result=result),
        RecordedCall(tool="refund", args=REFUND | {"reason": "It is cracked"}, result="paid"),
    ]
    expect = expect or {"effects": [{"tool": "refund", "args": REFUND}]}
    cases = [
        Case(id=id, input="Refund", expect=expect, snapshot=Snapshot(calls=calls)) for id in "ab"
    ]
    suite = Suite(name="shop", cases=cases, tools=RULES, repetitions=2)
    return casewright.run_suite(suite, agent=agent, **options)


def agent_with(read=get_order, write=refund, asks=None, pays=REFUND):
    read, write = casewright.tool(read, name="get_order"), casewright.tool(write, name="refund")

    def agent(message):
        for _ in range(random.choice([1, 2])):
            try:
                read(**asks or {"order_id": "B204"})
            except Exception:
                return "Sorry."
        write(**pays)
        return "Done."

    return agent


def only_warning(report):
    assert report.exit_code == 3
    assert {(t.status, t.retryable) for t in report.trials} == {("error", False)}
    assert all(t.reason.startswith("the snapshot is stale") for t in report.trials)
    (warning,) = report.run.warnings
    return warning


def test_tools_that_fit_are_green_and_quiet():
    report = run(agent_with())
    assert (report.exit_code, report.run.warnings) == (0, [])


@pytest.mark.parametrize("expect", [None, {"contains": ["Done"]}])
def test_a_renamed_argument_is_no_wrong_write_and_a_wrong_amount_still_is(expect):
    def renamed(order: str, amount: float, reason: str = "") -> str:
        return never()

    right = agent_with(write=renamed, pays={"order": "B204", "amount": 42.5})
    assert only_warning(run(right, expect=expect)) == (
        "the recordings of refund are stale in 2 cases, as it takes order in place of order_id; "
        "mend them with `casewright suite rename-tool SUITE refund --argument order_id=order`"
    )
    wrong = agent_with(write=renamed, pays={"order": "B204", "amount": 425})
    assert {trial.status for trial in run(wrong, expect=expect).trials} == {"failed"}


def test_a_wrong_refund_fails_after_a_read_with_a_renamed_argument():
    def renamed(id: str) -> dict:
        return never()

    assert "order_id=id" in only_warning(run(agent_with(renamed, asks={"id": "B204"})))
    wrong = agent_with(renamed, asks={"id": "B204"}, pays=REFUND | {"amount": 425})
    assert run(wrong).exit_code == 1


def test_an_amount_in_another_unit_is_not_blamed_on_the_agent():
    def in_cents(order_id: str, cents: int) -> str:
        return never()

    agent = agent_with(write=in_cents, pays={"order_id": "B204", "cents": 4250})
    assert "amount=cents" in only_warning(run(agent))


def test_a_renamed_argument_that_was_ignored_is_found_and_a_removed_one_is_not():
    def with_note(order_id: str, amount: float, note: str) -> str:
        return never()

    def with_none(order_id: str, amount: float) -> str:
        return never()

    agent = agent_with(write=with_note, pays=REFUND | {"note": "The lid has a crack"})
    assert "reason=note" in only_warning(run(agent))
    assert run(agent_with(write=with_none)).exit_code == 0


def test_new_required_arguments_and_new_types_are_found_and_new_optional_ones_are_not():
    def by_shop(order_id: str, shop: str) -> dict:
        return never()

    def by_list(order_id: list[str]) -> dict:
        return never()

    def with_detail(order_id: str, detail: bool = False) -> dict:
        return never()

    warning = only_warning(run(agent_with(by_shop, asks={"order_id": "B204", "shop": "eu"})))
    assert "now needs shop" in warning and "--tools extend --read get_order`" in warning
    assert "another type" in only_warning(run(agent_with(by_list, asks={"order_id": ["B204"]})))
    assert run(agent_with(with_detail)).exit_code == 0


@dataclass
class Line:
    sku: str
    tags: list[str] = field(default_factory=list)


@dataclass
class Order:
    id: str
    total: float
    lines: list[Line] = field(default_factory=list)


class OrderModel(BaseModel):
    id: str
    total: float = Field(serialization_alias="grandTotal")
    coupon: str | None


class GiftOrder(OrderModel):
    wrapped: bool


class OrderDict(TypedDict):
    id: str
    total: float
    coupon: NotRequired[str]


@pytest.mark.parametrize("annotation", [Order, OrderModel, OrderDict, OrderDict | None])
@pytest.mark.parametrize("result", [ORDER, json.dumps(ORDER)])
def test_a_changed_return_annotation_is_found(annotation, result):
    def changed(order_id: str) -> annotation:
        return never()

    assert only_warning(run(agent_with(changed), result=result)) == (
        "the recordings of get_order are stale in 2 cases, as it no longer gives result.price, "
        "now always gives result.total; refresh them with "
        "`casewright run SUITE --tools extend --refresh get_order`"
    )


def test_an_agent_is_not_given_a_stale_read_but_fails_if_it_pays_without_one():
    @casewright.tool(name="get_order")
    def changed(order_id: str) -> OrderDict:
        return never()

    pay = casewright.tool(refund)

    def trusting(message):
        return pay("B204", changed("B204").get("total", 0))

    def reckless(message):
        try:
            return changed("B204")
        except Exception:
            return pay("B204", 425)

    assert (run(trusting).exit_code, run(reckless).exit_code) == (3, 1)


def test_the_literal_that_a_function_returns_is_evidence_and_a_refactor_is_not():
    def changed(order_id) -> dict:
        if not order_id:
            return {"error": "no id"}
        return {"id": order_id, "total": never()}

    def refactored(order_id):
        price = never()
        return {"price": price, "id": order_id}

    def as_text(order_id) -> str:
        if not order_id:
            return f"There is no order {order_id}"
        return json.dumps({"id": order_id, "total": never()})

    assert "no longer gives result.price" in only_warning(run(agent_with(as_text)))

    def opaque(order_id):
        return {"id": order_id, **never()}

    assert "no longer gives result.price" in only_warning(run(agent_with(changed)))
    assert run(agent_with(refactored)).exit_code == run(agent_with(opaque)).exit_code == 0


@pytest.mark.parametrize(
    ("annotation", "result"),
    [
        (OrderDict, {"id": "B204", "total": 3}),
        (OrderDict, {"id": 7, "total": "3.50", "coupon": None}),
        (OrderDict, {"id": "[EMAIL:13l:9f3a1]", "total": "[CARD]"}),
        (OrderDict, {"error": "no such order"}),
        (OrderDict, {"success": False, "why": "closed"}),
        (OrderDict, "Order B204 has shipped"),
        (OrderDict, '{"id": "B204", "tot'),
        (OrderDict, {}),
        (OrderDict, None),
        (OrderDict, [{"type": "text", "text": '{"id": "B204", "total": 3}'}]),
        (OrderModel, {"id": "B204", "grandTotal": 3}),
        (OrderModel, {"id": "B204", "total": 3, "wrapped": True}),
        (OrderModel, "id='a b=c' total=3.0 coupon=None"),
        (Order, "Order(id='B204', total=Decimal('3'), lines=[Line(sku=<Sku.A: 'a'>, tags=[])])"),
        (list[Line], {"result": [{"sku": "a"}]}),
        (list[Line], []),
        (dict[str, Line], {"ana@shop.test": {"sku": "a"}}),
    ],
)
def test_no_false_alarm(annotation, result):
    assert stale_result({"tool": "get_order", "result": result}, schema_of(annotation)) is None


@pytest.mark.parametrize(
    ("annotation", "result", "change"),
    [
        (list[Line], {"sku": "a"}, "gives result as a list, and no longer as an object"),
        (dict, [{"sku": "a"}], "gives result as an object, and no longer as a list"),
        (Order, {"id": "a", "total": 1, "lines": [{}]}, "now always gives result.lines[].sku"),
        (Order, {"id": "a", "total": {"eur": 1}}, "gives result.total as a number, and no longer"),
        (Order, "Order(id='B204', total=1, paid=True)", "no longer gives result.paid"),
        (OrderModel, "id='B204' coupon=None", "now always gives result.total"),
        (OrderDict, {"id": "a", "total": 1, "ana@shop.test": 1}, "no longer gives result.*"),
    ],
)
def test_each_kind_of_change_is_named(annotation, result, change):
    (found,) = result_misfits(result, schema_of(annotation))
    assert found.startswith(change)


def test_whatever_a_class_holds_fits_that_class_in_each_form():
    rng = random.Random(6)
    for _ in range(200):
        text = "".join(rng.choices("ab='\" <>,\\\n(1", k=rng.randrange(8)))
        order = Order(text, rng.random(), [Line(text, [text])] * rng.randrange(3))
        model = OrderModel(id=text, total=-rng.random(), coupon=rng.choice([text, None]))
        for value in (order, model):
            data = casewright.runtime.values.to_json(value)
            for form in (data, json.dumps(data), str(value), repr(value)):
                assert result_misfits(form, schema_of(type(value))) == []


def test_a_recording_warns_of_an_annotation_that_is_untrue():
    @casewright.tool(kind="read")
    def untrue() -> list:
        return dict(ORDER)

    assert result_schema(untrue)["type"] == "array"
    case = {"id": "a", "input": "hi", "expect": {"replied": True}}
    Path("s.json").write_text(json.dumps({"name": "s", "cases": [case]}))
    report = casewright.run_suite("s.json", agent=lambda message: untrue(), tools="record")
    assert any("does not allow" in warning for warning in report.run.warnings)


class TestEvidenceFromRealResults:
    @pytest.fixture(autouse=True)
    def shop(self):
        self.orders = {id: {"id": id, "price": 1} for id in ("A", "B", "C", "D")}
        self.orders["D"]["coupon"] = "X"
        cases = [{"id": id, "input": id, "expect": {"replied": True}} for id in self.orders]
        Path("shop.json").write_text(json.dumps({"name": "shop", "cases": cases}))
        self.tool = casewright.tool(lambda id: self.orders[id], name="get_order", kind="read")
        self.run(tools="record")

    def run(self, **options):
        return casewright.run_suite("shop.json", agent=lambda id: self.tool(id), **options)

    def change(self):
        self.orders = {id: {"id": id, "total": 1} for id in self.orders}

    def test_a_live_run_makes_later_replays_stale_until_they_are_recorded_again(self):
        self.change()
        assert self.run().exit_code == 0  # Nothing shows it yet.
        (warning,) = self.run(tools="live").run.warnings
        assert "are stale, as the real tool no longer gives result.price" in warning
        assert "run shop.json --tools extend --refresh get_order" in only_warning(self.run())
        assert not any("stale" in text for text in self.run(tools="record").run.warnings)
        assert self.run().exit_code == 0

    def test_a_tool_that_is_changed_back_is_cleared(self):
        before = self.orders
        self.change()
        self.run(tools="live")
        self.orders = before
        self.run(tools="live")
        assert self.run().exit_code == 0

    def test_one_real_result_only_warns(self):
        self.change()
        report = self.run(tools="live", select=casewright.Selection(cases=["A"]))
        assert "may be stale" in report.run.warnings[0]
        assert self.run().exit_code == 0

    def test_an_optional_field_is_no_change(self):
        del self.orders["D"]["coupon"]
        assert self.run(tools="live").run.warnings == []

    def test_a_damaged_record_of_it_is_ignored(self):
        casewright.RunStore().path.with_name("stale-results.json").write_text("[1")
        assert self.run().exit_code == 0
