"""`run --tools extend`, on an agent that varies, and a real system that logs what it is asked."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import casewright
from casewright.cli.main import dispatch
from casewright.errors import CasewrightError

EMAIL, NAME, OTHER = "ana.silva@gmail.com", "Ana Silva", "rui.costa@work.org"
SHOP = """
import asyncio, json, random, re, threading
from pathlib import Path
import casewright

def real(table, key):
    with open("asked.log", "a") as log:
        log.write(f"{table} {key}\\n")
    print("looking up", key)
    return json.loads(Path("db.json").read_text())[table][key]

@casewright.tool
def find_orders(email: str):
    return real("orders_of", email)

@casewright.tool
def get_order(order_id: str) -> dict:
    return real("orders", order_id)

@casewright.tool(kind="read")
def get_customer(email: str):
    return real("customers", email)

@casewright.tool(kind="read")
async def list_refunds(order_id: str):
    return real("refunds", order_id)

@casewright.tool
def get_notes(email: str):
    return real("customers", email)

@casewright.tool(kind="read")
def get_profile(email: str):
    return {"customer": get_customer(email)}

@casewright.tool(kind="read")
def get_voucher(order_id: str):
    try:
        issue_refund(order_id, 1)
    except Exception:
        pass
    return {"code": "none"}

@casewright.tool
def issue_refund(order_id: str, amount: float):
    return real("WRITE", order_id)

@casewright.tool(kind="read")
def get_weather():
    return threading.Event().wait(1.2)

@casewright.tool(kind="read")
def get_tier(email: str):
    thread = threading.Thread(target=get_customer, args=[email])
    thread.start(), thread.join()
    return "gold"

SESSION = {}

@casewright.tool(kind="read")
def get_field(name: str):
    return real("customers", SESSION["user"])[name]

class Desk:
    def serve(self, email):
        self.user, self.history = email, [f"I am {email}"]
        return self

    @casewright.tool(kind="read")
    def own_field(self, name: str):
        return real("customers", self.user)[name]

    @casewright.tool(kind="read")
    def note_of(self, email: str):
        return real("customers", email)["note"]

def attempt(tool, *args):
    try:
        result = tool(*args)
        return asyncio.run(result) if asyncio.iscoroutine(result) else result
    except Exception:
        return None

def agent(*more, factor=1, after=None):
    def run(message):
        email = re.search(r"\\S+@\\S+", message)[0]
        steps = [lambda: find_orders(email), lambda: get_order("B204")]
        steps += [lambda s=s: s(email) for s in more]
        random.shuffle(steps)
        for step in steps:
            step()
        order = get_order("B204")
        issue_refund("B204", (order.get("price") or order["total"]["amount"]) * factor)
        return after(email) if after else random.choice(["Refunded.", "It is refunded."])
    return run

def partner(email):
    customer = get_customer(email)
    assert customer["email"] == email
    assert get_customer(customer["partner_email"])["tier"] == "new"

def refunds(email):
    assert asyncio.run(list_refunds("B204")) == []

