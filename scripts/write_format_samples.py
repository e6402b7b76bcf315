"""Write a small file of each stored format, which every later release must open.

    python scripts/write_format_samples.py NAME

Run it when a format's number changes. It makes tests/promises/formats/NAME, which is never edited.
It needs the `test` extra.
"""

import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import casewright
from casewright.core.agents.gateway import McpServer
from casewright.gateway.listings import listings_for
from casewright.suites.create import rename_suite
from casewright.suites.trash import delete_cases

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path.append(str(TESTS))

AGENT = """\
import casewright


@casewright.tool
def find_order(id):
    if id == "X1":
        raise KeyError(id)
    return {"status": "shipped"}


def run(text, params):
    casewright.record_usage(input_tokens=9, output_tokens=2, model="gpt-4o-mini")
    try:
        status = find_order(text.split()[-1])["status"]
    except KeyError:
        status = "unknown"
    return f"It is {status}. {casewright.tunable('ending', '')}".strip()
"""
SUITE = """\
format: 1
name: shop
agent: shop_agent:run
expect: {no_error: true, max_tokens: 100}
cases:
  - id: order
    title: Grüße
    input: Where is B204
    tags: [smoke]
    domain: orders
    params: {customer: "1"}
    now: 2025-06-01
    expect: {tool_args: {find_order: {id: B204}}}
  - id: two-turns
    pass_rule: {passes: 1, of: 2}
    without: [no_error]
    turns:
      - {input: Where is X1, expect: {contains: [unknown]}}
      - {input: And C309, new_session: true, expect: {contains: [shipped]}}
  - id: judged
    input: Where is D422
    expect: {answer: It has been sent.}
  - id: failing
    input: Where is A117
    expect: {equals: It is lost.}
  - id: disabled
    input: Hello
    disabled: true
  - id: deleted
    input: Where is Z9
"""
ASKING_AGENT = """\
import json
import os
import urllib.request


def run(text):
    system = {"role": "system", "content": "Be brief.\\nEscalate to maria.okafor@posteo.de."}
    messages = [system]
    for question in ("Ready?", text):
        messages.append({"role": "user", "content": question})
        body = json.dumps({"model": "gpt-4o-mini", "messages": messages}).encode()
        url = os.environ.get("MODEL_URL", "http://127.0.0.1/v1") + "/chat/completions"
        messages.append(json.load(urllib.request.urlopen(url, body))["choices"][0]["message"])
    return messages[-1]["content"]
"""
MCP_SERVER = """\
from mcp.server import MCPServer

server = MCPServer("shop", instructions="Be kind.")


@server.tool(annotations={"readOnlyHint": True})
def find_order(id: str) -> str:
    "Look an order up."
    return "shipped"


server.run()
"""
DEFAULTS = "format: 1\ndefaults: {expect: {no_error: true}}\n"
TILL_AGENT = """\
import sqlite3
from contextlib import closing, suppress

import casewright


@casewright.tool(kind="write", inside=True)
def pay(order):
    with closing(sqlite3.connect(casewright.data("till"))) as db, db:
        db.execute("INSERT INTO payments (order_id) VALUES (?)", [order])
        db.execute("UPDATE orders SET status = 'paid' WHERE id = ?", [order])


@casewright.tool(kind="write")
def mail(order):
    return "sent" if casewright.ask_approval("mail", otherwise=bool) else "not approved"


def run(order):
    if order == "mail":
        return mail(order)
    if casewright.ask_approval("pay", {"order": order}, otherwise=bool):
        with suppress(TimeoutError):
            pay(order)
    return "Bye."
"""
TILL = """\
format: 1
name: till
agent: till_agent:run
cases:
  - id: paid
    input: B204
    data: {till: till.db, notes: notes}
    approvals: [{tool: pay, args: {order: B204}, answer: yes}]
    faults: [{tool: pay, kind: lost_reply}]
    expect:
      state: {data: till, query: SELECT order_id FROM payments, rows: [[B204]]}
      changes:
        - {table: payments, added: {id: <id 1>, order_id: B204}}
        - {table: orders, changed: {id: B204}, set: {status: paid}}
  - id: asks-itself
    input: mail
    approvals: [{tool: mail, answer: no}]
    expect: {effects: []}
"""
TILL_ROWS = """
PRAGMA page_size = 512;
CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT);
CREATE TABLE payments (id INTEGER PRIMARY KEY, order_id TEXT REFERENCES orders);
INSERT INTO orders VALUES ('B204', 'open');
"""
LIMITS = "format: 1\nmin_pass_rate: 0.5\nmax_failed_cases: 1\n"


