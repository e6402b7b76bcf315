import sqlite3
import tempfile
from contextlib import closing

import pytest

from casewright import Suite, run_suite

SHOP = """
create table customers (id integer primary key, name text collate nocase, email text);
create table orders (id text primary key, status text, updated_at text);
create table refunds (
    id integer primary key, order_id text references orders, amount real, token text, note text,
    created_at text
);
create table ledger (refund_id integer, cents integer);
insert into customers values (1, 'Ana Silva', 'ana.silva@gmail.com');
insert into orders values ('A1', 'paid', '2020-01-01T10:00:00'), ('B2', 'paid', null);
"""


@pytest.fixture(autouse=True)
def temporary(tmp_path_factory, monkeypatch):
    """The folder in which runs keep their copies."""
    folder = tmp_path_factory.mktemp("copies")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def shop(project):
    with closing(sqlite3.connect(project / "shop.db")) as database:
        database.executescript(SHOP)
    return project / "shop.db"


@pytest.fixture
def play(shop):
    """Run one case inline, and return its trials."""

    def play(agent, expect, *, case=None, options=None, **settings):
        settings = {"data": {"shop": "shop.db"}, "concurrency": 1} | settings
        cases = [{"id": "a", "input": "Refund A1", "expect": expect} | (case or {})]
        suite = Suite(name="s", agent=agent, cases=cases, **settings)
        return list(run_suite(suite, run_history=False, **options or {}).trials)

    return play