plain = agent()
from_global = agent(lambda email: (SESSION.update(user=email), attempt(get_field, "note")))
from_object = agent(lambda email: attempt(Desk().serve(email).own_field, "note"))
from_argument = agent(lambda email: Desk().serve(email).note_of(email))
careful = agent(partner, refunds)
checking = agent(refunds)
rechecking = agent(lambda email: attempt(list_refunds, "B204"), factor=2)
wrong = agent(partner, factor=10)
noting = agent(get_notes)
asking = agent(lambda email: get_customer("rui.costa@work.org"))
slow = agent(lambda email: get_weather())
threaded = agent(get_tier)
nesting = agent(get_profile)
sneaky = agent(lambda email: get_voucher("B204"))
late = agent(after=lambda email: str(attempt(list_refunds, "B204")))
"""


def database(**changes):
    data = {
        "orders_of": {EMAIL: ["B204", "B100"]},
        "orders": {
            "B204": {"order_id": "B204", "price": 42.5, "status": "delivered", "name": NAME},
            "B100": {"order_id": "B100", "price": 5, "status": "delivered", "name": NAME},
        },
        "customers": {
            EMAIL: {"email": EMAIL, "note": "Silva rang twice", "partner_email": OTHER},
            OTHER: {"email": OTHER, "tier": "new"},
        },
        "refunds": {"B204": []},
    }
    Path("db.json").write_text(json.dumps(data | changes))
    return data


def chat_log(calls):
    messages = [{"role": "user", "content": f"Refund B204 for {EMAIL} please"}]
    for number, (name, args, result) in enumerate(calls):
        call = {"id": f"c{number}", "function": {"name": name, "arguments": json.dumps(args)}}
        messages += [
            {"role": "assistant", "tool_calls": [call | {"type": "function"}]},
            {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)},
        ]
    messages.append({"role": "assistant", "content": "Refunded."})
    return json.dumps({"id": "t1", "messages": messages}) + "\n"


@pytest.fixture(autouse=True)
def shop(project, write, capsys):
    write("extend_shop.py", SHOP)
    orders = database()["orders"]
    calls = [
        ("find_orders", {"email": EMAIL}, ["B204", "B100"]),
        ("get_order", {"order_id": "B100"}, orders["B100"]),
        ("get_order", {"order_id": "B204"}, orders["B204"]),
        ("issue_refund", {"order_id": "B204", "amount": 42.5}, {"refund_id": "R-7781"}),
    ]
    write("logs/chats.jsonl", chat_log(calls))
    command = "suite from-traces logs --save suite.yaml --agent extend_shop:plain"
    assert dispatch(command.split()) == 0
    capsys.readouterr()
    yield
    sys.modules.pop("extend_shop", None)
    assert "WRITE" not in asked() and "example.com" not in asked()


def asked():
    return Path("asked.log").read_text() if Path("asked.log").exists() else ""


def run(agent, **options):
    options.setdefault("isolation", "inline")
    return casewright.run_suite("suite.yaml", agent=f"extend_shop:{agent}", **options)


def extend(agent, **options):
    return run(agent, tools="extend", **options)


def statuses(report):
    return {trial.status for trial in report.trials}


def said(report):
    return "\n".join(report.run.warnings)


def stored():
    return {p: p.read_text() for p in [Path("suite.yaml"), *Path("snapshots").iterdir()]}


def calls():
    return casewright.load_suite("suite.yaml").cases[0].snapshot.load().calls


@pytest.mark.parametrize("isolation", ["worker", "inline"])
def test_a_masked_case_gains_its_missing_reads_and_stores_no_real_value(isolation):
    assert "--tools extend`" in run("careful").trials[0].reason
    report = extend("careful", isolation=isolation, repetitions=3, save="report.json", mask=False)
    assert statuses(report) == {"passed"}
    assert "added 3 reads of get_customer, list_refunds in 1 case" in said(report)
    assert set(asked().splitlines()) == {f"customers {EMAIL}", f"customers {OTHER}", "refunds B204"}
    history = casewright.RunStore().report(report.run.id).model_dump_json()
    for text in (*stored().values(), history, Path("report.json").read_text()):
        assert not any(real in text for real in (EMAIL, OTHER, "Silva"))
    assert dispatch(["suite", "mask", "suite.yaml", "--check"]) == 0
    Path("db.json").unlink()
    assert statuses(run("careful", repetitions=4)) == statuses(run("plain")) == {"passed"}
    assert statuses(run("wrong")) == {"failed"}


def test_a_look_alike_from_one_extension_can_be_revealed_in_the_next():
    extend("careful")
    Path("asked.log").unlink()
    assert statuses(extend("careful", refresh=["get_customer"])) == {"passed"}
    assert f"customers {OTHER}" in asked()


def test_a_value_that_only_the_agent_knows_is_not_stored_and_still_replays():
    assert statuses(extend("asking")) == {"passed"}
    assert OTHER not in "".join(stored().values())
    assert statuses(run("asking")) == {"passed"}


def test_a_dry_run_shows_the_reads_and_changes_nothing(capsys):
    before = stored(), Path(".casewright/lookalikes.jsonl").read_text()
    command = "run suite.yaml --agent extend_shop:checking --isolation inline --tools extend"
    assert dispatch([*command.split(), "--dry-run"]) == 0
    assert 'list_refunds({"order_id": "B204"}) gives []' in capsys.readouterr().err
    assert before == (stored(), Path(".casewright/lookalikes.jsonl").read_text())


def test_a_wrong_agents_reads_are_not_kept():
    before, report = stored(), extend("wrong")
    assert statuses(report) == {"failed"} and stored() == before
    assert "were not kept, as no trial that made them passed" in said(report)


def test_the_advice_for_a_new_read_with_a_new_write_leads_to_a_pass(capsys):
    Path("db.json").unlink()
    options = "suite.yaml --agent extend_shop:rechecking"
    run_it, accept = f"run {options} --isolation inline", f"suite accept {options} --yes"
    assert dispatch(run_it.split()) == 1
    assert dispatch(accept.split()) == 1
    assert "give that read a stub with `casewright suite stub`" in capsys.readouterr().out
    stub = "suite stub suite.yaml list_refunds --shared --result []"
    assert [dispatch(c.split()) for c in (stub, run_it, accept, run_it)] == [0, 1, 0, 0]


def test_a_guessed_or_unknown_read_runs_only_once_the_user_names_it():
    assert "--tools extend --read get_notes" in run("noting").trials[0].reason
    warnings = said(extend("noting", reads=["get_nots"]))
    assert "give --read get_notes" in warnings and "did you mean 'get_notes'" in warnings
    text = Path("suite.yaml").read_text()
    Path("suite.yaml").write_text(text.replace("find_orders", "get_notes, find_orders", 1))
    assert statuses(extend("noting")) == {"error"} and not asked()
    Path("suite.yaml").write_text(text)
    assert statuses(extend("noting", reads=["get_notes"])) == {"passed"}
    assert "get_notes" in casewright.load_suite("suite.yaml").tools.reads
    assert statuses(run("noting")) == {"passed"}


def test_a_read_may_call_a_read_but_not_a_write():
    before, report = stored(), extend("sneaky")
    assert statuses(report) == {"error"} and stored() == before
    assert "it calls issue_refund, a write, which was stopped" in said(report)
    report = extend("nesting")
    assert statuses(report) == {"passed"} and EMAIL not in report.model_dump_json()
    assert calls()[-1].tool == "get_profile"


def test_a_call_from_a_real_reads_own_thread_leaves_no_real_value_in_the_trial():
    report = extend("threaded", isolation="worker")
    assert statuses(report) == {"passed"} and EMAIL not in report.model_dump_json()


def test_a_read_that_takes_a_look_alike_from_beyond_its_arguments_does_not_run():
    for agent in ("from_global", "from_object"):
        assert "from beyond its arguments" in said(extend(agent)) and not asked()
    assert statuses(extend("from_argument")) == {"passed"} and calls()[-1].tool == "note_of"


def test_the_time_of_a_real_read_is_not_the_agents_latency():
    assert extend("slow").trials[0].trace.latency_ms < 1000


def test_a_read_after_a_write_that_bears_on_it_is_not_run_or_served():
    before, report = stored(), extend("late")
    assert "the real system has not seen the issue_refund before it" in said(report)
    assert not asked() and stored() == before
    extend("checking")
    assert run("late").trials[0].refused_reads


@pytest.mark.parametrize(
    "today", [[{"amount": 42.5}], [{"id": "R-7781"}], {"order_id": "B204", "status": "refunded"}]
)
def test_a_read_that_shows_the_cases_own_write_is_refused(today):
    database(refunds={"B204": today})
    before, report = stored(), extend("checking")
    assert statuses(report) == {"error"} and stored() == before
    assert "already shows the issue_refund" in said(report)


@pytest.mark.parametrize("customers", [{}, {EMAIL: f"Error: no connection for {EMAIL}"}])
def test_a_real_system_that_is_down_leaves_the_snapshot(customers):
    database(customers=customers)
    before, report = stored(), extend("careful", repetitions=3)
    assert statuses(report) == {"error"} and stored() == before
    assert "stays as it was" in said(report) and EMAIL not in report.model_dump_json()


def test_another_machine_needs_the_traces_and_the_key(monkeypatch):
    key, before = Path(".casewright/mask.key").read_text().strip(), stored()
    shutil.rmtree(".casewright")
    assert "its real values are not on this machine" in said(extend("careful"))
    monkeypatch.setenv("CASEWRIGHT_MASK_KEY", key)
    Path("logs").rename(".hidden")
    assert statuses(extend("careful")) == {"error"}
    assert not asked() and stored() == before
    Path(".hidden").rename("exports")
    assert statuses(extend("careful")) == {"passed"} and stored() != before


def test_converting_again_brings_the_mapping_back():
    Path(".casewright/lookalikes.jsonl").unlink()
    Path("logs").rename(".hidden")
    assert dispatch(["suite", "from-traces", ".hidden/chats.jsonl", "--into", "suite.yaml"]) == 0
    assert statuses(extend("careful")) == {"passed"}


def test_refreshing_gives_each_recording_the_new_shape_in_the_cases_own_world():
    orders = database()["orders"]
    for order in orders.values():
        order["total"] = {"amount": order.pop("price")}
    orders["B204"]["status"] = "refunded"
    database(orders=orders)
    old, report = calls(), extend("plain", refresh=["get_order"])
    assert "refreshed 2 reads of get_order" in said(report)
    assert [call.replace(result=None) for call in calls()] == [c.replace(result=None) for c in old]
    for call, amount in zip(calls()[1:3], (5, 42.5), strict=True):
        assert (call.result["total"], call.result["status"]) == ({"amount": amount}, "delivered")
    assert "Silva" not in "".join(stored().values())
    assert statuses(run("plain")) == {"passed"}


def test_a_refresh_on_which_the_case_fails_is_not_kept():
    orders = database()["orders"]
    orders["B204"]["price"] = 50
    database(orders=orders)
    before = stored()
    assert "were not kept" in said(extend("plain", refresh=["get_order"]))
    assert stored() == before


def test_live_and_record_send_no_look_alike():
    (trial,) = run("plain", tools="live").trials
    assert trial.status == "error" and "--tools extend" in trial.reason
    before, report = stored(), run("plain", tools="record")
    assert statuses(report) == {"passed"} and "nothing was recorded" in said(report)
    assert stored()[Path("suite.yaml")] == before[Path("suite.yaml")] and not asked()
    assert dispatch(["suite", "update-case", "suite.yaml", "trace-t1", "--unset", "snapshot"]) == 0
    assert statuses(run("plain", tools="record")) == {"error"} and not asked()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reads": ["issue_refund"]}, "listed as a write"),
        ({"refresh": ["get_ordr"]}, "did you mean 'get_order'"),
        ({"cluster": "local"}, "cannot go with `cluster"),
        ({"baseline": True}, "cannot go with `baseline"),
        ({"agent": "http://127.0.0.1:9/chat"}, "HTTP agent"),
        ({"tools": None, "refresh": ["get_order"]}, "`refresh=...` needs"),
        ({"tools": "record", "dry_run": True}, "`dry_run=...` needs"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(CasewrightError, match=message):
        casewright.run_suite("suite.yaml", **{"tools": "extend", "isolation": "inline"} | options)


def test_an_approved_version_is_refused():
    store = casewright.SuiteStore("store")
    store.approve("suite.yaml", approver="qa", allow_unreviewed=True)
    with pytest.raises(CasewrightError, match="approved version cannot change"):
        casewright.run_suite(casewright.load_suite("suite@1", store="store"), tools="extend")
