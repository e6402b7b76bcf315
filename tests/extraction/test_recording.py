"""`record` and `generate` work on a copy of a customer's rows, and save them with the case."""

import io
import shutil
from pathlib import Path

import pytest
from data_files.crm import ANA, BEN, POSTGRES, data_path, leaks, make_sqlite, opened, save

from casewright import SuiteStore, load_suite, run_suite
from casewright.cli.main import dispatch
from casewright.curate import CustomerRows, generate_suites, move_cases


@pytest.fixture(autouse=True)
def agent():
    shutil.copy(Path(__file__).with_name("crm_agent.py"), ".")


def statuses(suite="suite.json", **how):
    return [trial.status for trial in run_suite(suite, run_history=False, **how).trials]


def test_a_chat_on_postgresql_never_writes_to_it(postgres, postgres_url, monkeypatch):
    url = postgres.create_database(POSTGRES)
    monkeypatch.setenv("CRM_URL", url.replace("postgresql", "postgresql+psycopg"))
    monkeypatch.setattr("sys.stdin", io.StringIO(f"Kowalska wants a refund: {ANA}\n"))
    words = "record --agent crm_agent:run --save suite.json --from-env CRM_URL --data crm"
    databases = postgres.databases()
    assert dispatch([*words.split(), "--row", "customers.id=2"]) == 0
    assert postgres.databases() <= databases  # No template keeps the real rows.
    assert not leaks("suite.json", "snapshots") and "kowalska" not in Path("suite.json").read_text()
    store = SuiteStore("store")
    store.approve("suite.json", approver="qa", allow_unreviewed=True)
    shutil.rmtree("snapshots")
    assert statuses(store.load_suite("suite@1")) == ["passed"]
    with postgres.connect(url.rpartition("/")[2]) as live:
        assert live.execute("SELECT count(*) FROM refunds").fetchone() == (3,)


def test_generated_cases_each_have_their_customer_and_take_her_along(monkeypatch):
    before = make_sqlite().read_bytes()
    monkeypatch.setenv("CRM_URL", f"sqlite:///{Path('crm.db').absolute()}")
    Path("suite.json").write_text('{"name": "suite", "agent": "crm_agent:run", "concurrency": 1}')
    customer = CustomerRows("CRM_URL", {"customers.email": "{email}"}, data="crm")
    ids = [{"email": ANA}, {"email": BEN}]
    generate_suites("suite.json", questions=["Refund {email}"], ids=ids, customer=customer)
    assert not leaks("suite.json", "snapshots") and Path("crm.db").read_bytes() == before
    rows = opened(data_path(case=1)).execute("SELECT order_id FROM refunds").fetchall()
    assert rows == [("C310",)]

    save(
        path="other/to.json",
        agent="crm_agent:run",
        cases=[{"id": "x", "input": "", "disabled": True}],
    )
    move_cases("suite.json", load_suite("suite.json").cases[1].id, "other/to.json")
    assert dispatch(["suite", "mask", "suite.json"]) == 0
    assert len(list(Path("snapshots/data").iterdir())) == 1
    assert statuses("other/to.json") == ["skipped", "passed"]
    assert statuses(agent="crm_agent:twice") == ["failed"]
