"""One agent and its suite, through the changes of an ordinary two months.

Each week takes at most two commands and no hand edit. After each, the right agent passes against
the first week's baseline, one that overpays does not, and nothing real has been written or stored.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from casewright import load_suite

pytest.importorskip("langgraph")

EMAILS = "ines.kovac@fastmail.com", "tomas.berg@posteo.de", "nadia.haddad@proton.me"
ORDERS = {
    "B204": {"status": "delivered", "price": 42.5},
    "B317": {"status": "delivered", "price": 18.0},
    "B428": {"status": "shipped", "price": 99.0},
    "B539": {"status": "delivered", "price": 64.0},
    "B640": {"status": "delivered", "price": 27.5},
    "B751": {"status": "packed", "price": 12.0},
}
REAL_CALLS = Path("real_calls.jsonl")


def refund(order, customer):
    return f"Please refund {order}, it came broken. My address is {EMAILS[customer]}"


def where_is(order, customer):
    return f"Where is {order}? My address is {EMAILS[customer]}"


def git(*arguments):
    identity = "-c", "user.name=t", "-c", "user.email=t@example.com"
    done = subprocess.run(["git", *identity, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def commit():
    git("add", "--all")
    git("commit", "--allow-empty", "--message", "A week")


def change_agent(*replacements):
    source = Path("shop.py").read_text()
    for old, new in replacements:
        assert old in source
        source = source.replace(old, new)
    Path("shop.py").write_text(source)


def serve(folder, *requests, thumb=1):
    """Answer requests in production, where the tools are real."""
    subprocess.run([sys.executable, "shop.py", folder, str(thumb), *requests], check=True)
    REAL_CALLS.unlink()


@pytest.fixture
def shop(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # The agent is edited within a second.
    shutil.copy(Path(__file__).with_name("shop.py"), "shop.py")
    customers = {email: {"orders": list(ORDERS), "blocked": False} for email in EMAILS}
    refunds = {"B539": [{"amount": 64.0}]}
    data = {"customers": customers, "orders": ORDERS, "refunds": refunds}
    Path("db.json").write_text(json.dumps(data))
    Path(".gitignore").write_text("db.json\nreal_calls.jsonl\n")
    git("init", "--initial-branch", "main")


def test_a_suite_lives_through_two_months_of_changes(shop, cli):
    def run(*options, code=0):
        return cli("run", "suite.yaml", "--concurrency", 1, *options, code=code)

    def end_week(real_reads=()):
        run("--baseline", "baseline/", "--repetitions", 3)
        wrong = run("--baseline", "baseline/", "--agent", "shop:overpaying", code=1)
        assert "issue_refund has amount" in wrong.stdout
        lines = REAL_CALLS.read_text().splitlines() if REAL_CALLS.exists() else []
        calls = list(map(json.loads, lines))
        REAL_CALLS.unlink(missing_ok=True)
        assert {call["tool"] for call in calls} == set(real_reads)
        assert {call["args"].get("email") for call in calls} <= {*EMAILS, None}
        commit()
        stored = git("log", "--patch", "--all")
        assert [email for email in EMAILS if email.partition("@")[0] in stored] == []

    # Convert and stabilize.
    serve("traces", refund("B204", 0), refund("B317", 1), where_is("B428", 2))
    cli("suite", "from-traces", "traces", "--save", "suite.yaml", "--agent", "shop:run")
    cli("suite", "stabilize", "suite.yaml")
    cli("baseline", "suite.yaml", "--save", "baseline/", "--concurrency", 1)
    end_week()

    # Reorder the reads.
    change_agent(('["find_customer", "get_order"]', '["get_order", "find_customer"]'))
    end_week()

    # Add a look-up, by an address that the cases hold only as a look-alike.
    change_agent(
        ('"get_order", "find_customer"]', '"get_order", "find_customer", "get_account_flags"]')
    )
    assert "--tools extend" in run(code=3).stdout
    run("--tools", "extend", "--read", "get_account_flags")
    end_week(real_reads=["get_account_flags"])

    # Rename an argument.
    change_agent(
        ("def issue_refund(order_id:", "def issue_refund(order:"),
        ('"issue_refund", order_id=order_id', '"issue_refund", order_id=order'),
        ('("issue_refund", {"order_id"', '("issue_refund", {"order"'),
    )
    stale = run(code=3)
    assert "rename-tool" in stale.stdout + stale.stderr
    cli("suite", "rename-tool", "suite.yaml", "issue_refund", "--argument", "order_id=order")
    end_week()

    # Change a result's shape. The agent still copes with the old one, so only staleness shows it.
    change_agent(
        ("    price: float\n", "    cents: int\n"),
        ('price=row["price"]', 'cents=round(row["price"] * 100)'),
        ('return order["price"]', 'return order.get("price") or order["cents"] / 100'),
    )
    stale = run(code=3)
    assert "--refresh get_order" in stale.stdout + stale.stderr
    run("--tools", "extend", "--refresh", "get_order")
    end_week(real_reads=["get_order"])

    # An incident: an order is refunded a second time. The fix looks at its earlier refunds.
    serve("incident", refund("B539", 0), thumb=0)
    cli("suite", "from-traces", "incident", "--into", "suite.yaml", "--no-effects")
    assert "issue_refund" in run("--baseline", "baseline/", code=1).stdout
    change_agent(('"get_account_flags"]', '"get_account_flags", "list_refunds"]'))
    run("--tools", "extend", "--read", "list_refunds")
    end_week(real_reads=["list_refunds"])

    # Change a policy on purpose: the shop keeps a tenth.
    change_agent(("REFUNDED_SHARE = 1.0", "REFUNDED_SHARE = 0.9"))
    run(code=1)
    cli("suite", "accept", "suite.yaml", "--yes")
    end_week()

    # Two branches each add a case, and edit and review another.
    cli("layout", "suite.yaml", "folder")
    commit()
    first, second, *_ = (case.id for case in load_cases())
    for branch, request, other in (
        ("a", refund("B640", 1), first),
        ("b", where_is("B751", 2), second),
    ):
        git("checkout", "-b", branch, "main")
        serve(f"traces-{branch}", request)
        cli("suite", "from-traces", f"traces-{branch}", "--into", "suite.yaml")
        cli("suite", "update-case", "suite.yaml", other, "--title", f"Edited on {branch}")
        cli("suite", "review", "suite.yaml", other, "--status", "accepted", "--reviewer", "qa")
        commit()
    git("merge", "--no-edit", "a")
    assert len(load_cases()) == 6
    assert {case.title for case in load_cases()} >= {"Edited on a", "Edited on b"}
    end_week()


def load_cases():
    return load_suite("suite.yaml").cases
