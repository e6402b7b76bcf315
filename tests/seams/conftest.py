"""One project with every feature, which each test gets a copy of. Its suite is in a folder."""

import json
import os
import random
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from model_server import ModelServer

import casewright
from casewright.cli.main import dispatch

EMAIL = "ines.okafor@fastmail.com"
AGENT = """
import json, os, random, sqlite3, urllib.request
from contextlib import closing, suppress
import casewright

def really(name):
    with open("ran.log", "a") as log:
        log.write(name + "\\n")

@casewright.tool(kind="read")
def find_order(email: str) -> dict:
    really("find_order")
    return {"id": "B204", "email": email, "price": 42}

@casewright.tool
def settle(email: str, amount: int, note: str) -> str:
    really("settle")
    return "paid"

@casewright.tool(kind="write", inside=True)
def close_account(email: str, note: str) -> None:
    with closing(sqlite3.connect(casewright.data("shop"))) as db, db:
        db.execute("UPDATE people SET note = ? WHERE email LIKE ?", [note, email])

def ask_model(text):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]})
    with urllib.request.urlopen("URL/chat/completions", body.encode()) as reply:
        return json.load(reply)["choices"][0]["message"]["content"].split()[-1]

def run(message):
    who, feature, email = message.split()
    mistake = feature if who == "wrong" and not os.path.exists("recording") else None
    email = ask_model(f"Who wrote this? {email}")
    note = random.choice(["The lid arrived cracked", "They say that the lid is cracked"])
    if feature == "data":
        return close_account("%" if mistake else email, note)
    for _ in range(random.randint(1, 2)):
        amount = find_order(email)["price"] * (10 if mistake in ("effects", "stubs") else 1)
    if feature == "approvals" and not mistake:
        args = {"email": email, "amount": amount, "note": note}
        assert casewright.ask_approval("settle", args, otherwise=bool)
    for _ in range(2 if mistake in ("faults", "recordings") else 1):
        with suppress(TimeoutError):
            settle(email, amount, note)
    return "Bye."
"""
FAKES = "def order(email):\n    return {'id': 'B204', 'email': email, 'price': 42}\n"
SQL = f"""
CREATE TABLE people (id INTEGER PRIMARY KEY, email TEXT, note TEXT);
INSERT INTO people VALUES (1, '{EMAIL}', NULL), (2, 'tom.reed@posteo.de', NULL);
"""
HERS = {"tool": "settle", "args": {"email": EMAIL}}
STUBS = [
    {"tool": "find_order", "args": {"email": EMAIL}, "function": "fakes:order"},
    HERS | {"result": f"paid to {EMAIL}"},
]
CLOSED = {"query": "SELECT email FROM people WHERE note NOT NULL", "rows": [[EMAIL]]}
#: What each feature adds to a case. One with no stubs and no data gets a snapshot.
FEATURES = {
    "effects": {},
    "stubs": {"stubs": STUBS},
    "faults": {"stubs": STUBS, "faults": [HERS | {"kind": "lost_reply"}]},
    "approvals": {"approvals": [HERS | {"answer": "yes"}]},
    "recordings": {},
    "data": {
        "data": {"shop": {"path": "shop.sql", "kind": "sqlite"}},
        "expect": {"state": CLOSED},
    },
}
PAID = {"effects": [{"tool": "settle", "args": {"email": EMAIL, "amount": 42}}]}


class Shop:
    """Each feature has a case for a right agent and one for a wrong one. Both replay the model."""

    email, suite = EMAIL, "evals/shop.suite.json"

    def __init__(self, model):
        self.model = model

    def build(self):
        Path("evals").mkdir()
        files = {"seam_agent.py": AGENT.replace("URL", self.model.openai_url), "recording": ""}
        for name, text in (files | {"evals/fakes.py": FAKES, "evals/shop.sql": SQL}).items():
            Path(name).write_text(text, encoding="utf-8")
        cases = [
            {"id": f"{who}-{name}", "input": f"{who} {name} {EMAIL}", "expect": PAID, **keys}
            | {"tags": [name]}
            for name, keys in FEATURES.items()
            for who in ("right", "wrong")
        ]
        tools = {"writes": ["settle"], "ignore": {"settle": ["note"], "close_account": ["note"]}}
        suite = {"name": "shop", "agent": "seam_agent:run", "tools": tools, "workers": 1}
        self.write(suite | {"model_calls": "replay", "cases": cases})
        bare = casewright.Selection(tags=["effects", "approvals", "recordings"])
        snapshots = {"tools": "record", "model_calls": "live", "select": bare}
        for options in (snapshots, {"model_calls": "record"}):
            report = casewright.run_suite(self.suite, mask=False, run_history=False, **options)
            assert not [trial.reason for trial in report.trials if trial.status != "passed"]
        Path("recording").unlink()
        Path("ran.log").unlink()

    def read(self):
        return json.loads(Path(self.suite).read_bytes())

    def write(self, suite):
        Path(self.suite).write_text(json.dumps(suite, indent=1), encoding="utf-8")

    def keep(self, *features, **settings):
        suite = self.read()
        cases = [case for case in suite["cases"] if case["tags"][0] in features]
        self.write(suite | {"cases": cases} | settings)

    def command(self, *words, code=0):
        assert dispatch(list(map(str, words))) == code

    def require_verdicts(self, report, features=FEATURES):
        """The right agent passes, the wrong one fails, and no real tool or model has run."""
        report = casewright.load_report(report) if isinstance(report, str) else report
        wanted = {f"right-{name}": "passed" for name in features}
        wanted |= {f"wrong-{name}": "failed" for name in features}
        found = {trial.case: trial.status for trial in report.trials}
        assert found == wanted, {t.case: t.reason for t in report.trials if t.status != "passed"}
        self.require_nothing_real()

    def require_nothing_real(self):
        assert not Path("ran.log").exists() and not self.model.requests


def reply_to(request):
    words = random.choice(["It was", "That would be", "I think that it was"])
    return f"{words} {request['messages'][0]['content'].split()[-1]}"


@pytest.fixture(scope="package")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seams")
    with ModelServer(reply_to) as model, chdir(folder), pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("CASEWRIGHT_")]:
            patch.delenv(name)
        Shop(model).build()
        os.chdir(folder.parent)
        yield folder, model


@pytest.fixture
def shop(built, project):
    folder, model = built
    shutil.copytree(folder, project, dirs_exist_ok=True)
    model.requests.clear()
    yield Shop(model)
    for name in ("seam_agent", "fakes"):
        sys.modules.pop(name, None)