def write_runs(judge):
    casewright.run_suite("shop.yaml", tools="record", judge=judge, run_history=False)
    store = casewright.SuiteStore("store")
    store.approve("shop.yaml", approver="ci", notes="The first", allow_unreviewed=True)
    store.export("shop@1", "export/shop.json")
    approved = store.load_suite("shop@1")
    casewright.run_suite(approved, judge=judge, repetitions=3, name="main", save="main.json")
    casewright.RunStore().set_baseline("main")
    report = casewright.run_suite(approved, judge=judge, baseline=True, name="new", save="new.json")
    trial = report.trials_of("judged")[0]
    index = [check.name for check in trial.checks].index("answer")
    casewright.add_label("labels.yaml", report, trial, index, agrees=True, suite=approved)


def write_improvement(proposer):
    cases = [
        {"id": f"{split}-{n}", "input": f"Where is {split}-{n}", "split": split}
        for split in ("train", "validation", "test")
        for n in range(2)
    ]
    suite = {"name": "polite", "agent": "shop_agent:run", "expect": {"contains": "thanks"}}
    result = casewright.improve(casewright.Suite(**suite, cases=cases), proposer=proposer)
    for report in ("old.json", "new.json"):
        Path(result.folder, report).unlink()


def write_case_folder():
    """A masked suite with a file for each case and a stub, and both kinds of baseline."""
    case = {"id": "mail", "input": "Where is ines@fastmail.com", "expect": {"contains": "shipped"}}
    suite = casewright.Suite(name="folder", agent="shop_agent:run", cases=[case])
    casewright.save_suite(suite, "folder.yaml")
    casewright.run_suite("folder.yaml", tools="record", run_history=False)
    stub = {"tool": "find_order", "args": {"id": "Z9"}, "result": {"status": "lost"}}
    casewright.curate.set_stub("folder.yaml", stub, ["mail"])
    casewright.curate.cases_to_folder("folder.yaml")
    for path in ("baseline.json", "baseline/"):
        casewright.update_baseline("folder.yaml", path, run_history=False)


def write_model_calls(url):
    Path("asking_agent.py").write_text(ASKING_AGENT, encoding="utf-8")
    case = {"id": "who", "input": "Who?", "expect": {"matches": "^Ask maria.okafor"}}
    suite = casewright.Suite(name="asking", agent="asking_agent:run", cases=[case])
    casewright.save_suite(suite, "asking.yaml")
    os.environ["MODEL_URL"] = url
    assert casewright.run_suite("asking.yaml", model_calls="record", run_history=False)


def write_mcp_listing():
    server = McpServer(command=[sys.executable, "-c", MCP_SERVER])
    listings_for(casewright.load_suite("shop.yaml"), {"shop": server}, {})


def write_data():
    """A version with data, and a report with changed rows, a fault and approvals."""
    Path("notes").mkdir()
    for name, text in {"till_agent.py": TILL_AGENT, "till.yaml": TILL, "notes/a.txt": "Hi"}.items():
        Path(name).write_text(text, encoding="utf-8")
    for name in ("till.db", "notes/old.db"):
        with closing(sqlite3.connect(name)) as database:
            database.executescript(TILL_ROWS)
    only = casewright.Selection(cases=["asks-itself"])
    casewright.run_suite("till.yaml", tools="record", select=only, run_history=False)
    store = casewright.SuiteStore("till-store")
    store.approve("till.yaml", approver="ci", allow_unreviewed=True)
    assert casewright.run_suite(store.load_suite("till@1"), run_history=False, save="till.json")


def write_all():
    from model_server import ModelServer

    files = {"shop_agent.py": AGENT, "shop.yaml": SUITE, "limits.yaml": LIMITS}
    for name, text in (files | {"casewright.yaml": DEFAULTS}).items():
        Path(name).write_text(text, encoding="utf-8")
    delete_cases(Path("shop.yaml"), ["deleted"])
    with ModelServer('{"reason": "the same", "verdict": "pass", "score": 1}') as server:
        write_runs({"model": "scripted", "base_url": server.openai_url})
    with ModelServer("```\nThanks.\n```") as server:
        write_improvement({"model": "scripted", "base_url": server.openai_url})
    write_case_folder()
    with ModelServer("Yes.", "Ask maria.okafor@posteo.de") as server:
        write_model_calls(server.openai_url)
    write_mcp_listing()
    write_data()
    Path("renamed.yaml").write_text("format: 1\nname: old\n", encoding="utf-8")
    rename_suite(Path("renamed.yaml"), "new")
    with casewright.trace("shop", input="Where is B204", session_id="s1", to="traces") as run:
        casewright.record_call("find_order", {"id": "B204"}, {"status": "shipped"})
        run.output = "It is shipped."


def keep(folder):
    with closing(sqlite3.connect("home/history.db")) as database:
        database.execute("VACUUM")
    # The cache can be made again, and the rest is not stored data.
    unwanted = "__pycache__", "*.lock", "locks", ".gitignore", ".casewright", "replies-*"
    shutil.copytree(".", folder, ignore=shutil.ignore_patterns(*unwanted))


if __name__ == "__main__":
    os.environ |= {"CASEWRIGHT_HOME": "home", "CASEWRIGHT_MASK_KEY": "samples"}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_all()
        keep(TESTS / "promises/formats" / sys.argv[1])
