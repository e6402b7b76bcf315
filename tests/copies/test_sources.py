import sqlite3
from contextlib import closing

import pytest

from casewright import CasewrightError, load_suite
from casewright.copies.sources import resolve_data

SCRIPT = "create table t (id integer primary key, v text); insert into t values (1, 'a');"


def build(path, script=SCRIPT):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


@pytest.fixture
def suite_with(write):
    def suite_with(data):
        text = f"name: s\ndata: {{shop: {data}}}\ncases: [{{id: a, input: hi}}]"
        return load_suite(write("suite.yaml", text))

    return suite_with


def hash_of(suite):
    return suite.case_hash(suite.cases[0])


def test_the_hash_follows_the_rows_and_not_the_file(suite_with):
    build("a.db")
    build("b.db", "pragma page_size=512; pragma journal_mode=wal;" + SCRIPT)
    suite = suite_with("a.db")
    before = hash_of(suite)
    assert hash_of(suite_with("{path: b.db, env: SHOP}")) == before
    build("a.db", "update t set v = 'b'")
    assert hash_of(suite) != before
    assert suite.to_data()["data"] == {"shop": "a.db"}


def test_hashing_leaves_nothing_beside_the_file(suite_with, project):
    build("a.db", "pragma journal_mode=wal;" + SCRIPT)
    assert resolve_data(suite_with("a.db"))["shop"].kind == "sqlite"
    assert [path.name for path in project.glob("a.db*")] == ["a.db"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("gone.db", "gone.db"),
        ("notes.txt", "is not a SQLite database"),
        ("bad.json", "bad.json:1"),
        ("linked", "is a link"),
        ("{path: good.json, kind: folder}", "its kind is json"),
        (f"{{path: good.json, hash: {'a' * 64}}}", "no longer matches"),
        ("'postgresql://me:secret@127.0.0.1/shop'", "a URL is never stored"),
        ("{path: a.sql, server: 'postgresql://me:secret@127.0.0.1/shop'}", "not its value"),
    ],
)
def test_bad_data_is_refused_with_its_cause(suite_with, write, project, data, message):
    write("notes.txt", "hello"), write("bad.json", "{"), write("good.json", "{}")
    write("linked/a", "").with_name("b").symlink_to(project / "notes.txt")
    with pytest.raises(CasewrightError, match=message) as raised:
        resolve_data(suite_with(data))
    assert "secret" not in str(raised.value)


def test_the_test_server_answers(postgres):
    assert "template0" in postgres.databases()
